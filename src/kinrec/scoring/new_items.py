"""Scores for items that have attributes and no events yet."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kinrec.kernels.rows import Histories
from kinrec.kernels.tokens import Tokens, count_tokens, dot_profiles
from kinrec.scoring.base import Scores

_SHARPNESS = 1.25
_MAX_LIFT = 30


class NewItems(NamedTuple):
    """An item's score is its expected share of sales, times a lift for each of its tokens.

    A token's lift is how much more often the history has it than sales at large would.

    Attributes:
        shares: What each of `items` is expected to sell, as a share of all other items' sales.
        references: Items drawn by their sales. A lift is measured against theirs.
        token_shares: The share of sales that have each token.
    """

    items: np.ndarray
    shares: np.ndarray
    references: np.ndarray
    token_shares: np.ndarray

    def score(self, tokens: Tokens, histories: Histories, k: int, allowed: np.ndarray) -> Scores:
        profiles = np.ones((histories.num_rows, tokens.width), np.float32)
        count_tokens(tokens, histories, profiles)
        lengths = np.diff(histories.offsets).astype(np.float32)
        profiles /= lengths[:, None] * self.token_shares + 1
        np.log(profiles, out=profiles)

        def lifts(items: np.ndarray) -> np.ndarray:
            sums = np.empty((histories.num_rows, len(items)), np.float32)
            dot_profiles(tokens, items, profiles, sums)
            return np.exp(np.minimum(_SHARPNESS * sums, _MAX_LIFT))

        scores = (
            lifts(self.items) * self.shares / lifts(self.references).mean(axis=1, keepdims=True)
        )
        if len(allowed):
            scores *= allowed[self.items]
        # Those that are in the history are taken out later.
        size = min(k + int(lengths.max(initial=0)), len(self.items))
        best = np.argpartition(scores, -size, axis=1)[:, -size:]
        return Scores(np.take_along_axis(scores, best, axis=1), self.items[best])
