"""The filter bank: every channel of one history, on its candidates."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kinrec.kernels.als import Factors, dot, fold_in_row
from kinrec.kernels.candidates import Prior, Reach, choose_candidates
from kinrec.kernels.graph import ItemGraph
from kinrec.kernels.jit import kernel, step
from kinrec.kernels.prefetch import prefetch
from kinrec.kernels.rows import OPEN, Histories, Rows
from kinrec.kernels.select import item_of, keep_largest, pack, score_of
from kinrec.kernels.similar_rows import add_overlaps
from kinrec.kernels.tokens import Tokens, profile_scores

# Model files store these numbers: append, and never reorder.
(
    ONE_HOP,
    TWO_HOPS,
    SQUARES,
    WALK,
    BALANCED_WALK,
    COPYING,
    FACTORS,
    STRENGTH,
    DISLIKE,
    LAST_VISITS,
    LATE_EVENTS,
    RECENT_FACTORS,
    ALIKE,
    PROFILE,
    OWN_VISITS,
    OWN_PACE,
    OWN_RECENCY,
    OWN_AGE,
    OWN_STRENGTH,
    PEAK,
) = range(20)
# For each type of event: the filter of the history's items that have it, and whether the item has.
TYPE_FILTERS, OWN_TYPES, NUM_CHANNELS = 20, 28, 36
NUM_USER_FEATURES = 3

NUM_DONORS = 50
VISIT_DECAY = 0.7
FADING = 10.0
# Keeps the logarithm of a channel finite, and its low end from mattering too much.
CHANNEL_FLOOR = 0.02
_ROWS_AHEAD = 8
# Beyond any readout's range, yet its exponential fits a float32.
_SPAN = 80


class Donors(NamedTuple):
    """The users whose rows node copying draws on."""

    users_of: Rows
    items_of: Rows


class Bank(NamedTuple):
    """All that the channels are computed from.

    Attributes:
        recent_factors: Of width 0 for a log without times.
        alike, tokens: The attribute graph and what it was made of; without rows where there are
            no attributes.
        num_types: The number of types of event; 0 for a log without them.
        has_open: Whether an item of a history may be recommended.
        item_features: (items, features), with the logarithm of 1 + degree first.
        channels: The numbers of the channels in use.
        num_candidates: How many items are scored for a list of ordinary length.
    """

    graph: ItemGraph
    prior: Prior
    donors: Donors
    factors: Factors
    recent_factors: Factors
    alike: ItemGraph
    tokens: Tokens
    num_types: int
    has_open: bool
    item_features: np.ndarray
    channels: np.ndarray
    num_candidates: int


class Scratch(NamedTuple):
    """One thread's working memory. `slots`, `overlaps` and `profile` are left as zeros."""

    reach: Reach
    slots: np.ndarray
    overlaps: np.ndarray
    profile: np.ndarray
    work: np.ndarray
    recent_work: np.ndarray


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
def _graph_channels(
    bank: Bank, histories: Histories, row: int, scratch: Scratch, values: np.ndarray
) -> None:
    graph, slots, hits = bank.graph, scratch.slots, scratch.reach.keys
    for entry in range(histories.offsets[row], histories.offsets[row + 1]):
        item, strength = histories.items[entry], histories.strengths[entry]
        prefetch(graph.walks, graph.offsets[item], graph.offsets[item + 1])
        # Most edges miss the candidates; listing the hits first spares a branch for each.
        num_hits = 0
        for edge in range(np.uint64(graph.offsets[item]), np.uint64(graph.offsets[item + 1])):
            hits[np.uint64(num_hits)] = edge
            num_hits += slots[graph.neighbours[edge]] != 0
        root_degree = np.float32(np.exp(bank.item_features[item, 0] / 2))
        by_visit = np.float32(VISIT_DECAY ** histories.recencies[entry])
        by_age = np.float32(np.exp(-FADING * histories.ages[entry]))
        for hit in hits[:num_hits]:
            column = np.uint32(slots[graph.neighbours[np.uint64(hit)]] - 1)
            weight, walk = graph.weights[np.uint64(hit)], graph.walks[np.uint64(hit)]
            if strength == 0:
                values[DISLIKE, column] += weight
                continue
            values[SQUARES, column] += weight * weight
            values[PEAK, column] = max(values[PEAK, column], weight)
            values[WALK, column] += walk
            values[BALANCED_WALK, column] += root_degree * walk
            values[STRENGTH, column] += strength * weight
            values[LAST_VISITS, column] += by_visit * weight
            values[LATE_EVENTS, column] += by_age * weight
        for kind in range(bank.num_types):
            if histories.marks[entry] >> kind & 1:
                for hit in hits[:num_hits]:
                    values[TYPE_FILTERS + kind, slots[graph.neighbours[hit]] - 1] += graph.weights[
                        hit
                    ]


@step
def _own_channels(
    bank: Bank, histories: Histories, row: int, slots: np.ndarray, values: np.ndarray
) -> None:
    """What the user has done with the candidate itself."""
    for entry in range(histories.offsets[row], histories.offsets[row + 1]):
        column = slots[histories.items[entry]] - 1
        if histories.marks[entry] & OPEN and column >= 0:
            values[OWN_VISITS, column] = histories.visits[entry]
            values[OWN_PACE, column] = histories.paces[entry]
            values[OWN_RECENCY, column] = 1 / (1 + histories.recencies[entry] / 2)
            values[OWN_AGE, column] = 1 / (1 + 50 * histories.ages[entry])
            values[OWN_STRENGTH, column] = histories.strengths[entry]
            for kind in range(bank.num_types):
                values[OWN_TYPES + kind, column] = histories.marks[entry] >> kind & 1


