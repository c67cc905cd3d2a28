"""Top-k lists from any scorer: seen items, rules, ties and the fallback are handled here alone."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.errors import KinrecError
from kinrec.kernels.graph import ItemGraph
from kinrec.kernels.ranking import SCAN_CHUNK, top_k
from kinrec.kernels.rows import Histories
from kinrec.runtime.progress import stage
from kinrec.runtime.stored import Stored
from kinrec.runtime.threads import Scratch, SerialBlas, check_threads, map_blocks, row_blocks
from kinrec.scoring.base import NO_RULE, Ranking, Scorer, Scores
from kinrec.scoring.calibration import Calibration
from kinrec.scoring.caps import Cap, capped
from kinrec.scoring.segments import Segments
from kinrec.scoring.simple import NeighbourScorer

Result = TypeVar("Result")

# Popularity fades by a factor e over this share of the log's events.
POPULARITY_WINDOW = 0.05
MAX_K = 1_000_000_000
WHOLE = int | np.integer
_CAPPED_REACH = 5
_BLOCK_BYTES = 32 << 20
_BLOCK_ROWS = 512


class Popularity(NamedTuple):
    """The catalogue, most popular first, with each item's share of all popularity."""

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, interactions: Interactions, window: float) -> Popularity:
        counts = interactions.recent_demand(window)
        order = np.lexsort((-interactions.item_degrees, -counts))
        return cls(order.astype(np.int32), counts[order] / (counts.sum() or np.float32(1)))


class Rules(NamedTuple):
    """What a request asks beyond the best scores.

    Attributes:
        allowed: A flag for each item, or NO_RULE.
        rerank: Keep the k least popular of this many best items (Adomavicius and Kwon 2012).
    """

    allowed: np.ndarray = NO_RULE
    rerank: int | None = None
    caps: tuple[Cap, ...] = ()


NO_RULES = Rules()
_ALL_KIN = np.empty(0, np.int32)
_ALL_KIN.flags.writeable = False


