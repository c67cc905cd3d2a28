import json
import os
import sys
from contextlib import closing
from dataclasses import asdict, replace

import filelock
import numpy as np
import optuna
import psutil
import pytest

import kinrec
from commands import run
from kinrec.cli.options import chosen_models
from kinrec.comparison.parts import LATEST_SHARE
from kinrec.data.split import latest_events
from kinrec.models import TASKS
from kinrec.runtime.files import companion
from kinrec.tuning import search
from kinrec.tuning.space import Space, given_settings, ranges_of
from kinrec.tuning.worker import OUT_OF_TIME, Trial, Worker
from logs import SAMPLE, log_of, planted_log, planted_ratings

EVERY_MODEL = [model for models in TASKS.values() for model in models.values()]


def scripted(monkeypatch, values=None):
    """Trials run in this process, and score as `values(model, searched)` says or else for real."""

    def attempt(worker, model, seconds):
        validation = worker._validation
        found = values(model, validation.searched) if values else validation.score(model)[0]
        return Trial(model, 0.0, found, failure="Too large." * (found is None))

    monkeypatch.setattr(Worker, "attempt", attempt)


@pytest.mark.parametrize("kind", EVERY_MODEL, ids=lambda kind: kind.__name__)
def test_every_model_has_ranges_whose_settings_are_valid_and_survive_as_flags(kind):
    start = kind()
    assert ranges_of(start)
    assert given_settings(start) == []
    space = Space(
        ranges_of(start), {key: 9.0 if v is None else v for key, v in asdict(start).items()}
    )
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(4):
        model = replace(start, **space.settings(study.ask(space.distributions).params))
        flags = kinrec.Tuning(model, model, (), None, None, "", {}).flags
        assert model != start
        assert chosen_models([kind.name], flags.split(" --set ")[1:], kind.task) == [model]


def test_what_a_recipe_implies_is_not_taken_as_given():
    assert set(given_settings(kinrec.BGCF(recipe="paper", width=32))) == {"recipe", "width"}


@pytest.mark.parametrize("holds", [True, False])
def test_a_gain_counts_only_if_unseen_users_show_it(monkeypatch, holds):
    def values(model, searched):
        gain = 0 if model == kinrec.ItemKNN() else model.neighbours / 1e4
        return 0.5 + np.where(searched, gain, gain if holds else -gain)

    scripted(monkeypatch, values)
    result = kinrec.tune(planted_log(), "itemknn", trials=5)
    assert result.trials["neighbours"][0] == "200"
    assert result.best.neighbours == max(map(int, result.trials["neighbours"][1:]))
    assert result.model == (result.best if holds else kinrec.ItemKNN())
    assert result.check["gain"] == pytest.approx(result.best.neighbours / (1e4 if holds else -1e4))


def test_failed_trials_do_not_end_the_search(monkeypatch):
    scripted(monkeypatch, lambda model, users: None if model.width > 64 else users * model.width)
    result = kinrec.tune(planted_log(), "als", trials=5)
    assert (len(result.trials), result.trials["outcome"][0]) == (5, "Too large.")
    assert result.model.width <= 64
    scripted(monkeypatch, lambda *_: None)
    with pytest.raises(kinrec.KinrecError, match="Too large"):
        kinrec.tune(planted_log(), "als", trials=3)


def test_ratings_are_tuned_downwards_and_the_seed_decides(monkeypatch):
    scripted(monkeypatch)
    log = planted_ratings()[0]
    one, same, other = (kinrec.tune(log, "bias", trials=8, seed=seed) for seed in (0, 0, 1))
    assert one.to_dict() == same.to_dict()
    assert one.trials["user_shrinkage"] != other.trials["user_shrinkage"]
    assert one.trials["outcome"][np.argmin(one.trials["rmse"])] == "best"


def test_the_command_keeps_what_was_set_and_saves_a_model(tmp_path):
    flags = "--model", "itemknn", "--set", "neighbours=200", "--trials", 3, "--format", "json"
    status, out, err = run("tune", SAMPLE, *flags, "-o", tmp_path / "m.kinrec")
    assert status == 0, err
    found = json.loads(out)
    assert len({trial["ndcg@20"] for trial in found["trials"]}) > 1
    assert "neighbours" not in found["trials"][0]
    assert "--set neighbours=200" in found["flags"]
    assert (
        kinrec.load(tmp_path / "m.kinrec").summary["settings"].items() >= found["settings"].items()
    )


def test_the_budget_stops_a_slow_model():
    result = kinrec.tune(planted_log(), kinrec.ALS(width=2048, sweeps=1000), minutes=0.02)
    assert result.trials["outcome"] == [OUT_OF_TIME]
    assert result.settings == {"width": 2048, "sweeps": 1000}
    commands = [" ".join(child.cmdline()) for child in psutil.Process().children()]
    assert not [command for command in commands if "LokyProcess" in command]


def test_a_worker_outlives_a_trial_that_dies():
    class Fragile:
        def score(self, status):
            return os._exit(status) if status else (np.ones(1), {})

    with closing(Worker(Fragile())) as worker:
        assert "died" in worker.attempt(1, 60).failure
        assert worker.attempt(0, 60).values.tolist() == [1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"minutes": 0}, "minutes is 0"), ({"fixed": ["window"]}, "is fixed"), ({}, "needs 20 users")],
)
def test_refusals(options, cause):
    log = log_of(" ".join(f"{user},{(user + n) % 12}" for user in range(5) for n in range(10)))
    with pytest.raises(kinrec.KinrecError, match=cause):
        search.tune(log, "popular", **options)


def test_a_missing_optuna_is_one_message(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    message = "Error: Tuning needs optuna. Install it: pip install optuna\n"
    assert run("tune", SAMPLE) == (2, "", message)


def test_the_events_that_evaluate_tests_on_decide_nothing(monkeypatch):
    scripted(monkeypatch)
    log = kinrec.read(SAMPLE)
    items, tested = log.items.copy(), latest_events(log, LATEST_SHARE)
    items[tested] = items[tested][::-1]
    one, other = (
        kinrec.tune(each, "itemknn", trials=3) for each in (log, replace(log, items=items))
    )
    assert one.to_dict() == other.to_dict()


def test_saving_keeps_updates_of_the_file_out(monkeypatch, tmp_path):
    def save(model, path):
        with pytest.raises(filelock.Timeout):
            filelock.FileLock(companion(path, "lock")).acquire(blocking=False)
        path.touch()

    scripted(monkeypatch)
    monkeypatch.setattr(kinrec.Recommender, "save", save)
    status, _, err = run("tune", SAMPLE, "--model", "popular", "--trials", 2, "-o", tmp_path / "m")
    assert (status, (tmp_path / "m").exists()) == (0, True), err