@step
def _alike_channel(
    alike: ItemGraph, histories: Histories, row: int, slots: np.ndarray, values: np.ndarray
) -> None:
    """By the fourth power of the cosine, so that only near twins count: PROFILE has the rest."""
    for entry in range(histories.offsets[row], histories.offsets[row + 1]):
        if histories.strengths[entry] > 0:
            item = histories.items[entry]
            for edge in range(np.uint64(alike.offsets[item]), np.uint64(alike.offsets[item + 1])):
                square = alike.weights[edge] * alike.weights[edge]
                values[ALIKE, slots[alike.neighbours[edge]] - 1] += square * square


@step
def _copying_channel(
    donors: Donors, histories: Histories, row: int, scratch: Scratch, values: np.ndarray
) -> None:
    """The mean of node copying: the nearest users' rows, weighted by squared Jaccard index."""
    users_of, items_of = donors
    overlaps, touched, keys = scratch.overlaps, scratch.reach.touched, scratch.reach.keys
    degree = num_touched = 0
    for entry in range(histories.offsets[row], histories.offsets[row + 1]):
        if histories.strengths[entry] > 0:
            degree += 1
            item = histories.items[entry]
            num_touched = add_overlaps(users_of, item, overlaps, touched, num_touched)
    size = 0
    for user in touched[:num_touched]:
        unshared = items_of.offsets[user + 1] - items_of.offsets[user] - overlaps[user]
        jaccard = np.float32(overlaps[user]) / np.float32(degree + unshared)
        keys[np.uint64(size)] = pack(jaccard, user)
        # One with nothing to add is no donor, which rules out the user's own row.
        size += unshared > 0
        overlaps[user] = 0
    nearest = keys[: keep_largest(keys, size, NUM_DONORS)]
    for key in nearest:
        start = items_of.offsets[item_of(key)]
        prefetch(items_of.entries, start, start + 16)
    for key in nearest:
        user, weight = item_of(key), score_of(key) ** 2
        for item in items_of.entries[items_of.offsets[user] : items_of.offsets[user + 1]]:
            # Slot 0 becomes column -1, a spare one that takes whatever is no candidate.
            values[COPYING, scratch.slots[item] - 1] += weight


@step
def factor_scores(
    factors: Factors,
    histories: Histories,
    row: int,
    candidates: np.ndarray,
    confidences: np.ndarray,
    work: np.ndarray,
    scores: np.ndarray,
) -> None:
    fold_in_row(factors, histories, row, confidences, work)
    vector = work[0]
    for column in range(len(candidates)):
        ahead = candidates[min(column + _ROWS_AHEAD, len(candidates) - 1)]
        prefetch(factors.vectors, ahead, ahead + 1)
        item = np.uint32(candidates[column])
        scores[column] = factors.scales[item] * dot(factors.vectors, item, vector)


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
        top = np.float32(1e-9)
        for column in range(num_usual):
            top = max(top, channel[column])
        scale, log_top = np.float32(1 / top), np.float32(np.log(top + 1e-4))
        for column in range(features.shape[1]):
            share = min(max(channel[column] * scale, np.float32(0)), np.float32(4))
            features[position, column] = share + np.float32(CHANNEL_FLOOR)
            features[num_channels + position, column] = log_top

    start, stop = histories.offsets[row], histories.offsets[row + 1]
    age = np.float32(1)
    for entry in range(start, stop):
        age = min(age, histories.ages[entry])
    log_degree, log_age = np.float32(np.log(1 + stop - start)), np.float32(np.log(age + 0.01))
    for column in range(features.shape[1]):
        features[2 * num_channels, column] = log_degree
        features[2 * num_channels + 1, column] = log_age
        features[2 * num_channels + 2, column] = 1
    for column in range(features.shape[1]):
        item = np.uint32(max(candidates[column], 0))
        for feature in range(num_item_features):
            features[first_item_feature + feature, column] = bank.item_features[item, feature]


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
            for column in range(values.shape[1]):
                values[channel, column] = 0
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
        _graph_channels(bank, histories, row, scratch, values)
        _copying_channel(bank.donors, histories, row, scratch, values)
        if bank.has_open:
            _own_channels(bank, histories, row, scratch.slots, values)
        if bank.tokens.width:
            _alike_channel(bank.alike, histories, row, scratch.slots, values)
            profile_scores(bank.tokens, histories, row, chosen, scratch.profile, values[PROFILE])
        for column in range(count):
            scratch.slots[chosen[column]] = 0
            values[SQUARES, column] = np.sqrt(values[SQUARES, column])
        factor_scores(
            bank.factors, histories, row, chosen, confidences, scratch.work, values[FACTORS]
        )
        if bank.recent_factors.vectors.shape[1]:
            work, scores = scratch.recent_work, values[RECENT_FACTORS]
            factor_scores(bank.recent_factors, histories, row, chosen, confidences, work, scores)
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


@kernel
def score_by_factors(
    factors: Factors,
    histories: Histories,
    candidates: np.ndarray,
    confidences: np.ndarray,
    work: np.ndarray,
    scores: np.ndarray,
) -> None:
    """The factor channel alone, on given candidates, which is what its tuning looks at."""
    for row in range(len(candidates)):
        factor_scores(factors, histories, row, candidates[row], confidences, work, scores[row])
