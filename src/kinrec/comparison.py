"""Evaluating several models on one split."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinrec.data.interactions import known_times, merge
from kinrec.data.log import Log
from kinrec.data.profile import format_time, profile
from kinrec.data.split import Split, hold_out, latest_events, pair_with, random_events
from kinrec.errors import KinrecError
from kinrec.evaluation import analyses
from kinrec.evaluation.metrics import measure
from kinrec.models import Model, Popular, as_model
from kinrec.models.base import require_positives
from kinrec.runtime.progress import stage
from kinrec.runtime.run import Run
from kinrec.runtime.threads import use_threads
from kinrec.scoring.ranking import check_lengths
from kinrec.tables.table import Table, figures_table

Models = Model | str | Iterable[Model | str] | Mapping[str, Model | str]

LATEST_SHARE = 0.1
RANDOM_SHARE = 0.2
_REMEDIES = {
    "given": "Give a test file with the log's ids and other pairs.",
    "time": "Give a longer log, or --time-column none for a random split.",
    "random": "Give a longer log.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The figures of each model. It shows as a table.

    Attributes:
        models: For each model, each metric's mean over users: `models["als"]["ndcg@20"]`.
        per_user: For each model and metric, an array with a value for each of `users`.
        users: The users who had something to find.
        degrees: Their numbers of positives in training.
        split: How the log was cut, and the held-out pairs that were left out, by reason.
        train: The profile of the training part.
        fit_seconds: How long each model took to fit.
    """

    models: dict[str, dict[str, float]]
    per_user: dict[str, dict[str, np.ndarray]]
    users: list[str]
    degrees: np.ndarray
    split: dict[str, Any]
    train: dict[str, Any]
    fit_seconds: dict[str, float]

    def table(self) -> Table:
        return figures_table(self.models)

    def to_pandas(self) -> Any:
        return self.table().to_pandas().set_index("model")

    def to_dict(self) -> dict[str, Any]:
        """All but the values for each user, as JSON can hold it."""
        names = "models", "split", "train", "fit_seconds"
        return {name: getattr(self, name) for name in names} | {"wilcoxon": self.lead()}

    def wilcoxon(self, model: str, other: str, metric: str = "ndcg") -> float:
        """The p-value of the signed-rank test that two models do equally well for users."""
        return analyses.wilcoxon(self._values(model, metric), self._values(other, metric))

    def lead(self, metric: str = "ndcg") -> dict[str, Any] | None:
        """The best model, the second, and the p-value of their difference."""
        if len(self.models) < 2:
            return None
        best, second, *_ = sorted(self.models, key=lambda name: -self._values(name, metric).mean())
        p_value = self.wilcoxon(best, second, metric)
        return {"metric": metric, "best": best, "second": second, "p": p_value}

    def gains_by_degree(self, model: str, metric: str = "recall") -> Table:
        """How much `model` gains over each other one, for users grouped by their degree."""
        own, tables = self._values(model, metric), []
        for other in self.models:
            if other != model or len(self.models) == 1:
                gains = analyses.gains_by_degree(self.degrees, own, self._values(other, metric))
                tables.append(Table({"against": [other] * len(gains), **gains.columns}))
        return Table.joined(tables)

    def _values(self, model: str, metric: str) -> np.ndarray:
        if model not in self.per_user:
            raise KinrecError(f"{model!r} was not evaluated. Choose from {', '.join(self.models)}.")
        for name, values in self.per_user[model].items():
            if metric in (name, name.partition("@")[0]):
                return values
        raise KinrecError(f"{metric!r} is none of {', '.join(self.per_user[model])}.")

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def compare(
    log: Log,
    models: Models,
    test: Log | None,
    k: int,
    rerank: int | None,
    run: Run,
    threads: int | None,
) -> Evaluation:
    """See `kinrec.evaluate`."""
    check_lengths(k, rerank)
    labelled = _labelled(models)
    with use_threads(threads):
        split, method = _split(log, test, run.seed)
        train, targets = split.train, split.targets
        require_positives(train)
        if not len(targets):
            reasons = "; ".join(f"{count:,}: {why}" for why, count in split.left_out.items())
            raise KinrecError(
                f"There is nothing to evaluate on: no held-out pair is a new positive of a known"
                f" user and item ({reasons or 'none was held out'}). {_REMEDIES[method['method']]}"
            )
        measures, fit_seconds = {}, {}
        for label, model in labelled.items():
            with stage(f"Evaluating {label}"):
                started = time.perf_counter()
                ranker = model.ranker(model.learn(train, run).scorer, train)
                fit_seconds[label] = time.perf_counter() - started
                measures[label] = measure(ranker, train, targets, k, rerank)
                del ranker  # The next model may need the memory.
    sizes = {"users": len(targets), "pairs": len(targets.items), "left_out": split.left_out}
    return Evaluation(
        {label: each.means for label, each in measures.items()},
        {label: each.per_user for label, each in measures.items()},
        train.log.user_ids.take(targets.users),
        np.diff(train.matrix().indptr)[targets.users],
        method | sizes,
        profile(train),
        fit_seconds,
    )


def _labelled(models: Models) -> dict[str, Model]:
    if isinstance(models, Mapping):
        labelled = {str(label): as_model(model) for label, model in models.items()}
    else:
        listed = [models] if isinstance(models, str) or not isinstance(models, Iterable) else models
        distinct = list(dict.fromkeys(map(as_model, listed)))
        names = [model.name for model in distinct]
        labelled = {
            model.name if names.count(model.name) == 1 else repr(model): model for model in distinct
        }
    if not isinstance(labelled.setdefault(Popular.name, Popular()), Popular):
        raise KinrecError("The label popular is for the baseline. Choose another.")
    return labelled


def _split(log: Log, test: Log | None, seed: int) -> tuple[Split, dict[str, Any]]:
    if test is not None:
        return pair_with(merge(log), test), {"method": "given"}
    if (times := known_times(log)) is not None:
        held = latest_events(log, LATEST_SHARE)
        return hold_out(log, held), {"method": "time", "from": format_time(times[held].min())}
    return hold_out(log, random_events(merge(log), RANDOM_SHARE, seed)), {"method": "random"}
