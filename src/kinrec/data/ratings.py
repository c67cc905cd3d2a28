"""A log's ratings, one for each pair, in units that do not depend on the scale."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinrec.data.interactions import Interactions, merge, newest_events
from kinrec.data.log import Log
from kinrec.errors import KinrecError
from kinrec.kernels.rated import Rated

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Scale(NamedTuple):
    """The lowest and highest rating. In standard units the mean is 0 and the deviation 1."""

    low: float
    high: float
    mean: float
    deviation: float

    @classmethod
    def of(cls, ratings: np.ndarray) -> Scale:
        low, high = float(ratings.min()), float(ratings.max())
        span = high - low  # In its units, no square is too small for a float.
        deviation = span and span * float((ratings / span).std())
        mean = float(np.clip(ratings.mean(), low, high))  # That of equal ratings is rounded too.
        return cls(low, high, mean, deviation or span or 1.0)

    def standard(self, ratings: np.ndarray) -> np.ndarray:
        return (ratings - self.mean) / self.deviation

    def natural(self, values: np.ndarray) -> np.ndarray:
        """Ratings on the scale, and within it."""
        return np.clip(values.astype(float) * self.deviation + self.mean, self.low, self.high)

    def clip(self, values: np.ndarray) -> np.ndarray:
        return np.clip(values, *self.standard(np.array([self.low, self.high])).tolist())

    def strengths(self, ratings: np.ndarray) -> np.ndarray:
        """Ratings as `Histories` hold them: 1/2 at the bottom and 1, a plain item's, at the top."""
        return (1 - (self.high - ratings) / (2 * (self.high - self.low) or 1)).astype(np.float32)

    def of_strengths(self, strengths: np.ndarray) -> np.ndarray:
        return self.standard(self.high - (1 - strengths.astype(float)) * 2 * (self.high - self.low))


@dataclass(frozen=True, eq=False)
class Ratings:
    """What rating models learn from. A user or an item may have no rating.

    Attributes:
        log: Its ids number the rows and items of `rated`.
    """

    log: Log
    rated: Rated
    scale: Scale

    @property
    def num_users(self) -> int:
        return len(self.log.user_ids)

    @property
    def num_items(self) -> int:
        return len(self.log.item_ids)

    def __len__(self) -> int:
        return len(self.rated.items)

    @cached_property
    def item_counts(self) -> np.ndarray:
        return np.bincount(self.rated.items, minlength=self.num_items)

    def select(self, keep: np.ndarray) -> Ratings:
        """The entries of `rated` that a boolean mask keeps, under the same numbers and scale."""
        return replace(self, rated=self.rated.select(keep))

    def folds(self, count: int, seed: int) -> np.ndarray:
        """A random fold for each rating."""
        return np.random.default_rng(seed).permutation(len(self)) % count

    def matrix(self, values: np.ndarray) -> csr_array:
        """The users x items matrix with a value for each rating. Zeros are stored too."""
        from scipy.sparse import csr_array

        parts = values, self.rated.items.astype(np.int32), self.rated.offsets
        return csr_array(parts, (self.num_users, self.num_items), copy=True)


def rated_pairs(log: Log) -> Interactions:
    """The pairs of a log whose values are read as ratings."""
    if (
        log.values is None
        or np.isnan(log.values).all()
        or (log.zero_is_unrated and not np.nan_to_num(log.values).any())
    ):
        raise KinrecError(
            f"{log.reading.source or 'The log'} has no ratings. Name their column in"
            " --value-column, or leave out --task rating."
        )
    return merge(
        replace(log, value_kind="rating", types=None, type_names=(), goal=None, repeats=False)
    )


def ratings_of(interactions: Interactions, scale: Scale | None = None) -> Ratings:
    """Each pair's newest rating. Events without one are left out."""
    log, histories = interactions.log, interactions.histories
    assert log.ratings is not None
    events = newest_events(log, interactions.event_pairs, len(histories.items))
    pairs = np.flatnonzero(events >= 0)
    values = log.ratings[events[pairs]]
    scale = scale or Scale.of(values)
    rated = Rated.of(
        histories.num_rows,
        histories.entry_rows[pairs],
        histories.items[pairs],
        scale.standard(values),
        None if log.times is None else log.times[events[pairs]],
    )
    return Ratings(log, rated, scale)
