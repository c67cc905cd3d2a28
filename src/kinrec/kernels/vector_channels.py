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
    NARROW,
    NEAR,
    NEAREST,
    ONE_HOP,
    VERY_NEAR,
    Bank,
)
from kinrec.kernels.jit import kernel, step
from kinrec.kernels.prefetch import prefetch
from kinrec.kernels.rows import Histories

# A candidate that is less likely than this, beside the best possible, gives no feedback.
LEAST_FEEDBACK = 0.05
EMBEDDING_TEMPERATURE = 0.25
# Nearness takes time for each pair of an item and a candidate, so a longer history is thinned.
_MAX_COMPARED = 128
_ROWS_AHEAD = 8

Four = tuple[np.uint32, np.uint32, np.uint32, np.uint32]


@step
def _four_from(items: np.ndarray, first: int, stop: int) -> Four:
    """Four rows at a time share each load of the other vector. At the end the last repeats."""
    last = stop - 1
    return (
        np.uint32(items[first]),
        np.uint32(items[min(first + 1, last)]),
        np.uint32(items[min(first + 2, last)]),
        np.uint32(items[min(first + 3, last)]),
    )


@step
def _dots(
    vectors: np.ndarray, rows: Four, vector: np.ndarray, start: int, stop: int
) -> tuple[np.float32, ...]:
    one = two = three = four = np.float32(0)
    for axis in range(np.uint64(start), np.uint64(stop)):
        one += np.float32(vectors[rows[0], axis]) * vector[axis]
        two += np.float32(vectors[rows[1], axis]) * vector[axis]
        three += np.float32(vectors[rows[2], axis]) * vector[axis]
        four += np.float32(vectors[rows[3], axis]) * vector[axis]
    return one, two, three, four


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
    vectors, vector, count = factors.vectors, work[0], len(candidates)
    for first in range(0, count, 4):
        for ahead in candidates[first + _ROWS_AHEAD : first + _ROWS_AHEAD + 4]:
            prefetch(vectors, ahead, ahead + 1)
            prefetch(factors.scales, ahead, ahead + 1)
        items, stop = _four_from(candidates, first, count), len(vector)
        for band in range(len(BAND_WIDTHS) + 1):
            is_band = band < len(BAND_WIDTHS) and len(vector) > max(BAND_WIDTHS[band], NARROW)
            start = len(vector) - BAND_WIDTHS[band] if is_band else 0
            dots = _dots(vectors, items, vector, start, stop)
            for place in range(min(4, count - first)):
                column = np.uint64(first + place)
                before = values[FACTORS, column] if band else np.float32(0)
                values[FACTORS, column] = before + factors.scales[items[place]] * dots[place]
                if is_band:
                    values[BANDS + band, column] = values[FACTORS, column]
            if not is_band:
                break
            stop = start


@step
def fill(row: np.ndarray, value: np.float32) -> None:
    for column in range(len(row)):
        row[column] = value


@step
def top_of(channel: np.ndarray, count: int) -> np.float32:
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
    top_score = top_of(values[FACTORS], num_usual)
    top_hop, top_copy = top_of(values[ONE_HOP], num_usual), top_of(values[COPYING], num_usual)
    fill(centre, np.float32(0))
    total, weights = np.float32(1e-9), values[FEEDBACK]
    for column in range(num_usual):
        hop, copy = values[ONE_HOP, column] / top_hop, values[COPYING, column] / top_copy
        weight = (
            values[FACTORS, column] / top_score * np.sqrt((hop + floor) * np.sqrt(copy + floor))
        )
        weights[column] = max(weight - np.float32(LEAST_FEEDBACK), np.float32(0))
        total += weights[column]
    for column in range(num_usual):
        if weights[column] > 0:
            item = np.uint32(candidates[column])
            add_row(vectors, item, weights[column] * bank.unit_scales[item] / total, centre)
    for first in range(0, len(candidates), 4):
        items = _four_from(candidates, first, len(candidates))
        dots = _dots(vectors, items, centre, start, stop)
        for place in range(min(4, len(candidates) - first)):
            values[FEEDBACK, first + place] = bank.unit_scales[items[place]] * dots[place]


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
    fill(vector, np.float32(0))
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
