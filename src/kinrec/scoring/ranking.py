"""Top-k lists from any scorer: seen items, rules, ties and the fallback are handled here alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.errors import KinrecError
from kinrec.kernels.ranking import SCAN_CHUNK, top_k
from kinrec.kernels.rows import Histories
from kinrec.runtime.progress import stage
from kinrec.runtime.threads import SerialBlas, check_threads, map_blocks, row_blocks
from kinrec.scoring.base import NO_RULE, Scorer, Scores, freeze

# Popularity fades by a factor e over this share of the log's events.
POPULARITY_WINDOW = 0.05
_BLOCK_BYTES = 32 << 20
_BLOCK_ROWS = 512


class Popularity(NamedTuple):
    """The catalogue, most popular first, with each item's share of the top one's popularity."""

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, interactions: Interactions, window: float = POPULARITY_WINDOW) -> Popularity:
        counts = interactions.recent_popularity(window)
        order = np.lexsort((-interactions.item_degrees, -counts))
        return cls(order.astype(np.int32), counts[order] / (counts.max() or np.float32(1)))


class Ranking(NamedTuple):
    """(rows, k) items padded with -1, their scores, and how many in each row are personal."""

    items: np.ndarray
    scores: np.ndarray
    num_personal: np.ndarray


@dataclass(frozen=True, eq=False)
class Ranker:
    """A scorer, the histories of the users that it knows, and its fallback. All in indices."""

    scorer: Scorer
    histories: Histories
    popularity: Popularity

    @classmethod
    def of(cls, scorer: Scorer, interactions: Interactions) -> Ranker:
        return cls(scorer, interactions.histories, Popularity.of(interactions))

    def __post_init__(self) -> None:
        freeze(self.popularity)

    def rank(self, histories: Histories, k: int, allowed: np.ndarray = NO_RULE) -> Ranking:
        k = self._list_length(k)
        with SerialBlas():
            return self._cut(self.scorer.score(histories, k, allowed), histories, k, allowed)

    def rank_similar(self, item: int, k: int, allowed: np.ndarray = NO_RULE) -> Ranking:
        k = self._list_length(k)
        with SerialBlas():
            scores = self.scorer.similar(item, k, allowed)
        return self._cut(scores, Histories.of([[item]]), k, allowed)

    def stream(
        self, users: np.ndarray, k: int, allowed: np.ndarray = NO_RULE, threads: int | None = None
    ) -> Iterator[tuple[slice, Ranking]]:
        """Rank for users (-1 for an unknown one) block by block, in bounded memory."""
        check_threads(threads)
        k = self._list_length(k)
        row_bytes = self.scorer.bytes_per_row(k) + 64 * k
        blocks = row_blocks(len(users), min(max(_BLOCK_BYTES // row_bytes, 1), _BLOCK_ROWS))

        def rank_block(rows: slice) -> tuple[slice, Ranking]:
            return rows, self.rank(self.histories.take(users[rows]), k, allowed)

        if len(blocks) <= 1:  # A request need not wait for the pool.
            yield rank_block(slice(0, len(users)))
            return
        with stage("Ranking", len(users)) as advance:
            for rows, ranking in map_blocks(rank_block, blocks, threads):
                yield rows, ranking
                advance(rows.stop - rows.start)

    def _list_length(self, k: int) -> int:
        check_k(k)
        return min(int(k), len(self.popularity.items))

    def _cut(self, scores: Scores, histories: Histories, k: int, allowed: np.ndarray) -> Ranking:
        shape = histories.num_rows, k
        ranking = Ranking(np.empty(shape, "i4"), np.empty(shape, "f4"), np.empty(shape[0], "i4"))
        taken, keys = np.zeros(len(self.popularity.items), bool), np.empty(2 * k + SCAN_CHUNK, "i8")
        top_k(*scores, histories, allowed, *self.popularity, taken, keys, *ranking)
        return ranking


def check_k(k: int) -> None:
    if not isinstance(k, int | np.integer) or k < 1:
        raise KinrecError(f"k is {k!r}; give a whole number of 1 or more.")
