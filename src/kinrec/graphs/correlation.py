"""Item graphs from ratings: how alike two items are rated by the users who rated both."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from kinrec.errors import KinrecError
from kinrec.graphs.items import MAX_ITEMS_OF_USER
from kinrec.graphs.sparse import as_rows, cut_rows
from kinrec.kernels.corating import NUM_SUMS, co_rating_sums, mark_strongest
from kinrec.kernels.rows import Rows, offsets_of
from kinrec.runtime.memory import require_memory
from kinrec.runtime.threads import SerialBlas, map_blocks

_BLOCK_PAIRS = 100_000
_DENSE_ITEMS = 256
# A variance or correlation this small is rounding error.
_ROUNDING = 1e-9


class CoRatings(NamedTuple):
    """Pairs of items, and sums over the users who rated both: x the row's, y the column's."""

    rows: np.ndarray
    columns: np.ndarray
    users: np.ndarray
    x: np.ndarray
    y: np.ndarray
    xy: np.ndarray
    xx: np.ndarray
    yy: np.ndarray


def correlation_graph(ratings: Any, neighbours: int = 40) -> csr_array:
    """The items x items shift operator S of a users x items matrix of training ratings.

    An edge's weight is the covariance of two items over the users who rated both, divided by each
    item's standard deviation over all its raters, so it can exceed 1. A row keeps its largest
    positive weights, which makes S asymmetric, and S is scaled to a spectral radius of 1.

    Args:
        ratings: A SciPy sparse matrix. Its stored entries are the ratings, also where they are 0.
        neighbours: The most edges in a row.
    """
    if not issparse(ratings) or ratings.ndim != 2 or not np.isfinite(ratings.tocsr().data).all():
        raise KinrecError("Give the ratings as a SciPy sparse matrix of finite numbers.")
    if not isinstance(neighbours, Integral) or neighbours < 1:
        raise KinrecError(f"neighbours is {neighbours!r}; give a whole number from 1.")
    centred = csr_array(ratings, dtype=float, copy=True)
    centred.data -= item_means(centred)[centred.indices]
    deviations = np.sqrt(item_means(with_values(centred, centred.data**2)))
    varies = deviations > _ROUNDING * np.abs(ratings.tocsr().data).max(initial=0)
    scales = varies / np.where(varies, deviations, 1)

    def weigh(pairs: CoRatings) -> list[np.ndarray]:
        covariances = (pairs.xy - pairs.x * pairs.y / pairs.users) / pairs.users
        weights = covariances * scales[pairs.rows] * scales[pairs.columns]
        return [np.where(weights > _ROUNDING, weights, 0)]

    (graph,) = strongest_edges(centred, int(neighbours), weigh)
    return graph / np.float32(spectral_radius(graph) or 1)


def item_means(ratings: csr_array) -> np.ndarray:
    """Each item's mean rating; for an item without one, the mean of all."""
    counts = np.bincount(ratings.indices, minlength=ratings.shape[1])
    sums = np.bincount(ratings.indices, ratings.data, ratings.shape[1])
    return np.where(counts > 0, sums / np.maximum(counts, 1), sums.sum() / max(ratings.nnz, 1))


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """The same entries with other values. SciPy's arithmetic would drop those that are 0."""
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def strongest_edges(
    ratings: csr_array, neighbours: int, weigh: Callable[[CoRatings], Sequence[np.ndarray]]
) -> list[csr_array]:
    """A graph for each array of weights that `weigh` gives, cut to the strongest in each row."""
    num_items = ratings.shape[1]
    places = cut_rows(with_values(ratings, np.arange(ratings.nnz) + 1).copy(), MAX_ITEMS_OF_USER, 0)
    by_user = with_values(places, ratings.data[places.data - 1].astype(float))
    by_item = by_user.T.tocsr()
    rated = as_rows(by_item), by_item.data, as_rows(by_user), by_user.data
    walks = np.repeat(np.diff(by_user.indptr), np.diff(by_user.indptr))
    most_pairs = np.bincount(by_user.indices, walks, num_items).clip(max=num_items).astype(int)
    require_memory(
        64 * most_pairs.clip(max=neighbours).sum(dtype=float),
        f"A graph of {num_items:,} items with {neighbours:,} neighbours each",
        "Lower the setting neighbours, or leave out rare items.",
    )

    def build(bounds: tuple[int, int]) -> list[csr_array]:
        start, stop = bounds
        room = most_pairs[start:stop].sum() + 1
        pairs = Rows(np.zeros(stop - start + 1, np.int64), np.empty(room, np.uint32))
        sums = np.empty((NUM_SUMS, room))
        co_rating_sums(start, *rated, np.zeros((num_items, NUM_SUMS)), pairs, sums)
        rows = np.repeat(np.arange(stop - start), np.diff(pairs.offsets))
        columns = pairs.entries[: len(rows)].astype(np.int32)
        graphs = []
        for weights in weigh(CoRatings(rows + start, columns, *sums[:, : len(rows)])):
            weights, kept = weights.astype(np.float32), np.zeros(len(rows), bool)
            mark_strongest(pairs.offsets, weights, neighbours, np.empty(num_items, np.int64), kept)
            offsets = offsets_of(np.bincount(rows[kept], minlength=stop - start)).astype(np.int32)
            edges = weights[kept], columns[kept], offsets
            graphs.append(csr_array(edges, shape=(stop - start, num_items)))
        return graphs

    starts = np.unique(np.cumsum(most_pairs) // _BLOCK_PAIRS, return_index=True)[1]
    blocks = map_blocks(build, pairwise([*starts.tolist(), num_items]))
    return [vstack(parts, "csr").sorted_indices() for parts in zip(*blocks, strict=True)]


def spectral_radius(graph: csr_array) -> float:
    """The largest modulus of an eigenvalue, for a graph without negative weights."""
    from scipy.sparse.linalg import eigs

    size = graph.shape[0]
    with SerialBlas():
        if size <= _DENSE_ITEMS:
            return float(np.abs(np.linalg.eigvals(graph.toarray().astype(float))).max())
        if not graph.nnz:
            return 0.0
        found = eigs(graph.astype(float), 1, v0=np.ones(size), tol=1e-8, return_eigenvectors=False)
        return float(abs(found[0]))
