"""A log's events merged into one entry for each user-item pair."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kinrec.data.keys import numbered
from kinrec.data.log import Log
from kinrec.data.tokens import item_tokens, user_tokens
from kinrec.errors import KinrecError
from kinrec.kernels.rows import OPEN, Histories, offsets_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A net count this small beside what was summed is rounding error: 0.1 + 0.2 - 0.3.
_ROUNDING = 1e-12
# Sums of values must be finite, and a rating must fit a float32 score.
_MAX_VALUE = 1e30
_MOSTLY = 0.8
# A larger anonymous order is likely to be many people's, booked as one.
_MAX_LINKED_ORDER = 50
# An occasion fades by a factor e over this share of the log's events.
_PACE_WINDOW = 0.15


@dataclass(frozen=True, eq=False)
class Interactions:
    """The pairs of a log.

    Attributes:
        log: The events that were merged.
        histories: Each user's pairs.
        event_pairs: For each event, its pair's position in `histories`.
        event_ages: For each event, the share of events that came after it; None as below.
        first_ages: For each pair, the share of events that came after its first; None without
            times, or where all are the same.
        positive_from: The lowest positive rating, where values are ratings.
    """

    log: Log
    histories: Histories
    event_pairs: np.ndarray
    event_ages: np.ndarray | None
    first_ages: np.ndarray | None
    positive_from: float | None

    @property
    def num_users(self) -> int:
        return len(self.log.user_ids)

    @property
    def num_items(self) -> int:
        return len(self.log.item_ids)

    @cached_property
    def positive(self) -> np.ndarray:
        """Anonymous orders are no positives, unless they are most of the log: see `links`."""
        positive = self.histories.strengths > 0
        anonymous = positive[self.histories.offsets[self.log.num_named_users] :]
        anonymous &= anonymous.sum() > _MOSTLY * positive.sum()
        return positive

    @cached_property
    def num_positives(self) -> int:
        return int(np.count_nonzero(self.positive))

    @cached_property
    def item_degrees(self) -> np.ndarray:
        return self.item_sums(self.positive)

    @cached_property
    def num_active_users(self) -> int:
        return max(
            int(np.count_nonzero(np.diff(offsets_of(self.positive)[self.histories.offsets]))), 1
        )

    @cached_property
    def customers(self) -> np.ndarray:
        """The users who have events and are no anonymous orders."""
        return np.flatnonzero(np.diff(self.histories.offsets)[: self.log.num_named_users])

    @cached_property
    def num_warm_items(self) -> int:
        return int(self.warm_items.sum())

    @cached_property
    def warm_items(self) -> np.ndarray:
        """A flag for each item that has an event."""
        return np.bincount(self.histories.items, minlength=self.num_items) > 0

    @cached_property
    def item_tokens(self) -> csr_array | None:
        return item_tokens(self.log)

    @cached_property
    def user_tokens(self) -> csr_array | None:
        return user_tokens(self.log)

    def kin(self, by_attributes: bool = False) -> np.ndarray:
        """For each item, the next in a ring through all that chains of positives link it to.

        A history leads to other items exactly if one of its own has its kin outside it.
        """
        from scipy.sparse import block_array, csr_array, vstack
        from scipy.sparse.csgraph import connected_components

        links = self.links()
        if by_attributes and self.item_tokens is not None:
            links = vstack([links, self.item_tokens.T], format="csr")
        users_last = [[None, csr_array(links.shape[::-1])], [links, None]]
        labels = connected_components(block_array(users_last), directed=False)[1][: self.num_items]
        order = np.argsort(labels, kind="stable").astype(np.int32)
        ends = np.cumsum(np.unique(labels, return_counts=True)[1])
        following = np.arange(1, self.num_items + 1)
        following[ends - 1] = np.append(0, ends[:-1])
        kin = np.empty_like(order)
        kin[order] = order[following]
        return kin

    def item_sums(self, weights: np.ndarray) -> np.ndarray:
        """For each item, the sum of a weight over its positive pairs."""
        sums = np.bincount(self.histories.items, weights * self.positive, self.num_items)
        return sums.astype(np.float32)

    def recent_popularity(self, window: float) -> np.ndarray:
        """Item degrees, with each pair fading by a factor e over this share of the log's events."""
        if self.first_ages is None:
            return self.item_degrees
        return self.item_sums(np.exp(-self.first_ages / window))

    def recent_demand(self, window: float) -> np.ndarray:
        """As `recent_popularity`, but of what is to be predicted: the goal, and any repeats."""
        wanted = self.log.goal_events
        if not self.log.repeats and wanted is None:
            return self.recent_popularity(window)
        weights = self.positive[self.event_pairs] * (1.0 if wanted is None else wanted)
        if self.event_ages is not None:
            weights = weights * np.exp(-self.event_ages / window)
        return np.bincount(self.log.items, weights, self.num_items).astype(np.float32)

    def matrix(self, weights: np.ndarray | None = None) -> csr_array:
        """The users x items matrix of positive pairs, holding ones or a weight for each pair."""
        return self._matrix(self.positive if weights is None else weights * self.positive)

    def links(self) -> csr_array:
        """As `matrix`, and with the anonymous orders.

        These tell which items go together, but not what customers take, so only graphs use them.
        """
        histories, linked = self.histories, self.histories.strengths > 0
        anonymous = slice(histories.offsets[self.log.num_named_users], None)
        sizes = np.diff(histories.offsets[self.log.num_named_users :])
        linked[anonymous] &= np.repeat(sizes <= _MAX_LINKED_ORDER, sizes)
        return self._matrix(linked | self.positive)

    def _matrix(self, data: np.ndarray) -> csr_array:
        from scipy.sparse import csr_array

        matrix = csr_array(
            (
                data.astype(np.float32),
                self.histories.items.astype(np.int32),
                self.histories.offsets.copy(),
            ),
            shape=(self.num_users, self.num_items),
        )
        matrix.eliminate_zeros()
        return matrix


