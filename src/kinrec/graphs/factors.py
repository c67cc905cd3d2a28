"""Implicit-feedback matrix factorisation by alternating least squares."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.kernels.als import Factors, Weighting, solve_rows, weigh
from kinrec.runtime.memory import require_memory
from kinrec.runtime.progress import stage
from kinrec.runtime.threads import Portable, SerialBlas, map_blocks, row_blocks, run_blocks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BLOCK_ROWS = 512
_INITIAL_SCALE = 0.01
# Carrying item vectors on past each solution about halves the sweeps needed.
_MOMENTUM = 0.8
# A popular item says less about whoever takes it.
_ITEM_DAMPING = 0.35


def usual_confidence(interactions: Interactions) -> float:
    """The mean confidence that suits a log: the sparser it is, the more a positive must weigh."""
    cells = interactions.num_active_users * interactions.num_warm_items
    return float(0.6 * np.sqrt(cells / max(interactions.num_positives, 1)))


def usual_regularisation(interactions: Interactions, confidence: float) -> float:
    """Regularisation cuts off small singular values, so it scales with those that noise makes."""
    pairs = max(interactions.num_positives, 1)
    noise = np.sqrt(pairs / interactions.num_active_users) + np.sqrt(
        pairs / interactions.num_warm_items
    )
    return float(0.5 * confidence * noise)


def degree_weighting(interactions: Interactions, confidence: float) -> Weighting:
    """A weighting under which the log's positives have this mean confidence."""
    degrees = interactions.item_degrees
    item_weights = (
        degrees + np.float32(0.1 * degrees.sum() / interactions.num_warm_items + 1e-6)
    ) ** -_ITEM_DAMPING
    confidences = np.empty(len(interactions.positive), np.float32)
    weigh(Weighting(item_weights, 0.0), interactions.histories, confidences)
    item_weights *= (
        confidence * interactions.num_positives / (confidences[interactions.positive].sum() or 1)
    )
    return Weighting(item_weights, 0.0)


def whitening(gram: np.ndarray, regularisation: float) -> np.ndarray:
    """The matrix that takes vectors to ones whose regularised Gram matrix is the identity."""
    values, axes = np.linalg.eigh(gram)
    return axes / np.sqrt(np.maximum(values, 0) + regularisation)


class Factorisation:
    """Minimises sum (1 + c_ui)(r_ui - x_u . y_i)^2 + regularisation (|X|^2 + |Y|^2).

    r is 1 on positive pairs; elsewhere it and the confidence c are 0 (Hu, Koren and Volinsky
    2008). Each half sweep whitens the fixed side, which `kernels.als` relies on, and the solution
    comes out in those coordinates: a side's true vectors are `vectors @ basis`.

    Args:
        interactions: The pairs to fit.
        item_vectors: The (items, width) vectors to start from. They are overwritten.
        confidence: The mean of c over positive pairs, before any fading.
        fading: The rate at which a pair's confidence fades with its age.
    """

    def __init__(
        self,
        interactions: Interactions,
        item_vectors: np.ndarray,
        confidence: float,
        fading: float = 0.0,
    ) -> None:
        self._weighting = degree_weighting(interactions, confidence)._replace(fading=fading)
        confidences = np.empty(len(interactions.positive), np.float32)
        weigh(self._weighting, interactions.histories, confidences)

        matrix = interactions.matrix(confidences)
        user_vectors = np.zeros((interactions.num_users, item_vectors.shape[1]), np.float32)
        self._users = _Side(matrix, user_vectors)
        self._items = _Side(matrix.T.tocsr(), item_vectors)
        self._items.measure()

    def sweep(self, count: int, regularisation: float) -> None:
        """Run `count` sweeps. The first and the last go without momentum."""
        with SerialBlas(), stage("Factorising", count) as advance:
            for number in range(count):
                self._users.solve(self._items, regularisation, 0)
                momentum = _MOMENTUM if 0 < number < count - 1 else 0
                self._items.solve(self._users, regularisation, momentum)
                advance(1)

    def item_vectors(self) -> np.ndarray:
        return transformed(self._items.vectors, self._items.basis)

    def factors(self, regularisation: float) -> Factors:
        """All that a scorer needs: it solves for a user's vector against these."""
        items = self._items
        with SerialBlas():
            vectors = transformed(items.vectors, items.basis @ items.whitening(regularisation))
        return Factors(vectors, np.ones(len(vectors), np.float32), self._weighting)


