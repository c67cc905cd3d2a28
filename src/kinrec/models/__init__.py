"""Models: frozen settings, and a `fit` that turns a log into a recommender."""

from __future__ import annotations

from collections.abc import Mapping

from kinrec.errors import KinrecError
from kinrec.models.base import Method, Model
from kinrec.models.classical import ALS, EASE, ItemKNN, Popular
from kinrec.models.filterbank import FilterBank
from kinrec.models.neural.baselines import BPR, GCMC, NGCF, LightGCN, NeuMF, PinSage, PinSageLSTM
from kinrec.models.neural.bgcf import BGCF, Base
from kinrec.models.rating import RATING, RatingModel

WITHOUT_TORCH = FilterBank, ALS, EASE, ItemKNN, Popular
NEURAL = BGCF, Base, BPR, NeuMF, GCMC, PinSage, PinSageLSTM, NGCF, LightGCN
MODELS: dict[str, type[Model]] = {model.name: model for model in (*WITHOUT_TORCH, *NEURAL)}
RATING_MODELS: dict[str, type[RatingModel]] = {model.name: model for model in RATING}
TASKS: dict[str, Mapping[str, type[Method]]] = {"ranking": MODELS, "rating": RATING_MODELS}


def as_model(
    model: Method | str, settings: Mapping[str, str] | None = None, task: str | None = None
) -> Method:
    """A model as it is, or the one of this name, with settings given as text."""
    if task is not None and task not in TASKS:
        raise KinrecError(f"task is {task!r}; give {' or '.join(TASKS)}.")
    if isinstance(model, type) and any(model in named.values() for named in TASKS.values()):
        model = model()
    if not isinstance(model, Method):
        name = model.lower() if isinstance(model, str) else ""
        fitting = [TASKS[each][name] for each in (task or "ranking", *TASKS) if name in TASKS[each]]
        if not fitting:
            names = ", ".join(TASKS[task or "ranking"])
            raise KinrecError(f"There is no model {model!r}. Choose from {names}.")
        model = fitting[0].from_text(settings or {})
    if task not in (None, model.task):
        raise KinrecError(
            f"{model.name} is for the task {model.task}. For {task}, choose from"
            f" {', '.join(TASKS[task or model.task])}."
        )
    return model