def merge(log: Log) -> Interactions:
    """Merge repeats: counts sum, and of several ratings the newest stands."""
    if log.values is not None and (np.abs(log.values) > _MAX_VALUE).any():
        raise KinrecError(f"A value is beyond the limit of {_MAX_VALUE:g}. Check --value-column.")
    log = log.widened()
    num_items = len(log.item_ids)
    keys, event_pairs = numbered(log.users.astype(np.int64) * num_items + log.items)
    users, items = np.divmod(keys, max(num_items, 1))
    offsets = offsets_of(np.bincount(users, minlength=len(log.user_ids)))
    event_ages = _event_ages(log)

    positive_from = None
    if log.ratings is not None:
        positive_from = rating_threshold(log)
        ratings = np.append(log.ratings, np.nan)[newest_events(log, event_pairs, len(keys))]
        strengths = _rating_strengths(ratings, positive_from)
    else:
        strengths = _count_strengths(log, event_pairs)
    if strengths.any():
        strengths /= strengths[strengths > 0].mean()

    ages = recencies = np.zeros(len(keys), np.float32)
    first_ages = None
    if event_ages is not None:
        ages, first_ages = np.ones(len(keys), np.float32), np.zeros(len(keys), np.float32)
        np.minimum.at(ages, event_pairs, event_ages)
        np.maximum.at(first_ages, event_pairs, event_ages)
        recencies = _recencies(users, ages, offsets)
    visits, paces = _occasions(log, event_pairs, event_ages, len(keys))
    marks = np.zeros(len(keys), np.uint16)
    if log.types is not None:
        np.bitwise_or.at(marks, event_pairs, (1 << log.types.astype(np.uint16)))
    marks[(strengths > 0) & (log.repeats | (visits == 0) & (log.goal is not None))] |= OPEN
    columns = [column.astype(np.float32) for column in (strengths, ages, recencies, visits, paces)]
    histories = Histories._make([offsets, items.astype(np.uint32), *columns, marks])
    return Interactions(log, histories, event_pairs, event_ages, first_ages, positive_from)


