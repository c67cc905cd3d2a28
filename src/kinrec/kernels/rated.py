"""The rows of ratings, and of questions about them, that kernels read."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kinrec.kernels.rows import entries_of, offsets_of

# Kernels are never given a NaN.
NO_TIME = -1e18


class Rated(NamedTuple):
    """A row of ratings for each user, as compressed sparse rows.

    The pairs to predict come in this form too. Their items may then repeat and be in any order,
    and their values are not read.

    Attributes:
        offsets: Row r is entries `offsets[r]` to `offsets[r + 1]` (int64).
        items: Item indices, ascending within a row (uint32).
        values: Ratings in standard units: see `Scale` (float32).
        times: Seconds since 1970, or NO_TIME (float64).
    """

    offsets: np.ndarray
    items: np.ndarray
    values: np.ndarray
    times: np.ndarray

    @classmethod
    def of(
        cls,
        num_rows: int,
        rows: np.ndarray,
        items: np.ndarray,
        values: np.ndarray | None = None,
        times: np.ndarray | None = None,
    ) -> Rated:
        """From entries whose `rows` ascend."""
        return cls(
            offsets_of(np.bincount(rows, minlength=num_rows)),
            items.astype(np.uint32),
            np.zeros(len(items), np.float32) if values is None else values.astype(np.float32),
            np.full(len(items), NO_TIME) if times is None else np.nan_to_num(times, nan=NO_TIME),
        )

    @property
    def num_rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def entry_rows(self) -> np.ndarray:
        return np.repeat(np.arange(self.num_rows), self.counts)

    def take(self, rows: np.ndarray) -> Rated:
        """A copy of these rows. Row -1 stands for an empty one."""
        offsets, entries = entries_of(self.offsets, rows)
        return Rated(offsets, *(column[entries] for column in self[1:]))

    def select(self, keep: np.ndarray) -> Rated:
        """The entries that a boolean mask keeps, in as many rows."""
        return Rated(offsets_of(keep)[self.offsets], *(column[keep] for column in self[1:]))

    def row_sums(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self.entry_rows, weights, self.num_rows)
