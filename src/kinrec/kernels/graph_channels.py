"""The filter bank's channels that follow edges: between items, and to the nearest users."""

from __future__ import annotations

import numpy as np

from kinrec.kernels.channels import (
    ALIKE,
    BALANCED_WALK,
    COPYING,
    DISLIKE,
    FADING,
    LAST_VISITS,
    LATE_EVENTS,
    NUM_DONORS,
    NUM_WIDE_DONORS,
    OWN_AGE,
    OWN_PACE,
    OWN_RECENCY,
    OWN_STRENGTH,
    OWN_TYPES,
    OWN_VISITS,
    PEAK,
    SQUARES,
    STRENGTH,
    TYPE_FILTERS,
    VISIT_DECAY,
    WALK,
    WIDE_COPYING,
    Bank,
    Scratch,
)
from kinrec.kernels.graph import ItemGraph
from kinrec.kernels.jit import step
from kinrec.kernels.prefetch import prefetch
from kinrec.kernels.rows import OPEN, Histories
from kinrec.kernels.select import item_of, keep_largest, pack, score_of
from kinrec.kernels.similar_rows import add_overlaps


@step
def graph_channels(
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
            if bank.recent_factors.vectors.shape[1]:
                values[LAST_VISITS, column] += by_visit * weight
                values[LATE_EVENTS, column] += by_age * weight
        for kind in range(bank.num_types):
            if histories.marks[entry] >> kind & 1:
                for hit in hits[:num_hits]:
                    column = np.uint32(slots[graph.neighbours[hit]] - 1)
                    values[TYPE_FILTERS + kind, column] += graph.weights[hit]


@step
def own_channels(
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
def alike_channel(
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
def copying_channels(
    bank: Bank, histories: Histories, row: int, scratch: Scratch, values: np.ndarray
) -> None:
    """The mean of node copying: the nearest users' rows, weighted by squared Jaccard index."""
    users_of, items_of = bank.donors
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
    if bank.embedding.vectors.shape[1]:
        size = keep_largest(keys, size, NUM_WIDE_DONORS)
        for key in keys[:size]:
            items = items_of.entries[
                items_of.offsets[item_of(key)] : items_of.offsets[item_of(key) + 1]
            ]
            weight = score_of(key) ** 2 / np.sqrt(np.float32(len(items)))
            for item in items:
                values[WIDE_COPYING, scratch.slots[item] - 1] += weight
    nearest = keys[: keep_largest(keys, size, NUM_DONORS)]
    for key in nearest:
        start = items_of.offsets[item_of(key)]
        prefetch(items_of.entries, start, start + 16)
    for key in nearest:
        user, weight = item_of(key), score_of(key) ** 2
        for item in items_of.entries[items_of.offsets[user] : items_of.offsets[user + 1]]:
            # Slot 0 becomes column -1, a spare one that takes whatever is no candidate.
            values[COPYING, scratch.slots[item] - 1] += weight
