"""Models: frozen settings, and a `fit` that turns a log into a recommender."""

from __future__ import annotations

from collections.abc import Mapping

from kinrec.errors import KinrecError
from kinrec.models.base import Model
from kinrec.models.classical import ALS, EASE, ItemKNN, Popular
from kinrec.models.filterbank import FilterBank
from kinrec.models.neural.baselines import BPR, GCMC, NGCF, LightGCN, NeuMF, PinSage, PinSageLSTM
from kinrec.models.neural.bgcf import BGCF, Base

WITHOUT_TORCH = FilterBank, ALS, EASE, ItemKNN, Popular
NEURAL = BGCF, Base, BPR, NeuMF, GCMC, PinSage, PinSageLSTM, NGCF, LightGCN
MODELS: dict[str, type[Model]] = {model.name: model for model in (*WITHOUT_TORCH, *NEURAL)}


def as_model(model: Model | str, settings: Mapping[str, str] | None = None) -> Model:
    """A model as it is, or the one of this name, with settings given as text."""
    if isinstance(model, Model):
        return model
    if isinstance(model, type) and model in MODELS.values():
        return model()
    if not isinstance(model, str) or model.lower() not in MODELS:
        raise KinrecError(f"There is no model {model!r}. Choose from {', '.join(MODELS)}.")
    return MODELS[model.lower()].from_text(settings or {})
