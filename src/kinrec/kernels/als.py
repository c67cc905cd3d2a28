"""The least-squares step of implicit-feedback ALS, against whitened factors.

With the fixed side's factors whitened, so that their regularised Gram matrix is the identity, a
row's vector z solves (I + sum c y y') z = sum (1 + c) y over that row's entries alone. A conjugate
gradient step is then linear in the width, and the system is so well conditioned that a few do.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kinrec.kernels.jit import Index, kernel, step
from kinrec.kernels.rows import Histories

_TOLERANCE = 0.02
_MAX_STEPS = 24
# A user with many items says less with each.
_USER_DAMPING = 0.25
# What an old pair still weighs where pairs fade with age.
_FADED_WEIGHT = 0.05


class Weighting(NamedTuple):
    """How much confidence each pair gets.

    Attributes:
        item_weights: A factor for each item (float32).
        fading: The rate at which a pair fades with its age; 0 for none.
    """

    item_weights: np.ndarray
    fading: float


class Factors(NamedTuple):
    """Whitened item factors: item j's is `scales[j] * vectors[j]`, so vectors may be bytes."""

    vectors: np.ndarray
    scales: np.ndarray
    weighting: Weighting


@step
def dot(factors: np.ndarray, row: Index, vector: np.ndarray) -> np.float32:
    total = np.float32(0)
    for column in range(len(vector)):
        total += np.float32(factors[row, column]) * vector[column]
    return total


@step
def add_row(factors: np.ndarray, row: Index, weight: np.float32, vector: np.ndarray) -> None:
    for column in range(len(vector)):
        vector[column] += weight * np.float32(factors[row, column])


@step
def solve_row(
    factors: np.ndarray,
    scales: np.ndarray,
    entries: np.ndarray,
    confidences: np.ndarray,
    work: np.ndarray,
) -> None:
    """Leave one row's vector in `work[0]`; `work` is (4, width).

    An entry whose confidence is 0 is no positive and is skipped.
    """
    solution, residual, direction, product = work[0], work[1], work[2], work[3]
    for column in range(len(solution)):
        solution[column] = residual[column] = 0
    for position in range(len(entries)):
        if confidences[position] > 0:
            entry = entries[position]
            weight = np.float32(1 + confidences[position]) * scales[entry]
            add_row(factors, entry, weight, residual)
    error = dot(work, 1, residual)
    goal = _TOLERANCE**2 * error + 1e-30
    momentum = np.float32(0)
    for column in range(len(solution)):
        direction[column] = 0
    for _ in range(_MAX_STEPS):
        if error <= goal:
            break
        for column in range(len(solution)):
            direction[column] = product[column] = residual[column] + momentum * direction[column]
        for position in range(len(entries)):
            entry = entries[position]
            weight = confidences[position] * scales[entry] * scales[entry]
            add_row(factors, entry, weight * dot(factors, entry, direction), product)
        length = error / dot(work, 3, direction)
        for column in range(len(solution)):
            solution[column] += length * direction[column]
            residual[column] -= length * product[column]
        previous, error = error, dot(work, 1, residual)
        momentum = error / previous


@kernel
def solve_rows(
    factors: np.ndarray,
    scales: np.ndarray,
    offsets: np.ndarray,
    entries: np.ndarray,
    confidences: np.ndarray,
    work: np.ndarray,
    vectors: np.ndarray,
) -> None:
    """Write into `vectors` the solution for each row that `offsets` delimits."""
    for row in range(len(vectors)):
        start, stop = offsets[row], offsets[row + 1]
        solve_row(factors, scales, entries[start:stop], confidences[start:stop], work)
        for column in range(vectors.shape[1]):
            vectors[row, column] = work[0, column]


@step
def _weigh_row(
    weighting: Weighting, histories: Histories, row: int, confidences: np.ndarray
) -> None:
    start, stop = histories.offsets[row], histories.offsets[row + 1]
    user_weight = max(stop - start, 1) ** -_USER_DAMPING
    for entry in range(start, stop):
        weight = user_weight * weighting.item_weights[histories.items[entry]]
        if weighting.fading:
            weight *= _FADED_WEIGHT + np.exp(-weighting.fading * histories.ages[entry])
        confidences[entry] = weight * histories.strengths[entry]


@kernel
def weigh(weighting: Weighting, histories: Histories, confidences: np.ndarray) -> None:
    """Write the confidence of each entry of `histories`."""
    for row in range(len(histories.offsets) - 1):
        _weigh_row(weighting, histories, row, confidences)


@step
def fold_in_row(
    factors: Factors, histories: Histories, row: int, confidences: np.ndarray, work: np.ndarray
) -> None:
    """Leave in `work[0]` the user vector that fits one history to the frozen item factors."""
    _weigh_row(factors.weighting, histories, row, confidences)
    start, stop = histories.offsets[row], histories.offsets[row + 1]
    items = histories.items[start:stop]
    solve_row(factors.vectors, factors.scales, items, confidences[start:stop], work)


@kernel
def fold_in(
    factors: Factors,
    histories: Histories,
    confidences: np.ndarray,
    work: np.ndarray,
    vectors: np.ndarray,
) -> None:
    """Write each history's user vector; `confidences` is scratch space for each entry."""
    for row in range(len(vectors)):
        fold_in_row(factors, histories, row, confidences, work)
        for column in range(vectors.shape[1]):
            vectors[row, column] = work[0, column]
