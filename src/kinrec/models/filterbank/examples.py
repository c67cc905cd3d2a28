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
_NUM_SAMPLED = 64
_USUAL_KEPT, _MOST_KEPT = 64, 256
_KEPT_PER_TARGET = 6
_BLOCK_USERS = 64


def example_sizes(targets: Targets, max_columns: int) -> tuple[int, int]:
    """How many best candidates an example keeps, and how many such examples are worth holding."""
    wanted = _KEPT_PER_TARGET * len(targets.items) // max(len(targets), 1)
    kept = int(np.clip(wanted, _USUAL_KEPT, _MOST_KEPT))
    return kept, max_columns // (kept + _NUM_SAMPLED)


def collect_examples(
    scorer: FilterBankScorer, histories: Histories, targets: Targets, num_kept: int, seed: int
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
        columns, log_counts = _thin(
            scorer.readout(features) + 1000 * hits, candidates >= 0, num_kept, rng
        )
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
    priorities: np.ndarray, real: np.ndarray, num_kept: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Choose a fixed number of columns in each row, and say how many each stands for."""
    order = np.argsort(np.where(real, -priorities, np.inf), axis=1)
    num_real = real.sum(axis=1, keepdims=True)
    stride = np.maximum((num_real - num_kept) / _NUM_SAMPLED, 1)
    sampled = num_kept + (np.arange(_NUM_SAMPLED) + rng.random(stride.shape)) * stride
    kept = np.broadcast_to(np.arange(num_kept), (len(order), num_kept))
    ranks = np.hstack([kept, sampled.astype(int)])
    log_counts = np.where(ranks < num_real, (ranks >= num_kept) * np.log(stride), -np.inf)
    columns = np.take_along_axis(order, np.minimum(ranks, num_real - 1), axis=1)
    return columns, log_counts.astype(np.float32)
