"""Top-k lists from any scorer: seen items, rules, ties and the fallback are handled here alone."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.errors import KinrecError
from kinrec.kernels.ranking import SCAN_CHUNK, top_k
from kinrec.kernels.rows import Histories
from kinrec.runtime.progress import stage
from kinrec.runtime.stored import Stored
from kinrec.runtime.threads import SerialBlas, check_threads, map_blocks, row_blocks
from kinrec.scoring.base import NO_RULE, Scorer, Scores

# Popularity fades by a factor e over this share of the log's events.
POPULARITY_WINDOW = 0.05
MAX_K = 1_000_000_000
_BLOCK_BYTES = 32 << 20
_BLOCK_ROWS = 512


class Popularity(NamedTuple):
    """The catalogue, most popular first, with each item's share of the top one's popularity."""

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, interactions: Interactions, window: float) -> Popularity:
        counts = interactions.recent_popularity(window)
        order = np.lexsort((-interactions.item_degrees, -counts))
        return cls(order.astype(np.int32), counts[order] / (counts.max() or np.float32(1)))


class Rules(NamedTuple):
    """What a request asks beyond the best scores.

    Attributes:
        allowed: A flag for each item, or NO_RULE.
        rerank: Keep the k least popular of this many best items (Adomavicius and Kwon 2012).
    """

    allowed: np.ndarray = NO_RULE
    rerank: int | None = None


NO_RULES = Rules()


class Ranking(NamedTuple):
    """(rows, k) items padded with -1, their scores, and how many in each row are personal."""

    items: np.ndarray
    scores: np.ndarray
    num_personal: np.ndarray


@dataclass(frozen=True, eq=False)
class Ranker(Stored):
    """A scorer, the histories of the users that it knows, and its fallback. All in indices.

    Attributes:
        kin: See `Interactions.kin`.
    """

    scorer: Scorer
    histories: Histories
    popularity: Popularity
    kin: np.ndarray

    @classmethod
    def of(
        cls, scorer: Scorer, interactions: Interactions, window: float = POPULARITY_WINDOW
    ) -> Ranker:
        popularity = Popularity.of(interactions, window)
        return cls(scorer, interactions.histories, popularity, interactions.kin)

    def rank(self, histories: Histories, k: int, rules: Rules = NO_RULES) -> Ranking:
        return self._rank(partial(self.scorer.score, histories), histories, k, rules)

    def rank_users(self, users: np.ndarray, k: int, rules: Rules = NO_RULES) -> Ranking:
        """User -1 is an unknown one."""
        histories = self.histories.take(users)
        return self._rank(partial(self.scorer.score_users, users, histories), histories, k, rules)

    def rank_similar(self, item: int, k: int, rules: Rules = NO_RULES) -> Ranking:
        return self._rank(partial(self.scorer.similar, item), Histories.of([[item]]), k, rules)

    def stream(
        self, users: np.ndarray, k: int, rules: Rules = NO_RULES, threads: int | None = None
    ) -> Iterator[tuple[slice, Ranking]]:
        """Rank for users block by block, in bounded memory."""
        check_threads(threads)
        depth = self._depth(k, rules)
        row_bytes = self.scorer.bytes_per_row(depth) + 64 * depth
        blocks = row_blocks(len(users), min(max(_BLOCK_BYTES // row_bytes, 1), _BLOCK_ROWS))

        def rank_block(rows: slice) -> tuple[slice, Ranking]:
            return rows, self.rank_users(users[rows], k, rules)

        if len(blocks) <= 1:  # A request need not wait for the pool.
            yield rank_block(slice(0, len(users)))
            return
        with stage("Ranking", len(users)) as advance:
            for rows, ranking in map_blocks(rank_block, blocks, threads):
                yield rows, ranking
                advance(rows.stop - rows.start)

    @cached_property
    def _degrees(self) -> np.ndarray:
        positives = self.histories.items[self.histories.strengths > 0]
        return np.bincount(positives, minlength=len(self.popularity.items))

    def _depth(self, k: int, rules: Rules) -> int:
        check_lengths(k, rules.rerank)
        return min(int(rules.rerank or k), len(self.popularity.items))

    def _rank(
        self, score: Callable[[int, np.ndarray], Scores], histories: Histories, k: int, rules: Rules
    ) -> Ranking:
        depth = self._depth(k, rules)
        with SerialBlas():
            scores = score(depth, rules.allowed)
        ranking = self._cut(scores, histories, depth, rules.allowed)
        if depth <= k:
            return ranking
        places = least_popular(ranking.items, self._degrees, k)
        items, kept_scores = (np.take_along_axis(part, places, axis=1) for part in ranking[:2])
        return Ranking(items, kept_scores, (places < ranking.num_personal[:, None]).sum(axis=1))

    def _cut(self, scores: Scores, histories: Histories, k: int, allowed: np.ndarray) -> Ranking:
        shape = histories.num_rows, k
        ranking = Ranking(np.empty(shape, "i4"), np.empty(shape, "f4"), np.empty(shape[0], "i4"))
        taken, keys = np.zeros(len(self.popularity.items), bool), np.empty(2 * k + SCAN_CHUNK, "i8")
        top_k(*scores, histories, allowed, *self.popularity, self.kin, taken, keys, *ranking)
        return ranking


def least_popular(items: np.ndarray, degrees: np.ndarray, k: int) -> np.ndarray:
    """The places, in order, of the `k` items of lowest degree in each list."""
    listed_degrees = np.where(items >= 0, degrees[items], np.inf)
    return np.sort(np.argsort(listed_degrees, axis=1, kind="stable")[:, :k], axis=1)


def check_lengths(k: int, rerank: int | None) -> None:
    if not isinstance(k, int | np.integer) or not 1 <= k <= MAX_K:
        raise KinrecError(f"k is {k!r}; give a whole number from 1 to {MAX_K:,}.")
    if rerank is not None and (not isinstance(rerank, int | np.integer) or rerank < k):
        raise KinrecError(f"rerank is {rerank!r}; give a whole number of at least k, which is {k}.")
