"""What a comparison found."""

from __future__ import annotations

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from kinrec.errors import KinrecError
from kinrec.evaluation import analyses
from kinrec.tables.plots import Panel, plot
from kinrec.tables.table import Table, figures_table

_MAIN_METRICS = {"ranking": "ndcg", "rating": "rmse"}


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

    def table(self) -> Table:
        return figures_table(self.models)

    def to_pandas(self) -> Any:
        return self.table().to_pandas().set_index("model")

    def to_dict(self) -> dict[str, Any]:
        """All but the values for each user, as JSON can hold it."""
        names = "task", "models", "split", "train", "fit_seconds", "calibration"
        groups = {
            model: {
                group: {name: None if np.isnan(value) else value for name, value in figures.items()}
                for group, figures in own.items()
            }
            for model, own in self.groups.items()
        }
        own = {name: getattr(self, name) for name in names}
        return own | {"groups": groups, "wilcoxon": self.lead()}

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

    def lead(self, metric: str | None = None) -> dict[str, Any] | None:
        """The best model, the second, and the p-value of their difference."""
        if len(self.models) < 2:
            return None
        metric = metric or _MAIN_METRICS[self.task]
        means = {name: self._values(name, metric).mean() for name in self.models}
        best, second, *_ = sorted(means, key=means.__getitem__, reverse=self.task == "ranking")
        p_value = self.wilcoxon(best, second, metric)
        return {"metric": metric, "best": best, "second": second, "p": p_value}

    def gains_by_degree(self, model: str, metric: str | None = None) -> Table:
        """How much `model` gains over each other one, for users grouped by their degree."""
        metric = metric or {"ranking": "recall", "rating": "rmse"}[self.task]
        own, tables = self._values(model, metric), []
        for other in self.models:
            if other != model or len(self.models) == 1:
                gains = analyses.gains_by_degree(self.degrees, own, self._values(other, metric))
                tables.append(Table({"against": [other] * len(gains), **gains.columns}))
        return Table.joined(tables)

    def _values(self, model: str, metric: str | None) -> np.ndarray:
        metric = metric or _MAIN_METRICS[self.task]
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
