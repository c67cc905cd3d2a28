from dataclasses import replace

import numpy as np
import pytest

import kinrec
from kinrec.data.interactions import merge
from kinrec.neural.checkpoints import Checkpoint
from kinrec.runtime.run import Run
from kinrec.scoring.base import NO_RULE, NUM_DRAWN
from kinrec.scoring.vectors import FoldInScorer
from logs import planted_log

LOG = planted_log()
TRAIN = merge(LOG)
SHORT = {"width": 8, "epochs": 3, "patience": 0}
MODEL = kinrec.BGCF(**SHORT)


@pytest.fixture(scope="module")
def fitted():
    return kinrec.fit(LOG, MODEL)


@pytest.mark.parametrize(
    "model", [kinrec.BGCF(recipe="released", **SHORT), kinrec.LightGCN(copying=0.5, **SHORT)]
)
def test_drawn_scores_are_the_encoders_under_that_graph(model):
    if model.name == "bgcf":  # So that the observed view is served without noise too.
        model = replace(model, observed_fanout=0, sampled_fanout=0, passes=2, learning_rate=0.03)
    model = replace(model, loss="bpr")
    trainer = model.trainer(TRAIN, Run())
    trainer.run(model.epochs, np.inf, Checkpoint(None, ""))
    trainer.finish()
    encoder = trainer.encoder
    encoder.sampled_graph = graph = encoder.graphs.for_epoch(3)
    if model.name == "lightgcn":
        encoder.served_adjacency = encoder._normalised([graph])
    vectors = encoder.encode_all(np.random.default_rng(0))[:, : 3 * model.width].numpy()
    expected = vectors[:50] @ vectors[TRAIN.num_users :].T

    scorer = model.learn(TRAIN, Run()).scorer
    errors = [
        np.abs(each.score_users(np.arange(50), None, 1, NO_RULE).values - expected).max()
        for each in (scorer.drawn(3), scorer)
    ]
    assert errors[0] < 0.03 * errors[1]


def test_a_history_is_folded_in_against_the_drawn_items(fitted):
    scorer, histories = fitted.ranker.scorer, TRAIN.histories.take(np.arange(5))
    shifts = scorer.drawn_vectors.items
    moved = scorer.factors.vectors + shifts.decoded(slice(None), 2) @ shifts.basis
    plain = FoldInScorer(scorer.factors._replace(vectors=moved), scorer.prior)
    found = scorer.drawn(2).score(histories, 1, NO_RULE).values
    np.testing.assert_allclose(found, plain.score(histories, 1, NO_RULE).values, atol=1e-5)


@pytest.mark.parametrize("asked", [{"users": "7"}, {"history": ["2-1", "2-2"]}])
def test_the_spread_is_that_of_the_explored_scores_after_loading(fitted, asked, tmp_path):
    fitted.save(tmp_path / "m")
    table = kinrec.load(tmp_path / "m").recommend(**asked, spread=True)
    scores = []
    for number in range(NUM_DRAWN):
        explored = fitted.recommend(**asked, k=200, explore=number)
        by_item = dict(zip(explored["item"], explored["score"], strict=True))
        scores.append([by_item[item] for item in table["item"]])
    np.testing.assert_allclose(table["spread"], np.std(scores, axis=0, ddof=1), atol=1e-5)
    assert min(table["spread"]) > 0


@pytest.mark.parametrize(
    "settings", [{}, {"average": "scores"}, {"strategy": "per-graph", "graphs": 2}]
)
def test_without_copying_there_is_no_spread(settings):
    def spread(probability):
        model = replace(MODEL, copy_probability=probability, passes=2, **settings)
        return np.mean(kinrec.fit(LOG, model).recommend(["1", "2"], spread=True)["spread"])

    assert spread(0.0) < 0.01 * spread(0.99)


def test_a_model_without_sampled_graphs_refuses():
    with pytest.raises(kinrec.KinrecError, match="no drawn graphs"):
        kinrec.fit(LOG, kinrec.Base(**SHORT)).recommend("1", spread=True)
