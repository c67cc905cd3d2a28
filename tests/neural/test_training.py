import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch

import kinrec
from commands import run
from kinrec.data.interactions import merge
from kinrec.neural import checkpoints
from kinrec.neural.trainer import Trainer
from kinrec.runtime.run import Run
from logs import SAMPLE, planted_log

LOG = planted_log()
MODEL = kinrec.BGCF(width=8, epochs=40, patience=2)


def lists(recommender):
    return list(recommender.recommend(recommender.users))


@pytest.fixture(scope="module")
def fitted():
    return kinrec.fit(LOG, MODEL)


def test_it_stops_early_and_refits_for_the_best_number_of_epochs(fitted):
    curve = fitted.summary["training"]["curve"]
    figures = [point["ndcg@20"] for point in curve if point["phase"] == "validation"]
    losses = [point["loss"] for point in curve if point["phase"] == "final"]
    assert len(losses) == np.argmax(figures) + 1 == len(figures) - 2
    assert losses[-1] < losses[0]
    holdout = fitted.summary["holdout"]["models"]
    assert holdout["bgcf"]["ndcg@20"] > 2 * holdout["popular"]["ndcg@20"]


def test_an_interrupted_fit_resumes_to_the_same_model(fitted, tmp_path, monkeypatch):
    run_epoch, calls = Trainer.run_epoch, []

    def interrupt_often(trainer):
        calls.append(len(calls) % 3 == 2)
        if calls[-1]:
            raise KeyboardInterrupt
        run_epoch(trainer)

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
    monkeypatch.setattr(Trainer, "run_epoch", interrupt_often)
    resumed = None
    while resumed is None and len(calls) < 200:
        with suppress(KeyboardInterrupt):
            resumed = kinrec.fit(LOG, MODEL, checkpoint=tmp_path)
    assert calls.count(True) > 1
    assert calls.count(False) == len(fitted.summary["training"]["curve"])
    assert resumed.summary == fitted.summary
    assert lists(resumed) == lists(fitted)


def test_other_data_do_not_resume_from_a_checkpoint_and_a_damaged_one_is_named(tmp_path):
    model = kinrec.BPR(width=4, epochs=2, patience=0)
    kinrec.fit(LOG, model, checkpoint=tmp_path)
    (path,) = tmp_path.iterdir()
    other = planted_log(seed=1)
    assert lists(kinrec.fit(other, model, checkpoint=tmp_path)) == lists(kinrec.fit(other, model))
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(kinrec.KinrecError, match="damaged"):
        kinrec.fit(LOG, model, checkpoint=tmp_path)


def test_other_validation_targets_do_not_resume_from_a_checkpoint(tmp_path):
    log, model = planted_log(timed=True), kinrec.BPR(width=4, epochs=3)
    late = log.times > np.quantile(log.times, 0.92)
    changed = replace(log, items=np.where(late, np.roll(log.items, 50), log.items))
    kinrec.fit(log, model, checkpoint=tmp_path)
    resumed = kinrec.fit(changed, model, checkpoint=tmp_path)
    assert resumed.summary["training"] == kinrec.fit(changed, model).summary["training"]


def test_a_log_with_times_is_not_fitted_again_for_figures(monkeypatch):
    run_epoch, calls = Trainer.run_epoch, []
    monkeypatch.setattr(Trainer, "run_epoch", lambda self: calls.append(run_epoch(self)))
    kinrec.fit(planted_log(timed=True), kinrec.BPR(epochs=2, patience=0))
    assert len(calls) == 2


def test_sampling_ahead_changes_nothing(fitted):
    assert lists(kinrec.fit(LOG, replace(MODEL, lookahead=False))) == lists(fitted)


def test_the_time_limit_ends_a_run_and_says_so():
    summary = kinrec.fit(LOG, kinrec.BPR(minutes=1e-9, patience=0)).summary
    assert summary["training"]["capped"]
    assert len(summary["training"]["curve"]) == 1
    assert "limit" in summary["notes"][-1]


