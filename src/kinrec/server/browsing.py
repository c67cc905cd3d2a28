"""Looking up a model's items and users, for people rather than for ranking."""

from __future__ import annotations

import numpy as np
import pyarrow.compute as pc
from typing_extensions import TypedDict

from kinrec.data.ids import Ids, Texts
from kinrec.recommending.names import find
from kinrec.recommending.recommender import Recommender

_CURVE_POINTS = 120
_MAX_WORDS = 8


class Item(TypedDict):
    """`popularity` counts the users who took it, as `rerank` does. `place` 1 has the most."""

    item: str
    title: str
    popularity: int
    place: int


class Browser:
    def __init__(self, recommender: Recommender) -> None:
        self._log, self._histories = recommender.log, recommender.ranker.histories
        self.degrees = recommender.ranker.degrees
        self._by_popularity = np.argsort(-self.degrees, kind="stable")
        self._places = np.argsort(self._by_popularity) + 1

    def curve(self) -> list[list[int]]:
        """Places and their popularity along the catalogue, closer together at its head."""
        size = len(self.degrees)
        places = np.unique(np.rint(np.linspace(0, 1, _CURVE_POINTS) ** 2 * (size - 1))).astype(int)
        degrees = self.degrees[self._by_popularity[places]]
        return np.column_stack([places + 1, degrees]).tolist()

    def search(self, text: str, k: int) -> tuple[list[Item], list[str]]:
        log = self._log
        fitting = _matching(text, log.item_ids, log.titles)[self._by_popularity]
        items = _exact_first(log.item_ids, text, self._by_popularity[fitting][:k])
        users = np.flatnonzero(_matching(text, log.user_ids)[: log.num_named_users])
        users = _exact_first(log.user_ids, text, users[:k])
        return self._described(items[:k]), log.user_ids.take(users[:k])

    def items(self, names: list[str]) -> tuple[list[Item], tuple[str, ...]]:
        items, unknown = find(self._log.item_ids, names)
        return self._described(items[items >= 0]), unknown

    def history(self, user: str, most: int) -> tuple[list[Item], int, tuple[str, ...]]:
        rows, unknown = find(self._log.user_ids, [user])
        own = self._histories.take(rows)
        latest = own.items[np.argsort(own.ages, kind="stable")[:most]]
        return self._described(latest), len(own.items), unknown

    def _described(self, items: np.ndarray) -> list[Item]:
        ids, titles = self._log.item_ids, self._log.titles
        return [
            Item(
                item=ids[index],
                title="" if titles is None else titles[index],
                popularity=int(self.degrees[index]),
                place=int(self._places[index]),
            )
            for index in items.tolist()
        ]


def _matching(text: str, ids: Ids, titles: Texts | None = None) -> np.ndarray:
    """Arrow searches the mapped bytes where they are, and without the GIL."""
    columns = [each.to_arrow() for each in (ids, titles) if each is not None]
    fitting = np.ones(len(ids), bool)
    for word in text.split(maxsplit=_MAX_WORDS - 1):
        hits = [pc.match_substring(column, word, ignore_case=True) for column in columns]
        fitting &= np.any([each.to_numpy(zero_copy_only=False) for each in hits], axis=0)
    return fitting


def _exact_first(ids: Ids, text: str, found: np.ndarray) -> np.ndarray:
    exact = ids.find([text.strip()])
    return np.concatenate([exact[exact >= 0], found[found != exact[0]]])
