"""From a list's scores to the chance that each item is taken."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kinrec.kernels.jit import kernel, step
from kinrec.kernels.rows import Histories

# The curves: a known user's scores, a history's, the fallback after either, and a newcomer's list.
STORED, FOLDED, FALLBACK, NEWCOMER = range(4)
NUM_CURVES = 4
NUM_ACTIVITIES = 5
TINY = 1e-12


class Curves(NamedTuple):
    """For each curve, log(rate) = a rising broken line in the score + weights . activities.

    Attributes:
        logarithmic: Whether the line is in the logarithm of the score.
        knots, levels: (curves, knots): the line's corners. It is flat beyond them.
        weights: (curves, NUM_ACTIVITIES).
        bends: (curves, 2): a log rate, and the share of what is above it that is taken off. The
            busiest users have already taken much of what they would like.
    """

    logarithmic: np.ndarray
    knots: np.ndarray
    levels: np.ndarray
    weights: np.ndarray
    bends: np.ndarray


@step
def _activities(histories: Histories, row: int, out: np.ndarray) -> None:
    positives = visits = pace = np.float32(0)
    age = np.float32(1)
    for entry in range(histories.offsets[row], histories.offsets[row + 1]):
        positives += np.float32(histories.strengths[entry] > 0)
        visits = max(visits, histories.recencies[entry])
        pace += histories.paces[entry]
        age = min(age, histories.ages[entry])
    out[0], out[1], out[2] = np.log1p(positives), np.log1p(visits), np.log1p(pace)
    out[3], out[4] = np.log(age + 0.01), 1 / (1 + positives)


@kernel
def activities(histories: Histories, out: np.ndarray) -> None:
    """Write for each history what tells how soon and how much its user will take."""
    for row in range(len(out)):
        _activities(histories, row, out[row])


@kernel
def chances_of(
    curves: Curves,
    histories: Histories,
    scores: np.ndarray,
    num_personal: np.ndarray,
    personal_curve: int,
    log_exposure: float,
    work: np.ndarray,
    chances: np.ndarray,
) -> None:
    """Write 1 - exp(-rate * exposure) for each place of each list."""
    for row in range(len(scores)):
        _activities(histories, row, work)
        last_curve = FALLBACK if histories.offsets[row + 1] > histories.offsets[row] else NEWCOMER
        for rank in range(scores.shape[1]):
            is_personal = rank < num_personal[row] and last_curve == FALLBACK
            curve = personal_curve if is_personal else last_curve
            score, knots, levels = scores[row, rank], curves.knots[curve], curves.levels[curve]
            if curves.logarithmic[curve]:
                score = np.float32(np.log(max(score, TINY)))
            level = levels[0]
            for knot in range(1, len(knots)):
                share = (score - knots[knot - 1]) / (knots[knot] - knots[knot - 1] + TINY)
                level += min(max(share, 0.0), 1.0) * (levels[knot] - levels[knot - 1])
            for activity in range(NUM_ACTIVITIES):
                level += curves.weights[curve, activity] * work[activity]
            level += log_exposure - curves.bends[curve, 1] * max(level - curves.bends[curve, 0], 0)
            chances[row, rank] = min(max(-np.expm1(-np.exp(level)), TINY), 0.999)
