"""Cutting a log into a part to learn from and a part to predict."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from kinrec.data.interactions import Interactions, known_times, merge
from kinrec.data.keys import among
from kinrec.data.log import Log
from kinrec.kernels.rows import OPEN, offsets_of


@dataclass(frozen=True, eq=False)
class Targets:
    """The items that some users went on to take, in the training part's indices.

    Attributes:
        users: In the order of their ids. -1 is a user who is unknown in training.
        offsets: The targets of `users[r]` are entries `offsets[r]` to `offsets[r + 1]`.
        items: Item indices, ascending for each user.
    """

    users: np.ndarray
    offsets: np.ndarray
    items: np.ndarray

    def __len__(self) -> int:
        return len(self.users)

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    def select(self, keep: np.ndarray) -> Targets:
        """The users that a boolean mask keeps."""
        entries = np.repeat(keep, self.counts)
        return Targets(self.users[keep], offsets_of(self.counts[keep]), self.items[entries])

    def where(self, keep: np.ndarray) -> Targets:
        """The entries that a boolean mask keeps, and the users who are left with any."""
        offsets = offsets_of(keep)[self.offsets]
        return Targets(self.users, offsets, self.items[keep]).select(np.diff(offsets) > 0)

    def sample(self, limit: int, seed: int) -> Targets:
        return self.select(np.random.default_rng(seed).permutation(len(self)) < limit)

    def hits(self, items: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Which of `items`, a row for each of the users in `rows`, are that user's targets."""
        start, stop, _ = rows.indices(len(self))
        offsets = self.offsets[start : stop + 1]
        row_keys = np.arange(stop - start, dtype=np.int64) << 32
        keys = np.repeat(row_keys, np.diff(offsets)) + self.items[offsets[0] : offsets[-1]]
        return among(row_keys[:, None] + items, keys)


NO_TARGETS = Targets(np.empty(0, np.int32), np.zeros(1, np.int64), np.empty(0, np.int32))


@dataclass(frozen=True, eq=False)
class Split:
    """A training part, and what a model fitted on it should find.

    Attributes:
        targets: Those whose user and item both have events in training.
        left_out: The number of held-out pairs that are not among them, by reason.
        reachable: These, and the items that have only attributes.
        newcomers: The targets of users without events in training.
        engaged: Where there is a goal, the targets that there would be without one.
        events, seconds: The size of the held-out part, and its length if it has times.
    """

    train: Interactions
    targets: Targets
    left_out: dict[str, int]
    reachable: Targets = NO_TARGETS
    newcomers: Targets = NO_TARGETS
    events: int = 0
    seconds: float | None = None
    engaged: Targets = NO_TARGETS


def pair_with(train: Interactions, test_log: Log) -> Split:
    """Take as targets the positive pairs of `test_log` that `train` may recommend."""
    own = train.log
    test_log = replace(test_log, item_attributes=None, user_attributes=None, goal=own.goal)
    if own.value_kind is not None:
        test_log = replace(
            test_log,
            value_kind=own.value_kind,
            positive_from=train.positive_from,
            zero_is_unrated=own.zero_is_unrated,
        )
    test = merge(test_log)
    rows = test.histories.entry_rows
    users = own.user_ids.places(test_log.user_ids)[rows]
    items = own.item_ids.places(test_log.item_ids)[test.histories.items]
    seen = (train.histories.entry_rows << 32 | train.histories.items)[train.histories.marks < OPEN]
    warm_users = np.append(np.diff(train.histories.offsets) > 0, False)[users]
    reasons = {
        "no positive": ~test.positive,
        "an order without a customer": rows >= test_log.num_named_users,
        f"no {own.goal}": (test.histories.visits == 0) & (own.goal is not None),
        "already seen in training": among(users.astype(np.int64) << 32 | items, seen),
    }
    eligible = ~np.any(list(reasons.values()), axis=0) & (items >= 0)
    engaged = ~np.any([each for why, each in reasons.items() if why != f"no {own.goal}"], axis=0)
    reasons["a user unknown in training"] = ~warm_users
    reasons["an item unknown in training"] = ~np.append(train.warm_items, False)[items]
    keep = np.ones(len(users), bool)
    left_out = {}
    for reason, applies in reasons.items():
        if count := int(np.count_nonzero(keep & applies)):
            left_out[reason] = count
        keep &= ~applies

    def targets(chosen: np.ndarray) -> Targets:
        # Both parts number their ids in the same order, so the pairs are still sorted.
        _, firsts, counts = np.unique(rows[chosen], return_index=True, return_counts=True)
        return Targets(users[chosen][firsts], offsets_of(counts), items[chosen])

    times = [known_times(own), test_log.times]
    timed = times[0] is not None and times[1] is not None and not np.isnan(times[1]).all()
    seconds = float(np.nanmax(times[1]) - np.max(times[0])) if timed else 0.0  # type: ignore[arg-type]
    return Split(
        train,
        targets(keep),
        left_out,
        targets(eligible & warm_users),
        targets(eligible & ~warm_users),
        len(test_log),
        seconds if seconds > 0 else None,
        NO_TARGETS if own.goal is None else targets(engaged & warm_users & (items >= 0)),
    )


def hold_out(log: Log, held_events: np.ndarray) -> Split:
    return pair_with(merge(log.select(~held_events)), log.select(held_events))


def latest_events(log: Log, share: float) -> np.ndarray:
    """Mark about this share of a log's events, the latest. Equal times stay on one side."""
    times = known_times(log)
    assert times is not None
    moments, counts = np.unique(times, return_counts=True)
    later = len(times) - np.cumsum(counts[:-1])
    # Events without a time are never held out, but nor are they a training part by themselves.
    first = int(moments[0] == -np.inf)
    return times > moments[first + np.argmin(np.abs(later[first:] - share * len(times)))]


def random_events(
    interactions: Interactions, share: float, seed: int, folds: np.ndarray | int = 0
) -> np.ndarray:
    """Mark the events of a random share of each user's pairs, rounded at random.

    Under one seed different folds mark different pairs, and each user may have a fold of their own.
    Every user keeps a pair. Where repeats count, events are drawn one by one.
    """
    rng = np.random.default_rng(seed)
    histories = interactions.histories
    users, units = histories.entry_rows, interactions.event_pairs
    if interactions.log.repeats:
        users, units = users[np.sort(units)], np.argsort(np.argsort(units, kind="stable"))
    degrees = np.bincount(users, minlength=histories.num_rows)
    order = np.argsort(users << 32 | rng.integers(2**32, size=len(users)))
    ranks = np.empty(len(users), np.int64)
    ranks[order] = np.arange(len(users)) - offsets_of(degrees)[users]
    # A user's pairs lie evenly spaced on a circle, and a fold is an arc of it.
    turns = rng.random(len(degrees)) - share * folds
    held = (ranks / degrees[users] + turns[users]) % 1 < share
    emptied = np.bincount(users, held, len(degrees)) == degrees
    held &= ~(emptied[users] & (ranks == 0))
    return held[units]
