"""The filter bank after an update. Its readout stays."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kinrec.graphs.factors import as_bytes
from kinrec.graphs.items import BANK_EXPONENTS, donors
from kinrec.kernels import channels
from kinrec.kernels.als import Factors, Weighting
from kinrec.kernels.channels import Bank
from kinrec.models.filterbank.bank import Layout, unit_scales
from kinrec.models.filterbank.new_items import PRIOR_RATIO, new_items
from kinrec.models.segments import segments_of
from kinrec.scoring.filterbank import FilterBankScorer
from kinrec.scoring.new_items import NewItems
from kinrec.updating.change import Change, carried
from kinrec.updating.factors import updated_factors
from kinrec.updating.graphs import updated_graph


def updated_bank(
    scorer: FilterBankScorer, change: Change, neighbours: int, alike: Bank | None
) -> FilterBankScorer:
    """`alike` is a bank whose attribute graph and tokens hold for these pairs too."""
    bank, pairs, seed = scorer.bank, change.pairs, change.seed
    layout = Layout(
        has_values=channels.STRENGTH in bank.channels,
        has_times=channels.LAST_VISITS in bank.channels,
        has_attributes=channels.ALIKE in bank.channels,
        repeats=pairs.log.repeats,
        has_goal=pairs.log.goal is not None,
        has_embedding=channels.EMBEDDING in bank.channels,
        num_types=bank.num_types,
        width=bank.factors.vectors.shape[1],
        neighbours=neighbours,
        candidates=bank.num_candidates,
    )
    graph = updated_graph(bank.graph, change, neighbours, BANK_EXPONENTS)
    factors, floats = updated_factors(bank.factors, change)
    recent, embedding = bank.recent_factors, bank.embedding
    if layout.has_times:
        recent = updated_factors(recent, change)[0]
    if layout.has_embedding:
        embedding = _updated_embedding(embedding, change)
    links, tokens = (alike.alike, alike.tokens) if alike else layout.attributes(pairs, seed)
    bank = bank._replace(
        graph=graph,
        prior=layout.prior(pairs),
        donors=donors(change.by_user, seed),
        factors=factors,
        unit_scales=unit_scales(factors),
        recent_factors=recent,
        embedding=embedding,
        alike=links,
        tokens=tokens,
        item_features=layout.item_features(pairs, graph, floats, embedding),
    )
    return replace(
        scorer,
        bank=bank,
        segments=None if scorer.segments is None else segments_of(pairs, seed, insist=True),
        new_items=_new_items(scorer.new_items, change) if tokens.width else None,
    )


def _updated_embedding(embedding: Factors, change: Change) -> Factors:
    """An item without a vector takes the mean direction of its takers, and the others stay."""
    origins = np.where(change.degrees > 0, change.origins, -1)
    stored, scales = carried(embedding.vectors, origins), carried(embedding.scales, origins)
    weights = carried(embedding.weighting.item_weights, origins)
    if len(new := np.flatnonzero((change.degrees > 0) & ~stored.any(axis=1))):
        takers = change.by_item[new]
        users = np.unique(takers.indices)
        summed = _units(change.by_user[users] @ (stored * (scales * weights)[:, None]))
        stored[new], scales[new], _ = as_bytes(
            embedding._replace(vectors=_units(takers[:, users] @ summed))
        )
        weights[new] = np.median(embedding.weighting.item_weights[embedding.vectors.any(axis=1)])
    return Factors(stored, scales, Weighting(weights, 0.0))


def _units(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-12))


def _new_items(before: NewItems | None, change: Change) -> NewItems | None:
    """The fit's discount for being new shows in the shares of the items that still are."""
    if (now := new_items(change.pairs, change.seed)) is None:
        return None
    discount = PRIOR_RATIO
    if before is not None:
        _, old, new = np.intersect1d(change.places[before.items], now.items, return_indices=True)
        if len(old):
            discount = float(np.median(before.shares[old] / now.shares[new]))
    return now._replace(shares=now.shares * np.float32(discount))
