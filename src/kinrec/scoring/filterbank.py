"""The default model's scorer: a bank of graph filters and a small pointwise network."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinrec.kernels.candidates import Reach
from kinrec.kernels.channels import (
    NUM_CHANNELS,
    NUM_USER_FEATURES,
    Bank,
    Scratch,
    describe_candidates,
)
from kinrec.kernels.rows import Histories
from kinrec.scoring.base import NO_RULE, Scorer, Scores
from kinrec.scoring.simple import cosines

_CANDIDATES_PER_RANK = 3
# Beyond any readout's range, yet its exponential fits a float32.
_SPAN = 80
# Features are made and read out in pieces that stay in the processor's cache.
_PIECE_COLUMNS = 8192


class Readout(NamedTuple):
    """output . relu(hidden @ features), for each candidate. A constant feature gives the bias."""

    hidden: np.ndarray
    output: np.ndarray

    def activations(self, features: np.ndarray) -> np.ndarray:
        activations = self.hidden @ features
        return np.maximum(activations, 0, out=activations)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.output @ self.activations(features)


def num_features(bank: Bank) -> int:
    return 2 * len(bank.channels) + NUM_USER_FEATURES + bank.item_features.shape[1]


@dataclass(frozen=True, eq=False)
class FilterBankScorer(Scorer):
    """Scores a few hundred candidates for each history, and skips the rest of the catalogue.

    A score is the readout's softmax over the usual candidates.
    """

    bank: Bank
    readout: Readout

    def score(self, histories: Histories, k: int, allowed: np.ndarray) -> Scores:
        num_columns = self._num_columns(k, allowed)
        columns = np.empty((histories.num_rows, num_columns), np.int32)
        values = np.empty(columns.shape, np.float32)
        step = max(_PIECE_COLUMNS // num_columns, 1)
        for start in range(0, len(columns), step):
            rows = slice(start, start + step)
            piece = Histories(histories.offsets[start : start + step + 1], *histories[1:])
            columns[rows], features = self.describe(piece, k, allowed)
            values[rows] = self.readout(features)
        padding, usual = columns < 0, values[:, : self.bank.num_candidates]
        values[padding] = -_SPAN
        values -= usual.max(axis=1, keepdims=True)
        np.exp(np.minimum(values, _SPAN, out=values), out=values)
        values /= usual.sum(axis=1, keepdims=True)
        values[padding] = -np.inf
        return Scores(values, columns)

    def describe(
        self, histories: Histories, k: int = 1, allowed: np.ndarray = NO_RULE
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each history's candidates, padded with -1, and their (rows, features, columns) inputs."""
        bank, num_columns = self.bank, self._num_columns(k, allowed)
        candidates = np.empty((histories.num_rows, num_columns), np.int32)
        features = np.empty((histories.num_rows, num_features(bank), num_columns), np.float32)
        describe_candidates(
            bank,
            histories,
            allowed,
            self._num_wanted(k),
            self._scratch(),
            np.empty_like(histories.strengths),
            np.empty((NUM_CHANNELS, num_columns + 1), np.float32),
            candidates,
            features,
        )
        shares = features[:, : len(bank.channels)]
        np.log(shares, out=shares)  # NumPy's logarithm is vectorised, and Numba's is not.
        return candidates, features

    def similar(self, item: int, k: int, allowed: np.ndarray) -> Scores:
        """The factors' cosine and the graph's edge, half each, among the item's candidates."""
        graph, vectors = self.bank.graph, self.bank.factors.vectors
        columns = self.describe(Histories.of([[item]]), k, allowed)[0]
        columns = columns[columns >= 0]
        edges = slice(*graph.offsets[item : item + 2])
        scores = cosines(vectors[columns].astype(np.float32), vectors[item].astype(np.float32)) / 2
        _, linked, links = np.intersect1d(columns, graph.neighbours[edges], return_indices=True)
        weights = graph.weights[edges]
        scores[linked] += weights[links] / (2 * weights[:1])
        return Scores(scores[None], columns[None])

    def bytes_per_row(self, k: int) -> int:
        return 16 * self._num_wanted(k)

    def _num_wanted(self, k: int) -> int:
        return max(self.bank.num_candidates, _CANDIDATES_PER_RANK * k)

    def _num_columns(self, k: int, allowed: np.ndarray) -> int:
        wanted = self._num_wanted(k)
        if len(allowed):
            wanted = self.bank.num_candidates + min(wanted, int(np.count_nonzero(allowed)))
        return min(wanted, len(self.bank.item_features))

    def _scratch(self) -> Scratch:
        local, bank = self._per_thread, self.bank
        if not hasattr(local, "scratch"):
            num_items, num_users = len(bank.item_features), len(bank.donors.items_of.offsets)
            size = max(num_items, num_users) + 1
            sums = np.zeros(num_items, np.float32), np.zeros(num_items, np.float32)
            local.scratch = Scratch(
                Reach(*sums, np.empty(size, np.uint32), np.empty(size, np.int64)),
                np.zeros(num_items, np.int32),
                np.zeros(num_users, np.int32),
                np.empty((4, bank.factors.vectors.shape[1]), np.float32),
                np.empty((4, bank.recent_factors.vectors.shape[1]), np.float32),
            )
        return local.scratch
