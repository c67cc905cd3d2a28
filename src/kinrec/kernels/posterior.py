"""The Gaussian posterior of one row's vector in a factor model of ratings.

A vector is its factors and then its bias, so a rating is u . v over the factors plus both biases.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kinrec.kernels.jit import kernel, step
from kinrec.kernels.rated import Rated

CHUNK = 256
_TILE = 4
# A row's relative precision has a Gamma prior with this shape and rate.
USER_FREEDOM, ITEM_FREEDOM = 5.0, 8.0


class Work(NamedTuple):
    """Scratch space: a chunk of a row's entries as columns, their Gram matrix, and a vector."""

    chunk: np.ndarray
    gram: np.ndarray
    vector: np.ndarray

    @classmethod
    def of(cls, width: int) -> Work:
        size = -(-(width + 1) // _TILE) * _TILE
        shapes = (size, CHUNK), (size, size), width
        return cls(*(np.zeros(shape, np.float32) for shape in shapes))


@step
def _add_gram(chunk: np.ndarray, count: int, gram: np.ndarray) -> None:
    """The lower triangle, a tile at a time, so that each load serves four sums."""
    for row in range(0, len(gram), _TILE):
        a, b, c, d = chunk[row], chunk[row + 1], chunk[row + 2], chunk[row + 3]
        for column in range(0, row + _TILE, 2):
            p, q = chunk[column], chunk[column + 1]
            ap = bp = cp = dp = aq = bq = cq = dq = np.float32(0)
            for at in range(count):
                ap, bp = ap + a[at] * p[at], bp + b[at] * p[at]
                cp, dp = cp + c[at] * p[at], dp + d[at] * p[at]
                aq, bq = aq + a[at] * q[at], bq + b[at] * q[at]
                cq, dq = cq + c[at] * q[at], dq + d[at] * q[at]
            for place, (first, second) in enumerate(((ap, aq), (bp, bq), (cp, cq), (dp, dq))):
                gram[row + place, column] += first
                gram[row + place, column + 1] += second


@step
def factorise(
    entries: np.ndarray,
    values: np.ndarray,
    others: np.ndarray,
    roots: np.ndarray,
    precision: float,
    prior_mean: np.ndarray,
    prior_precisions: np.ndarray,
    work: Work,
) -> None:
    """Leave in `work.gram` the posterior precision's Cholesky factor L and, below it, L' mean.

    An entry's noise has the precision `precision * roots[entry] ** 2`.
    """
    chunk, gram, width = work.chunk, work.gram, others.shape[1]
    for row in range(len(gram)):
        for column in range(len(gram)):
            gram[row, column] = 0
    for start in range(0, len(entries), CHUNK):
        count = min(CHUNK, len(entries) - start)
        for at in range(count):
            other = entries[start + at]
            root = roots[other]
            for column in range(width - 1):
                chunk[column, at] = root * others[other, column]
            chunk[width - 1, at] = root
            chunk[width, at] = root * (values[start + at] - others[other, width - 1])
        padded = (count + 15) & ~15  # Whole vectors need no scalar loop after them.
        for column in range(width + 1):
            for at in range(count, padded):
                chunk[column, at] = 0
        _add_gram(chunk, padded, gram)
    for row in range(width + 1):
        for column in range(min(row + 1, width)):
            total = np.float32(precision) * gram[row, column]
            if row == width:
                total += prior_precisions[column] * prior_mean[column]
            for earlier in range(column):
                total -= gram[row, earlier] * gram[column, earlier]
            if row == column:
                gram[row, row] = 1 / np.sqrt(max(total, np.float32(0)) + prior_precisions[row])
            else:
                gram[row, column] = total * gram[column, column]


@step
def solve(gram: np.ndarray, vector: np.ndarray) -> None:
    """Turn standard normal noise into a draw from the factorised posterior; zeros give its mean."""
    width = len(vector)
    for column in range(width):
        vector[column] += gram[width, column]
    for row in range(width - 1, -1, -1):
        vector[row] *= gram[row, row]
        for column in range(row):
            vector[column] -= gram[row, column] * vector[row]


@step
def rating_of(vector: np.ndarray, others: np.ndarray, other: int) -> np.float32:
    last = len(vector) - 1
    total = vector[last] + others[other, last]
    for column in range(last):
        total += vector[column] * others[other, column]
    return total


@kernel
def draw_rows(
    offsets: np.ndarray,
    entries: np.ndarray,
    values: np.ndarray,
    others: np.ndarray,
    roots: np.ndarray,
    precisions: np.ndarray,
    prior_means: np.ndarray,
    prior_precisions: np.ndarray,
    work: Work,
    vectors: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Turn the noise in `vectors` into draws, and write each row's weighted squared errors."""
    for row in range(len(vectors)):
        own = slice(offsets[row], offsets[row + 1])
        row_entries, row_values, mean = entries[own], values[own], prior_means[row]
        factorise(
            row_entries, row_values, others, roots, precisions[row], mean, prior_precisions, work
        )
        solve(work.gram, vectors[row])
        total = np.float32(0)
        for at, other in enumerate(row_entries):
            total += (roots[other] * (row_values[at] - rating_of(vectors[row], others, other))) ** 2
        squares[row] = total


class Draws(NamedTuple):
    """Draws of the items' side from the posterior: all that a user's ratings are fitted to.

    Attributes:
        vectors: (draws, items, width).
        roots: (draws, items): the root of each item's relative precision.
        coefficients: (draws, features, width), from a user's features to their prior mean.
        prior_precisions: (draws, width), around that mean.
        precisions: (draws,): the precision of an ordinary rating.
    """

    vectors: np.ndarray
    roots: np.ndarray
    coefficients: np.ndarray
    prior_precisions: np.ndarray
    precisions: np.ndarray


@kernel
def fit_rows(
    draws: Draws,
    rated: Rated,
    prior_means: np.ndarray,
    work: Work,
    vectors: np.ndarray,
    residuals: np.ndarray,
    steadiness: np.ndarray,
) -> None:
    """Under each draw, write each row's posterior mean into `vectors`: (draws, rows, width).

    Adds the mean residuals to `residuals`. `steadiness` has each row's relative precision: it
    starts at 1, and each draw passes its estimate on to the next.
    """
    num_draws = len(vectors)
    for turn in range(-1, num_draws):
        draw = max(turn, 0)
        others, roots, precision = draws.vectors[draw], draws.roots[draw], draws.precisions[draw]
        for row in range(len(steadiness)):
            start, stop = rated.offsets[row], rated.offsets[row + 1]
            items, values, vector = rated.items[start:stop], rated.values[start:stop], work.vector
            prior = draws.prior_precisions[draw]
            mean, own_precision = prior_means[draw, row], precision * steadiness[row]
            factorise(items, values, others, roots, own_precision, mean, prior, work)
            vector[:] = 0
            solve(work.gram, vector)
            squares = np.float32(0)
            for at, item in enumerate(items):
                residual = values[at] - rating_of(vector, others, item)
                residuals[start + at] += residual * (turn >= 0) / num_draws
                squares += precision * (roots[item] * residual) ** 2
            # A fit hides about one squared error for each dimension that the ratings decide.
            count = np.float32(len(items))
            for column in range(len(vector)):
                vectors[draw, row, column] = vector[column]
                count -= 1 - prior[column] * work.gram[column, column] ** 2
            steadiness[row] = (2 * USER_FREEDOM + count) / (2 * USER_FREEDOM + squares)


@kernel
def rate_pairs(draws: Draws, vectors: np.ndarray, asked: Rated, moments: np.ndarray) -> None:
    """Add to `moments` each asked pair's mean over the draws: rating, its square, item bias."""
    share = np.float32(1 / len(vectors))
    for draw in range(len(vectors)):
        others = draws.vectors[draw]
        for row in range(vectors.shape[1]):
            for entry in range(asked.offsets[row], asked.offsets[row + 1]):
                rating = rating_of(vectors[draw, row], others, asked.items[entry])
                moments[0, entry] += share * rating
                moments[1, entry] += share * rating * rating
                moments[2, entry] += share * others[asked.items[entry], -1]
