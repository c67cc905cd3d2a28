"""Every part of a recommender, carried over to a changed log."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from kinrec.data.baskets import basket_log
from kinrec.data.interactions import Interactions, merge
from kinrec.data.log import Log
from kinrec.graphs.items import COSINE
from kinrec.kernels.graph import ItemGraph
from kinrec.models import MODELS
from kinrec.models.base import (
    TOGETHER_EXPONENTS,
    TOGETHER_NEIGHBOURS,
    TOGETHER_SHRINKAGE,
    Model,
    alike_graph,
    together_graph,
)
from kinrec.recommending.recommender import Recommender
from kinrec.scoring.base import Scorer
from kinrec.scoring.filterbank import FilterBankScorer
from kinrec.scoring.ranking import Ranker
from kinrec.scoring.simple import DenseScorer, FactorScorer, NeighbourScorer, NoScorer
from kinrec.scoring.vectors import TowerScorer, VectorScorer
from kinrec.updating.change import Change
from kinrec.updating.dense import updated_weights
from kinrec.updating.factors import updated_factors
from kinrec.updating.filterbank import updated_bank
from kinrec.updating.graphs import updated_graph
from kinrec.updating.vectors import Users, updated_vectors


def carried_over(
    old: Recommender, pairs: Interactions, added: Log | None, forgotten: list[str]
) -> Recommender:
    """`old` with the scorers of `pairs`, which has gained `added` and lost `forgotten` users."""
    log, before, summary = pairs.log, old.ranker.histories, old.summary
    places = log.item_ids.places(old.item_ids).astype(np.int64)
    erased = np.zeros(pairs.num_items + 1, bool)
    erased[places[before.take(old.user_ids.find(forgotten)).items]] = True
    earlier = Interactions(old.log, before, np.empty(0, int), None, None, None)
    change = Change(pairs, places, earlier, erased[:-1], summary["seed"])

    scorer = _scorer(old, change, added)
    model = _model(summary)
    ranker = replace(model.ranker(scorer, pairs, change.seed), calibration=old.ranker.calibration)
    baskets = together = None
    if (orders := basket_log(log)) is not None:
        of_orders = _basket_change(change, merge(orders), added)
        together = _together(old.together, of_orders)
        if old.baskets is not None:
            baskets = _basket_ranker(
                old.baskets, ranker, of_orders, model, summary["settings"], log
            )
    return Recommender(
        log, ranker, summary, baskets, together, alike_graph(pairs, scorer, change.seed)
    )


def _model(summary: dict[str, Any]) -> Model:
    """The model with those of its settings that its ranker depends on."""
    settings = summary["settings"]
    kept = {name: settings[name] for name in settings.keys() & {"window", "features"}}
    return MODELS[summary["model"]](**kept)


def _scorer(old: Recommender, change: Change, added: Log | None) -> Scorer:
    scorer, settings, log = old.ranker.scorer, old.summary["settings"], change.pairs.log
    match scorer:
        case FilterBankScorer():
            same = change.keeps_numbers and not log.context and _same_descriptions(old.log, log)
            return updated_bank(
                scorer, change, settings["neighbours"], scorer.bank if same else None
            )
        case VectorScorer() | TowerScorer():
            changed = log.user_ids.find([] if added is None else added.user_ids.tolist())
            origins = old.user_ids.places(log.user_ids)
            users = Users(origins, changed[changed >= 0], old.ranker.histories)
            return updated_vectors(scorer, change, users)
        case FactorScorer():
            return FactorScorer(updated_factors(scorer.factors, change)[0])
        case NeighbourScorer():
            shape = settings["neighbours"], COSINE, settings["shrinkage"]
            return NeighbourScorer(updated_graph(scorer.graph, change, *shape))
        case DenseScorer():
            return DenseScorer(updated_weights(scorer.weights, change, settings["regularisation"]))
    assert isinstance(scorer, NoScorer)
    return scorer


def _same_descriptions(first: Log, second: Log) -> bool:
    titles = [None if log.titles is None else log.titles.tolist() for log in (first, second)]
    return first.item_attributes is second.item_attributes and titles[0] == titles[1]


def _basket_change(change: Change, baskets: Interactions, added: Log | None) -> Change:
    """Each new line is taken for a new order of its item, which errs towards renewing more."""
    items = np.empty(0, int)
    if added is not None:
        items = baskets.log.item_ids.places(added.item_ids)[added.items]
    additions = np.bincount(items[items >= 0], minlength=baskets.num_items)
    return replace(change, pairs=baskets, before=None, additions=additions)


def _together(graph: ItemGraph | None, change: Change) -> ItemGraph | None:
    if graph is None:
        return together_graph(change.pairs, change.seed)
    return updated_graph(graph, change, TOGETHER_NEIGHBOURS, TOGETHER_EXPONENTS, TOGETHER_SHRINKAGE)


def _basket_ranker(
    old: Ranker, main: Ranker, change: Change, model: Model, settings: dict[str, Any], log: Log
) -> Ranker:
    assert isinstance(old.scorer, FilterBankScorer)
    assert isinstance(main.scorer, FilterBankScorer)
    # Orders have their items' attributes, but no context.
    shared = old.scorer.bank.tokens.width and not log.context
    alike = main.scorer.bank if shared else None
    scorer = updated_bank(old.scorer, change, settings["neighbours"], alike)
    ranker = model.ranker(scorer, change.pairs, change.seed)
    return replace(
        ranker, histories=main.histories, degrees=main.degrees, calibration=old.calibration
    )
