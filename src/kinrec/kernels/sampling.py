"""Drawing neighbours and negatives."""

from __future__ import annotations

import numpy as np

from kinrec.kernels.draws import draw_below, stream_of
from kinrec.kernels.jit import Index, kernel, step
from kinrec.kernels.rows import Rows

# A user who has nearly every item gets one of their own as a negative in the end.
_NEGATIVE_TRIES = 16


@step
def has_entry(rows: Rows, row: Index, entry: Index) -> bool:
    low, high = rows.offsets[row], rows.offsets[row + 1]
    end = high
    while low < high:
        middle = (low + high) >> 1
        below = rows.entries[middle] < entry
        low, high = (middle + 1, high) if below else (low, middle)
    return low < end and rows.entries[low] == entry


@step
def _draw_places(stream: np.uint64, degree: int, places: np.ndarray) -> None:
    """Distinct numbers below `degree` in a random order, at no extra cost for a hub.

    Floyd's algorithm picks each, and an inside-out shuffle places it.
    """
    for slot in range(len(places)):
        place = highest = degree - len(places) + slot
        if len(places) < degree:
            place, repeats = draw_below(stream, 2 * slot, highest + 1), 0
            for earlier in range(slot):
                repeats += places[earlier] == place
            place = highest if repeats else place
        other = draw_below(stream, 2 * slot + 1, slot + 1)
        places[slot] = places[other]
        places[other] = place


@kernel
def draw_neighbours(
    graph: Rows,
    nodes: np.ndarray,
    first_row: int,
    offsets: np.ndarray,
    fanout: int,
    seed: int,
    rows: np.ndarray,
    neighbours: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Take `fanout` one-step walks from each node, repeating none until all are used.

    A neighbour that several walks reach is listed once, in a random order, with its share of them.

    Args:
        offsets: Where each node's min(degree, fanout) results go; with a fanout of 0, all.
    """
    for row in range(len(nodes)):
        start = graph.offsets[nodes[row]]
        degree = graph.offsets[nodes[row] + 1] - start
        if degree == 0:
            continue
        drawn = neighbours[offsets[row] : offsets[row + 1]]
        _draw_places(stream_of(seed, first_row + row), degree, drawn)
        walks = fanout if fanout else degree
        laps, extra = divmod(walks, degree)
        for slot in range(len(drawn)):
            drawn[slot] = graph.entries[start + drawn[slot]]
            rows[offsets[row] + slot] = first_row + row
            shares[offsets[row] + slot] = (laps + (slot < extra)) / walks


@kernel
def draw_negatives(
    graph: Rows, users: np.ndarray, num_users: int, seed: int, negatives: np.ndarray
) -> None:
    """Fill each row with item nodes that are no neighbours of that row's user, uniformly."""
    num_items = len(graph.offsets) - 1 - num_users
    for row in range(len(users)):
        stream, number = stream_of(seed, row), 0
        for column in range(negatives.shape[1]):
            for _ in range(_NEGATIVE_TRIES):
                item = num_users + draw_below(stream, number, num_items)
                number += 1
                if not has_entry(graph, users[row], item):
                    break
            negatives[row, column] = item
