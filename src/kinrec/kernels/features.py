"""What the readout knows of a history's candidates: every channel, and the items' features."""

from __future__ import annotations

import numpy as np

from kinrec.kernels.candidates import choose_candidates
from kinrec.kernels.channels import (
    CHANNEL_FLOOR,
    FACTORS,
    NARROW,
    NUM_USER_FEATURES,
    PROFILE,
    RECENT_FACTORS,
    SQUARES,
    Bank,
    Scratch,
)
from kinrec.kernels.graph_channels import (
    alike_channel,
    copying_channels,
    graph_channels,
    own_channels,
)
from kinrec.kernels.jit import kernel, step
from kinrec.kernels.prefetch import prefetch
from kinrec.kernels.rows import Histories
from kinrec.kernels.tokens import profile_scores
from kinrec.kernels.vector_channels import (
    embedding_channel,
    factor_channels,
    feedback_channel,
    fill,
    nearness_channels,
    top_of,
)

# Beyond any readout's range, yet its exponential fits a float32.
_SPAN = 80


@step
def _prefetch_history(bank: Bank, histories: Histories, row: int) -> None:
    graph, users_of = bank.graph, bank.donors.users_of
    for item in histories.items[histories.offsets[row] : histories.offsets[row + 1]][:32]:
        start, stop = graph.offsets[item], graph.offsets[item + 1]
        prefetch(graph.neighbours, start, stop)
        prefetch(graph.weights, start, stop)
        prefetch(users_of.entries, users_of.offsets[item], users_of.offsets[item] + 16)
        prefetch(bank.factors.vectors, item, item + 1)


@step
def _write_features(
    bank: Bank,
    histories: Histories,
    row: int,
    candidates: np.ndarray,
    num_usual: int,
    values: np.ndarray,
    features: np.ndarray,
) -> None:
    num_channels, num_item_features = len(bank.channels), bank.item_features.shape[1]
    first_item_feature = 2 * num_channels + NUM_USER_FEATURES
    for position in range(num_channels):
        channel = values[bank.channels[position]]
        top = top_of(channel, num_usual)
        scale, log_top = np.float32(1 / top), np.float32(np.log(top + 1e-4))
        for column in range(features.shape[1]):
            share = min(max(channel[column] * scale, np.float32(0)), np.float32(4))
            features[position, column] = share + np.float32(CHANNEL_FLOOR)
        fill(features[num_channels + position], log_top)

    start, stop = histories.offsets[row], histories.offsets[row + 1]
    age = np.float32(1)
    for entry in range(start, stop):
        age = min(age, histories.ages[entry])
    fill(features[2 * num_channels], np.float32(np.log(1 + stop - start)))
    fill(features[2 * num_channels + 1], np.float32(np.log(age + 0.01)))
    fill(features[2 * num_channels + 2], np.float32(1))
    for feature in range(num_item_features):
        written = features[first_item_feature + feature]
        for column in range(len(written)):
            written[column] = bank.item_features[np.uint32(max(candidates[column], 0)), feature]


@kernel
def describe_candidates(
    bank: Bank,
    histories: Histories,
    allowed: np.ndarray,
    wanted: int,
    scratch: Scratch,
    confidences: np.ndarray,
    values: np.ndarray,
    candidates: np.ndarray,
    features: np.ndarray,
) -> None:
    """Write each history's candidates, padded with -1, and what the readout knows of each.

    Args:
        wanted: How many allowed candidates each history needs.
        confidences: Scratch space for each entry of `histories`.
        values: Scratch space of (NUM_CHANNELS, columns + 1).
        candidates: (rows, columns).
        features: (rows, features, columns). In order: each channel as a share of its maximum
            over the usual candidates, plus CHANNEL_FLOOR; the logarithm of each maximum; the
            user's log degree, log age and a constant 1; the item's features.
    """
    for row in range(len(candidates)):
        for channel in bank.channels:
            fill(values[channel], np.float32(0))
        if row == 0:
            _prefetch_history(bank, histories, row)
        num_usual, count = choose_candidates(
            bank.graph,
            bank.alike,
            bank.prior,
            histories,
            row,
            allowed,
            bank.num_candidates,
            wanted,
            scratch.reach,
            candidates[row],
            values,
        )
        chosen = candidates[row, :count]
        for column in range(count, candidates.shape[1]):
            candidates[row, column] = -1
        for column in range(count):
            scratch.slots[chosen[column]] = column + 1
            prefetch(bank.item_features, chosen[column], chosen[column] + 1)
            prefetch(bank.factors.vectors, chosen[column], chosen[column] + 1)
            prefetch(bank.factors.scales, chosen[column], chosen[column] + 1)
            prefetch(bank.unit_scales, chosen[column], chosen[column] + 1)
        graph_channels(bank, histories, row, scratch, values)
        copying_channels(bank, histories, row, scratch, values)
        if bank.has_open:
            own_channels(bank, histories, row, scratch.slots, values)
        if bank.tokens.width:
            alike_channel(bank.alike, histories, row, scratch.slots, values)
            profile_scores(bank.tokens, histories, row, chosen, scratch.profile, values[PROFILE])
        for column in range(count):
            scratch.slots[chosen[column]] = 0
            values[SQUARES, column] = np.sqrt(values[SQUARES, column])
        if bank.recent_factors.vectors.shape[1]:
            recent, work = bank.recent_factors, scratch.recent_work
            factor_channels(recent, histories, row, chosen, confidences, work, values)
            for column in range(count):
                values[RECENT_FACTORS, column] = values[FACTORS, column]
        factor_channels(bank.factors, histories, row, chosen, confidences, scratch.work, values)
        if row + 1 < len(candidates):
            _prefetch_history(bank, histories, row + 1)
        if bank.factors.vectors.shape[1] > NARROW:
            feedback_channel(bank, chosen, num_usual, scratch.work[1], values)
        if bank.embedding.vectors.shape[1]:
            nearness_channels(bank, histories, row, chosen, values)
            embedding_channel(bank.embedding, histories, row, chosen, scratch.embedded, values)
        _write_features(bank, histories, row, candidates[row], num_usual, values, features[row])


@kernel
def softmax_rows(candidates: np.ndarray, num_usual: int, scores: np.ndarray) -> None:
    """Turn scores into shares of the usual candidates' total, and padding into minus infinity."""
    for row in range(len(scores)):
        count, top, total = scores.shape[1], np.float32(-1e30), np.float32(1e-30)
        while count > 0 and candidates[row, count - 1] < 0:
            count -= 1
            scores[row, count] = -np.inf
        for column in range(min(count, num_usual)):
            top = max(top, scores[row, column])
        for column in range(count):
            scores[row, column] = np.exp(min(scores[row, column] - top, np.float32(_SPAN)))
            total += scores[row, column] * np.float32(column < num_usual)
        for column in range(count):
            scores[row, column] /= total
        # The readout has seen only usual candidates, so the others stay below their mean.
        for column in range(num_usual, count):
            scores[row, column] /= 1 + np.float32(num_usual) * scores[row, column]
