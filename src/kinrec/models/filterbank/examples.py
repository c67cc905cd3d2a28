"""The readout's training examples: one holdout user's candidates, and which were taken."""

from __future__ import annotations

import numpy as np

from kinrec.data.split import Targets
from kinrec.kernels.rows import Histories
from kinrec.models.readout import Examples
from kinrec.runtime.progress import stage
from kinrec.runtime.threads import map_blocks, row_blocks
from kinrec.scoring.filterbank import FilterBankScorer

# An example keeps its targets and best candidates, and a sample that stands for the others.
_NUM_KEPT = 64
_NUM_SAMPLED = 64
_BLOCK_USERS = 64


def collect_examples(
    scorer: FilterBankScorer, histories: Histories, targets: Targets, seed: int
) -> list[Examples]:
    """Blocks of users with a target among their candidates. `scorer` tells which are the best.

    An offset is the logarithm of how many candidates a column stands for, and a target its weight.
    """

    def collect(rows: slice) -> Examples:
        known = targets.users[rows]
        candidates, features = scorer.describe(histories.take(known), users=known)
        hits = targets.hits(candidates, rows)
        useful = hits.any(axis=1)
        candidates, features, hits = candidates[useful], features[useful], hits[useful]
        rng = np.random.default_rng([seed, rows.start])
        columns, log_counts = _thin(scorer.readout(features) + 1000 * hits, candidates >= 0, rng)
        users = np.arange(len(columns))[:, None]
        # Between weighing all targets alike and all users alike.
        weights = hits[users, columns] / np.sqrt(targets.counts[rows][useful, None])
        kept_features = features[users, :, columns].transpose(0, 2, 1)
        return Examples(kept_features, log_counts, (weights * np.exp(log_counts)).astype("f4"))

    blocks = []
    with stage("Scoring the holdout", len(targets)) as advance:
        for block in map_blocks(collect, row_blocks(len(targets), _BLOCK_USERS)):
            blocks.append(block)
            advance(_BLOCK_USERS)
    return blocks


def _thin(
    priorities: np.ndarray, real: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Choose a fixed number of columns in each row, and say how many each stands for."""
    order = np.argsort(np.where(real, -priorities, np.inf), axis=1)
    num_real = real.sum(axis=1, keepdims=True)
    stride = np.maximum((num_real - _NUM_KEPT) / _NUM_SAMPLED, 1)
    sampled = _NUM_KEPT + (np.arange(_NUM_SAMPLED) + rng.random(stride.shape)) * stride
    kept = np.broadcast_to(np.arange(_NUM_KEPT), (len(order), _NUM_KEPT))
    ranks = np.hstack([kept, sampled.astype(int)])
    log_counts = np.where(ranks < num_real, (ranks >= _NUM_KEPT) * np.log(stride), -np.inf)
    columns = np.take_along_axis(order, np.minimum(ranks, num_real - 1), axis=1)
    return columns, log_counts.astype(np.float32)
