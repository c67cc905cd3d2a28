"""Which models are compared, under which labels and by which metric."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from kinrec.errors import KinrecError
from kinrec.models import Method, as_model
from kinrec.recommending.recommender import Recommender

Models = Method | Recommender | str | Iterable[Any] | Mapping[str, Any]

BASELINES = {"ranking": "popular", "rating": "bias"}
# Those with a value for each user. The first decides by default.
METRICS = {
    "ranking": ("ndcg", "recall", "precision", "map", "mrr", "hit_rate", "serendipity", "novelty"),
    "rating": ("rmse", "mae"),
}


def labelled_models(
    models: Models, task: str | None, lists: Mapping[str, Any] | None = None
) -> tuple[dict[str, Any], str]:
    """The contestants by label, with the baseline, and their task: by default the first's.

    A contestant is settings to fit, a fitted `Recommender`, or the source of another's lists.
    """
    alone = isinstance(models, str) or not isinstance(models, Iterable)
    listed: list[Any] = [models] if alone else list(models)  # type: ignore[arg-type]
    given = [models[label] for label in listed] if isinstance(models, Mapping) else listed
    task = task or (task_of(given[0]) if given else "ranking")
    baseline = as_model(BASELINES.get(task, ""), task=task)
    built = [_for_task(model, task) for model in given]
    if isinstance(models, Mapping):
        labelled = dict(zip(map(str, listed), built, strict=True))
    elif any(isinstance(model, Recommender) for model in built):
        raise KinrecError('A fitted model needs a label. Give a dict, such as {"old": model}.')
    else:
        names = [model.name for model in dict.fromkeys(built)]
        labelled = {
            each.name if names.count(each.name) == 1 else repr(each): each for each in built
        }
    if not isinstance(lists, Mapping | None):
        raise KinrecError('lists takes a label for each source, such as {"theirs": "lists.csv"}.')
    for label, source in (lists or {}).items():
        if str(label) in labelled:
            raise KinrecError(f"The label {label} is given twice. Choose another.")
        labelled[str(label)] = source
    if type(labelled.setdefault(baseline.name, baseline)) is not type(baseline):
        raise KinrecError(f"The label {baseline.name} is for the baseline. Choose another.")
    return labelled, task


def task_of(model: Method | Recommender | str) -> str:
    return model.summary["task"] if isinstance(model, Recommender) else as_model(model).task


def _for_task(model: Any, task: str) -> Any:
    if not isinstance(model, Recommender):
        return as_model(model, task=task)
    if task_of(model) != task:
        raise KinrecError(f"{model!r} is not for the task {task}. Give --task {task_of(model)}.")
    return model


def chosen_metric(metric: str | None, task: str) -> str:
    if metric is not None and metric not in METRICS[task]:
        raise KinrecError(f"metric is {metric!r}; give one of {', '.join(METRICS[task])}.")
    return metric or METRICS[task][0]
