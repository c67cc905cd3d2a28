"""Graph collaborative filtering: from an interaction log to evaluated, saved recommendations."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinrec.api import evaluate as evaluate
    from kinrec.api import fit as fit
    from kinrec.comparison.export import split as split
    from kinrec.comparison.results import Evaluation as Evaluation
    from kinrec.data.log import Log as Log
    from kinrec.datasets import movielens as movielens
    from kinrec.errors import KinrecError as KinrecError
    from kinrec.generating import generate as generate
    from kinrec.graphs.copying import DegreePreserving as DegreePreserving
    from kinrec.graphs.copying import NodeCopying as NodeCopying
    from kinrec.models.classical import ALS as ALS
    from kinrec.models.classical import EASE as EASE
    from kinrec.models.classical import ItemKNN as ItemKNN
    from kinrec.models.classical import Popular as Popular
    from kinrec.models.filterbank import FilterBank as FilterBank
    from kinrec.models.neural.baselines import BPR as BPR
    from kinrec.models.neural.baselines import GCMC as GCMC
    from kinrec.models.neural.baselines import NGCF as NGCF
    from kinrec.models.neural.baselines import LightGCN as LightGCN
    from kinrec.models.neural.baselines import NeuMF as NeuMF
    from kinrec.models.neural.baselines import PinSage as PinSage
    from kinrec.models.neural.baselines import PinSageLSTM as PinSageLSTM
    from kinrec.models.neural.bgcf import BGCF as BGCF
    from kinrec.models.neural.bgcf import Base as Base
    from kinrec.models.rating.base import Bias as Bias
    from kinrec.models.rating.filterbank import RatingFilterBank as RatingFilterBank
    from kinrec.models.rating.neural import GNN as GNN
    from kinrec.models.rating.neural import GraphFilter as GraphFilter
    from kinrec.models.rating.neural import RatingGCMC as RatingGCMC
    from kinrec.reading import read as read
    from kinrec.reading import read_attributes as read_attributes
    from kinrec.reading import read_pairs as read_pairs
    from kinrec.recommending.recommender import Recommender as Recommender
    from kinrec.recommending.recommender import load as load
    from kinrec.runtime.progress import show_progress as show_progress
    from kinrec.tables.table import Table as Table
    from kinrec.tuning.results import Tuning as Tuning
    from kinrec.tuning.search import tune as tune
    from kinrec.updating.update import update as update

__version__ = "0.1.0.dev0"

# Imported on first use, so that the command starts at once and serving skips what fitting needs.
_NAMES = {
    "api": ["evaluate", "fit"],
    "comparison.export": ["split"],
    "comparison.results": ["Evaluation"],
    "data.log": ["Log"],
    "datasets": ["movielens"],
    "generating": ["generate"],
    "errors": ["KinrecError"],
    "graphs.copying": ["DegreePreserving", "NodeCopying"],
    "models.classical": ["ALS", "EASE", "ItemKNN", "Popular"],
    "models.filterbank": ["FilterBank"],
    "models.neural.baselines": [
        "BPR",
        "GCMC",
        "NGCF",
        "LightGCN",
        "NeuMF",
        "PinSage",
        "PinSageLSTM",
    ],
    "models.neural.bgcf": ["BGCF", "Base"],
    "models.rating.base": ["Bias"],
    "models.rating.filterbank": ["RatingFilterBank"],
    "models.rating.neural": ["GNN", "GraphFilter", "RatingGCMC"],
    "reading": ["read", "read_attributes", "read_pairs"],
    "recommending.recommender": ["Recommender", "load"],
    "runtime.progress": ["show_progress"],
    "tables.table": ["Table"],
    "tuning.results": ["Tuning"],
    "tuning.search": ["tune"],
    "updating.update": ["update"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'kinrec' has no attribute {name!r}")
    return getattr(import_module(f"kinrec.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
