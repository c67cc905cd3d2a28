"""The report's charts, as panels."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kinrec.evaluation.analyses import gains_by_degree
from kinrec.tables.plots import Panel, curve_panels

if TYPE_CHECKING:
    from kinrec.comparison.results import Evaluation

EXACT = "exact"
_FEW_USERS = 20


def by_window(result: Evaluation, metric: str) -> list[Panel]:
    if not result.windows:
        return []
    numbers = [str(number + 1) for number in range(len(result.windows))]
    lines = {
        model: (numbers, [each.models[model][metric] for each in result.windows])
        for model in result.ranked()
    }
    return [Panel("", "window, earliest first", metric, lines)]


def by_degree(result: Evaluation, metric: str) -> list[Panel]:
    """Without groups so small that their noise would set the scale."""
    lines = {}
    for model in result.ranked():
        values = result.per_user[model][metric]
        rows = list(gains_by_degree(result.degrees, values, values))
        rows = [row for row in rows if row["users"] >= _FEW_USERS] or rows
        lines[model] = [row["degree"] for row in rows], [row["mean"] for row in rows]
    return [Panel("", "items in the user's history", f"{metric}, mean over users", lines)]


def trade_off(result: Evaluation, metric: str) -> list[Panel]:
    novelty = "novelty@" + metric.partition("@")[2]
    accuracy = metric.replace("novelty", "ndcg")
    lines = {}
    for model in result.ranked():
        if points := result.details[model].trade_off:
            x, y = ([each[name] for each in points.values()] for name in (novelty, accuracy))
            lines[model] = x, y
    return [Panel("", f"{novelty}, in bits", accuracy, lines)] if lines else []


def calibration(result: Evaluation) -> list[Panel]:
    if any(result.calibration.values()):
        return [result.calibration_panel()._replace(title="")]
    lines = {model: own.tenths for model, own in result.details.items() if own.tenths}
    if not lines:
        return []
    values = [value for x, y in lines.values() for value in x + y]
    ends = [min(values), max(values)]
    return [Panel("", "predicted rating", "true rating", {EXACT: (ends, ends)} | lines)]


def losses(result: Evaluation) -> list[Panel]:
    curves = {model: own.curve for model, own in result.details.items() if own.curve}
    return [panel for model, curve in curves.items() for panel in curve_panels(curve, model)]
