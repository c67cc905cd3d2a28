"""How a model's pairs differ after an update, and which items that leaves out of date."""

from __future__ import annotations

from dataclasses import dataclass, replace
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
        before: The pairs of the old model, of which only the histories are known.
        erased: A flag for each item of a user who was forgotten.
        additions: Where `before` is None, the most that each item's degree can have grown by.
        of_links: Whether matrices and degrees are those of `Interactions.links`.
    """

    pairs: Interactions
    places: np.ndarray
    before: Interactions | None
    erased: np.ndarray
    seed: int
    additions: np.ndarray | int = 0
    of_links: bool = False

    @cached_property
    def linked(self) -> Change:
        """As graphs see it."""
        has_anonymous = self.pairs.log.num_named_users < self.pairs.num_users
        return replace(self, of_links=True) if has_anonymous else self

    @cached_property
    def degrees(self) -> np.ndarray:
        return _degrees(self.by_user) if self.of_links else self.pairs.item_degrees

    @cached_property
    def degrees_before(self) -> np.ndarray:
        if self.before is None:
            return np.maximum(self.degrees - self.additions, 0)
        degrees = _degrees(self.before.links()) if self.of_links else self.before.item_degrees
        return carried(degrees, self.origins)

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
        return self.pairs.links() if self.of_links else self.pairs.matrix()

    @cached_property
    def by_item(self) -> csr_array:
        return self.by_user.T.tocsr()

    @cached_property
    def newly_taken(self) -> np.ndarray:
        return (self.degrees_before == 0) & (self.degrees > 0)

    def outgrown(self, factor: float) -> np.ndarray:
        """Flag the items whose degree has passed a power of `factor`.

        Over any number of updates, what is renewed then is never off by more than that factor.
        The work for each new event is bounded too, however popular its item is.
        """
        before, after = (
            np.floor(np.log(np.maximum(degrees, 1e-3, dtype=float)) / np.log(factor) + 1e-9)
            for degrees in (self.degrees_before, self.degrees)
        )
        return before != after


def _degrees(matrix: csr_array) -> np.ndarray:
    return np.bincount(matrix.indices, minlength=matrix.shape[1]).astype(np.float32)


def carried(rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """A copy of `rows` in a new numbering, with zeros where the origin is -1."""
    result = rows.take(origins, axis=0)
    result[origins < 0] = 0
    return result
