"""The holdouts that a model tunes itself on, and the users kept apart to check it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kinrec.data.baskets import halves, held_baskets
from kinrec.data.interactions import Interactions, known_times, merge
from kinrec.data.log import Log
from kinrec.data.split import NO_TARGETS, Split, Targets, hold_out, latest_events, random_events
from kinrec.evaluation.calibration import Appetite, calibrate
from kinrec.evaluation.metrics import measure
from kinrec.evaluation.outcomes import Census
from kinrec.kernels.rows import Histories
from kinrec.scoring.calibration import Calibration
from kinrec.scoring.ranking import POPULARITY_WINDOW, Popularity, Ranker
from kinrec.scoring.simple import NoScorer

SHARE = 0.1
CHECK_K = 20
FEW_CHECK_USERS = 50
_CHECK_SHARE = 0.25
_MAX_CHECK_USERS = 2000
_SCALE_USERS = 512


class Check(NamedTuple):
    """What a holdout showed of a model that was fitted without it.

    Attributes:
        figures: Its metrics, beside those of popular items.
        top_scores: A sample of its lists' personal scores, which `calibration` is in terms of.
    """

    figures: dict[str, Any]
    calibration: Calibration
    top_scores: np.ndarray
    appetite: Appetite


@dataclass(frozen=True, eq=False)
class Holdout:
    """A split, with the targets of users to tune on and of users to check on.

    Attributes:
        histories: Those that the targets' users are numbered by. For baskets they are no part of
            the training part; otherwise they are its own.
        engaged: Those of `Split.engaged` whose users are not checked on.
    """

    split: Split
    histories: Histories
    tuning: Targets
    checking: Targets
    by_time: bool
    seed: int = 0
    engaged: Targets = NO_TARGETS

    @property
    def train(self) -> Interactions:
        return self.split.train

    def check(self, name: str, ranker: Ranker) -> Check | None:
        if not len(self.checking):
            return None
        ranker = replace(ranker, histories=self.histories)
        rankers = {name: ranker}
        popular = Popularity.of(self.train, POPULARITY_WINDOW)
        rankers.setdefault("popular", replace(ranker, scorer=NoScorer(), popularity=popular))
        figures = {
            "split": "time" if self.by_time else "random",
            "users": len(self.checking),
            "models": {
                label: measure(candidate, self.train, self.checking, CHECK_K).means
                for label, candidate in rankers.items()
            },
        }
        split = self.split
        apart = np.isin(split.reachable.users, self.checking.users)
        # Users whose targets are all new items were not tuned on either.
        others = np.flatnonzero(~np.isin(split.reachable.users, split.targets.users))
        apart[others[:: max(len(split.targets) // len(self.checking), 1)]] = True
        census = Census.of(split, self.histories, apart, self.seed)
        calibration, appetite = calibrate(ranker, split, census, self.seed)
        scores = top_scores(ranker, census.everyone, self.seed, stored=True)
        return Check(figures, calibration, scores, appetite)


def top_scores(ranker: Ranker, users: np.ndarray, seed: int, stored: bool) -> np.ndarray:
    """The personal scores in the lists of some of `users`, as known users or as new histories."""
    users, scores = np.random.default_rng(seed).permutation(users)[:_SCALE_USERS], []
    for rows in ranker.blocks(len(users), CHECK_K):
        own = users[rows]
        ranking = ranker.rank(ranker.histories.take(own), CHECK_K, users=own if stored else None)
        scores.append(
            ranking.scores[np.arange(ranking.items.shape[1]) < ranking.num_personal[:, None]]
        )
    return np.concatenate(scores)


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
    checked = first.targets.users[_checking(first.targets, _CHECK_SHARE if tunes else 1, seed)]
    checked_ids = first.train.log.user_ids.take(checked)

    def divide(split: Split) -> Holdout:
        checking = split.train.log.user_ids.find(checked_ids)
        apart = np.isin(split.targets.users, checking)
        engaged = split.engaged.select(~np.isin(split.engaged.users, checking))
        parts = split.targets.select(~apart), split.targets.select(apart)
        return Holdout(split, split.train.histories, *parts, by_time, seed, engaged)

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


def basket_holdouts(baskets: Log, seed: int) -> Iterator[Holdout]:
    """Whole baskets are left out of training, and each is to be completed from a half."""
    while (held := held_baskets(baskets, SHARE, seed)).any() and not held.all():
        later, baskets = baskets.select(held), baskets.select(~held)
        train = merge(baskets)
        given, targets = halves(later, train.log.item_ids, train.warm_items, seed)
        apart = _checking(targets, _CHECK_SHARE, seed)
        split = Split(train, targets, {}, targets, events=len(later))
        # They are cut by time, but a basket is as large in any window.
        yield Holdout(split, given, targets.select(~apart), targets.select(apart), False, seed)


def _checking(targets: Targets, share: float, seed: int) -> np.ndarray:
    """Mark users evenly spaced by their numbers of targets, so that they are as busy as all."""
    count, marked = min(int(len(targets) * share), _MAX_CHECK_USERS), np.zeros(len(targets), bool)
    order = np.lexsort((np.random.default_rng(seed).random(len(targets)), targets.counts))
    marked[order[((np.arange(count) + 0.5) * len(order) / max(count, 1)).astype(int)]] = True
    return marked


def _next_window(log: Log) -> Split | None:
    return None if known_times(log) is None else hold_out(log, latest_events(log, SHARE))
