"""At most so many items of a category in one list."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kinrec.kernels.rows import Rows, offsets_of
from kinrec.scoring.base import Ranking


class Cap(NamedTuple):
    """A list may hold at most `limit` items of each group. `groups` has each item's."""

    groups: Rows
    limit: int


class _List:
    """One list, filled from the top."""

    def __init__(self, caps: tuple[Cap, ...], length: int) -> None:
        self.caps, self.length = caps, length
        # Memory views are indexed several times as fast as arrays.
        self.tallies = [
            (offsets.data, groups.data, limit, Counter[int](), set[int]())
            for (offsets, groups), limit in caps
        ]
        self.entries: list[tuple[int, float, bool]] = []

    def offer(self, item: int, score: float, personal: bool) -> None:
        for offsets, groups, _, _, full in self.tallies:
            if not full.isdisjoint(groups[offsets[item] : offsets[item + 1]]):
                return
        self.entries.append((item, score, personal))
        for offsets, groups, limit, counts, full in self.tallies:
            for group in groups[offsets[item] : offsets[item + 1]]:
                counts[group] += 1
                if counts[group] == limit:
                    full.add(group)

    def fill(self, ranking: Ranking, row: int) -> bool:
        """Take what fits from a row. Returns whether more is wanted, and there may be more."""
        scores, num_personal = ranking.scores[row].tolist(), int(ranking.num_personal[row])
        for rank, item in enumerate(ranking.items[row].tolist()):
            if item < 0 or len(self.entries) == self.length:
                return False
            self.offer(item, scores[rank], rank < num_personal)
        return len(self.entries) < self.length

    def open_items(self) -> np.ndarray:
        """A flag for each item that is not listed and has no full group."""
        flags = np.ones(len(self.caps[0].groups.offsets) - 1, bool)
        flags[[item for item, _, _ in self.entries]] = False
        for cap, (*_, full) in zip(self.caps, self.tallies, strict=True):
            is_full = np.zeros(cap.groups.entries.max(initial=0) + 1, bool)
            is_full[list(full)] = True
            flags &= np.diff(offsets_of(is_full.take(cap.groups.entries))[cap.groups.offsets]) == 0
        return flags


def capped(
    ranking: Ranking,
    length: int,
    caps: tuple[Cap, ...],
    allowed: np.ndarray,
    rank_row: Callable[[int, np.ndarray], Ranking],
) -> Ranking:
    """Lists of `length` from longer ones. `rank_row` ranks one row again, among fewer items."""
    shape = len(ranking.items), length
    lists = Ranking(np.empty(shape, "i4"), np.empty(shape, "f4"), np.empty(shape[0], "i4"))
    for row in range(len(ranking.items)):
        own = _List(caps, length)
        wanting = own.fill(ranking, row)
        while wanting:
            wanting = own.fill(
                rank_row(row, own.open_items() & (allowed if len(allowed) else True)), 0
            )
        entries = sorted(own.entries, key=lambda entry: (not entry[2], -entry[1]))
        entries += [(-1, 0.0, False)] * (length - len(entries))
        lists.items[row], lists.scores[row], personal = zip(*entries, strict=True)
        lists.num_personal[row] = sum(personal)
    return lists