def _occasions(
    log: Log, event_pairs: np.ndarray, event_ages: np.ndarray | None, num_pairs: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's distinct times, or else events, of the goal that are no return; also faded."""
    counted = np.ones(len(log), bool) if log.goal_events is None else log.goal_events
    if log.value_kind == "count" and log.values is not None:
        counted = counted & ~(log.values < 0)
    pairs = event_pairs[counted]
    if event_ages is None:
        return (np.bincount(pairs, minlength=num_pairs),) * 2
    ages = event_ages[counted]
    if num_pairs < len(log):
        keys = np.sort(pairs << 32 | ages.view(np.int32))
        keys = keys[np.diff(keys, prepend=-1) > 0]
        pairs, ages = keys >> 32, keys.astype(np.int32).view(np.float32)
    faded = np.bincount(pairs, np.exp(-ages / _PACE_WINDOW), num_pairs)
    return np.bincount(pairs, minlength=num_pairs), faded


def rating_threshold(log: Log) -> float | None:
    """The lowest positive rating: the log's own setting, or the midpoint of its scale."""
    if log.ratings is None:
        return None
    if log.positive_from is not None:
        return log.positive_from
    ratings = log.ratings[~np.isnan(log.ratings)]
    return float(ratings.min() + ratings.max()) / 2 if len(ratings) else None


def known_times(log: Log) -> np.ndarray | None:
    """Event times with a missing one before all others; None where they put nothing in order."""
    if log.times is None:
        return None
    missing = np.isnan(log.times)
    if missing.all() or np.nanmin(log.times) == np.nanmax(log.times):
        return None
    return np.where(missing, -np.inf, log.times)


def _event_ages(log: Log) -> np.ndarray | None:
    times = known_times(log)
    if times is None:
        return None
    _, moments, counts = np.unique(times, return_inverse=True, return_counts=True)
    return (1 - np.cumsum(counts) / len(times)).astype(np.float32)[moments]


def _count_strengths(log: Log, event_pairs: np.ndarray) -> np.ndarray:
    """Only the goal's quantities are netted. Other events count once each, whatever theirs."""
    if log.values is None:
        return np.log1p(np.bincount(event_pairs))
    goal = np.ones(len(log), bool) if log.goal_events is None else log.goal_events
    counts = np.nan_to_num(log.values, nan=1.0) * goal
    net, others = np.bincount(event_pairs, counts), np.bincount(event_pairs, ~goal)
    positive = net > _ROUNDING * np.bincount(event_pairs, np.abs(counts))
    return np.log1p(np.where(positive | (np.bincount(event_pairs, goal) == 0), net + others, 0))


def newest_events(log: Log, event_pairs: np.ndarray, num_pairs: int) -> np.ndarray:
    """For each pair, the newest of its events that have a rating, or -1."""
    assert log.ratings is not None
    rated = np.flatnonzero(~np.isnan(log.ratings))
    if num_pairs < len(log) and (times := known_times(log)) is not None:
        rated = rated[np.argsort(times[rated], kind="stable")]
    newest = np.full(num_pairs, -1)
    np.maximum.at(newest, event_pairs[rated], np.arange(len(rated)))
    return np.append(rated, -1)[newest]


def _rating_strengths(ratings: np.ndarray, positive_from: float | None) -> np.ndarray:
    """1 at the threshold and 3 at the top of the scale; an event without a rating gets 1."""
    if positive_from is None:
        return np.ones(len(ratings))
    excess = np.nan_to_num(ratings - positive_from)
    return np.where(excess >= 0, 1 + 2 * excess / (excess.max(initial=0) or 1), 0)


def _recencies(users: np.ndarray, ages: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    # Ages are not negative, so their bits sort as they do.
    _, visits = np.unique(users << 32 | ages.view(np.int32), return_inverse=True)
    starts, lengths = offsets[:-1][np.diff(offsets) > 0], np.diff(offsets)
    return visits - np.repeat(np.minimum.reduceat(visits, starts), lengths[lengths > 0])
