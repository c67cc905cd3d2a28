"""Which models are compared, and how a log is cut for them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kinrec.data.interactions import known_times, merge
from kinrec.data.log import Log
from kinrec.data.profile import format_time
from kinrec.data.split import latest_events, random_events
from kinrec.errors import KinrecError
from kinrec.models import Method, as_model

Models = Method | str | Iterable[Method | str] | Mapping[str, Method | str]

LATEST_SHARE = 0.1
_RANDOM_SHARES = {"ranking": 0.2, "rating": 0.1}
_BASELINES = {"ranking": "popular", "rating": "bias"}


def labelled_models(models: Models, task: str | None) -> dict[str, Any]:
    """The models by label, with their task's baseline. Without a task, the first model's holds."""
    alone = isinstance(models, str) or not isinstance(models, Iterable)
    listed: list[Any] = [models] if alone else list(models)  # type: ignore[arg-type]
    given = [models[label] for label in listed] if isinstance(models, Mapping) else listed
    task = task or (as_model(given[0]).task if given else "ranking")
    built = [as_model(model, task=task) for model in given]
    if isinstance(models, Mapping):
        labelled = dict(zip(map(str, listed), built, strict=True))
    else:
        names = [model.name for model in dict.fromkeys(built)]
        labelled = {
            each.name if names.count(each.name) == 1 else repr(each): each for each in built
        }
    baseline = as_model(_BASELINES[task], task=task)
    if labelled.setdefault(baseline.name, baseline).name != baseline.name:
        raise KinrecError(f"The label {baseline.name} is for the baseline. Choose another.")
    return labelled


def held_events(
    log: Log, split: str | None, task: str, seed: int
) -> tuple[np.ndarray, dict[str, Any]]:
    """Mark the events to test on, and say how they were chosen."""
    if split not in (None, "time", "random"):
        raise KinrecError(f"split is {split!r}; give time or random.")
    times = known_times(log)
    if split == "time" and times is None:
        raise KinrecError(
            "The log has no times to split by. Give --time-column, or --split random."
        )
    if times is not None and (split == "time" or (split is None and task == "ranking")):
        held = latest_events(log, LATEST_SHARE)
        return held, {"method": "time", "from": format_time(times[held].min())}
    share = _RANDOM_SHARES[task]
    return random_events(merge(log), share, seed), {"method": "random", "share": share}
