"""How a model's pairs differ after an update, and which items that leaves out of date."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kinrec.data.interactions import Interactions

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Change:
    """Everything is in the new numbering.

    Attributes:
        places: For each item of the old numbering, its index now, or -1 if it is gone.
        degrees_before: Each item's degree before the update.
        erased: A flag for each item of a user who was forgotten.
    """

    pairs: Interactions
    places: np.ndarray
    degrees_before: np.ndarray
    erased: np.ndarray
    seed: int

    @cached_property
    def origins(self) -> np.ndarray:
        """For each item, its old index, or -1."""
        origins, kept = np.full(self.pairs.num_items, -1), self.places >= 0
        origins[self.places[kept]] = np.flatnonzero(kept)
        return origins

    @cached_property
    def keeps_numbers(self) -> bool:
        return np.array_equal(self.places, np.arange(self.pairs.num_items))

    @cached_property
    def by_user(self) -> csr_array:
        return self.pairs.matrix()

    @cached_property
    def by_item(self) -> csr_array:
        return self.by_user.T.tocsr()

    @cached_property
    def newly_taken(self) -> np.ndarray:
        return (self.degrees_before == 0) & (self.pairs.item_degrees > 0)

    def outgrown(self, factor: float) -> np.ndarray:
        """Flag the items whose degree has passed a power of `factor`.

        Over any number of updates, what is renewed then is never off by more than that factor.
        The work for each new event is bounded too, however popular its item is.
        """
        before, after = (
            np.floor(np.log(np.maximum(degrees, 1e-3, dtype=float)) / np.log(factor) + 1e-9)
            for degrees in (self.degrees_before, self.pairs.item_degrees)
        )
        return before != after


def carried(rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """A copy of `rows` in a new numbering, with zeros where the origin is -1."""
    result = rows.take(origins, axis=0)
    result[origins < 0] = 0
    return result