@dataclass(frozen=True, eq=False)
class Ranker(Stored):
    """A scorer, the histories of the users that it knows, and its fallback. All in indices.

    Attributes:
        kin: See `Interactions.kin`.
        degrees: Each item's number of positives, which re-ranking goes by.
        segments: They tilt the fallback for a user who has attributes and no events.
    """

    scorer: Scorer
    histories: Histories
    popularity: Popularity
    kin: np.ndarray
    degrees: np.ndarray
    segments: Segments | None = None
    calibration: Calibration | None = None

    @classmethod
    def of(
        cls,
        scorer: Scorer,
        interactions: Interactions,
        window: float = POPULARITY_WINDOW,
        by_attributes: bool = False,
    ) -> Ranker:
        """`by_attributes` says that the scorer can follow them from one item to another."""
        popularity = Popularity.of(interactions, window)
        kin, degrees = interactions.kin(by_attributes), interactions.item_degrees.astype(np.int64)
        return cls(scorer, interactions.histories, popularity, kin, degrees)

    def rank(
        self, histories: Histories, k: int, rules: Rules = NO_RULES, users: np.ndarray | None = None
    ) -> Ranking:
        """`users` are those whose histories these are. User -1 is an unknown one."""
        depth = self._depth(k, rules)
        reach = self._reach(depth, rules)
        ranking = self._best(histories, users, reach, rules.allowed)
        if rules.caps:

            def rank_row(row: int, allowed: np.ndarray) -> Ranking:
                own = None if users is None else users[row : row + 1]
                return self._best(histories.take(np.array([row])), own, reach, allowed)

            ranking = capped(ranking, depth, rules.caps, rules.allowed, rank_row)
        ranking = self._reranked(ranking, k)
        if self.calibration is None:
            return ranking
        items, scores, num_personal, _ = ranking
        chances = self.calibration.chances(histories, scores, num_personal, users is not None)
        return Ranking(items, scores, num_personal, chances)

    def rank_users(self, users: np.ndarray, k: int, rules: Rules = NO_RULES) -> Ranking:
        return self.rank(self.histories.take(users), k, rules, users)

    def rank_all(
        self, histories: Histories, allowed: np.ndarray, users: np.ndarray | None
    ) -> Ranking:
        """Every one of a few allowed items."""
        return self.rank(histories, max(int(np.count_nonzero(allowed)), 1), Rules(allowed), users)

    def rank_similar(
        self, item: int, k: int, rules: Rules = NO_RULES, graph: ItemGraph | None = None
    ) -> Ranking:
        """By the scorer, or by the edges of `graph`."""
        histories, depth = Histories.of([[item]]), self._depth(k, rules)
        size = self._reach(depth, rules)

        def rank_row(row: int, allowed: np.ndarray) -> Ranking:
            if graph is None:
                with SerialBlas():
                    scores = self.scorer.similar(item, size, allowed)
                return self._cut(scores, histories, size, allowed, self.kin)
            edges = slice(*graph.offsets[item : item + 2])
            columns = graph.neighbours[None, edges].astype(np.int32)
            return self._cut(
                Scores(graph.weights[None, edges].copy(), columns),
                histories,
                size,
                allowed,
                _ALL_KIN,
            )

        ranking = rank_row(0, rules.allowed)
        if rules.caps:
            ranking = capped(ranking, depth, rules.caps, rules.allowed, rank_row)
        return self._reranked(ranking, k)

    def by_look_alikes(self, alike: ItemGraph) -> Ranker:
        """For histories of items without events: their look-alikes, by nearness and popularity."""
        weights = alike.weights**4 * self.item_shares[alike.neighbours]
        lengths = np.diff(alike.offsets)
        totals = np.bincount(np.repeat(np.arange(len(lengths)), lengths), weights, len(lengths))
        shares = np.maximum(weights / np.repeat(totals + 1e-30, lengths), 1e-12).astype(np.float32)
        calibration = None if self.calibration is None else self.calibration.for_shares()
        scorer = NeighbourScorer(alike._replace(weights=shares))
        return replace(self, scorer=scorer, kin=_ALL_KIN, segments=None, calibration=calibration)

    def blocks(self, num_users: int, k: int, rules: Rules = NO_RULES) -> list[slice]:
        """Rows that can be ranked together in bounded memory."""
        depth = self._reach(self._depth(k, rules), rules)
        row_bytes = self.scorer.bytes_per_row(depth) + 64 * depth
        row_bytes += 0 if self.segments is None else 8 * len(self.kin)
        return row_blocks(num_users, min(max(_BLOCK_BYTES // row_bytes, 1), _BLOCK_ROWS))

    def stream(
        self, users: np.ndarray, k: int, rules: Rules = NO_RULES, threads: int | None = None
    ) -> Iterator[tuple[slice, Ranking]]:
        """Rank for users block by block."""
        return map_lists(
            lambda rows: (rows, self.rank_users(users[rows], k, rules)),
            self.blocks(len(users), k, rules),
            threads,
        )

    @cached_property
    def item_shares(self) -> np.ndarray:
        return self.popularity.scores[np.argsort(self.popularity.items)] + np.float32(1e-9)

    @cached_property
    def _taken(self) -> Scratch:
        return Scratch((len(self.popularity.items), bool))

    def _depth(self, k: int, rules: Rules) -> int:
        check_lengths(k, rules.rerank)
        return min(int(rules.rerank or k), len(self.popularity.items))

    def _reach(self, depth: int, rules: Rules) -> int:
        """Caps drop items, and ranking further at once costs less than ranking again."""
        return min(_CAPPED_REACH * depth, len(self.popularity.items)) if rules.caps else depth

    def _best(
        self, histories: Histories, users: np.ndarray | None, k: int, allowed: np.ndarray
    ) -> Ranking:
        if not len(histories.items):
            scores = Scores(np.empty((histories.num_rows, 0), np.float32))
        else:
            with SerialBlas():
                if users is None:
                    scores = self.scorer.score(histories, k, allowed)
                else:
                    scores = self.scorer.score_users(users, histories, k, allowed)
        ranking = self._cut(scores, histories, k, allowed, self.kin)
        if users is not None and (len(users) > 1 or not len(histories.items)):
            self._serve_newcomers(ranking, histories, users, allowed)
        return ranking

    def _serve_newcomers(
        self, ranking: Ranking, histories: Histories, users: np.ndarray, allowed: np.ndarray
    ) -> None:
        """Replace the fallback of users who have attributes and no events."""
        described = (self.scorer if self.segments is None else self.segments).describes(users)
        rows, k = (
            np.flatnonzero(described & (np.diff(histories.offsets) == 0)),
            ranking.items.shape[1],
        )
        if not len(rows):
            return
        with SerialBlas():
            if self.segments is None:
                scores = self.scorer.score_users(users[rows], histories.take(rows), k, allowed)
            else:
                scores = Scores(self.segments.tilted(users[rows], self.item_shares))
        own = self._cut(scores, histories.take(rows), k, allowed, _ALL_KIN)
        ranking.items[rows], ranking.scores[rows], ranking.num_personal[rows] = own[:3]

    def _cut(
        self, scores: Scores, histories: Histories, k: int, allowed: np.ndarray, kin: np.ndarray
    ) -> Ranking:
        shape = histories.num_rows, k
        lists = np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(shape[0], np.int32)
        (taken,), keys = self._taken.arrays(), np.empty(2 * k + SCAN_CHUNK, np.int64)
        top_k(*scores, histories, allowed, *self.popularity, kin, taken, keys, *lists)
        return Ranking(*lists)

    def _reranked(self, ranking: Ranking, k: int) -> Ranking:
        if ranking.items.shape[1] <= k:
            return ranking
        places = least_popular(ranking.items, self.degrees, k)
        items, scores = (np.take_along_axis(part, places, axis=1) for part in ranking[:2])
        return Ranking(
            items, scores, (places < ranking.num_personal[:, None]).sum(axis=1, dtype="i4")
        )


def map_lists(
    work: Callable[[slice], Result], blocks: list[slice], threads: int | None
) -> Iterator[Result]:
    """`map_blocks` with progress. It yields at least once, and a lone block need not wait."""
    check_threads(threads)
    if len(blocks) <= 1:
        yield work(blocks[0] if blocks else slice(0, 0))
        return
    with stage("Ranking", blocks[-1].stop) as advance:
        for rows, result in zip(blocks, map_blocks(work, blocks, threads), strict=True):
            yield result
            advance(rows.stop - rows.start)


def least_popular(items: np.ndarray, degrees: np.ndarray, k: int) -> np.ndarray:
    """The places, in order, of the `k` items of lowest degree in each list."""
    listed_degrees = np.where(items >= 0, degrees[items], np.inf)
    return np.sort(np.argsort(listed_degrees, axis=1, kind="stable")[:, :k], axis=1)


def check_lengths(k: int, rerank: int | None) -> None:
    if not isinstance(k, WHOLE) or not 1 <= k <= MAX_K:
        raise KinrecError(f"k is {k!r}; give a whole number from 1 to {MAX_K:,}.")
    if rerank is not None and (not isinstance(rerank, WHOLE) or rerank < k):
        raise KinrecError(f"rerank is {rerank!r}; give a whole number of at least k, which is {k}.")
