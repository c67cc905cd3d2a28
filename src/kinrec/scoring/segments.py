"""What users' attributes say about which items they take."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# Lifts are learned on all that users take, and their first items follow the crowd more.
_NEWCOMER_POWER = 0.5


class Segments(NamedTuple):
    """An item's takers are taken to be Gaussian in the space of attributes, like all users.

    The logarithm of how much likelier a user is to take the item is then a . m - |m|^2 / 2.

    Attributes:
        users: Each user's whitened attributes a, and a last row of zeros for user -1.
        items: Each item's m, its takers' mean shrunk towards 0.
        offsets: Each item's -|m|^2 / 2.
    """

    users: np.ndarray
    items: np.ndarray
    offsets: np.ndarray

    def describes(self, users: np.ndarray) -> np.ndarray:
        return np.count_nonzero(self.users[users], axis=1) > 0

    def lifts(self, users: np.ndarray, items: np.ndarray | None = None) -> np.ndarray:
        """For every item, or for a row of `items` for each user; 0 for users without attributes."""
        vectors = self.users[users]
        if items is None:
            lifts = vectors @ self.items.T + self.offsets
        else:
            lifts = (self.items[items] @ vectors[:, :, None])[:, :, 0] + self.offsets[items]
        return lifts * self.describes(users)[:, None]

    def tilted(self, users: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Each item's share of what a new user will take, given its share of what all do."""
        own = np.exp(_NEWCOMER_POWER * self.lifts(users)) * shares
        return own / own.sum(axis=1, keepdims=True)
