"""The holdouts that a model tunes itself on, and the users kept apart to check it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinrec.data.interactions import Interactions, known_times
from kinrec.data.log import Log
from kinrec.data.split import Split, Targets, hold_out, latest_events, random_events
from kinrec.evaluation.metrics import measure
from kinrec.scoring.ranking import Ranker
from kinrec.scoring.simple import NoScorer

SHARE = 0.1
CHECK_K = 20
FEW_CHECK_USERS = 50
_CHECK_SHARE = 0.25
_MAX_CHECK_USERS = 2000


@dataclass(frozen=True, eq=False)
class Holdout:
    """A training part, with the targets of users to tune on and of users to check on."""

    train: Interactions
    tuning: Targets
    checking: Targets
    by_time: bool

    def check(self, name: str, ranker: Ranker) -> dict[str, Any] | None:
        """The figures of a model fitted on `train`, beside those of popular items."""
        if not len(self.checking):
            return None
        rankers = {name: ranker}
        rankers.setdefault("popular", Ranker.of(NoScorer(), self.train))
        return {
            "split": "time" if self.by_time else "random",
            "users": len(self.checking),
            "models": {
                label: measure(candidate, self.train, self.checking, CHECK_K).means
                for label, candidate in rankers.items()
            },
        }


def holdouts(
    interactions: Interactions, seed: int, tunes: bool = True, by_time: bool = True
) -> Iterator[Holdout]:
    """Yield holdouts of a tenth each: ever earlier windows with times, else random folds.

    The first one's checking users are no tuning users in any, and their targets are in no
    training part. For a model that never `tunes`, any user may be a checking user.
    """
    log = interactions.log
    by_time = by_time and known_times(log) is not None
    first = (
        _next_window(log) if by_time else hold_out(log, random_events(interactions, SHARE, seed))
    )
    if first is None:
        return
    users = first.targets.users
    count = min(int(len(users) * (_CHECK_SHARE if tunes else 1)), _MAX_CHECK_USERS)
    checked = np.random.default_rng(seed).choice(users, count, replace=False)
    checked_ids = first.train.log.user_ids.take(checked)

    def divide(split: Split) -> Holdout:
        apart = np.isin(split.targets.users, split.train.log.user_ids.find(checked_ids))
        targets = split.targets
        return Holdout(split.train, targets.select(~apart), targets.select(apart), by_time)

    yield divide(first)
    if by_time:
        window: Split | None = first
        while window and (window := _next_window(window.train.log)):
            yield divide(window)
        return
    for fold in range(1, round(1 / SHARE)):
        folds = np.full(interactions.num_users, fold)
        folds[log.user_ids.find(checked_ids)] = 0
        yield divide(hold_out(log, random_events(interactions, SHARE, seed, folds)))


def _next_window(log: Log) -> Split | None:
    return None if known_times(log) is None else hold_out(log, latest_events(log, SHARE))
