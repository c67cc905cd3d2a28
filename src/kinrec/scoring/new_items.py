"""Scores for items that have attributes and no events yet."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kinrec.kernels.rows import Histories
from kinrec.kernels.tokens import Tokens, score_by_profiles
from kinrec.scoring.base import Scores

# Each item starts with this share of an ordinary fit, so that no history rules one out.
_FLOOR = 0.1
_SHARPNESS = 2


class NewItems(NamedTuple):
    """An item's score is its expected share of sales, tilted towards the history's attributes.

    Attributes:
        shares: What each of `items` is expected to sell, as a share of all other items' sales.
        references: Items drawn by their sales. A fit is measured against theirs.
    """

    items: np.ndarray
    shares: np.ndarray
    references: np.ndarray

    def score(
        self, tokens: Tokens, histories: Histories, k: int, allowed: np.ndarray, profile: np.ndarray
    ) -> Scores:
        fits = np.empty((histories.num_rows, len(self.items)), np.float32)
        score_by_profiles(tokens, histories, self.items, profile, fits)
        typical = np.empty((histories.num_rows, len(self.references)), np.float32)
        score_by_profiles(tokens, histories, self.references, profile, typical)
        floors = _FLOOR * typical.mean(axis=1, keepdims=True) + np.float32(1e-6)
        fits = (fits + floors) ** _SHARPNESS * self.shares
        fits /= ((typical + floors) ** _SHARPNESS).mean(axis=1, keepdims=True)
        if len(allowed):
            fits *= allowed[self.items]
        # Seen items may be among these, and are taken out later.
        size = min(k + int(np.diff(histories.offsets).max(initial=0)), len(self.items))
        best = np.argpartition(fits, -size, axis=1)[:, -size:]
        return Scores(np.take_along_axis(fits, best, axis=1), self.items[best])
