"""Problems, training, the three properties and the report."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from kinrec import KinrecError, lab
from kinrec.neural.devices import seeded
from kinrec.reproduce.lab import run_lab
from kinrec.reproduce.lab_report import Plan, write_report
from logs import attributes, planted_ratings

LOG = planted_ratings()[0]


@pytest.fixture(scope="module")
def problem():
    return lab.prepare(LOG, min_ratings=110, neighbours=8)


@pytest.fixture(scope="module")
def model(problem):
    with seeded(0):
        model = lab.GNN([3], [2, 8])
    lab.train(model, problem, epochs=3, batch=64, learning_rate=0.03)
    return model


class Positional(torch.nn.Module):
    """A user's own model, which minds the order of the nodes."""

    def forward(self, signals, shift):
        return signals.cumsum(1)[..., 0]


@pytest.mark.parametrize("coding", ["raw", "centred"])
def test_a_signal_is_the_users_other_ratings(coding):
    problem = lab.prepare(LOG, "1-1", coding=coding)
    samples = problem.test
    others = samples.matrix[samples.users].toarray()
    assert others[:, problem.items.index("1-1")] == pytest.approx(samples.ratings)
    others[:, problem.items.index("1-1")] = 0
    rated = others > 0
    expected = [others] if coding == "raw" else [(others - samples.means) * rated, rated]
    assert samples.signals() == pytest.approx(np.stack(expected, axis=2), abs=1e-6)


def test_the_test_users_ratings_shape_neither_graph_nor_means():
    problem = lab.prepare(LOG)
    tested = np.isin(LOG.users, np.random.default_rng(0).permutation(300)[:30])
    changed = lab.prepare(replace(LOG, values=np.where(tested, 6 - LOG.values, LOG.values)))
    assert changed.test.ratings == pytest.approx(6 - problem.test.ratings)
    assert changed.shift.toarray() == pytest.approx(problem.shift.toarray(), abs=1e-6)
    assert changed.test.means == pytest.approx(problem.test.means)


def test_ids_that_have_only_attributes_change_no_sample():
    extra = attributes({"0-": "new"})
    plain, described = (
        lab.prepare(log, "1-1")
        for log in (LOG, replace(LOG, item_attributes=extra, user_attributes=extra))
    )
    assert described.items == plain.items
    np.testing.assert_array_equal(described.test.ratings, plain.test.ratings)


def test_a_trained_model_beats_the_mean_also_on_a_larger_graph(model, problem):
    table = lab.transfer(model, [problem, lab.prepare(LOG, neighbours=8)])
    assert table["nodes"][0] < table["nodes"][1] == 60
    assert all(row["rmse"] < 0.85 * row["baseline"] for row in table)


def test_equivariance_tells_a_gnn_from_a_model_that_minds_the_order(model, problem):
    assert max(lab.equivariance(model, problem)["difference"]) < 1e-5
    assert max(lab.equivariance(Positional(), problem)["difference"]) > 1


def test_predictions_move_more_as_more_edges_change(model, problem):
    moved = np.reshape(lab.stability(model, problem, (0, 2, 100))["moved"], (2, 3))
    assert (moved[:, 0] == 0).all()
    assert (moved[:, 1] < moved[:, 2] / 3).all()


def test_perturbing_adds_and_removes_exactly_so_many_edges(problem):
    size, edges = len(problem.items), problem.shift.toarray() != 0
    changed = lab.perturbed(problem.shift, added=7, removed=3).toarray() != 0
    assert ((changed & ~edges).sum(), (edges & ~changed).sum()) == (7, 3)
    free = size * (size - 1) - edges.sum()
    assert ((lab.perturbed(problem.shift, free).toarray() != 0) == ~np.eye(size, dtype=bool)).all()
    with pytest.raises(KinrecError, match="allows up to"):
        lab.perturbed(problem.shift, free + 1)


def test_a_sweep_shows_that_one_tap_cannot_see_the_ratings(problem):
    table = lab.sweep(problem, (1, 2), (1,), epochs=2, batch=64, learning_rate=0.03)
    assert table["rmse"][0] == pytest.approx(problem.baseline, abs=0.02)
    assert table["rmse"][1] < 0.85 * problem.baseline


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "nothing"}, "'nothing' does not have"),
        ({"min_ratings": 999}, "No item has 999"),
        ({"test_share": 0.0001}, "No test user"),
        ({"coding": "other"}, "'raw' or 'centred'"),
    ],
)
def test_an_impossible_problem_is_refused(options, words):
    with pytest.raises(KinrecError, match=words):
        lab.prepare(LOG, **options)


def test_the_report_gives_what_the_runs_measured(tmp_path):
    plan = Plan("1-1", (100, 1), 2, 1, 2, (2,), (1,), 1, changed_edges=(0, 2))
    study = run_lab(LOG, plan, "cpu", lambda line: None)
    report = write_report(study, tmp_path).read_text("utf-8")
    error = np.mean([each.training.rmse for each in study.outcomes["GNN, 2 layers", "raw"]])
    assert f"| GNN, 2 layers | raw | {error:.3f} |" in report.partition("## Task 9")[2]
    pictures = [path.name for path in tmp_path.glob("*.png")]
    assert sum(f"]({name})" in report for name in pictures) == report.count("![") == 7
