"""What the rating networks promise beyond the contract."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import kinrec
from kinrec import KinrecError
from kinrec.data.ratings import rated_pairs, ratings_of
from kinrec.kernels.rated import Rated
from kinrec.neural import rating_network
from kinrec.ratings.gcmc import levels_of
from kinrec.runtime.run import Run
from logs import planted_ratings

LOG, PAIRS, TRUTHS = planted_ratings()
RATINGS = ratings_of(rated_pairs(LOG))
USERS = np.arange(3)
ALL_ITEMS = Rated.of(3, *np.indices((3, 60)).reshape(2, -1))


def rmse(recommender, truths=TRUTHS):
    return np.sqrt(np.mean((recommender.predict(PAIRS)["rating"] - truths) ** 2))


def test_later_taps_are_the_dense_formula_and_learn():
    model = kinrec.GNN(taps=(2, 3, 1), features=(8, 6, 4), epochs=3, rank=2)
    rater, rated = model.learn(RATINGS, Run()).rater, RATINGS.rated.take(USERS)
    states, shift = rater.diffuser.everywhere(rated), rater.diffuser.graph.toarray()
    for coefficients, bias in rater.network.layers:
        powers = [np.linalg.matrix_power(shift, k) for k in range(len(coefficients))]
        outputs = np.einsum("kmn,unf,kfg->umg", powers, states, coefficients) + bias
        states = np.maximum(outputs, 0)
    expected = outputs.ravel() + rater.diffuser.biases.rate(USERS, rated, ALL_ITEMS)
    assert rater.rate(USERS, rated, ALL_ITEMS) == pytest.approx(expected, abs=1e-4)
    assert rmse(kinrec.fit(LOG, model)) < 0.8 * rmse(kinrec.fit(LOG, "bias"))


def test_a_target_shapes_neither_its_input_nor_its_graph(monkeypatch):
    first_folds, train = [], rating_network.train_network

    def watched(folds, *others):
        first_folds.append(folds[0])
        return train(folds, *others)

    monkeypatch.setattr(rating_network, "train_network", watched)
    values = np.where(RATINGS.folds(10, 0) == 0, -RATINGS.rated.values, RATINGS.rated.values)
    for ratings in (RATINGS, replace(RATINGS, rated=RATINGS.rated._replace(values=values))):
        kinrec.GraphFilter(epochs=1, rank=2).learn(ratings, Run())
    one, other = first_folds
    assert (one.asked.values == -other.asked.values).all()
    assert (one.inputs == other.inputs).all()


def test_gcmc_is_the_dense_formula():
    rater = kinrec.RatingGCMC(epochs=3, hidden=6, width=4).learn(RATINGS, Run()).rater
    rated, mask = RATINGS.rated, RATINGS.matrix(np.ones(len(RATINGS))).toarray()
    norms = np.outer(mask.sum(axis=1), mask.sum(axis=0)) ** -0.5
    sums = sum(
        (RATINGS.matrix(1.0 * (rated.values == level)).toarray() * norms) @ weights
        for level, weights in zip(rater.levels, rater.messages.reshape(5, 60, 6), strict=True)
    )
    users = (np.maximum(sums, 0) @ rater.dense.weights + rater.dense.bias).reshape(-1, 2, 4)
    logits = np.einsum("usw,iw,sl->uil", users[USERS], rater.items, rater.decoder.mixes)
    odds = np.exp(logits + rater.decoder.bias)
    expected = (odds @ rater.levels / odds.sum(axis=2)).ravel()
    assert rater.rate(USERS, rated.take(USERS), ALL_ITEMS) == pytest.approx(expected, abs=1e-5)


def test_a_fine_scale_is_cut_into_bins():
    assert levels_of(np.arange(100.0), 4).tolist() == [12, 37, 62, 87]
    noise = np.random.default_rng(0).normal(size=len(LOG))
    fine = replace(LOG, values=20 * LOG.values + noise)
    errors = (
        rmse(kinrec.fit(fine, m), 20 * TRUTHS) for m in (kinrec.RatingGCMC(epochs=15), "bias")
    )
    assert next(errors) < 0.8 * next(errors)


def test_serving_needs_no_torch(tmp_path):
    for model in (kinrec.GNN(taps=(2, 2), epochs=1, rank=1), kinrec.RatingGCMC(epochs=1)):
        kinrec.fit(LOG, model).save(tmp_path / model.name)
    code = (
        "import sys; sys.modules['torch'] = None; import kinrec\n"
        "for name in 'gnn', 'gcmc': print(kinrec.load(name).predict([(0, '1-1')])['source'])"
    )
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert found.count("personal") == 2


@pytest.mark.parametrize(
    ("make", "options", "words"),
    [
        (lambda: kinrec.GNN(taps=(3,)), {}, "give each layer"),
        (lambda: kinrec.GNN(taps=(32,) * 16, features=(4096,) * 16), {}, "GB of memory"),
        (kinrec.RatingGCMC, {"device": "cuda:99"}, "no GPU"),
    ],
)
def test_what_cannot_be_trained_is_refused(make, options, words):
    with pytest.raises(KinrecError, match=words):
        kinrec.fit(LOG, make(), **options)
