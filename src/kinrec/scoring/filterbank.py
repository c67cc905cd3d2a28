"""The default model's scorer: a bank of graph filters and a small pointwise network."""

from __future__ import annotations

import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from kinrec.kernels.candidates import Reach
from kinrec.kernels.channels import NUM_CHANNELS, NUM_USER_FEATURES, Bank, Scratch
from kinrec.kernels.features import describe_candidates, softmax_rows
from kinrec.kernels.reasons import graph_contributions
from kinrec.kernels.rows import Histories
from kinrec.kernels.tokens import token_contributions
from kinrec.scoring.base import NO_RULE, Scorer, Scores
from kinrec.scoring.new_items import NewItems
from kinrec.scoring.segments import Segments
from kinrec.scoring.simple import cosines, write_factor_contributions

_CANDIDATES_PER_RANK = 3
# Features are made and read out in pieces that stay in the processor's cache.
_PIECE_COLUMNS = 8192


class Readout(NamedTuple):
    """output . relu(hidden @ features), for each candidate. A constant feature gives the bias."""

    hidden: np.ndarray
    output: np.ndarray

    def activations(self, features: np.ndarray) -> np.ndarray:
        activations = self.hidden @ features
        # Against a scalar, NumPy's maximum is not vectorised.
        return np.maximum(activations, np.zeros(features.shape[-1], np.float32), out=activations)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.output @ self.activations(features)


