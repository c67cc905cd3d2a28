"""The few directions that sum up a sparse matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kinrec.graphs.factors import whitening

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SPARE_DIRECTIONS = 8
# A direction with less than this share of the first one's energy is rounding error.
_ROUNDING = 1e-6


def leading_directions(matrix: csr_array, count: int, seed: int, steps: int = 3) -> np.ndarray:
    """Up to `count` right singular vectors as columns, with zeros beyond the matrix's rank.

    They come from subspace iteration, which unlike ARPACK takes any matrix.
    """
    size = min(count + _SPARE_DIRECTIONS, *matrix.shape)
    directions = np.random.default_rng(seed).standard_normal((matrix.shape[1], size), np.float32)
    for _ in range(steps):
        directions = (matrix.T @ (matrix @ directions)).astype(float)
        gram = directions.T @ directions
        directions = (directions @ whitening(gram, 1e-12 * np.trace(gram) + 1e-30)).astype("f4")
    projected = matrix @ directions
    energies, axes = np.linalg.eigh(projected.T @ projected)
    axes *= energies > _ROUNDING * energies[-1]
    return np.ascontiguousarray(directions @ axes[:, ::-1][:, :count], np.float32)


def token_vectors(tokens: csr_array, count: int, seed: int) -> np.ndarray:
    """Dense rows, centred on the rows that have tokens. The others are zeros."""
    vectors, filled = tokens @ leading_directions(tokens, count, seed), np.diff(tokens.indptr) > 0
    vectors[filled] -= vectors[filled].mean(axis=0)
    return vectors
