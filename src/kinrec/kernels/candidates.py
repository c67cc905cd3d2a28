"""Choosing the few hundred items that the filter bank scores for one history."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kinrec.kernels.graph import ItemGraph, spread
from kinrec.kernels.jit import Index, step
from kinrec.kernels.prefetch import prefetch
from kinrec.kernels.ranking import is_allowed
from kinrec.kernels.rows import OPEN, Histories
from kinrec.kernels.select import item_of, keep_largest, pack, score_of

# The second hop leaves from this many items, each along this many of its strongest edges.
HOP_SOURCES = 64
HOP_EDGES = 32
_SECOND_HOP_WEIGHT = 0.5
# An item with fewer edges than this also leads to as many look-alikes.
_FEW_EDGES = 16
_ALIKE_WEIGHT = 0.3


class Prior(NamedTuple):
    """What makes an item a candidate apart from the graph: it scores graph * boost + floor.

    Attributes:
        boosts: 0 for an item that is never a candidate.
        order: The other items, by falling floor.
    """

    boosts: np.ndarray
    floors: np.ndarray
    order: np.ndarray


class Reach(NamedTuple):
    """Scratch space with room for the whole catalogue, of which a request touches little.

    Attributes:
        first, second: x S and x S^2 for each item; all zeros between histories.
        third: What else speaks for an item, likewise. It is empty where nothing can.
        touched: The items at which they may not be zero.
        keys: Packed scores.
    """

    first: np.ndarray
    second: np.ndarray
    third: np.ndarray
    touched: np.ndarray
    keys: np.ndarray


@step
def _second_hop(graph: ItemGraph, reach: Reach, num_touched: int) -> int:
    first, second, _, touched, keys = reach
    for position in range(num_touched):
        keys[position] = pack(first[touched[position]], touched[position])
    sources = keys[: keep_largest(keys, num_touched, HOP_SOURCES)]
    for key in sources:
        start = graph.offsets[item_of(key)]
        prefetch(graph.neighbours, start, start + HOP_EDGES)
        prefetch(graph.weights, start, start + HOP_EDGES)
    for key in sources:
        source, signal = item_of(key), score_of(key)
        start = graph.offsets[source]
        stop = min(start + HOP_EDGES, graph.offsets[source + 1])
        for edge in range(np.uint64(start), np.uint64(stop)):
            item = graph.neighbours[edge]
            touched[np.uint64(num_touched)] = item
            num_touched += first[item] + second[item] == 0
            second[item] += signal * graph.weights[edge]
    return num_touched


@step
def _touch(reach: Reach, item: Index, num_touched: int) -> int:
    reach.touched[np.uint64(num_touched)] = item
    third = reach.third[item] if len(reach.third) else np.float32(0)
    return num_touched + (reach.first[item] + reach.second[item] + third == 0)


@step
def _own_and_alike(
    graph: ItemGraph,
    alike: ItemGraph,
    histories: Histories,
    row: int,
    reach: Reach,
    num_touched: int,
) -> int:
    """Reach the history's open items, and the look-alikes of those that the graph hardly knows."""
    entries = range(histories.offsets[row], histories.offsets[row + 1])
    top = np.float32(1e-9)
    for entry in entries:
        top = max(top, histories.paces[entry] + np.float32(0.1) * histories.visits[entry])
    for entry in entries:
        item = histories.items[entry]
        if histories.marks[entry] & OPEN:
            habit = histories.paces[entry] + np.float32(0.1) * histories.visits[entry]
            num_touched = _touch(reach, item, num_touched)
            reach.third[item] += 1 + 4 * np.sqrt(habit / top)
        is_rare = graph.offsets[item + 1] - graph.offsets[item] < _FEW_EDGES
        if len(alike.offsets) > 1 and is_rare and histories.strengths[entry] > 0:
            start = alike.offsets[item]
            for edge in range(start, min(start + _FEW_EDGES, alike.offsets[item + 1])):
                if reach.first[alike.neighbours[edge]] >= 0:
                    num_touched = _touch(reach, alike.neighbours[edge], num_touched)
                    reach.third[alike.neighbours[edge]] += _ALIKE_WEIGHT * alike.weights[edge]
    return num_touched


@step
def _touch_popular(
    order: np.ndarray, allowed: np.ndarray, usual: int, wanted: int, reach: Reach, num_touched: int
) -> int:
    """Touch the `usual` most popular unseen items, and the `wanted` most popular allowed ones."""
    num_unseen = num_allowed = 0
    for item in order:
        if num_unseen >= usual and num_allowed >= wanted:
            break
        if reach.first[item] >= 0:
            eligible = is_allowed(allowed, item)
            if eligible or num_unseen < usual:
                num_touched = _touch(reach, item, num_touched)
            num_unseen += 1
            num_allowed += eligible
    return num_touched


@step
def choose_candidates(
    graph: ItemGraph,
    alike: ItemGraph,
    prior: Prior,
    histories: Histories,
    row: int,
    allowed: np.ndarray,
    usual: int,
    wanted: int,
    reach: Reach,
    candidates: np.ndarray,
    hops: np.ndarray,
) -> tuple[int, int]:
    """Write one history's candidates, and their x S and x S^2 into `hops[0]` and `hops[1]`.

    The `usual` best unseen items come first, whatever the rules, so that an item's score never
    depends on the request. More follow until `wanted` of them all are allowed.

    Returns:
        The number of usual candidates, and of all.
    """
    first, second, third, touched, keys = reach
    seen = histories.items[histories.offsets[row] : histories.offsets[row + 1]]
    num_touched = _second_hop(graph, reach, spread(graph, histories, row, first, touched))
    for entry in range(histories.offsets[row], histories.offsets[row + 1]):
        if not histories.marks[entry] & OPEN:
            first[histories.items[entry]], second[histories.items[entry]] = -1, 0
    if len(third):
        num_touched = _own_and_alike(graph, alike, histories, row, reach, num_touched)
    num_touched = _touch_popular(prior.order, allowed, usual, wanted, reach, num_touched)

    top_first = top_second = np.float32(1e-20)
    for item in touched[:num_touched]:
        top_first, top_second = max(top_first, first[item]), max(top_second, second[item])
    first_scale, second_scale = (
        np.float32(1 / top_first),
        np.float32(_SECOND_HOP_WEIGHT / top_second),
    )
    size = 0
    for item in touched[:num_touched]:
        score = first[item] * first_scale + second[item] * second_scale
        if len(third):
            score += third[item]
            third[item] = 0
        keys[np.uint64(size)] = pack(score * prior.boosts[item] + prior.floors[item], item)
        size += first[item] >= 0 and prior.boosts[item] > 0

    count = num_usual = keep_largest(keys, size, usual)
    for key in keys[:num_usual]:
        wanted -= is_allowed(allowed, item_of(key))
    if wanted > 0:
        for key in keys[num_usual:size]:
            keys[count] = key
            count += is_allowed(allowed, item_of(key))
        count = num_usual + keep_largest(keys[num_usual:], count - num_usual, wanted)
    for position in range(count):
        item = candidates[position] = item_of(keys[position])
        hops[0, position], hops[1, position] = first[item], second[item]

    for item in touched[:num_touched]:
        first[item] = second[item] = 0
    for item in seen:
        first[item] = 0
    return num_usual, count
