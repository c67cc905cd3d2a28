"""The filter bank's channels that compare vectors: the factors' and the embedding's.

The factors' axes are in order of strength, strongest last, so a band is the end of a vector.
"""

from __future__ import annotations

import numpy as np

from kinrec.kernels.als import Factors, add_row, dot, fold_in_row
from kinrec.kernels.channels import (
    BAND_WIDTHS,
    BANDS,
    CHANNEL_FLOOR,
    COPYING,
    EMBEDDING,
    FACTORS,
    FEEDBACK,
    NEAR,
    NEAREST,
    ONE_HOP,
    VERY_NEAR,
    Bank,
)
from kinrec.kernels.jit import Index, kernel, step
from kinrec.kernels.prefetch import prefetch
from kinrec.kernels.rows import Histories

# A candidate that is less likely than this, beside the best possible, gives no feedback.
LEAST_FEEDBACK = 0.05
EMBEDDING_TEMPERATURE = 0.25
# Nearness takes time for each pair of an item and a candidate, so a longer history is thinned.
_MAX_COMPARED = 128
_ROWS_AHEAD = 8


@step
def _dot_between(
    vectors: np.ndarray, item: Index, vector: np.ndarray, start: int, stop: int
) -> np.float32:
    total = np.float32(0)
    for axis in range(np.uint64(start), np.uint64(stop)):
        total += np.float32(vectors[item, axis]) * vector[axis]
    return total


@step
def _widest_band(factors: Factors) -> tuple[int, int]:
    width = factors.vectors.shape[1]
    return max(width - BAND_WIDTHS[-1], 0), width


@step
def factor_channels(
    factors: Factors,
    histories: Histories,
    row: int,
    candidates: np.ndarray,
    confidences: np.ndarray,
    work: np.ndarray,
    values: np.ndarray,
) -> None:
    """The factors' score, and on the way to it each band's."""
    fold_in_row(factors, histories, row, confidences, work)
    vectors, vector = factors.vectors, work[0]
    for column in range(len(candidates)):
        ahead = candidates[min(column + _ROWS_AHEAD, len(candidates) - 1)]
        prefetch(vectors, ahead, ahead + 1)
        item, total, stop = np.uint32(candidates[column]), np.float32(0), len(vector)
        for band in range(len(BAND_WIDTHS)):
            start = max(len(vector) - BAND_WIDTHS[band], 0)
            total += factors.scales[item] * _dot_between(vectors, item, vector, start, stop)
            values[BANDS + band, column], stop = total, start
        total += factors.scales[item] * _dot_between(vectors, item, vector, 0, stop)
        values[FACTORS, column] = total


@step
def _top(channel: np.ndarray, count: int) -> np.float32:
    top = np.float32(1e-9)
    for column in range(count):
        top = max(top, channel[column])
    return top


@step
def feedback_channel(
    bank: Bank, candidates: np.ndarray, num_usual: int, centre: np.ndarray, values: np.ndarray
) -> None:
    """The mean cosine with the usual candidates, weighted by what three channels think of them."""
    vectors, floor = bank.factors.vectors, np.float32(CHANNEL_FLOOR)
    start, stop = _widest_band(bank.factors)
    top_score = _top(values[FACTORS], num_usual)
    top_hop, top_copy = _top(values[ONE_HOP], num_usual), _top(values[COPYING], num_usual)
    for axis in range(len(centre)):
        centre[axis] = 0
    total = np.float32(1e-9)
    for column in range(num_usual):
        hop, copy = values[ONE_HOP, column] / top_hop, values[COPYING, column] / top_copy
        weight = (
            values[FACTORS, column] / top_score * np.sqrt((hop + floor) * np.sqrt(copy + floor))
        )
        weight -= np.float32(LEAST_FEEDBACK)
        if weight > 0:
            item = np.uint32(candidates[column])
            add_row(vectors, item, weight * bank.unit_scales[item], centre)
            total += weight
    for column in range(len(candidates)):
        item = np.uint32(candidates[column])
        scale = bank.unit_scales[item] / total
        values[FEEDBACK, column] = scale * _dot_between(vectors, item, centre, start, stop)


@step
def nearness_channels(
    bank: Bank, histories: Histories, row: int, candidates: np.ndarray, values: np.ndarray
) -> None:
    """Of a candidate's cosines with the history: the largest, and sums of two of their powers."""
    vectors, scales = bank.factors.vectors, bank.unit_scales
    start, stop = _widest_band(bank.factors)
    first, last = histories.offsets[row], histories.offsets[row + 1]
    for entry in range(first, last, (last - first) // _MAX_COMPARED + 1):
        own = histories.items[entry]
        for column in range(len(candidates) if histories.strengths[entry] > 0 else 0):
            item, product = np.uint32(candidates[column]), np.int32(0)
            for axis in range(np.uint64(start), np.uint64(stop)):
                product = np.int32(product + vectors[own, axis] * vectors[item, axis])
            cosine = max(np.float32(product) * scales[own] * scales[item], np.float32(0))
            square = cosine * cosine
            values[NEAREST, column] = max(values[NEAREST, column], square)
            values[NEAR, column] += square
            values[VERY_NEAR, column] += square * square


@step
def _embed_row(embedding: Factors, histories: Histories, row: int, vector: np.ndarray) -> None:
    for axis in range(len(vector)):
        vector[axis] = 0
    for entry in range(histories.offsets[row], histories.offsets[row + 1]):
        if histories.strengths[entry] > 0:
            item = histories.items[entry]
            weight = embedding.weighting.item_weights[item] * embedding.scales[item]
            add_row(embedding.vectors, item, weight, vector)


@step
def embedding_channel(
    embedding: Factors,
    histories: Histories,
    row: int,
    candidates: np.ndarray,
    work: np.ndarray,
    values: np.ndarray,
) -> None:
    """exp(cosine / temperature), with the weighted sum of the history's vectors."""
    vector = work[0]
    _embed_row(embedding, histories, row, vector)
    scale = 1 / (
        np.sqrt(dot(work, 0, vector)) * np.float32(EMBEDDING_TEMPERATURE) + np.float32(1e-20)
    )
    for column in range(len(candidates)):
        item = np.uint32(candidates[column])
        product = embedding.scales[item] * dot(embedding.vectors, item, vector)
        values[EMBEDDING, column] = np.exp(scale * product)


@kernel
def score_by_factors(
    factors: Factors,
    histories: Histories,
    candidates: np.ndarray,
    confidences: np.ndarray,
    work: np.ndarray,
    values: np.ndarray,
    scores: np.ndarray,
) -> None:
    """The factor channel alone, on given candidates, which is what its tuning looks at."""
    for row in range(len(candidates)):
        factor_channels(factors, histories, row, candidates[row], confidences, work, values)
        for column in range(candidates.shape[1]):
            scores[row, column] = values[FACTORS, column]
