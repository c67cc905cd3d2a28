from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from kinrec.data.interactions import merge
from kinrec.data.split import hold_out, latest_events, pair_with, random_events
from kinrec.evaluation.holdout import holdouts
from logs import log_of, planted_log, random_log


def named_pairs(log, users, items):
    return set(zip(log.user_ids.take(users), log.item_ids.take(items), strict=True))


def target_pairs(train, targets):
    return named_pairs(train.log, np.repeat(targets.users, targets.counts), targets.items)


def train_pairs(train):
    return named_pairs(train.log, train.log.users, train.log.items)


def test_no_training_event_follows_a_test_event_and_a_pair_is_on_one_side():
    log = random_log(30, 20, 900, timed=True)
    held = latest_events(log, 0.1)
    split = hold_out(log, held)
    assert log.times[~held].max() < log.times[held].min()
    assert 0.07 < held.mean() < 0.13
    assert split.left_out["already seen in training"] > 0
    assert len(split.targets)
    assert not target_pairs(split.train, split.targets) & train_pairs(split.train)


def test_changing_test_rows_changes_nothing_in_training():
    log = random_log(30, 20, 900, timed=True)
    log = replace(log, values=log.items % 5 + 1.0, value_kind="rating")
    held = latest_events(log, 0.1)
    changed = replace(
        log, items=np.where(held, 0, log.items), values=np.where(held, 50, log.values)
    )
    one, other = hold_out(log, held).train, hold_out(changed, held).train
    assert one.positive_from == other.positive_from == 3
    for ours, theirs in zip(one.histories, other.histories, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_events_without_a_time_are_never_held_out():
    log = log_of("u,a,1,nan u,b,1,1 u,c,1,2")
    assert latest_events(log, 0.9).tolist() == [False, False, True]


def test_random_folds_are_disjoint_and_leave_every_user_a_pair():
    interactions = merge(random_log(200, 50, 900))
    folds = [random_events(interactions, 0.2, seed=3, folds=fold) for fold in range(5)]
    assert np.sum(folds, axis=0).max() == 1
    for held in folds:
        assert 0.15 < held.mean() < 0.25
        assert len(np.unique(interactions.log.users[~held])) == interactions.num_users


def test_every_test_pair_is_a_target_or_counted():
    train = merge(log_of("u,a,5 u,d,1 v,b,5 v,c,5", "rating"))
    split = pair_with(train, log_of("u,a,5 u,b,4 u,c,2 u,z,5 w,a,5", "rating"))
    assert target_pairs(train, split.targets) == {("u", "b")}
    assert list(split.left_out.values()) == [1, 1, 1, 1]


@pytest.mark.parametrize("timed", [False, True])
def test_nothing_is_tuned_or_trained_on_the_checking_users_targets(timed):
    series = list(islice(holdouts(merge(planted_log(timed=timed)), seed=0), 4))
    checked = target_pairs(series[0].train, series[0].checking)
    assert len(series) == 4
    assert len(checked) > 30
    for holdout in series:
        tuned_users = set(holdout.train.log.user_ids.take(holdout.tuning.users))
        assert not tuned_users & {user for user, _ in checked}
        assert not checked & train_pairs(holdout.train)
