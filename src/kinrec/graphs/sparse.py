"""SciPy matrices as kernels take them, with long rows cut where work must stay bounded."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kinrec.kernels.rows import Rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Finding similar rows visits every row of each shared column, so a hub lends only this many.
MAX_ROWS_OF_HUB = 400


def as_rows(matrix: csr_array) -> Rows:
    return Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32))


def cut_transpose(matrix: csr_array, seed: int) -> Rows:
    # All hubs prefer the same rows, so overlaps between those rows stay whole.
    priorities = np.random.default_rng(seed).random(matrix.shape[0])
    return as_rows(cut_rows(matrix.T.tocsr(), MAX_ROWS_OF_HUB, seed, priorities))


def cut_rows(
    matrix: csr_array, limit: int, seed: int, priorities: np.ndarray | None = None
) -> csr_array:
    """Cut longer rows in place to `limit` entries: random ones, or those lowest in `priorities`."""
    rng = np.random.default_rng(seed)
    for row in np.flatnonzero(np.diff(matrix.indptr) > limit):
        entries = slice(*matrix.indptr[row : row + 2])
        columns = matrix.indices[entries]
        draws = rng.random(len(columns)) if priorities is None else priorities[columns]
        matrix.data[entries][np.argpartition(draws, limit)[limit:]] = 0
    matrix.eliminate_zeros()
    return matrix
