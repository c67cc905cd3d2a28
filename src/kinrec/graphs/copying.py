"""Generative models of a user-item graph: node copying, and two references to hold it against."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from kinrec.data.interactions import merge
from kinrec.data.log import Log
from kinrec.errors import KinrecError
from kinrec.graphs.sparse import as_rows, cut_transpose
from kinrec.kernels.similar_rows import draw_jaccard_donors, nearest_rows
from kinrec.runtime.threads import row_blocks, run_blocks
from kinrec.settings import Settings, choice, setting

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NUM_NEAREST = 10
_BLOCK_ROWS = 2048

DrawGraph = Callable[[np.random.Generator], "csr_array"]


@dataclass(frozen=True)
class GraphSampler:
    """Draws users x items matrices of ones, whose rows and columns are those of `observed`."""

    observed: csr_array
    _draw: DrawGraph

    def draw(self, seed: int | np.random.Generator = 0) -> csr_array:
        return self._draw(np.random.default_rng(seed))


@dataclass(frozen=True, kw_only=True)
class GraphModel(Settings, ABC):
    def fit(self, observed: Log | csr_array) -> GraphSampler:
        """A sampler around a log's positives, in the order of its ids, or a sparse matrix's."""
        from scipy.sparse import csr_array, issparse

        if not isinstance(observed, Log) and not issparse(observed):
            raise KinrecError("A graph model takes a sparse matrix, or a Log from kinrec.read.")
        if isinstance(observed, Log):  # Ids that have only attributes are not among its own.
            observed = merge(replace(observed, item_attributes=None, user_attributes=None)).matrix()
        matrix = csr_array(observed > 0, dtype=np.float32)
        matrix.sum_duplicates()
        return GraphSampler(matrix, self._prepare(matrix))

    @abstractmethod
    def _prepare(self, matrix: csr_array) -> DrawGraph: ...


@dataclass(frozen=True, kw_only=True)
class NodeCopying(GraphModel):
    """Each user's row is replaced by a donor's (Pal et al. 2019; Sun et al. 2020, Eq. 3).

    Args:
        donors: "jaccard" draws any user, the same one included, in proportion to the Jaccard
            index (Eq. 14 and 15). "top" draws uniformly from the min(degree, 10) other users of
            highest index, as the authors' code does. "uniform" draws any user alike.
        probability: The chance that a row is replaced at all.
    """

    name = "node copying"
    donors: str = choice("jaccard", "jaccard", "top", "uniform")
    probability: float = setting(0.99, 0.0, 1.0)

    def _prepare(self, matrix: csr_array) -> DrawGraph:
        draw_donors = _DONORS[self.donors](matrix)

        def draw(rng: np.random.Generator) -> csr_array:
            users = np.arange(matrix.shape[0])
            copied = rng.random(len(users)) < self.probability
            return matrix[np.where(copied, draw_donors(rng), users)]

        return draw


@dataclass(frozen=True, kw_only=True)
class DegreePreserving(GraphModel):
    """Each user keeps their degree, and gets that many items drawn uniformly."""

    name = "degree-preserving graph"

    def _prepare(self, matrix: csr_array) -> DrawGraph:
        def draw(rng: np.random.Generator) -> csr_array:
            drawn = matrix.copy()
            for start, stop in zip(drawn.indptr, drawn.indptr[1:], strict=False):
                drawn.indices[start:stop] = rng.choice(matrix.shape[1], stop - start, replace=False)
            drawn.has_sorted_indices = False
            return drawn.sorted_indices()

        return draw


def nearest(matrix: csr_array, euclidean: bool) -> np.ndarray:
    """For each row the NUM_NEAREST nearest that share a column with it, padded with -1."""
    rows, rows_of, size = as_rows(matrix), cut_transpose(matrix, seed=0), matrix.shape[0]
    found = np.full((size, NUM_NEAREST), -1, np.int32)

    def search(block: slice) -> None:
        overlaps, touched, keys = (np.zeros(size + 1, dtype) for dtype in ("i4", "u4", "i8"))
        nearest_rows(rows, rows_of, block.start, euclidean, overlaps, touched, keys, found[block])

    run_blocks(search, row_blocks(size, _BLOCK_ROWS))
    return found


def draw_among(found: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of `rows`, one of its entries in `found`, or the row itself where it has none."""
    options = found[rows]
    counts = (options >= 0).sum(axis=1)
    drawn = options[np.arange(len(rows)), rng.integers(np.maximum(counts, 1))]
    return np.where(counts > 0, drawn, rows)


_DrawDonors = Callable[[np.random.Generator], np.ndarray]


def _jaccard_donors(matrix: csr_array) -> _DrawDonors:
    rows, rows_of = as_rows(matrix), as_rows(matrix.T.tocsr())

    def draw(rng: np.random.Generator) -> np.ndarray:
        donors, seed = np.empty(matrix.shape[0], np.int64), int(rng.integers(2**62))
        run_blocks(
            lambda block: draw_jaccard_donors(rows, rows_of, block.start, seed, donors[block]),
            row_blocks(len(donors), _BLOCK_ROWS),
        )
        return donors

    return draw


def _top_donors(matrix: csr_array) -> _DrawDonors:
    found = nearest(matrix, euclidean=False)
    found[np.arange(NUM_NEAREST) >= np.diff(matrix.indptr)[:, None]] = -1
    return lambda rng: draw_among(found, np.arange(len(found)), rng)


def _uniform_donors(matrix: csr_array) -> _DrawDonors:
    return lambda rng: rng.integers(matrix.shape[0], size=matrix.shape[0])


_DONORS = {"jaccard": _jaccard_donors, "top": _top_donors, "uniform": _uniform_donors}
