"""Drawing neighbours and negatives."""

from __future__ import annotations

import math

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
        # Strides that are coprime with the degree visit the list in a random order, with no
        # scratch space and no work for the part of a hub's list that is not drawn.
        stream = stream_of(seed, first_row + row)
        position, stride = draw_below(stream, 0, degree), 1 + draw_below(stream, 1, degree)
        while math.gcd(stride, degree) != 1:
            stride += 1
        walks = fanout if fanout else degree
        laps, extra = divmod(walks, degree)
        for slot in range(offsets[row], offsets[row + 1]):
            rows[slot], neighbours[slot] = first_row + row, graph.entries[start + position]
            shares[slot] = (laps + (slot - offsets[row] < extra)) / walks
            position += stride
            while position >= degree:
                position -= degree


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
