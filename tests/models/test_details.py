"""Probabilities, reasons and uncertainty."""

from dataclasses import replace

import numpy as np
import pytest

import kinrec
from kinrec.data.interactions import merge
from kinrec.data.split import hold_out, random_events
from kinrec.evaluation.outcomes import outcomes
from kinrec.runtime.run import Run
from kinrec.scoring.base import NUM_DRAWN
from logs import planted_log

LOG, TIMED = planted_log(1500), planted_log(1500, timed=True)
BRIEF = kinrec.BPR(width=16, epochs=8)


@pytest.mark.parametrize("log", [LOG, TIMED], ids=["random", "time"])
def test_predicted_hits_are_near_actual_hits_for_every_kind_of_scorer(log):
    models = ["filterbank", "als", "ease", "itemknn", BRIEF]
    for name, found in kinrec.evaluate(log, models).calibration.items():
        assert found["predicted"] == pytest.approx(found["actual"], rel=0.2), name


@pytest.mark.parametrize("model", ["filterbank", "als", BRIEF])
def test_probability_falls_down_a_list_and_is_alike_for_a_history(model):
    recommender = kinrec.fit(LOG, model)
    known = recommender.recommend(0, k=60)["probability"]
    assert known == sorted(known, reverse=True)
    assert 0 < 3 * known[-1] < known[0] < 1
    history = LOG.item_ids.take(LOG.items[LOG.users == 0])
    assert sum(recommender.recommend(history=history, k=60)["probability"]) == pytest.approx(
        sum(known), rel=0.3
    )


def test_a_longer_horizon_raises_the_rate_in_proportion():
    day, week = (kinrec.fit(TIMED, "itemknn", horizon=period) for period in ("1d", "1 week"))
    rates = [-np.log1p(-np.array(each.recommend(0)["probability"])) for each in (day, week)]
    np.testing.assert_allclose(rates[1], 7 * rates[0], rtol=1e-3)
    assert week.summary["probability"] == {"horizon_seconds": 604_800}
    for log, period in (LOG, "1d"), (TIMED, "soon"), (TIMED, "0d"):
        with pytest.raises(kinrec.KinrecError, match="horizon"):
            kinrec.fit(log, "popular", horizon=period)


def test_the_sampled_logloss_is_near_that_of_every_pair():
    split = hold_out(LOG, random_events(merge(LOG), 0.2, seed=0))
    ranker, targets = kinrec.ALS(width=8).build(split.train, Run(), True).ranker, split.targets
    whole = ranker.rank_users(targets.users, split.train.num_items)
    likelihoods = np.where(targets.hits(whole.items), whole.chances, 1 - whole.chances)
    losses, pairs = outcomes(ranker, targets, seed=0).log_losses()
    assert pairs.sum() == pytest.approx((whole.items >= 0).sum(), rel=0.02)
    assert losses.sum() == pytest.approx(-np.log(likelihoods[whole.items >= 0]).sum(), rel=0.03)


@pytest.mark.parametrize("model", ["filterbank", "als", "ease", "itemknn", BRIEF])
def test_reasons_are_the_items_of_the_same_taste(model):
    recommender = kinrec.fit(LOG, model, check=False)
    history = ["1-1", "1-2", "1-3", "4-1", "4-2", "4-3"]
    table = recommender.recommend(history=history, only=["1-9", "4-9"], explain=True)
    for row in table:
        named = [row[f"because_{place}"] for place in (1, 2, 3)]
        assert named[0]
        assert all(item in history and item[0] == row["item"][0] for item in named if item)
    batch = recommender.recommend([3, "stranger", 4], k=2, explain=True)
    assert batch["because_1"][:2] == recommender.recommend(3, k=2, explain=True)["because_1"]
    assert batch["because_1"][2:4] == ["", ""]


def test_the_spread_is_the_deviation_of_the_explored_scores():
    recommender = kinrec.fit(planted_log())
    table = recommender.recommend([5, "stranger"], k=4, spread=True)
    scores = []
    for number in range(NUM_DRAWN):
        explored = recommender.recommend(5, only=table["item"][:4], explore=number)
        scores.append(
            [
                dict(zip(explored["item"], explored["score"], strict=True))[item]
                for item in table["item"][:4]
            ]
        )
    np.testing.assert_allclose(table["spread"][:4], np.std(scores, axis=0, ddof=1), rtol=1e-3)
    assert min(table["spread"][:4]) > 0 == max(table["spread"][4:])
    assert len({tuple(recommender.recommend(5, explore=n)["item"]) for n in range(NUM_DRAWN)}) > 1


def test_an_item_without_edges_does_not_outscore_the_candidates():
    log = planted_log()
    users = np.where(log.items == 0, 0, log.users).astype("i4")
    lonely = replace(log, users=users).select((users != 0) | (log.items == 0))
    recommender = kinrec.fit(lonely, kinrec.FilterBank(candidates=20))
    assert recommender.recommend(7, k=120)["item"][:3] == recommender.recommend(7, k=3)["item"]
