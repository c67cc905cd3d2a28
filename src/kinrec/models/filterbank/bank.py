"""Building the filter bank from a log's pairs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.graphs.attributes import LOOK_ALIKES, as_tokens, attribute_graph
from kinrec.graphs.embedding import train_embedding
from kinrec.graphs.factors import (
    Factorisation,
    as_bytes,
    random_vectors,
    usual_confidence,
    usual_regularisation,
)
from kinrec.graphs.items import BANK_EXPONENTS, donors, item_graph
from kinrec.kernels import channels
from kinrec.kernels.als import Factors, Weighting
from kinrec.kernels.candidates import Prior
from kinrec.kernels.channels import Bank
from kinrec.kernels.graph import ItemGraph, neighbourhood_profiles
from kinrec.kernels.tokens import Tokens
from kinrec.runtime.stored import frozen
from kinrec.scoring.filterbank import FilterBankScorer

_BESTSELLER_SHARE = 16
_ABOVE_ANY_SCORE = 1e9
_RANGE_SAMPLES, _OUTLYING = 10_000, 0.002
_RECENT_WIDTH = 64
_RECENT_SWEEPS = 6
# Shares of the log's events over which popularity fades by a factor e.
_WINDOWS = 0.3, 0.1, 0.02

# The channels of each kind of log, with the weight that the logarithm of each starts from.
_ALWAYS = {
    channels.ONE_HOP: 0.4,
    channels.TWO_HOPS: 0.1,
    channels.SQUARES: 0.0,
    channels.PEAK: 0.0,
    channels.WALK: 0.0,
    channels.BALANCED_WALK: 0.0,
    channels.COPYING: 0.2,
    channels.FACTORS: 0.6,
}
_WITH_EFFORT = dict.fromkeys(
    [
        channels.WIDE_COPYING,
        channels.NEAREST,
        channels.NEAR,
        channels.VERY_NEAR,
        channels.EMBEDDING,
    ],
    0.0,
)
_WITH_VALUES = {channels.STRENGTH: 0.1, channels.DISLIKE: 0.0}
_WITH_TIMES = {channels.LAST_VISITS: 0.1, channels.LATE_EVENTS: 0.0, channels.RECENT_FACTORS: 0.3}
_WITH_ATTRIBUTES = {channels.ALIKE: 0.05, channels.PROFILE: 0.05}
_WITH_REPEATS = {channels.OWN_VISITS: 0.3, channels.OWN_STRENGTH: 0.0}
_WITH_TIMED_REPEATS = {channels.OWN_PACE: 0.4}
_WITH_TIMED_OPEN = {channels.OWN_RECENCY: 0.1, channels.OWN_AGE: 0.0}
_RECENT_POPULARITY_WEIGHT = 0.3
_SEGMENT_WEIGHT = 0.3


@dataclass(frozen=True)
class Layout:
    """What the banks of one fit share, so that one readout serves them all."""

    has_values: bool
    has_times: bool
    has_attributes: bool
    repeats: bool
    has_goal: bool
    has_embedding: bool
    num_types: int
    width: int
    neighbours: int
    candidates: int

    @property
    def band_widths(self) -> list[int]:
        return [width for width in channels.BAND_WIDTHS if max(width, channels.NARROW) < self.width]

    @property
    def channel_weights(self) -> dict[int, float]:
        types, has_open = range(self.num_types), self.repeats or self.has_goal
        groups = [
            (True, _ALWAYS),
            (self.width > channels.NARROW, {channels.FEEDBACK: 0.0}),
            (True, {channels.BANDS + band: 0.0 for band in range(len(self.band_widths))}),
            (self.has_embedding, _WITH_EFFORT),
            (self.has_values, _WITH_VALUES),
            (self.has_times, _WITH_TIMES),
            (self.has_attributes, _WITH_ATTRIBUTES),
            (self.repeats, _WITH_REPEATS),
            (self.repeats and self.has_times, _WITH_TIMED_REPEATS),
            (has_open and self.has_times, _WITH_TIMED_OPEN),
            (True, {channels.TYPE_FILTERS + kind: 0.0 for kind in types}),
            (has_open, {channels.OWN_TYPES + kind: 0.0 for kind in types}),
        ]
        return {
            channel: weight for used, group in groups if used for channel, weight in group.items()
        }

    def fixed_weights(self, scorer: FilterBankScorer) -> np.ndarray:
        """A weight for each feature: where the readout starts, and stays without examples."""
        weights = np.zeros(scorer.num_features, np.float32)
        weights[: len(scorer.bank.channels)] = list(self.channel_weights.values())
        if scorer.segments is not None:
            weights[-1] = _SEGMENT_WEIGHT
        if self.has_times:
            weights[-1 - (scorer.segments is not None)] = _RECENT_POPULARITY_WEIGHT
        return weights

    def build(self, interactions: Interactions, factors: Factors, seed: int) -> Bank:
        embedding = (
            train_embedding(interactions.matrix(), seed) if self.has_embedding else no_factors()
        )
        stored = as_bytes(factors)
        graph = item_graph(interactions.links(), self.neighbours, BANK_EXPONENTS, seed)
        return Bank(
            graph,
            self.prior(interactions),
            donors(interactions.matrix(), seed),
            stored,
            unit_scales(stored),
            self._recent_factors(interactions, seed),
            embedding,
            *self.attributes(interactions, seed),
            self.num_types,
            self.repeats or self.has_goal,
            self.item_features(interactions, graph, factors, embedding),
            np.array(list(self.channel_weights), np.int32),
            self.candidates,
        )

    def with_factors(self, bank: Bank, interactions: Interactions, factors: Factors) -> Bank:
        stored = as_bytes(factors)
        features = self.item_features(interactions, bank.graph, factors, bank.embedding)
        return bank._replace(
            factors=stored, unit_scales=unit_scales(stored), item_features=features
        )

    def attributes(self, interactions: Interactions, seed: int) -> tuple[ItemGraph, Tokens]:
        if not self.has_attributes or (tokens := interactions.item_tokens) is None:
            offsets, entries, weights = np.zeros(1, np.int64), np.empty(0, "u4"), np.empty(0, "f4")
            return ItemGraph(offsets, entries, weights, weights), Tokens(
                offsets, entries, weights, weights, 0
            )
        graph = attribute_graph(tokens, LOOK_ALIKES, interactions.item_degrees, seed)
        return graph, as_tokens(tokens)

    def prior(self, interactions: Interactions) -> Prior:
        degrees = interactions.item_degrees
        if self.has_times:  # Rising items become candidates even without an edge.
            slow, fast = (interactions.recent_popularity(window) for window in _WINDOWS[1:])
            boosts = ((slow + 0.05) * (fast + 0.05)) ** 0.25
            floors = 0.05 * boosts
        else:
            boosts, floors = np.ones_like(degrees), 1e-6 * degrees / max(degrees.max(), 1)
        boosts *= interactions.warm_items  # The readout has no evidence on the others.
        order = np.argsort(-floors, kind="stable").astype(np.uint32)
        order = order[interactions.warm_items[order]]
        # Where edges are weak the readout prefers bestsellers, so these are always candidates.
        floors[order[: self.candidates // _BESTSELLER_SHARE]] = _ABOVE_ANY_SCORE
        return Prior(boosts, floors, order)

    def _recent_factors(self, interactions: Interactions, seed: int) -> Factors:
        if not self.has_times:
            return no_factors()
        confidence = 2 * usual_confidence(interactions)
        regularisation = usual_regularisation(interactions, confidence) / 2
        start = random_vectors(interactions, _RECENT_WIDTH, seed)
        factorisation = Factorisation(interactions, start, confidence, channels.FADING)
        factorisation.sweep(_RECENT_SWEEPS, regularisation)
        return as_bytes(factorisation.factors(regularisation))

    def item_features(
        self, interactions: Interactions, graph: ItemGraph, factors: Factors, embedding: Factors
    ) -> np.ndarray:
        histories, degrees = interactions.histories, interactions.item_degrees
        log_degrees = np.log1p(degrees)
        neighbourhoods = np.empty((len(degrees), 5), np.float32)
        neighbourhood_profiles(frozen(graph), log_degrees, neighbourhoods)
        user_shares = interactions.item_sums(1 / np.diff(histories.offsets)[histories.entry_rows])
        columns = [
            log_degrees,
            neighbourhoods,
            *(
                np.log(_norms(factors.vectors, width) + 1e-4)
                for width in [self.width, *self.band_widths]
            ),
            np.log(user_shares / np.maximum(degrees, 1) + 1e-3),
        ]
        if self.has_embedding:
            columns.append(np.log(embedding.weighting.item_weights + 1e-4))
        if self.has_values:
            times_seen = np.bincount(histories.items, minlength=len(degrees))
            columns.append((interactions.item_sums(histories.strengths) + 3) / (times_seen + 3))
        log = interactions.log
        for kind in range(self.num_types):
            counts = interactions.item_sums(histories.marks >> kind & 1)
            columns.append(np.log((counts + 0.5) / (degrees + 2)))
        if self.repeats:
            columns.append(np.log((interactions.item_sums(histories.visits) + 2) / (degrees + 2)))
        if self.has_times and (log.repeats or log.goal):
            columns += [np.log(interactions.recent_demand(window) + 0.1) for window in _WINDOWS[1:]]
        if self.has_times:
            columns += [np.log(interactions.recent_popularity(window) + 0.1) for window in _WINDOWS]
        features = np.column_stack(columns).astype(np.float32)
        # The readout has no examples of items far out in any feature, such as ones without edges.
        ends = np.cumsum(degrees + 1e-9, dtype=float)
        taken = features[np.searchsorted(ends, np.linspace(0, ends[-1], _RANGE_SAMPLES + 2)[1:-1])]
        lowest = np.quantile(taken[:, 1:], _OUTLYING, axis=0)
        np.maximum(features[:, 1:], lowest.astype(np.float32), out=features[:, 1:])
        return features


def no_factors() -> Factors:
    """Of width 0, in the types that kernels are compiled for."""
    empty = np.empty(0, np.float32)
    return Factors(np.empty((0, 0), np.int8), empty, Weighting(empty, 0.0))


def unit_scales(stored: Factors) -> np.ndarray:
    return 1 / np.maximum(_norms(stored.vectors, channels.BAND_WIDTHS[-1]), 1)


def _norms(vectors: np.ndarray, band_width: int) -> np.ndarray:
    band = vectors[:, -band_width:]
    return np.sqrt(np.einsum("ij,ij->i", band, band, dtype=np.float32))
