"""Choosing the factor channel's regularisation on a holdout."""

from __future__ import annotations

import numpy as np

from kinrec.data.split import Targets
from kinrec.evaluation.metrics import ndcg
from kinrec.graphs.factors import Factorisation, as_bytes
from kinrec.kernels.als import Factors
from kinrec.kernels.channels import NUM_CHANNELS
from kinrec.kernels.rows import Histories
from kinrec.kernels.vector_channels import score_by_factors
from kinrec.runtime.stored import frozen
from kinrec.runtime.threads import map_blocks, row_blocks
from kinrec.scoring.filterbank import FilterBankScorer

_RATIO = 1.5
_MAX_MOVES = 3
_SWEEPS_PER_TRIAL = 2
_K = 50
_BLOCK_USERS = 64


def tune_regularisation(
    factorisation: Factorisation,
    regularisation: float,
    scorer: FilterBankScorer,
    histories: Histories,
    targets: Targets,
) -> float:
    """Climb from `regularisation` while the factors rank `scorer`'s candidates better.

    Each trial carries on from the last, so it costs two sweeps and not a fit. The factorisation is
    left fitted with the value returned.
    """
    blocks = row_blocks(len(targets), _BLOCK_USERS)

    def prepare(rows: slice) -> tuple[Histories, np.ndarray, np.ndarray, np.ndarray]:
        block = histories.take(targets.users[rows])
        candidates = scorer.describe(block)[0]
        return block, candidates, targets.hits(candidates, rows), targets.counts[rows]

    trials = list(map_blocks(prepare, blocks))

    def quality(factors: Factors) -> float:
        return sum(map_blocks(lambda trial: _total_ndcg(factors, *trial), trials))

    best, last, best_quality = regularisation, regularisation, quality(scorer.bank.factors)
    for ratio in (_RATIO, 1 / _RATIO):
        for _ in range(_MAX_MOVES):
            last = best * ratio
            factorisation.sweep(_SWEEPS_PER_TRIAL, last)
            if (trial_quality := quality(as_bytes(factorisation.factors(last)))) <= best_quality:
                break
            best, best_quality = last, trial_quality
        if best != regularisation:
            break
    if last != best:
        factorisation.sweep(1, best)
    return best


def _total_ndcg(
    factors: Factors,
    histories: Histories,
    candidates: np.ndarray,
    hits: np.ndarray,
    num_targets: np.ndarray,
) -> float:
    scores = np.empty(candidates.shape, np.float32)
    work = np.empty((4, factors.vectors.shape[1]), np.float32)
    confidences = np.empty_like(histories.strengths)
    values: np.ndarray = np.empty((NUM_CHANNELS, candidates.shape[1]), np.float32)
    real = np.maximum(candidates, 0)
    score_by_factors(frozen(factors), histories, real, confidences, work, values, scores)
    order = np.argsort(np.where(candidates >= 0, -scores, np.inf), axis=1)[:, :_K]
    return float(ndcg(np.take_along_axis(hits, order, axis=1), num_targets).sum())
