"""Cutting a log into a part to learn from and a part to predict."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from kinrec.data.interactions import Interactions, known_times, merge
from kinrec.data.log import Log
from kinrec.kernels.rows import offsets_of


@dataclass(frozen=True, eq=False)
class Targets:
    """The items that some users went on to take, in the training part's indices.

    Attributes:
        users: Users with at least one target, ascending.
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

    def sample(self, limit: int, seed: int) -> Targets:
        return self.select(np.random.default_rng(seed).permutation(len(self)) < limit)

    def hits(self, items: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Which of `items`, a row for each of the users in `rows`, are that user's targets."""
        start, stop, _ = rows.indices(len(self))
        offsets = self.offsets[start : stop + 1]
        row_keys = np.arange(stop - start, dtype=np.int64) << 32
        keys = np.repeat(row_keys, np.diff(offsets)) + self.items[offsets[0] : offsets[-1]]
        return _among(row_keys[:, None] + items, keys)


def _among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    return sorted_keys[np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)] == keys


@dataclass(frozen=True, eq=False)
class Split:
    """A training part, and the targets that a model fitted on it should find.

    Attributes:
        left_out: The number of held-out pairs that are no targets, by reason.
    """

    train: Interactions
    targets: Targets
    left_out: dict[str, int]


def pair_with(train: Interactions, test_log: Log) -> Split:
    """Take as targets the positive pairs of `test_log` that are new and that `train` can score."""
    if train.log.value_kind is not None:
        test_log = replace(
            test_log,
            value_kind=train.log.value_kind,
            positive_from=train.positive_from,
            zero_is_unrated=train.log.zero_is_unrated,
        )
    test = merge(test_log)
    users = train.log.user_ids.find(test_log.user_ids.tolist())[test.histories.entry_rows]
    items = train.log.item_ids.find(test_log.item_ids.tolist())[test.histories.items]
    seen = train.histories.entry_rows << 32 | train.histories.items
    reasons = {
        "no positive": ~test.positive,
        "a user unknown in training": users < 0,
        "an item unknown in training": items < 0,
        "already seen in training": _among(users.astype(np.int64) << 32 | items, seen),
    }
    keep = np.ones(len(users), bool)
    left_out = {}
    for reason, applies in reasons.items():
        if count := int(np.count_nonzero(keep & applies)):
            left_out[reason] = count
        keep &= ~applies
    # Both parts number their ids in the same order, so the pairs are still sorted.
    target_users, counts = np.unique(users[keep], return_counts=True)
    return Split(train, Targets(target_users, offsets_of(counts), items[keep]), left_out)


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
    Every user keeps a pair.
    """
    rng = np.random.default_rng(seed)
    histories = interactions.histories
    users, degrees = histories.entry_rows, np.diff(histories.offsets)
    order = np.argsort(users << 32 | rng.integers(2**32, size=len(users)))
    ranks = np.empty(len(users), np.int64)
    ranks[order] = np.arange(len(users)) - histories.offsets[users]
    # A user's pairs lie evenly spaced on a circle, and a fold is an arc of it.
    turns = rng.random(len(degrees)) - share * folds
    held = (ranks / degrees[users] + turns[users]) % 1 < share
    emptied = np.bincount(users, held, len(degrees)) == degrees
    held &= ~(emptied[users] & (ranks == 0))
    return held[interactions.event_pairs]
