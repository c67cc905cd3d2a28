"""Building the item graph, and passing a history through it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kinrec.kernels.als import add_row
from kinrec.kernels.jit import kernel, step
from kinrec.kernels.ranking import is_allowed
from kinrec.kernels.rows import OPEN, Histories, Rows
from kinrec.kernels.select import item_of, keep_largest, pack, score_of, sort_descending


class ItemGraph(NamedTuple):
    """Each item's strongest neighbours, strongest first, as compressed sparse rows.

    Attributes:
        weights: The normalised co-occurrence that neighbours were chosen by; always above 0.
        walks: The chance that a walk from the item, through one user, ends at the neighbour.
    """

    offsets: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    walks: np.ndarray


@kernel
def strongest_neighbours(
    first_item: int,
    users_of: Rows,
    items_of: Rows,
    user_weights: np.ndarray,
    row_scales: np.ndarray,
    column_scales: np.ndarray,
    sums: np.ndarray,
    touched: np.ndarray,
    keys: np.ndarray,
    block: ItemGraph,
    max_neighbours: int,
) -> None:
    """Fill `block` with rows of diag(row_scales) R' diag(user_weights) R diag(column_scales).

    `sums` is (items, 2) zeros and is left so; `touched` and `keys` have room for items + 1.
    """
    edge = 0
    for row in range(len(block.offsets) - 1):
        item = first_item + row
        users = users_of.entries[users_of.offsets[item] : users_of.offsets[item + 1]]
        num_touched = 0
        for user in users:
            others = items_of.entries[items_of.offsets[user] : items_of.offsets[user + 1]]
            weight, walk = user_weights[user], np.float32(1 / (len(others) * len(users)))
            for other in others:
                touched[np.uint64(num_touched)] = other
                num_touched += sums[other, 0] == 0
                sums[other, 0] += weight
                sums[other, 1] += walk
        size = 0
        for other in touched[:num_touched]:
            keys[np.uint64(size)] = pack(sums[other, 0] * column_scales[other], other)
            size += other != item
        size = keep_largest(keys, size, max_neighbours)
        sort_descending(keys, size)
        for key in keys[:size]:
            block.neighbours[edge] = item_of(key)
            block.weights[edge] = row_scales[item] * score_of(key)
            block.walks[edge] = sums[item_of(key), 1]
            edge += 1
        block.offsets[row + 1] = edge
        for other in touched[:num_touched]:
            sums[other, 0] = sums[other, 1] = 0


@kernel
def neighbourhood_profiles(graph: ItemGraph, log_degrees: np.ndarray, out: np.ndarray) -> None:
    """For each item: the weight of its 3, 20 and all neighbours, its squares, and their degree."""
    for item in range(len(out)):
        total = squares = weighted_degree = nearest = near = 0.0
        for edge in range(graph.offsets[item], graph.offsets[item + 1]):
            log_degree = log_degrees[graph.neighbours[edge]]
            weight = graph.weights[edge]
            total += weight
            squares += weight * weight
            weighted_degree += weight * weight * log_degree
            nearest += weight * (edge - graph.offsets[item] < 3)
            near += weight * (edge - graph.offsets[item] < 20)
        out[item, 0], out[item, 1] = np.log(nearest + 1e-3), np.log(near + 1e-3)
        out[item, 2], out[item, 3] = np.log(total + 1e-3), np.log(squares + 1e-5)
        out[item, 4] = weighted_degree / (squares + 1e-12)


@step
def spread(
    graph: ItemGraph, histories: Histories, row: int, sums: np.ndarray, touched: np.ndarray
) -> int:
    """Add one history's x S to `sums`, list in `touched` the items reached, and count them."""
    num_touched = 0
    for entry in range(histories.offsets[row], histories.offsets[row + 1]):
        if histories.strengths[entry] > 0:
            item = histories.items[entry]
            for edge in range(np.uint64(graph.offsets[item]), np.uint64(graph.offsets[item + 1])):
                neighbour = graph.neighbours[edge]
                touched[np.uint64(num_touched)] = neighbour
                num_touched += sums[neighbour] == 0
                sums[neighbour] += graph.weights[edge]
    return num_touched


@kernel
def best_neighbours(
    graph: ItemGraph,
    histories: Histories,
    allowed: np.ndarray,
    sums: np.ndarray,
    touched: np.ndarray,
    keys: np.ndarray,
    columns: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Write the largest unseen, allowed entries of each history's x S. `sums` stays all zeros."""
    for row in range(len(scores)):
        num_touched = spread(graph, histories, row, sums, touched)
        for entry in range(histories.offsets[row], histories.offsets[row + 1]):
            if not histories.marks[entry] & OPEN:
                sums[histories.items[entry]] = 0
        size = 0
        for item in touched[:num_touched]:
            keys[np.uint64(size)] = pack(sums[item], item)
            size += sums[item] > 0 and is_allowed(allowed, item)
            sums[item] = 0
        for column in range(keep_largest(keys, size, scores.shape[1])):
            columns[row, column] = item_of(keys[column])
            scores[row, column] = score_of(keys[column])


@kernel
def sum_dense_rows(weights: np.ndarray, histories: Histories, scores: np.ndarray) -> None:
    """Add to each row of `scores` the rows of `weights` for that history's positives."""
    for row in range(len(scores)):
        for entry in range(histories.offsets[row], histories.offsets[row + 1]):
            if histories.strengths[entry] > 0:
                add_row(weights, histories.items[entry], np.float32(1), scores[row])
