"""What a rater is, and the simplest one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from kinrec.data.ratings import Ratings
from kinrec.kernels.rated import Rated
from kinrec.runtime.stored import Stored

_BIAS_SWEEPS = 10


@dataclass(frozen=True, eq=False)
class Rater(Stored, ABC):
    """Predicts ratings, in standard units, from a user's other ratings.

    The scale, intervals, unknown ids and lists are the `Predictor`'s. It calls a rater on small
    blocks of users, from several threads.
    """

    @abstractmethod
    def rate(self, users: np.ndarray, rated: Rated, asked: Rated) -> np.ndarray:
        """A prediction for each entry of `asked`, from the same row of `rated`.

        `users` has each row's index, or -1 for a new user. It serves only to look up attributes.
        """

    def screen(self, users: np.ndarray, rated: Rated, num_items: int) -> np.ndarray:
        """(rows, items) predictions, which may be rough: they choose the items that lists rate."""
        rows, items = np.divmod(np.arange(rated.num_rows * num_items), num_items)
        return self.rate(users, rated, Rated.of(rated.num_rows, rows, items)).reshape(-1, num_items)

    def described(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """For each pair, 1 if the user has attributes to go by, plus 2 if the item has."""
        return np.zeros(len(users), int)


@dataclass(frozen=True, eq=False)
class BiasRater(Rater):
    """The item's bias plus the user's, each a mean that is shrunk towards 0 (Koren 2010)."""

    item_biases: np.ndarray
    user_shrinkage: float

    @classmethod
    def fit(
        cls, ratings: Ratings, user_shrinkage: float = 5.0, item_shrinkage: float = 5.0
    ) -> BiasRater:
        rated, rater = ratings.rated, cls(np.zeros(ratings.num_items, np.float32), user_shrinkage)
        for _ in range(_BIAS_SWEEPS):
            residuals = rated.values - np.repeat(rater.user_biases(rated), rated.counts)
            sums = np.bincount(rated.items, residuals, ratings.num_items)
            biases = sums / (ratings.item_counts + item_shrinkage)
            rater = cls(biases.astype(np.float32), user_shrinkage)
        return rater

    def user_biases(self, rated: Rated) -> np.ndarray:
        sums = rated.row_sums(rated.values - self.item_biases[rated.items])
        return (sums / (rated.counts + self.user_shrinkage)).astype(np.float32)

    def residuals(self, rated: Rated) -> np.ndarray:
        return rated.values - self.rate(np.empty(0), rated, rated)

    def rate(self, users: np.ndarray, rated: Rated, asked: Rated) -> np.ndarray:
        return np.repeat(self.user_biases(rated), asked.counts) + self.item_biases[asked.items]
