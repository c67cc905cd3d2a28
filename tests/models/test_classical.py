from dataclasses import replace

import numpy as np
import pytest

import kinrec
from kinrec.data.interactions import merge
from logs import attributes, log_of, make_log, planted_log, random_log

LOG = random_log(120, 400, 2500)
MATRIX = merge(LOG).matrix().toarray().astype(float)


def assert_scores(model, expected):
    recommender = kinrec.fit(LOG, model, check=False)
    table = recommender.recommend(recommender.users[0], k=20)
    unseen = np.where(MATRIX[0] > 0, -np.inf, expected)
    np.testing.assert_allclose(table["score"], np.sort(unseen)[::-1][:20], rtol=1e-3)
    np.testing.assert_allclose(table["score"], unseen[LOG.item_ids.find(table["item"])], rtol=1e-3)


def test_ease_is_its_closed_form():
    inverse = np.linalg.inv(MATRIX.T @ MATRIX + 7 * np.eye(MATRIX.shape[1]))
    assert_scores(kinrec.EASE(regularisation=7), MATRIX[0] @ (-inverse / inverse.diagonal()))


@pytest.mark.parametrize("model", ["ease", kinrec.ALS(width=4)])
def test_ids_without_events_do_not_change_the_settings_that_follow_the_log(model):
    idle = attributes({f"idle{number}": "a" for number in range(300)})
    plain, described = (
        kinrec.fit(log, model, check=False).summary["settings"]
        for log in (LOG, replace(LOG, item_attributes=idle, user_attributes=idle))
    )
    assert described == plain


def test_itemknn_sums_shrunk_cosines():
    norms = np.sqrt(MATRIX.sum(axis=0) + 3)
    cosines = MATRIX.T @ MATRIX / np.outer(norms, norms)
    assert_scores(kinrec.ItemKNN(neighbours=1000, shrinkage=3), MATRIX[0] @ cosines)


def test_popular_prefers_recent_items_where_there_are_times():
    events = "a,old,1,1 b,old,1,2 c,old,1,3 d,new,1,4 e,new,1,5"
    assert kinrec.fit(log_of(events), "popular").recommend("x")["item"] == ["new", "old"]
    assert kinrec.fit(log_of(events), kinrec.Popular(window=1e6)).recommend("x")["item"][0] == "old"


def test_a_dense_model_refuses_a_long_catalogue_with_its_estimate():
    with pytest.raises(kinrec.KinrecError, match=r"\d GB.*filterbank"):
        kinrec.fit(make_log(range(150_000), range(150_000)), "ease")


def test_fit_checks_a_model_beside_popular():
    figures = kinrec.fit(planted_log(), "als").summary["holdout"]["models"]
    assert figures["als"]["ndcg@20"] > 3 * figures["popular"]["ndcg@20"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: kinrec.ALS(width=0), "width is 0; give a whole number from 1"),
        (lambda: kinrec.ALS(width=2.5), "whole number"),
        (lambda: kinrec.EASE(regularisation=float("nan")), "regularisation is nan"),
        (lambda: kinrec.fit(LOG, "svd"), "no model 'svd'. Choose from filterbank"),
        (lambda: kinrec.fit(LOG, seed=-1), "seed is -1"),
        (lambda: kinrec.fit(LOG, threads=0), "threads is 0"),
        (lambda: kinrec.fit(LOG, "popular").recommend(0, k=0), "k is 0"),
        (lambda: kinrec.fit(LOG, "popular").recommend(), "users or a history"),
        (lambda: kinrec.fit(LOG, "popular").similar("x"), "no item 'x'"),
    ],
)
def test_impossible_requests_name_their_cause(make, message):
    with pytest.raises(kinrec.KinrecError, match=message):
        make()
