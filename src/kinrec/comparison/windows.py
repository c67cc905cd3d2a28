"""Several time windows as one evaluation, in which each user counts once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kinrec.comparison.results import Evaluation
from kinrec.evaluation.analyses import Estimate


def pooled(windows: Sequence[Evaluation]) -> Evaluation:
    """A user's value is their mean over the windows that test them, or over all their ratings."""
    last = windows[-1]
    if len(windows) == 1:
        return last
    names = np.array([user for each in windows for user in each.users], object)
    users, firsts, rows = np.unique(names, return_index=True, return_inverse=True)
    own_weights = [np.ones(len(w.users)) if w.weights is None else w.weights for w in windows]
    weights = np.concatenate(own_weights)
    totals = np.bincount(rows, weights)
    user_weights = None if last.weights is None else totals

    def user_values(model: str, metric: str) -> np.ndarray:
        power = 2 if metric == "rmse" else 1
        values = np.concatenate([each.per_user[model][metric] for each in windows])
        return (np.bincount(rows, weights * values**power) / totals) ** (1 / power)

    per_user = {
        model: {metric: user_values(model, metric) for metric in metrics}
        for model, metrics in last.per_user.items()
    }
    sizes = [float(each.sum()) for each in own_weights]
    models = {
        model: _mean([each.models[model] for each in windows], sizes)
        | {name: Estimate.of(name, values, user_weights).value for name, values in own.items()}
        for model, own in per_user.items()
    }
    counted = "pairs", "left_out", "fallbacks"
    counts = _sum([{key: w.split[key] for key in counted if key in w.split} for w in windows])
    return replace(
        last,
        models=models,
        per_user=per_user,
        users=users.tolist(),
        degrees=np.concatenate([each.degrees for each in windows])[firsts],
        split=windows[0].split | counts | {"users": len(users), "windows": len(windows)},
        fit_seconds=_mean([each.fit_seconds for each in windows]),
        groups={model: _groups([each.groups[model] for each in windows]) for model in last.groups},
        calibration=_sum([each.calibration for each in windows]),
        weights=user_weights,
        outside=_sum([each.outside for each in windows]),
        windows=tuple(windows),
    )


def _groups(windows: list[dict[str, dict[str, float]]]) -> dict[str, dict[str, float]]:
    """A user may be cold in one window and warm in the next, so here they count in each."""
    groups = {}
    for group in dict.fromkeys(name for each in windows for name in each):
        own = [each[group] for each in windows if group in each]
        sizes = [each["users"] for each in own]
        groups[group] = _mean(own, sizes) | {"users": sum(sizes)}
    return groups


def _mean(parts: list[dict[str, float]], weights: list[float] | None = None) -> dict[str, float]:
    return {
        key: float(np.average([own[key] for own in parts], weights=weights)) for key in parts[0]
    }


def _sum(parts: list[Any]) -> Any:
    """Of numbers, lists of them, or nested dicts of these. A missing one adds nothing."""
    if not (parts := [each for each in parts if each is not None]):
        return None
    if not isinstance(parts[0], dict):
        return np.sum(parts, axis=0).tolist()
    keys = dict.fromkeys(key for each in parts for key in each)
    return {key: _sum([each.get(key) for each in parts]) for key in keys}
