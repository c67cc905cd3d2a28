"""What can be said about a list's items beyond their scores: why, and how sure."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kinrec.errors import KinrecError
from kinrec.kernels.reasons import MAX_REASONS, best_reasons
from kinrec.kernels.rows import Histories
from kinrec.runtime.threads import row_blocks
from kinrec.scoring.base import NUM_DRAWN, Ranking, Scorer
from kinrec.scoring.ranking import Ranker

# Contributions take memory for each history item and place, so this many are held at a time.
_MAX_CELLS = 1 << 22
_SPREAD_ROWS = 16


def reasons(scorer: Scorer, histories: Histories, ranking: Ranking) -> np.ndarray:
    """(MAX_REASONS, rows, k) items of the history, strongest first, padded with -1."""
    found, shares = [], np.empty_like(histories.strengths)
    for places in row_blocks(ranking.items.shape[1], _MAX_CELLS // (len(shares) + 1) + 1):
        items = np.ascontiguousarray(ranking.items[:, places])
        counts = np.minimum(ranking.num_personal - places.start, items.shape[1])
        found.append(np.full((MAX_REASONS, *items.shape), -1, np.int32))
        parts = scorer.contributions(histories, items)
        best_reasons(histories, items, counts, parts, shares, found[-1])
    return found[0] if len(found) == 1 else np.concatenate(found, axis=2)


def drawn_scorer(scorer: Scorer, number: int) -> Scorer:
    if (drawn := scorer.drawn(number % NUM_DRAWN)) is None:
        raise KinrecError(
            "This model has no drawn graphs to explore or to take a spread over. Fit filterbank or"
            " bgcf for ranking."
        )
    return drawn


def spreads(
    ranker: Ranker, histories: Histories, users: np.ndarray | None, ranking: Ranking
) -> np.ndarray:
    """The standard deviation of each personal score over the drawn graphs; 0 for the others."""
    scores = np.zeros((NUM_DRAWN, *ranking.items.shape), np.float32)
    for number in range(NUM_DRAWN):
        drawn = replace(ranker, scorer=drawn_scorer(ranker.scorer, number), calibration=None)
        for rows in row_blocks(histories.num_rows, _SPREAD_ROWS):
            items, allowed = ranking.items[rows], np.zeros(len(ranker.kin), bool)
            allowed[items[items >= 0]] = True
            own = histories.take(np.arange(rows.start, rows.stop))
            found = drawn.rank_all(own, allowed, None if users is None else users[rows])
            places = np.cumsum(allowed) - 1
            table = np.zeros((len(items), found.items.shape[1]), np.float32)
            at = np.nonzero(np.arange(table.shape[1]) < found.num_personal[:, None])
            table[at[0], places[found.items[at]]] = found.scores[at]
            scores[number, rows] = np.take_along_axis(table, places[items], axis=1)
    personal = np.arange(ranking.items.shape[1]) < ranking.num_personal[:, None]
    return scores.std(axis=0, ddof=1) * personal
