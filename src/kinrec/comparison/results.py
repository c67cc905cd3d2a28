"""What a comparison found."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from kinrec.comparison.details import Details, Sample
from kinrec.errors import KinrecError
from kinrec.evaluation import analyses
from kinrec.evaluation.analyses import Estimate
from kinrec.tables.plots import Panel, plot
from kinrec.tables.table import Table, figures_table

SIGNIFICANCE = 0.05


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
        groups: For each ranking model, the figures of all, warm and cold users and of cold items.
        calibration: For each, the hits that its probabilities predicted, and the actual ones.
        metric: The one that comparisons go by, unless they are given another.
        weights: For ratings, each user's number of them.
        outside: For each file of lists and each fitted model, what was amiss in it, by kind.
        windows: Where there are several, the evaluation of each, earliest first.
        details, samples: What the report shows of each model, and of a few users.
    """

    task: str
    models: dict[str, dict[str, float]]
    per_user: dict[str, dict[str, np.ndarray]]
    users: list[str]
    degrees: np.ndarray
    split: dict[str, Any]
    train: dict[str, Any]
    fit_seconds: dict[str, float]
    groups: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)
    calibration: dict[str, dict[str, Any] | None] = field(default_factory=dict)
    metric: str = "ndcg"
    weights: np.ndarray | None = None
    outside: dict[str, dict[str, int]] = field(default_factory=dict)
    windows: tuple[Evaluation, ...] = ()
    details: dict[str, Details] = field(default_factory=dict)
    samples: tuple[Sample, ...] = ()

    def table(self) -> Table:
        return figures_table(self.models)

    def to_pandas(self) -> Any:
        return self.table().to_pandas().set_index("model")

    def to_dict(self) -> dict[str, Any]:
        """All but the values for each user, as JSON can hold it."""
        names = "task", "models", "split", "train", "fit_seconds", "calibration", "groups"
        return with_nulls(
            {name: getattr(self, name) for name in names}
            | {
                "outside": self.outside,
                "windows": [{"split": each.split, "models": each.models} for each in self.windows],
                "intervals": {model: self.interval(model) for model in self.models},
                "differences": list(self.differences()),
                "wilcoxon": self.lead(),
            }
        )

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page to decide by."""
        from kinrec.report.page import write_report

        write_report(self, Path(path).expanduser())

    def by_group(self) -> Table:
        """The layout of the BGCF paper's Table 5, with the ranking metrics beside LogLoss."""
        if not self.groups:
            raise KinrecError("Only lists are scored by group. Leave out --task rating.")
        tables = []
        for group in next(iter(self.groups.values())):
            table = figures_table({model: own[group] for model, own in self.groups.items()})
            tables.append(Table({"group": [group] * len(table), **table.columns}))
        return Table.joined(tables)

    def calibration_panel(self) -> Panel:
        """The share of listed items that were taken, against their mean probability."""
        lines = {}
        for model, found in self.calibration.items():
            if found is not None:
                listed, predicted, actual = map(np.array, found["tenths"].values())
                filled = listed > 0
                lines[model] = tuple(
                    (sums[filled] / listed[filled]).tolist() for sums in (predicted, actual)
                )
        if not lines:
            raise KinrecError("No model has probabilities: they need lists, and a longer log.")
        top = max(max(x + y) for x, y in lines.values())
        lines["exact"] = [0, top], [0, top]
        return Panel("Calibration, by tenths", "probability", "share taken", lines)

    def plot_calibration(self, path: str | PathLike[str]) -> None:
        plot([self.calibration_panel()], Path(path).expanduser())

    def wilcoxon(self, model: str, other: str, metric: str | None = None) -> float:
        """The p-value of the signed-rank test that two models do equally well for users."""
        return analyses.wilcoxon(self._values(model, metric), self._values(other, metric))

    def interval(self, model: str, metric: str | None = None) -> tuple[float, float]:
        """The 95% confidence interval of a model's figure."""
        return self._estimate(model, metric).interval()

    def ranked(self, metric: str | None = None) -> list[str]:
        """The labels, best first."""
        return sorted(
            self.models, key=lambda name: -self._sign * self._estimate(name, metric).value
        )

    def differences(self, metric: str | None = None) -> Table:
        """Each model against each one behind it.

        Returns:
            The paired difference with its 95% interval, the users for whom the model wins and
            loses, Wilcoxon's p as it is and after Holm's correction over all rows, and a verdict.
        """
        pairs, rows = list(combinations(self.ranked(metric), 2)), []
        for model, other in pairs:
            difference = self._estimate(model, metric).minus(self._estimate(other, metric))
            gains = self._sign * (self._values(model, metric) - self._values(other, metric))
            tests = self.wilcoxon(model, other, metric), analyses.signed_rank_sum(gains)
            counts = np.sum(gains > 0), np.sum(gains < 0)
            rows.append((difference.value, *difference.interval(), *counts, *tests))
        values, low, high, wins, losses, p, rank_sums = np.reshape(rows, (-1, 7)).T
        corrected = analyses.holm(p.tolist())
        # Ranks and means can point different ways, and then neither model is called better.
        clear = (corrected < SIGNIFICANCE) & (rank_sums > 0) & (low * high > 0)
        return Table(
            {
                "model": [model for model, _ in pairs],
                "against": [other for _, other in pairs],
                "metric": [metric or self.metric] * len(pairs),
                "difference": values,
                "low": low,
                "high": high,
                "wins": wins.astype(int),
                "losses": losses.astype(int),
                "p": p,
                "p_holm": corrected,
                "verdict": np.where(clear, "better", "unclear").tolist(),
            }
        )

    def is_worse(self, new: str, old: str, metric: str | None = None) -> bool:
        """Whether `differences` calls `old` better than `new`."""
        for model in new, old:
            self._values(model, metric)  # Refuses an unknown one.
        found = ((row["model"], row["against"], row["verdict"]) for row in self.differences(metric))
        return (old, new, "better") in found

    def lead(self, metric: str | None = None) -> dict[str, Any] | None:
        """The best model, the second, and the uncorrected p-value of their difference."""
        if len(self.models) < 2:
            return None
        best, second, *_ = self.ranked(metric)
        p_value = self.wilcoxon(best, second, metric)
        return {"metric": metric or self.metric, "best": best, "second": second, "p": p_value}

    def gains_by_degree(self, model: str, metric: str | None = None) -> Table:
        """How much `model` gains over each other one, for users grouped by their degree."""
        metric = metric or {"ranking": "recall", "rating": "rmse"}[self.task]
        own, tables = self._values(model, metric), []
        for other in self.models:
            if other != model or len(self.models) == 1:
                gains = analyses.gains_by_degree(self.degrees, own, self._values(other, metric))
                signed = {"gain": self._sign * np.asarray(gains.columns["gain"])}
                tables.append(Table({"against": [other] * len(gains), **gains.columns, **signed}))
        return Table.joined(tables)

    @property
    def _sign(self) -> int:
        return 1 if self.task == "ranking" else -1

    def _estimate(self, model: str, metric: str | None) -> Estimate:
        return Estimate.of(metric or self.metric, self._values(model, metric), self.weights)

    def _values(self, model: str, metric: str | None) -> np.ndarray:
        metric = metric or self.metric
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


def with_nulls(value: Any) -> Any:
    """Nested dicts and lists with None for NaN, which JSON lacks."""
    if isinstance(value, dict):
        return {key: with_nulls(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(with_nulls, value))
    return None if isinstance(value, float) and np.isnan(value) else value
