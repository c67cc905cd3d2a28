"""The sparse rows that kernels read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# The mark of a pair that may be recommended although it is in the history.
OPEN = 1 << 8


class Histories(NamedTuple):
    """A row of seen items for each user, as compressed sparse rows.

    Attributes:
        offsets: Row r is entries `offsets[r]` to `offsets[r + 1]` (int64).
        items: Item indices, ascending within a row (uint32).
        strengths: 0 for a pair that is seen but no positive. Otherwise how strong the count or
            rating is, scaled so that the log's mean is 1 (float32).
        ages: The share of the log's events that came after the pair's last; 0 without times.
        recencies: How many of the user's distinct times came after it; 0 without times.
        visits: On how many occasions the user took the item, counting only events of the goal.
        paces: The same, with each occasion fading with its age.
        marks: A bit for each type of event that the pair has, and OPEN (uint16).
    """

    offsets: np.ndarray
    items: np.ndarray
    strengths: np.ndarray
    ages: np.ndarray
    recencies: np.ndarray
    visits: np.ndarray
    paces: np.ndarray
    marks: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], marks: int = 0) -> Histories:
        """Histories whose items are all ordinary positives, taken just now."""
        offsets, items = [0], []
        for row in rows:
            items += sorted(set(row))
            offsets.append(len(items))
        now = np.zeros(len(items), np.float32)
        once, marked = now + 1, np.array([marks] * len(items), np.uint16)
        return cls(
            np.array(offsets, np.int64),
            np.array(items, np.uint32),
            now + 1,
            now,
            now,
            once,
            once,
            marked,
        )

    @classmethod
    def stacked(cls, rows: Sequence[Histories]) -> Histories:
        """From histories of one row each."""
        if len(rows) <= 1:
            return rows[0] if rows else cls.of([])
        columns = zip(*(row[1:] for row in rows), strict=True)
        return cls(
            offsets_of(np.array([len(row.items) for row in rows])), *map(np.concatenate, columns)
        )

    @property
    def num_rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def entry_rows(self) -> np.ndarray:
        return np.repeat(np.arange(self.num_rows), np.diff(self.offsets))

    def take(self, rows: np.ndarray) -> Histories:
        """A copy of these rows. Row -1 stands for an empty history."""
        if len(rows) == 1 and (row := rows.item()) >= 0:  # A request needs no index arithmetic.
            own = slice(self.offsets.item(row), self.offsets.item(row + 1))
            offsets = np.array((0, own.stop - own.start), np.int64)
            return Histories(offsets, *[column[own].copy() for column in self[1:]])
        offsets, entries = entries_of(self.offsets, rows)
        return Histories(offsets, *(column[entries] for column in self[1:]))

    def extended(self, later: Histories) -> Histories:
        """This one row with another's items, taken after its own."""
        own = self._replace(recencies=self.recencies + np.float32(self.ages.any()))
        columns = [np.concatenate(parts) for parts in zip(later[1:], own[1:], strict=True)]
        items, firsts, places = np.unique(columns[0], return_index=True, return_inverse=True)
        joined = Histories(np.array([0, len(items)]), *(column[firsts] for column in columns))
        again = np.flatnonzero(firsts[places] != np.arange(len(places)))
        joined.visits[places[again]] += columns[4][again]
        joined.paces[places[again]] += columns[5][again]
        joined.marks[places[again]] |= columns[6][again] & (OPEN - 1)
        return joined


class Rows(NamedTuple):
    """A binary sparse matrix: row r is `entries[offsets[r] : offsets[r + 1]]` (int64, uint32)."""

    offsets: np.ndarray
    entries: np.ndarray

    def take(self, rows: np.ndarray) -> Rows:
        """A copy of these rows. Row -1 stands for an empty one."""
        offsets, entries = entries_of(self.offsets, rows)
        return Rows(offsets, self.entries[entries])


def entries_of(offsets: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of these rows laid end to end, and where each of their entries is now."""
    starts = offsets[rows]
    lengths = np.where(rows >= 0, offsets[rows + 1] - starts, 0)
    taken = offsets_of(lengths)
    return taken, np.arange(taken[-1]) + np.repeat(starts - taken[:-1], lengths)


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each row starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets
