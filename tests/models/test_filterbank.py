from dataclasses import replace

import numpy as np
import pytest

import kinrec
from kinrec.models.filterbank.examples import Examples, _thin
from kinrec.models.readout import _Network, linear_readout, softmax_slopes, train_readout
from logs import log_of, make_log, planted_log, random_log


def random_examples(num_users, rng):
    """The target is the candidate whose first two features have the largest product."""
    features = rng.normal(3, 2, (num_users, 3, 20)).astype(np.float32)
    features[:, 2] = 1
    merit = (features[:, 0] - 3) * (features[:, 1] - 3)
    targets = (merit == merit.max(axis=1, keepdims=True)).astype(np.float32)
    return Examples(features, np.zeros_like(targets), targets)


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    batch = random_examples(5, rng)._replace(offsets=rng.random((5, 20), np.float32))
    network = _Network(batch, softmax_slopes, 1, 7, rng)

    def loss():
        features = batch.features.astype(float)
        hidden = np.maximum(network.hidden @ features + network.biases, 0)
        scores = network.output @ hidden + network.linear @ features + batch.offsets
        return ((np.log(np.exp(scores).sum(1, keepdims=True)) - scores) * batch.targets).sum() / 5

    numeric = []
    for index in range(len(network.parameters)):
        before, value = loss(), network.parameters[index]
        network.parameters[index] += 1e-5
        numeric.append((loss() - before) / (network.parameters[index] - value))
        network.parameters[index] = value
    np.testing.assert_allclose(network.gradient(batch), numeric, atol=2e-3)


def test_the_readout_learns_what_no_weighted_sum_can():
    rng = np.random.default_rng(0)
    readout = train_readout(random_examples(5000, rng), linear_readout(np.zeros(3)), seed=0)
    fresh = random_examples(500, rng)
    assert (readout(fresh.features).argmax(axis=1) == fresh.targets.argmax(axis=1)).mean() > 0.7


def test_sampled_columns_stand_for_all_candidates():
    rng = np.random.default_rng(0)
    real = np.arange(320) < np.array([[320], [200], [100], [5]])
    columns, log_counts = _thin(rng.random(real.shape), real, 64, rng)
    np.testing.assert_allclose(np.exp(log_counts).sum(axis=1), real.sum(axis=1), rtol=1e-5)
    assert np.take_along_axis(real, columns, axis=1).all()


def test_an_item_outside_the_candidates_gets_the_score_of_a_longer_list():
    recommender = kinrec.fit(planted_log(), kinrec.FilterBank(candidates=15))
    whole = list(recommender.recommend(0, k=1000))
    for row in (whole[0], whole[40], whole[-1]):
        (alone,) = recommender.recommend(0, k=1, only=row["item"])
        assert alone["score"] == pytest.approx(row["score"], rel=1e-4)
        assert alone["source"] == "personal"


def test_holdout_figures_beat_popular():
    summary = kinrec.fit(planted_log()).summary
    figures = summary["holdout"]["models"]
    assert figures["filterbank"]["ndcg@20"] > 3 * figures["popular"]["ndcg@20"]
    assert "readout was trained" in summary["notes"][0]


def test_where_no_user_comes_back_the_figures_are_from_a_random_holdout():
    log = planted_log()
    holdout = kinrec.fit(replace(log, times=log.users * 1.0)).summary["holdout"]
    assert holdout["split"] == "random"
    assert holdout["users"] > 100


def test_bestsellers_are_always_candidates():
    log = planted_log()
    bestseller = np.bincount(log.items).argmax()
    ranker = kinrec.fit(log, kinrec.FilterBank(candidates=16)).ranker
    candidates = ranker.scorer.describe(ranker.histories)[0]
    has_it = np.isin(np.arange(len(candidates)), log.users[log.items == bestseller])
    np.testing.assert_array_equal((candidates == bestseller).any(axis=1), ~has_it)


def test_a_tiny_log_says_that_its_weights_are_fixed():
    recommender = kinrec.fit(log_of("u,a u,b v,a v,b v,c w,d x,a x,c y,d y,e"))
    assert "fixed weights" in recommender.summary["notes"][0]
    assert recommender.recommend("u")["item"][0] == "c"


def test_times_let_it_follow_a_drifting_catalogue():
    rng = np.random.default_rng(0)
    times = rng.random(6000)
    log = make_log(rng.integers(400, size=6000), rng.normal(100 * times, 15).astype(int), times)
    early, late = log.select(times < 0.9), log.select(times >= 0.9)
    timed, timeless = (
        kinrec.evaluate(train, test=late).models["filterbank"]["ndcg@20"]
        for train in (early, replace(early, times=None))
    )
    assert timed > 2 * timeless


def test_a_wide_sparse_log_is_fitted_and_streamed():
    log = random_log(150_000, 150_000, 750_000)
    recommender = kinrec.fit(log, kinrec.FilterBank(width=8, candidates=32))
    sizes = [len(table) for table in recommender.recommend_all(k=3)]
    assert sum(sizes) == 3 * len(log.user_ids)
    assert max(sizes) < 10_000
