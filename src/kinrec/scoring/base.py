"""What a scorer is."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from kinrec.kernels.rows import Histories
from kinrec.runtime.stored import Stored

NUM_DRAWN = 5
NO_RULE = np.empty(0, bool)
EVERY_ITEM = np.empty((0, 0), np.int32)


class Scores(NamedTuple):
    """A row of float32 scores for each history, with minus infinity where there is none.

    Attributes:
        columns: The item of each score, or EVERY_ITEM where a column's index is its item.
    """

    values: np.ndarray
    columns: np.ndarray = EVERY_ITEM


class Ranking(NamedTuple):
    """(rows, k) items padded with -1, their scores, and how many in each row are personal.

    Attributes:
        chances: Each item's probability, where the ranker is calibrated.
    """

    items: np.ndarray
    scores: np.ndarray
    num_personal: np.ndarray
    chances: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Scorer(Stored, ABC):
    """Scores items for histories. Its fields are what the model file stores.

    A scorer may return seen or forbidden items, which ranking then removes. One that scores only
    some items must include `k` eligible ones wherever it has an opinion on that many.
    """

    # Whether `score_users` reads what it stored of a user's history, and not the one it is given.
    stores_histories: ClassVar[bool] = False

    @abstractmethod
    def score(self, histories: Histories, k: int, allowed: np.ndarray) -> Scores:
        """`allowed` has a flag for each item, or is NO_RULE."""

    @abstractmethod
    def bytes_per_row(self, k: int) -> int:
        """About how much memory `score` takes for each history."""

    def score_users(
        self, users: np.ndarray, histories: Histories, k: int, allowed: np.ndarray
    ) -> Scores:
        """As `score`, for the stored histories of `users`. Any score will do for user -1."""
        return self.score(histories, k, allowed)

    def describes(self, users: np.ndarray) -> np.ndarray:
        """Flags the users that `score_users` can score from their attributes alone."""
        return np.zeros(len(users), bool)

    def similar(self, item: int, k: int, allowed: np.ndarray) -> Scores:
        """One row of scores for how much items resemble `item`."""
        return self.score(Histories.of([[item]]), k, allowed)

    def contributions(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """(parts, entries, k): what each entry adds to the score of each of its row's `items`.

        The parts of a model need not be on one scale, and they count alike.
        """
        return np.empty((0, len(histories.items), items.shape[1]), np.float32)

    def drawn(self, number: int) -> Scorer | None:
        """This scorer under one of NUM_DRAWN graphs drawn by node copying, if it has such."""
        return None

    @cached_property
    def _per_thread(self) -> threading.local:
        return threading.local()
