"""The scorer of the neural models: stored vectors for known users, the fold-in for others."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kinrec.kernels.rows import Histories
from kinrec.runtime.threads import row_blocks
from kinrec.scoring.base import Scores
from kinrec.scoring.simple import FactorScorer

_TOWER_ITEMS = 4096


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


@dataclass(frozen=True, eq=False)
class FoldInScorer(FactorScorer):
    """Adds to a history's direction a `prior`: what users like in common, which it cannot show."""

    prior: np.ndarray

    def user_vectors(self, histories: Histories) -> np.ndarray:
        vectors = super().user_vectors(histories)
        return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20) + self.prior


@dataclass(frozen=True, eq=False)
class VectorScorer(FoldInScorer):
    """`users` are in the coordinates of the factors, so one item matrix serves both ways."""

    users: np.ndarray

    def score_users(
        self, users: np.ndarray, histories: Histories, k: int, allowed: np.ndarray
    ) -> Scores:
        return Scores(self.users[users] @ self.factors.vectors.T)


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
        for items in row_blocks(len(self.items), _TOWER_ITEMS):
            shares = np.ascontiguousarray(self.items[items, cut:])
            for row, user in enumerate(users):
                scores[row, items] += self.tower(shares + self.users[user, cut:])[:, 0]
        return Scores(scores)
