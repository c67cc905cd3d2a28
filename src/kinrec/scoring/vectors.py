"""The scorer of the neural models: stored vectors for known users, the fold-in for others."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kinrec.kernels.als import Factors
from kinrec.kernels.rows import Histories
from kinrec.runtime.threads import row_blocks
from kinrec.scoring.base import Scorer, Scores
from kinrec.scoring.simple import FactorScorer

_BLOCK_ITEMS = 4096


class Tower(NamedTuple):
    """NeuMF's layers, as arrays or as tensors: training and serving share this one formula."""

    first_bias: Any
    second: Any
    second_bias: Any
    third: Any
    third_bias: Any
    output: Any
    output_bias: Any

    def __call__(self, summed: Any) -> Any:
        """A column of scores, from the sums of users' and items' shares of the first layer."""
        state = (summed + self.first_bias).clip(min=0)
        state = (state @ self.second + self.second_bias).clip(min=0)
        state = (state @ self.third + self.third_bias).clip(min=0)
        return state @ self.output + self.output_bias


class Shifts(NamedTuple):
    """What each drawn graph adds to each row's vector: scales times codes, times the basis.

    Attributes:
        codes: (rows, NUM_DRAWN, members, columns) bytes. Members are encoders trained apart.
        scales: (rows, NUM_DRAWN, members). A row whose scales are 0 does not move.
        basis: (members x columns, the vectors' width). It alone is not indexed by row.
    """

    codes: np.ndarray
    scales: np.ndarray
    basis: np.ndarray

    def decoded(self, rows: np.ndarray | slice, number: int) -> np.ndarray:
        moves = self.codes[rows, number] * self.scales[rows, number, :, None]
        return moves.reshape(len(moves), len(self.basis))


class DrawnVectors(NamedTuple):
    """Row r of `users` belongs to user r, and row r of `items` to item r."""

    users: Shifts
    items: Shifts


@dataclass(frozen=True, eq=False)
class FoldInScorer(FactorScorer):
    """Adds to a history's direction a `prior`: what users like in common, which it cannot show."""

    stores_histories = True
    prior: np.ndarray

    def user_vectors(self, histories: Histories) -> np.ndarray:
        vectors = super().user_vectors(histories)
        return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20) + self.prior


@dataclass(frozen=True, eq=False)
class VectorScorer(FoldInScorer):
    """`users` are in the coordinates of the factors, so one item matrix serves both ways.

    Attributes:
        drawn_vectors: How `users` and the factors differ under graphs drawn by node copying.
    """

    users: np.ndarray
    drawn_vectors: DrawnVectors | None = None

    def score_users(
        self, users: np.ndarray, histories: Histories, k: int, allowed: np.ndarray
    ) -> Scores:
        return Scores(self.users[users] @ self.factors.vectors.T)

    def drawn(self, number: int) -> Scorer | None:
        if self.drawn_vectors is None:
            return None
        return DrawnScorer(self.factors, self.prior, self.users, self.drawn_vectors, number)


@dataclass(frozen=True, eq=False)
class DrawnScorer(FoldInScorer):
    """A `VectorScorer` under one drawn graph. It never holds a second copy of the factors."""

    users: np.ndarray
    drawn_vectors: DrawnVectors
    number: int

    def score(self, histories: Histories, k: int, allowed: np.ndarray) -> Scores:
        items, places = np.unique(histories.items, return_inverse=True)
        vectors, scales, weighting = self.factors
        own = Factors(
            self._moved(vectors, self.drawn_vectors.items, items),
            scales[items],
            weighting._replace(item_weights=weighting.item_weights[items]),
        )
        renumbered = histories._replace(items=places.astype(np.uint32))
        return self._scores(FoldInScorer(own, self.prior).user_vectors(renumbered), allowed)

    def score_users(
        self, users: np.ndarray, histories: Histories, k: int, allowed: np.ndarray
    ) -> Scores:
        return self._scores(self._moved(self.users, self.drawn_vectors.users, users), allowed)

    def _moved(self, vectors: np.ndarray, shifts: Shifts, rows: np.ndarray) -> np.ndarray:
        return vectors[rows] + shifts.decoded(rows, self.number) @ shifts.basis

    def _scores(self, users: np.ndarray, allowed: np.ndarray) -> Scores:
        vectors, shifts = self.factors.vectors, self.drawn_vectors.items
        if 0 < np.count_nonzero(allowed) <= _BLOCK_ITEMS:  # As for the spread of a few lists.
            items = np.flatnonzero(allowed).astype(np.int32)
            scores = users @ self._moved(vectors, shifts, items).T
            return Scores(scores, np.tile(items, (len(users), 1)))
        scores, along_basis = users @ vectors.T, users @ shifts.basis.T
        for block in row_blocks(len(vectors), _BLOCK_ITEMS):
            scores[:, block] += along_basis @ shifts.decoded(block, self.number).T
        return Scores(scores)


@dataclass(frozen=True, eq=False)
class TowerScorer(FoldInScorer):
    """NeuMF. A vector holds factors and then its share of the tower's first layer."""

    users: np.ndarray
    items: np.ndarray
    tower: Tower

    def score_users(
        self, users: np.ndarray, histories: Histories, k: int, allowed: np.ndarray
    ) -> Scores:
        cut = -len(self.tower.first_bias)
        scores = self.users[users, :cut] @ self.items[:, :cut].T
        for items in row_blocks(len(self.items), _BLOCK_ITEMS):
            shares = np.ascontiguousarray(self.items[items, cut:])
            for row, user in enumerate(users):
                scores[row, items] += self.tower(shares + self.users[user, cut:])[:, 0]
        return Scores(scores)
