"""The default rater's kernels against their dense formulas, and its sampler against the truth."""

from dataclasses import replace

import numpy as np
import pytest

import kinrec
from kinrec.data.ratings import rated_pairs, ratings_of
from kinrec.graphs.items import item_graph
from kinrec.kernels import posterior, rating_filters
from kinrec.kernels.rated import Rated
from logs import attributes, dense, make_log, planted_ratings


@pytest.mark.parametrize(("count", "width"), [(0, 3), (5, 7), (600, 6)])
def test_a_draw_has_the_posteriors_mean_and_covariance(count, width):
    rng = np.random.default_rng(0)
    others, roots = (
        rng.normal(size=(700, width)).astype("f4"),
        rng.uniform(0.5, 2, 700).astype("f4"),
    )
    entries, values = np.arange(count, dtype="u4"), rng.normal(size=count).astype("f4")
    mean, precisions = rng.normal(size=width).astype("f4"), rng.uniform(1, 5, width).astype("f4")
    design = np.column_stack([others[:count, :-1], np.ones(count)])
    weights = 1.5 * roots[:count] ** 2
    covariance = np.linalg.inv((design.T * weights) @ design + np.diag(precisions))
    expected = covariance @ (
        design.T @ (weights * (values - others[:count, -1])) + precisions * mean
    )

    # A draw is linear in its noise, so none gives the mean, and unit vectors a root of the rest.
    vectors = np.vstack([np.zeros(width), np.eye(width)]).astype("f4")
    size, squares = len(vectors), np.empty(len(vectors), "f4")
    rows = np.arange(size + 1) * count, np.tile(entries, size), np.tile(values, size)
    prior = np.full(size, 1.5, "f4"), np.tile(mean, (size, 1)), precisions
    posterior.draw_rows(*rows, others, roots, *prior, posterior.Work.of(width), vectors, squares)

    np.testing.assert_allclose(vectors[0], expected, atol=1e-4)
    np.testing.assert_allclose(
        (vectors[1:] - vectors[0]).T @ (vectors[1:] - vectors[0]), covariance, atol=1e-4
    )
    errors = values - others[:count, -1] - design @ expected
    assert squares[0] == pytest.approx(roots[:count] ** 2 @ errors**2, rel=1e-3)


def test_the_filters_are_weighted_sums_over_the_graph_and_over_time():
    ratings, rng = ratings_of(rated_pairs(planted_ratings(40)[0])), np.random.default_rng(0)
    graph = item_graph(ratings.matrix(np.ones(len(ratings), "f4")), 10, (0.5, 0, 0.5), seed=0)
    rated = ratings.rated.take(np.array([3]))
    rated = rated._replace(times=np.sort(rng.uniform(0, 1000, len(rated.items))))
    signals = rng.normal(size=(2, len(rated.items))).astype("f4")
    asked = Rated.of(1, np.zeros(60, int), np.arange(60), None, rng.uniform(0, 1000, 60))
    outputs = np.vstack([signals, np.ones(len(rated.items))])

    sums = np.zeros((2, 3, 60), "f4")
    rating_filters.filter_by_graph(graph, rated, signals, asked, np.zeros(60, "i8"), sums)
    weights = dense(graph) / dense(graph).max(axis=1, keepdims=True)
    np.testing.assert_allclose(sums[0], outputs @ weights[:, rated.items].T, atol=1e-4)

    sums = np.zeros((len(rating_filters.SECONDS), 3, 60), "f4")
    rating_filters.filter_by_time(rated.offsets, rated.times, signals, asked, sums)
    for tap, seconds in enumerate(rating_filters.SECONDS):
        weights = 1 / (1 + ((rated.times[:, None] - asked.times) / seconds) ** 2)
        np.testing.assert_allclose(sums[tap], outputs @ weights, atol=1e-3)


def test_a_sitting_tells_a_users_mood_and_a_pair_without_a_time_is_still_predicted():
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((200, 80)) < 0.5)
    sittings = rng.integers(4, size=len(users))
    moods = rng.normal(size=(200, 4))[users, sittings]
    times = sittings * 1e6 + rng.random(len(users)) * 60
    log = make_log(users, items, times, moods + rng.normal(0, 0.3, len(users)), "rating")
    held = rng.random(len(log)) < 0.1
    recommender, test = kinrec.fit(log.select(~held), task="rating"), log.select(held)

    def rmse(pairs):
        return np.sqrt(np.mean((recommender.predict(pairs)["rating"] - test.values) ** 2))

    assert rmse(test) < 0.5 < 0.8 < rmse(replace(test, times=None)) < 1.05


def test_attributes_predict_for_an_item_and_a_user_without_ratings():
    log = planted_ratings()[0]
    items = attributes({item: item[0] for item in [*log.item_ids.tolist(), "0-new", "1-new"]})
    users = attributes({str(user): str(user % 3) for user in range(303)})
    recommender = kinrec.fit(
        replace(log, item_attributes=items, user_attributes=users), task="rating"
    )
    table = recommender.predict([(0, "0-new"), (0, "1-new"), (301, "1-4"), (301, "2-4")])
    assert set(table["source"]) == {"attributes"}
    lists = recommender.recommend([301, 302], k=2)
    assert ([item[0] for item in lists["item"]], set(lists["source"])) == (
        list("1122"),
        {"attributes"},
    )
    assert table["rating"] == pytest.approx([4.3, 2.3, 4.3, 2.3], abs=0.4)
