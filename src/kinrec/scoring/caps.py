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
        self.counts = [Counter[int]() for _ in caps]
        self.entries: list[tuple[int, float, bool]] = []

    def offer(self, item: int, score: float, personal: bool) -> None:
        groups = [
            entries[offsets[item] : offsets[item + 1]].tolist()
            for (offsets, entries), _ in self.caps
        ]
        tallies = list(zip(self.caps, self.counts, groups, strict=True))
        if all(counts[group] < cap.limit for cap, counts, own in tallies for group in own):
            self.entries.append((item, score, personal))
            for _, counts, own in tallies:
                counts.update(own)

    def fill(self, ranking: Ranking, row: int) -> bool:
        """Take what fits from a row. Returns whether more is wanted, and there may be more."""
        for rank, item in enumerate(ranking.items[row].tolist()):
            if item < 0 or len(self.entries) == self.length:
                return False
            self.offer(item, ranking.scores[row, rank], rank < ranking.num_personal[row])
        return len(self.entries) < self.length

    def open_items(self) -> np.ndarray:
        """A flag for each item that is not listed and has no full group."""
        flags = np.ones(len(self.caps[0].groups.offsets) - 1, bool)
        flags[[item for item, _, _ in self.entries]] = False
        for ((offsets, entries), limit), counts in zip(self.caps, self.counts, strict=True):
            full = np.isin(entries, [group for group, count in counts.items() if count >= limit])
            flags &= np.diff(offsets_of(full)[offsets]) == 0
        return flags


def apply_caps(
    ranking: Ranking,
    caps: tuple[Cap, ...],
    allowed: np.ndarray,
    rank_row: Callable[[int, np.ndarray], Ranking],
) -> None:
    """Rewrite `ranking` in place. `rank_row` ranks one row again, among fewer items."""
    for row in range(len(ranking.items)):
        own = _List(caps, ranking.items.shape[1])
        wanting = own.fill(ranking, row)
        while wanting:
            wanting = own.fill(
                rank_row(row, own.open_items() & (allowed if len(allowed) else True)), 0
            )
        entries = sorted(own.entries, key=lambda entry: (not entry[2], -entry[1]))
        entries += [(-1, 0.0, False)] * (own.length - len(entries))
        ranking.items[row], ranking.scores[row], personal = zip(*entries, strict=True)
        ranking.num_personal[row] = sum(personal)
