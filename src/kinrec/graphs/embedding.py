"""Item vectors smoothed over the graph and trained by sampled softmax, without PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from kinrec.graphs.factors import as_bytes
from kinrec.graphs.sparse import as_rows
from kinrec.kernels.als import Factors, Weighting
from kinrec.kernels.embedding import adam_step, add_product, back_through_norms, normalise
from kinrec.kernels.rows import Rows
from kinrec.runtime.progress import stage
from kinrec.runtime.threads import map_blocks, row_blocks, run_blocks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

WIDTH = 96
TEMPERATURE = 0.12
_TARGET_SHARE = 0.3
_NEGATIVES = 512
_STEPS, _RATE, _DECAY = 60, 0.07, 0.3
_BLOCK_USERS, _BLOCK_ROWS = 512, 2048


def train_embedding(matrix: csr_array, seed: int) -> Factors:
    """Unit vectors for the items, with their weights in a user's sum.

    With A the symmetrically normalised `matrix`, the items' vectors are (I + A'A) times free
    ones, and the users' are A times those, so a new history needs no fitting. Each step hides some
    of every user's items and finds them again by cosine, among negatives that many users share.
    """
    graph, rng = Smoothing(matrix), np.random.default_rng(seed)
    free = rng.standard_normal((matrix.shape[1], WIDTH), np.float32) / 10
    moments = np.zeros_like(free), np.zeros_like(free)
    with stage("Training the embedding", _STEPS) as advance:
        for done in range(_STEPS):
            gradient = graph.gradient(free, rng.random(matrix.nnz, np.float32) < _TARGET_SHARE, rng)
            rate = _RATE * min(1, 2.5 * (1 - done / _STEPS))
            _by_rows(adam_step, (done + 1, rate, _DECAY), gradient, *moments, free)
            advance(1)
    vectors = graph.smoothed(free) * (graph.item_degrees > 0)[:, None]
    weights = _normalise(vectors) / np.sqrt(np.maximum(graph.item_degrees, 1))
    return as_bytes(Factors(vectors, weights, Weighting(weights, 0.0)))


class Smoothing:
    """The matrix A of `train_embedding` by users and by items, and the way back through it."""

    def __init__(self, matrix: csr_array) -> None:
        from scipy.sparse import csr_array

        user_degrees = np.diff(matrix.indptr)
        self.item_degrees = np.bincount(matrix.indices, minlength=matrix.shape[1]).astype("f4")
        products = (
            np.repeat(user_degrees.astype("f4"), user_degrees) * self.item_degrees[matrix.indices]
        )
        self.weights = products**-0.5
        places = csr_array((np.arange(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
        by_item = places.T.tocsr()
        self.item_order, self.item_weights = by_item.data, self.weights[by_item.data]
        self.by_user, self.by_item = as_rows(matrix), as_rows(by_item)
        self.negatives_cumulated = np.cumsum(np.sqrt(self.item_degrees), dtype=float)

    def smoothed(self, vectors: np.ndarray) -> np.ndarray:
        """(I + A'A) vectors, which is its own transpose."""
        users = _product(self.by_user, self.weights, vectors)
        return _product(self.by_item, self.item_weights, users, vectors.copy())

    def gradient(
        self, free: np.ndarray, hidden: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Of the sum over hidden pairs of -cosine + T log sum exp(a negative's cosine / T)."""
        items = self.smoothed(free)
        given, given_by_item = self._only(~hidden)
        targets, targets_by_item = self._only(hidden)
        users = _product(*given, items)
        user_norms, item_norms = _normalise(users), _normalise(items)
        by_users = _product(targets[0], -np.sign(targets[1]), items)
        by_items = _product(targets_by_item[0], -np.sign(targets_by_item[1]), users)
        num_targets = np.diff(targets[0].offsets).astype(np.float32)

        def repel(task: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            rows, drawn = task
            negatives, counts = np.unique(drawn, return_counts=True)
            own, others, times = users[rows], items[negatives], counts.astype(np.float32)[:, None]
            odds = own @ (others.T / np.float32(TEMPERATURE))
            np.exp(odds, out=odds)
            scales = num_targets[rows, None] / (odds @ times)
            by_users[rows] += scales * (odds @ (times * others))
            return negatives, times * (odds.T @ (scales * own))

        order = rng.permutation(len(users))
        tasks = [
            (order[rows], self.negatives(rng)) for rows in row_blocks(len(order), _BLOCK_USERS)
        ]
        for negatives, gradients in map_blocks(repel, tasks):
            by_items[negatives] += gradients
        _by_rows(back_through_norms, (), users, user_norms, by_users)
        _by_rows(back_through_norms, (), items, item_norms, by_items)
        return self.smoothed(_product(*given_by_item, by_users, by_items))

    def negatives(self, rng: np.random.Generator) -> np.ndarray:
        """A stratified sample, in proportion to the roots of the degrees."""
        places = (np.arange(_NEGATIVES) + rng.random(_NEGATIVES)) / _NEGATIVES
        return np.searchsorted(self.negatives_cumulated, places * self.negatives_cumulated[-1])

    def _only(self, kept: np.ndarray) -> list[tuple[Rows, np.ndarray]]:
        """A with these pairs alone, by users and by items."""

        def cut(side: tuple[Rows, np.ndarray, np.ndarray]) -> tuple[Rows, np.ndarray]:
            rows, weights, flags = side
            places = np.flatnonzero(flags)
            offsets = np.searchsorted(places, rows.offsets)
            return Rows(offsets, rows.entries[places]), weights[places]

        sides = (
            (self.by_user, self.weights, kept),
            (self.by_item, self.item_weights, kept[self.item_order]),
        )
        return list(map_blocks(cut, sides))


def _product(
    rows: Rows, weights: np.ndarray, vectors: np.ndarray, sums: np.ndarray | None = None
) -> np.ndarray:
    """A sparse matrix times `vectors`, added to any `sums`."""
    result = np.zeros((len(rows.offsets) - 1, vectors.shape[1]), "f4") if sums is None else sums

    def add(block: slice) -> None:
        offsets = rows.offsets[block.start : block.stop + 1]
        add_product(offsets, rows.entries, weights, vectors, result[block])

    run_blocks(add, row_blocks(len(result), _BLOCK_ROWS))
    return result


def _normalise(vectors: np.ndarray) -> np.ndarray:
    """Scale rows to length 1 in place, and return the lengths that they had."""
    norms = np.empty(len(vectors), np.float32)
    _by_rows(normalise, (), vectors, norms)
    return norms


def _by_rows(work: Callable[..., None], constants: tuple[float, ...], *arrays: np.ndarray) -> None:
    run_blocks(
        lambda rows: work(*constants, *(array[rows] for array in arrays)),
        row_blocks(len(arrays[0]), _BLOCK_ROWS),
    )
