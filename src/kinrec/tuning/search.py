"""The search, and the check of its best trial on users that it did not see."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from kinrec.comparison.plan import chosen_metric
from kinrec.errors import KinrecError
from kinrec.models import Method, as_model
from kinrec.reading import read
from kinrec.runtime.progress import stage
from kinrec.runtime.run import Run, optional_package
from kinrec.scoring.ranking import check_lengths
from kinrec.settings import Search, as_text
from kinrec.tables.table import Column, Table
from kinrec.tuning.results import Tuning
from kinrec.tuning.space import Space, given_settings, ranges_of
from kinrec.tuning.validation import Validation
from kinrec.tuning.worker import OUT_OF_TIME, Trial, Worker

MAX_TRIALS = 200
_MAX_MINUTES = 50_000
_LEVEL = 0.9
_RANDOM_TRIALS = 6
# No trial may use up the search: it gets the longer of these two times.
_TIMES_THE_DEFAULTS = 5
_SHARE_OF_BUDGET = 0.2
# So many failures with no success, or unusable proposals in a row, show that no more will come.
_HOPELESS = 20


def tune(
    log: Any,
    model: Method | str = "filterbank",
    *,
    minutes: float = 5,
    trials: int = MAX_TRIALS,
    fixed: Sequence[str] = (),
    task: str | None = None,
    split: str | None = None,
    metric: str | None = None,
    k: int = 20,
    seed: int = 0,
    threads: int | None = None,
    device: str = "cpu",
) -> Tuning:
    """Search a model's settings on a holdout of `log`, apart from what `evaluate` tests on.

    Args:
        model: A name, or settings. Those that differ from the defaults stay fixed.
        minutes: The budget, from the call on. A trial that is running at its end is stopped.
        trials: The most to run. If this ends the search, the same seed gives the same result.
        fixed: Names of further settings to leave as they are.
        log, task, split, metric, k, seed, threads, device: As in `kinrec.evaluate`.
    """
    started, start = time.monotonic(), as_model(model, task=task)
    check_budget(minutes, trials)
    check_lengths(k, None)
    run, metric = Run(seed, device), chosen_metric(metric, start.task)
    fixed = [fixed] if isinstance(fixed, str) else fixed
    if unknown := set(fixed) - asdict(start).keys():
        raise KinrecError(f"{start.name} has no setting {min(unknown)!r} to keep fixed.")
    fixed = tuple(dict.fromkeys([*fixed, *given_settings(start)]))
    if not (ranges := ranges_of(start, fixed)):
        names = ", ".join(ranges_of(start))
        raise KinrecError(f"All that tuning varies in {start.name} is fixed: {names}. Free one.")
    events = read(log, threads=threads)
    validation = Validation.of(events, start.task, split, metric, k, run, threads)
    done = []
    with closing(Worker(validation)) as worker, stage(f"Tuning {start.name}", trials) as advance:
        search = _trials(start, ranges, validation, worker, started + 60 * minutes)
        for trial in islice(search, trials):
            done.append(trial)
            advance(1)
    return _concluded(done, list(ranges), fixed, validation)


def check_budget(minutes: float, trials: int) -> None:
    """Also that Optuna is there."""
    if not isinstance(minutes, Real) or not 0 < float(minutes) <= _MAX_MINUTES:
        raise KinrecError(f"minutes is {minutes!r}; give a number above 0, up to {_MAX_MINUTES:,}.")
    if not isinstance(trials, Integral) or trials < 2:
        raise KinrecError(f"trials is {trials!r}; give a whole number from 2.")
    optional_package("optuna", "Tuning")


def _trials(
    start: Method, ranges: Search, validation: Validation, worker: Worker, deadline: float
) -> Iterator[Trial]:
    import optuna

    budget = deadline - time.monotonic()
    yield (first := worker.attempt(start, budget))
    longest = max(_TIMES_THE_DEFAULTS * first.seconds, _SHARE_OF_BUDGET * budget)
    space, study = Space(ranges, asdict(start) | first.chosen), _study(validation.run.seed)
    if first.values is not None:
        used = {name: space.distributions[name] for name in space.start}
        study.add_trial(
            optuna.trial.create_trial(
                params=space.start, distributions=used, value=_merit(first, validation)
            )
        )
    merits, unusable = {start: _merit(first, validation)}, 0
    while unusable < _HOPELESS and (left := deadline - time.monotonic()) > 0:
        if len(merits) >= _HOPELESS and max(merits.values()) == -math.inf:
            return
        asked, unusable = study.ask(space.distributions), unusable + 1
        try:
            model = replace(start, **space.settings(asked.params))
        except KinrecError:  # It does not go with the fixed settings.
            study.tell(asked, -math.inf)
            continue
        if model not in merits:
            yield (trial := worker.attempt(model, min(left, longest)))
            merits[model], unusable = _merit(trial, validation), 0
        # A failure counts as the worst of results, so that the sampler leaves its region.
        study.tell(asked, merits[model])


def _study(seed: int) -> Any:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=_RANDOM_TRIALS)
        return optuna.create_study(sampler=sampler, direction="maximize")
    finally:
        optuna.logging.set_verbosity(verbosity)


def _merit(trial: Trial, validation: Validation) -> float:
    """On the search's users alone. Higher is better."""
    if trial.values is None:
        return -math.inf
    return _sign(trial.model) * validation.estimate(trial.values, searched=True).value