def test_one_model_per_graph_averages_its_members_scores():
    model = replace(MODEL, strategy="per-graph", graphs=3, epochs=2, patience=0)
    train, scores, graphs = merge(LOG), [], set()
    for member in range(3):
        trainer = model.trainer(train, Run(), member)
        trainer.run(2, np.inf, checkpoints.Checkpoint(None, ""))
        users, items = np.split(trainer.finish(), [train.num_users])
        scores.append(items @ users[0])
        graphs |= {trainer.encoder.graphs.for_epoch(n).rows.entries.tobytes() for n in range(9)}
    table = kinrec.fit(LOG, model).recommend(LOG.user_ids[0])
    expected = np.mean(scores, axis=0)[LOG.item_ids.find(table["item"])]
    np.testing.assert_allclose(table["score"], expected, atol=1e-4)
    assert len(graphs) == 3


@pytest.mark.parametrize(("redraw", "distinct"), [(True, 9), (False, 5)])
def test_graphs_are_redrawn_or_taken_in_turn(redraw, distinct):
    graphs = replace(MODEL, redraw=redraw).trainer(merge(LOG), Run()).encoder.graphs
    assert len({graphs.for_epoch(n).rows.entries.tobytes() for n in range(9)}) == distinct


@pytest.mark.parametrize("group", [1, 3])
def test_an_epoch_takes_each_pair_once_with_true_negatives(group):
    train = merge(LOG)
    matrix, drawn = train.matrix().toarray(), []
    for batch in kinrec.BPR(group=group).trainer(train, Run()).batches.epoch(0):
        users = batch.nodes[batch.users]
        assert not matrix[users[:, None], batch.nodes[batch.negatives] - train.num_users].any()
        drawn += zip(users, batch.nodes[batch.items] - train.num_users, strict=True)
    assert train.num_positives - 8 < len(set(drawn)) == len(drawn)
    assert all(matrix[pair] for pair in drawn)


def test_fitting_leaves_torch_as_it_was():
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    kinrec.fit(LOG, kinrec.BPR(epochs=1))
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--model bpr --set learning_rate=1e6 --set weight_decay=100", "no longer finite"),
        ("--model bpr --device cuda:99", "no GPU cuda:99"),
        ("--model bgcf --set recipe=best", "tuned or released or paper"),
        ("--model bgcf --set observed=false --set sampled=false", "needs a graph"),
        ("--model bgcf --set recipe=paper --set graphs=50", "at most 640"),
        ("--model pinsage --set unique=false --set fanouts=999,999,999,9 --set width=2048", "GB"),
        ("--model pinsage --set fanouts=3;4", "with commas"),
    ],
)
def test_a_fit_that_cannot_work_says_why_and_saves_nothing(flags, cause, tmp_path):
    status, _, err = run("fit", SAMPLE, "-o", tmp_path / "m", *flags.split())
    assert status == 2
    assert cause in err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_without_torch_a_model_is_served_and_a_fit_names_the_package(fitted, tmp_path):
    fitted.save(tmp_path / "m")

    def without_torch(*arguments):
        script = "import sys; sys.modules['torch'] = None; from kinrec.cli import main; main()"
        command = [sys.executable, "-c", script, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    served = without_torch("recommend", tmp_path / "m", "--history", "2-1", "--history", "2-2")
    assert served.stdout.count(",personal") == 10
    refused = without_torch("fit", SAMPLE, "-o", tmp_path / "new", "--model", "bgcf")
    assert refused.returncode == 2
    assert "pip install torch" in refused.stderr


def test_inspect_draws_the_loss_curve(fitted, tmp_path):
    fitted.save(tmp_path / "m")
    assert run("inspect", tmp_path / "m", "--curve", tmp_path / "curve.svg").status == 0
    assert "validation run" in (tmp_path / "curve.svg").read_text()