@dataclass(frozen=True, eq=False)
class FilterBankScorer(Scorer):
    """Scores a few hundred candidates for each history, and skips the rest of the catalogue.

    A score is the readout's softmax over the usual candidates, or a new item's share beside it.

    Attributes:
        segments: Where there are any, the user's lift for each candidate is the last feature.
    """

    bank: Bank
    readout: Readout
    segments: Segments | None = None
    new_items: NewItems | None = None
    _drawing: ClassVar = threading.Lock()

    def score(self, histories: Histories, k: int, allowed: np.ndarray) -> Scores:
        return self._score(None, histories, k, allowed)

    def score_users(
        self, users: np.ndarray, histories: Histories, k: int, allowed: np.ndarray
    ) -> Scores:
        return self._score(users, histories, k, allowed)

    def _score(
        self, users: np.ndarray | None, histories: Histories, k: int, allowed: np.ndarray
    ) -> Scores:
        num_columns = self._num_columns(k, allowed)
        columns = np.empty((histories.num_rows, num_columns), np.int32)
        values = np.empty(columns.shape, np.float32)
        step = max(_PIECE_COLUMNS // num_columns, 1)
        for start in range(0, len(columns), step):
            rows = slice(start, start + step)
            piece = Histories(histories.offsets[start : start + step + 1], *histories[1:])
            columns[rows], features = self.describe(
                piece, k, allowed, None if users is None else users[rows]
            )
            values[rows] = self.readout(features)
        softmax_rows(columns, self.bank.num_candidates, values)
        if self.new_items is None:
            return Scores(values, columns)
        new = self.new_items.score(self.bank.tokens, histories, k, allowed)
        return Scores(np.hstack([values, new.values]), np.hstack([columns, new.columns]))

    def describe(
        self,
        histories: Histories,
        k: int = 1,
        allowed: np.ndarray = NO_RULE,
        users: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each history's candidates, padded with -1, and their (rows, features, columns) inputs."""
        bank, num_columns = self.bank, self._num_columns(k, allowed)
        candidates = np.empty((histories.num_rows, num_columns), np.int32)
        features = np.empty((histories.num_rows, self.num_features, num_columns), np.float32)
        describe_candidates(
            bank,
            histories,
            allowed,
            self._num_wanted(k),
            self._scratch(),
            np.empty_like(histories.strengths),
            np.zeros((NUM_CHANNELS, num_columns + 1), np.float32),
            candidates,
            features,
        )
        shares = features[:, : len(bank.channels)]
        np.log(shares, out=shares)  # NumPy's logarithm is vectorised, and Numba's is not.
        if self.segments is not None:
            features[:, -1] = 0 if users is None else self.segments.lifts(users, candidates)
        return candidates, features

    @cached_property
    def num_features(self) -> int:
        own = 2 * len(self.bank.channels) + NUM_USER_FEATURES + self.bank.item_features.shape[1]
        return own + (self.segments is not None)

    def contributions(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Those of the graph and of the factors; for a new item, those of its attributes."""
        bank, scratch = self.bank, self._scratch()
        parts = np.zeros((2, len(histories.items), items.shape[1]), np.float32)
        graph_contributions(bank.graph, histories, items, scratch.slots, parts[0])
        write_factor_contributions(bank.factors, histories, items, parts[1])
        if bank.tokens.width:
            unlinked = np.bincount(histories.entry_rows, parts[0].any(axis=1), len(items)) == 0
            by_tokens = np.where((bank.prior.boosts[items] == 0) | unlinked[:, None], items, -1)
            token_contributions(bank.tokens, histories, by_tokens, scratch.profile, parts[1])
        return parts

    def drawn(self, number: int) -> Scorer:
        """On first use, the graph and the donors are rebuilt from a draw around the latter."""
        from scipy.sparse import csr_array

        from kinrec.graphs.copying import NodeCopying
        from kinrec.graphs.items import BANK_EXPONENTS, donors, item_graph

        with self._drawing:
            if number not in self._drawn:
                bank, (offsets, entries) = self.bank, self.bank.donors.items_of
                parts = np.ones(len(entries), np.float32), entries.astype("i4"), offsets.copy()
                observed = csr_array(parts, (len(offsets) - 1, len(bank.item_features)))
                matrix = NodeCopying().fit(observed).draw(number)
                length = max(int(np.diff(bank.graph.offsets).max()), 1)
                graph = item_graph(matrix, length, BANK_EXPONENTS, number)
                bank = bank._replace(graph=graph, donors=donors(matrix, number))
                self._drawn[number] = replace(self, bank=bank)
            return self._drawn[number]

    @cached_property
    def _drawn(self) -> dict[int, Scorer]:
        return {}

    def similar(self, item: int, k: int, allowed: np.ndarray) -> Scores:
        """The factors' cosine and the graph's edge, half each, among the item's candidates."""
        graph, vectors = self.bank.graph, self.bank.factors.vectors
        columns = self.describe(Histories.of([[item]]), k, allowed)[0]
        columns = columns[columns >= 0]
        edges = slice(*graph.offsets[item : item + 2])
        scores = cosines(vectors[columns].astype(np.float32), vectors[item].astype(np.float32)) / 2
        _, linked, links = np.intersect1d(
            columns, graph.neighbours[edges], assume_unique=True, return_indices=True
        )
        weights = graph.weights[edges]
        scores[linked] += weights[links] / (2 * weights[:1])
        return Scores(scores[None], columns[None])

    def bytes_per_row(self, k: int) -> int:
        new = 0 if self.new_items is None else len(self.new_items.items) + self.bank.tokens.width
        return 16 * (self._num_wanted(k) + new)

    def _num_wanted(self, k: int) -> int:
        return max(self.bank.num_candidates, _CANDIDATES_PER_RANK * k)

    def _num_columns(self, k: int, allowed: np.ndarray) -> int:
        wanted = self._num_wanted(k)
        if len(allowed):
            usual, count = self.bank.num_candidates, int(np.count_nonzero(allowed))
            wanted = min(usual + min(wanted, count), wanted + len(allowed) - count)
        return min(wanted, len(self.bank.item_features))

    def _scratch(self) -> Scratch:
        local, bank = self._per_thread, self.bank
        if not hasattr(local, "scratch"):
            num_items, num_users = len(bank.item_features), len(bank.donors.items_of.offsets)
            size = max(num_items, num_users) + 1
            has_third = bank.has_open or bank.tokens.width > 0
            first, second, third = (np.zeros(num_items * used, "f4") for used in (1, 1, has_third))
            local.scratch = Scratch(
                Reach(first, second, third, np.empty(size, np.uint32), np.empty(size, np.int64)),
                np.zeros(num_items + 1, np.int32),
                np.zeros(num_users, np.int32),
                np.zeros(bank.tokens.width, np.float32),
                np.empty((4, bank.factors.vectors.shape[1]), np.float32),
                np.empty((4, bank.recent_factors.vectors.shape[1]), np.float32),
                np.empty((1, bank.embedding.vectors.shape[1]), np.float32),
            )
        return local.scratch