def _sign(model: Method) -> int:
    return 1 if model.task == "ranking" else -1


def _concluded(
    trials: list[Trial], names: list[str], fixed: tuple[str, ...], validation: Validation
) -> Tuning:
    first, best = trials[0], max(trials, key=lambda trial: _merit(trial, validation))
    metric = validation.metric + f"@{validation.k}" * (first.model.task == "ranking")
    num_searched = int(validation.searched.sum())
    num_checked = len(validation.searched) - num_searched
    kept, check = first, None
    if best.values is None:
        if first.failure != OUT_OF_TIME:
            raise KinrecError(f"No trial of {first.model.name} could be fitted. {first.failure}")
        verdict = "The time ran out before the defaults were fitted, so they stay. Raise --minutes."
    elif first.values is None:
        kept, verdict = best, "The defaults could not be fitted, so the best trial is unchecked."
    elif best is first:
        others = sum(trial.values is not None for trial in trials[1:])
        verdict = f"The defaults stay: they were the best of {others + 1} finished trials."
        verdict = (
            verdict if others else "Only the defaults finished, so they stay. Raise --minutes."
        )
    else:
        before, after = (
            validation.estimate(v, searched=False) for v in (first.values, best.values)
        )
        gain = after.minus(before) if _sign(first.model) > 0 else before.minus(after)
        low, high = gain.interval(_LEVEL)
        check = {"defaults": before.value, "best": after.value, "gain": gain.value}
        check |= {"low": low, "high": high}
        kept = best if low > 0 else first
        verdict = (
            f"{'The gain holds' if low > 0 else 'The gain does not hold, so the defaults stay'}:"
            f" on {num_checked:,} users that the search did not see, {metric} went from"
            f" {before.value:.4f} to {after.value:.4f}, a gain of {gain.value:+.4f}"
            f" ({_LEVEL:.0%}: {low:+.4f} to {high:+.4f})."
        )
    merits = np.array([_merit(trial, validation) for trial in trials])
    columns: dict[str, Column] = {
        "trial": np.arange(1, len(trials) + 1),
        metric: np.where(np.isfinite(merits), _sign(first.model) * merits, np.nan),
        **{name: [_shown(trial, name) for trial in trials] for name in names},
        "seconds": np.array([trial.seconds for trial in trials]),
        "outcome": [trial.failure or ("best" if trial is best else "done") for trial in trials],
    }
    split = validation.method | {"search_users": num_searched, "check_users": num_checked}
    return Tuning(kept.model, best.model, fixed, Table(columns), check, verdict, split)


def _shown(trial: Trial, name: str) -> str:
    value = trial.chosen.get(name, getattr(trial.model, name))
    return "" if value is None else as_text(value, rounded=True)