def random_vectors(interactions: Interactions, width: int, seed: int) -> np.ndarray:
    """Item vectors to start a factorisation from, if there is the memory for one."""
    num_users, num_items = interactions.num_users, interactions.num_items
    require_memory(
        4 * width * (num_users + 3 * num_items),
        f"Factorising {num_users:,} users and {num_items:,} items at width {width}",
        "Lower the setting width, or raise --min-count.",
    )
    vectors = np.random.default_rng(seed).standard_normal((num_items, width), np.float32)
    vectors *= _INITIAL_SCALE * interactions.warm_items[:, None].astype(np.float32)
    return vectors


def as_bytes(factors: Factors) -> Factors:
    """Round factors to a byte each. A request then reads a quarter of the memory."""
    scales = np.maximum(np.abs(factors.vectors).max(axis=1), np.float32(1e-12)) / 127
    vectors = factors.vectors / scales[:, None]
    return factors._replace(vectors=np.rint(vectors, out=vectors).astype(np.int8), scales=scales)


class _Side:
    """The users or the items of a factorisation."""

    def __init__(self, confidences: csr_array, vectors: np.ndarray) -> None:
        self.offsets = confidences.indptr.astype(np.int64)
        self.entries = confidences.indices.astype(np.uint32)
        self.confidences = confidences.data
        self.vectors = vectors
        self.basis = np.eye(vectors.shape[1])
        self.gram = np.zeros_like(self.basis)
        self.blocks = row_blocks(len(vectors), _BLOCK_ROWS)

    def measure(self) -> None:
        self.gram = sum(map_blocks(self._block_gram, self.blocks), np.zeros_like(self.gram))

    def whitening(self, regularisation: float) -> np.ndarray:
        return whitening(self.basis.T @ self.gram @ self.basis, regularisation)

    def solve(self, fixed: _Side, regularisation: float, momentum: float) -> None:
        whitener = fixed.whitening(regularisation)
        transformed(fixed.vectors, fixed.basis @ whitener, out=fixed.vectors)
        fixed.basis = np.linalg.inv(whitener)
        carried = (momentum * self.basis @ fixed.basis.T).astype(np.float32)
        self.basis = whitener.T
        scales = np.ones(len(fixed.vectors), np.float32)

        solve = Portable(_solved_block, fixed.vectors, scales, momentum, carried)
        self.gram = np.zeros_like(self.gram)
        solved = map_blocks(solve, map(self._block, self.blocks))
        for rows, (vectors, gram) in zip(self.blocks, solved, strict=True):
            self.vectors[rows] = vectors  # Free where they were solved in place.
            self.gram += gram

    def _block(self, rows: slice) -> _Block:
        offsets = self.offsets[rows.start : rows.stop + 1]
        own = slice(offsets[0], offsets[-1])
        return _Block(
            offsets - offsets[0], self.entries[own], self.confidences[own], self.vectors[rows]
        )

    def _block_gram(self, rows: slice) -> np.ndarray:
        return self.vectors[rows].T @ self.vectors[rows]


class _Block(NamedTuple):
    """Some rows of a side, with their vectors so far."""

    offsets: np.ndarray
    entries: np.ndarray
    confidences: np.ndarray
    vectors: np.ndarray


def _solved_block(
    fixed: np.ndarray, scales: np.ndarray, momentum: float, carried: np.ndarray, block: _Block
) -> tuple[np.ndarray, np.ndarray]:
    """The block's new vectors, in place of the old unless those are read-only, and their Gram."""
    vectors = block.vectors if block.vectors.flags.writeable else np.empty_like(block.vectors)
    before = block.vectors @ carried if momentum else None
    work = np.empty((4, vectors.shape[1]), np.float32)
    solve_rows(fixed, scales, block.offsets, block.entries, block.confidences, work, vectors)
    if before is not None:
        vectors *= 1 + momentum
        vectors -= before
    return vectors, vectors.T @ vectors


def transformed(
    vectors: np.ndarray, transform: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    result = np.empty_like(vectors) if out is None else out
    transform = transform.astype(np.float32)

    def transform_block(rows: slice) -> None:
        result[rows] = vectors[rows] @ transform

    run_blocks(transform_block, row_blocks(len(vectors), _BLOCK_ROWS))
    return result
