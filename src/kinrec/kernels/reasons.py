"""Which items of a history count most for a listed item.

A contribution has a row for each entry of the histories and a column for each place in the lists.
"""

from __future__ import annotations

import numpy as np

from kinrec.kernels.als import Factors, dot
from kinrec.kernels.graph import ItemGraph
from kinrec.kernels.jit import kernel
from kinrec.kernels.rows import Histories

MAX_REASONS = 3
# A further reason must count for this share of the first, and this many times an average item.
_WORTH_NAMING = 0.5
_STANDING_OUT = 3


@kernel
def graph_contributions(
    graph: ItemGraph, histories: Histories, items: np.ndarray, slots: np.ndarray, out: np.ndarray
) -> None:
    """Add each edge from a history to its list. `slots` is zeros for each item, and is left so."""
    for row in range(len(items)):
        for rank in range(items.shape[1]):
            slots[items[row, rank]] = rank + 1
        for entry in range(histories.offsets[row], histories.offsets[row + 1]):
            item = histories.items[entry]
            for edge in range(np.uint64(graph.offsets[item]), np.uint64(graph.offsets[item + 1])):
                slot = slots[graph.neighbours[edge]]
                if slot > 0:
                    out[entry, slot - 1] += graph.weights[edge]
        for item in items[row]:
            slots[item] = 0


@kernel
def factor_contributions(
    factors: Factors,
    histories: Histories,
    confidences: np.ndarray,
    items: np.ndarray,
    vector: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the score that each entry would give the listed items if it were the whole history."""
    for row in range(len(items)):
        for entry in range(histories.offsets[row], histories.offsets[row + 1]):
            item, confidence = histories.items[entry], confidences[entry]
            for column in range(len(vector)):
                vector[column] = factors.scales[item] * factors.vectors[item, column]
            square = factors.scales[item] * dot(factors.vectors, item, vector)
            weight = (1 + confidence) / (1 + confidence * square)
            for rank in range(items.shape[1]):
                listed = np.uint32(max(items[row, rank], 0))
                out[entry, rank] = (
                    weight * factors.scales[listed] * dot(factors.vectors, listed, vector)
                )


@kernel
def best_reasons(
    histories: Histories,
    items: np.ndarray,
    num_personal: np.ndarray,
    contributions: np.ndarray,
    shares: np.ndarray,
    reasons: np.ndarray,
) -> None:
    """Fill `reasons`, (MAX_REASONS, rows, k) of -1, from several (entries, k) `contributions`.

    Each of those counts by its shares of its own total. An item that is in the history itself,
    as under repeats, is its own first reason. `shares` is scratch space for each entry.
    """
    for row in range(len(items)):
        start, stop = histories.offsets[row], histories.offsets[row + 1]
        for rank in range(num_personal[row]):
            for entry in range(start, stop):
                shares[entry] = (
                    2 * len(contributions) * (histories.items[entry] == items[row, rank])
                )
            for part in contributions:
                total = np.float32(1e-30)
                for entry in range(start, stop):
                    total += max(part[entry, rank], 0) * (histories.strengths[entry] > 0)
                for entry in range(start, stop):
                    shares[entry] += part[entry, rank] / total * (histories.strengths[entry] > 0)
            least = np.float32(0)
            for place in range(MAX_REASONS if stop > start else 0):
                best = start
                for entry in range(start, stop):
                    best = entry if shares[entry] > shares[best] else best
                if shares[best] <= least:
                    break
                reasons[place, row, rank] = histories.items[best]
                average = np.float32(len(contributions) / (stop - start))
                worth = np.float32(max(_WORTH_NAMING * shares[best], _STANDING_OUT * average))
                least, shares[best] = max(least, worth), 0
