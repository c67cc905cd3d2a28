"""The scorers of the classical models."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kinrec.kernels.als import Factors, fold_in, weigh
from kinrec.kernels.graph import ItemGraph, best_neighbours, sum_dense_rows
from kinrec.kernels.reasons import factor_contributions, graph_contributions
from kinrec.kernels.rows import Histories
from kinrec.scoring.base import Scorer, Scores


@dataclass(frozen=True, eq=False)
class NoScorer(Scorer):
    """Has no opinion, so every list is the popular one."""

    def score(self, histories: Histories, k: int, allowed: np.ndarray) -> Scores:
        return Scores(np.empty((histories.num_rows, 0), np.float32))

    def bytes_per_row(self, k: int) -> int:
        return 0


@dataclass(frozen=True, eq=False)
class FactorScorer(Scorer):
    """Folds a history in against float32 item factors, then takes dot products."""

    factors: Factors

    def score(self, histories: Histories, k: int, allowed: np.ndarray) -> Scores:
        return Scores(self.user_vectors(histories) @ self.factors.vectors.T)

    def user_vectors(self, histories: Histories) -> np.ndarray:
        width = self.factors.vectors.shape[1]
        vectors = np.empty((histories.num_rows, width), np.float32)
        confidences, work = np.empty_like(histories.strengths), np.empty((4, width), np.float32)
        fold_in(self.factors, histories, confidences, work, vectors)
        return vectors

    def contributions(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        parts = np.empty((1, len(histories.items), items.shape[1]), np.float32)
        write_factor_contributions(self.factors, histories, items, parts[0])
        return parts

    def bytes_per_row(self, k: int) -> int:
        return 4 * len(self.factors.vectors)

    def similar(self, item: int, k: int, allowed: np.ndarray) -> Scores:
        return Scores(cosines(self.factors.vectors, self.factors.vectors[item])[None])


@dataclass(frozen=True, eq=False)
class DenseScorer(Scorer):
    """Multiplies a history by an items x items matrix."""

    weights: np.ndarray

    def score(self, histories: Histories, k: int, allowed: np.ndarray) -> Scores:
        scores = np.zeros((histories.num_rows, len(self.weights)), np.float32)
        sum_dense_rows(self.weights, histories, scores)
        scores[scores == 0] = -np.inf  # No chain of users links these to the history.
        return Scores(scores)

    def contributions(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        return self.weights[histories.items[:, None], items[histories.entry_rows]][None]

    def bytes_per_row(self, k: int) -> int:
        return 4 * len(self.weights)


@dataclass(frozen=True, eq=False)
class NeighbourScorer(Scorer):
    """Sums the graph's edges that leave a history. Items that none reaches get no score."""

    graph: ItemGraph

    def score(self, histories: Histories, k: int, allowed: np.ndarray) -> Scores:
        local, size = self._per_thread, len(self.graph.offsets)
        if not hasattr(local, "scratch"):
            local.scratch = np.zeros(size, "f4"), np.empty(size, "u4"), np.empty(size, "i8")
        sums, touched, keys = local.scratch
        columns = np.zeros((histories.num_rows, k), np.int32)
        scores = np.full(columns.shape, -np.inf, np.float32)
        best_neighbours(self.graph, histories, allowed, sums, touched, keys, columns, scores)
        return Scores(scores, columns)

    def contributions(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        parts = np.zeros((1, len(histories.items), items.shape[1]), np.float32)
        slots = np.zeros(len(self.graph.offsets), np.int32)
        graph_contributions(self.graph, histories, items, slots, parts[0])
        return parts

    def bytes_per_row(self, k: int) -> int:
        return 8 * k


def write_factor_contributions(
    factors: Factors, histories: Histories, items: np.ndarray, out: np.ndarray
) -> None:
    confidences, vector = (
        np.empty_like(histories.strengths),
        np.empty(factors.vectors.shape[1], "f4"),
    )
    weigh(factors.weighting, histories, confidences)
    factor_contributions(factors, histories, confidences, items, vector, out)


def cosines(vectors: np.ndarray, vector: np.ndarray) -> np.ndarray:
    squares = np.einsum("ij,ij->i", vectors, vectors) * (vector @ vector)
    return vectors @ vector / np.sqrt(np.maximum(squares, np.float32(1e-30)))
