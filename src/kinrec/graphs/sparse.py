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
    return as_rows(cut_rows(matrix.T.tocsr(), MAX_ROWS_OF_HUB, seed, shared=True))


def cut_rows(matrix: csr_array, limit: int, seed: int, shared: bool = False) -> csr_array:
    """Cut longer rows to a random `limit` entries, in place.

    With `shared`, all rows prefer the same columns, so overlaps between those columns stay whole.
    """
    rng = np.random.default_rng(seed)
    priorities = rng.random(matrix.shape[1])
    for row in np.flatnonzero(np.diff(matrix.indptr) > limit):
        entries = slice(*matrix.indptr[row : row + 2])
        columns = matrix.indices[entries]
        draws = priorities[columns] if shared else rng.random(len(columns))
        matrix.data[entries][np.argpartition(draws, limit)[limit:]] = 0
    matrix.eliminate_zeros()
    return matrix
