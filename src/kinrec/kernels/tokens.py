"""Items' attribute tokens: look-alikes of an item, and how well an item fits a history."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kinrec.kernels.graph import ItemGraph
from kinrec.kernels.jit import Index, kernel, step
from kinrec.kernels.rows import Histories, Rows
from kinrec.kernels.select import item_of, keep_largest, pack, score_of, sort_descending


class Tokens(NamedTuple):
    """A sparse row of unit length, or an empty one, for each item.

    Attributes:
        rarities: For each token, one over the root of the number of items that have it.
    """

    offsets: np.ndarray
    entries: np.ndarray
    weights: np.ndarray
    rarities: np.ndarray
    width: int


@step
def token_dot(tokens: Tokens, item: Index, profile: np.ndarray) -> np.float32:
    total = np.float32(0)
    for at in range(np.uint64(tokens.offsets[item]), np.uint64(tokens.offsets[item + 1])):
        total += tokens.weights[at] * profile[tokens.entries[at]]
    return total


@step
def add_tokens(tokens: Tokens, item: Index, profile: np.ndarray) -> None:
    for at in range(np.uint64(tokens.offsets[item]), np.uint64(tokens.offsets[item + 1])):
        profile[tokens.entries[at]] += tokens.weights[at]


@step
def clear_tokens(tokens: Tokens, item: Index, profile: np.ndarray) -> None:
    for at in range(np.uint64(tokens.offsets[item]), np.uint64(tokens.offsets[item + 1])):
        profile[tokens.entries[at]] = 0


@step
def profile_scores(
    tokens: Tokens,
    histories: Histories,
    row: int,
    items: np.ndarray,
    profile: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Write what each item shares with a history's positives, rare tokens counting most.

    `profile` is zeros, and is left so.
    """
    entries = range(histories.offsets[row], histories.offsets[row + 1])
    for entry in entries:
        item = histories.items[entry]
        if histories.strengths[entry] > 0:
            for at in range(np.uint64(tokens.offsets[item]), np.uint64(tokens.offsets[item + 1])):
                token = tokens.entries[at]
                profile[token] += tokens.rarities[token] * tokens.weights[at]
    for column in range(len(items)):
        scores[column] = token_dot(tokens, np.uint32(items[column]), profile)
    for entry in entries:
        clear_tokens(tokens, histories.items[entry], profile)


@kernel
def count_tokens(tokens: Tokens, histories: Histories, counts: np.ndarray) -> None:
    """Add for each history how many of its positives have each token."""
    for row in range(len(counts)):
        for entry in range(histories.offsets[row], histories.offsets[row + 1]):
            item = histories.items[entry]
            for at in range(tokens.offsets[item], tokens.offsets[item + 1]):
                counts[row, tokens.entries[at]] += histories.strengths[entry] > 0


@kernel
def dot_profiles(tokens: Tokens, items: np.ndarray, profiles: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(profiles)):
        for column in range(len(items)):
            sums[row, column] = token_dot(tokens, np.uint32(items[column]), profiles[row])


@kernel
def token_contributions(
    tokens: Tokens, histories: Histories, items: np.ndarray, profile: np.ndarray, out: np.ndarray
) -> None:
    """Write the cosine of each entry to each of its row's `items` that is not -1."""
    for row in range(len(items)):
        for rank in range(items.shape[1]):
            if items[row, rank] >= 0:
                item = np.uint32(items[row, rank])
                add_tokens(tokens, item, profile)
                for entry in range(histories.offsets[row], histories.offsets[row + 1]):
                    out[entry, rank] = token_dot(tokens, histories.items[entry], profile)
                clear_tokens(tokens, item, profile)


@kernel
def most_alike(
    first_item: int,
    tokens: Tokens,
    holders: Rows,
    leads: np.ndarray,
    profile: np.ndarray,
    met: np.ndarray,
    keys: np.ndarray,
    block: ItemGraph,
    max_neighbours: int,
) -> None:
    """Fill `block` with each item's largest cosines, among the `holders` of its tokens.

    `profile` has a zero for each token and `met` a false flag for each item, and both are left so.
    Cosines are multiplied by `leads`, which are near 1 and settle ties.
    """
    edge = 0
    for row in range(len(block.offsets) - 1):
        item, size = np.uint32(first_item + row), 0
        add_tokens(tokens, item, profile)
        met[item] = True
        for token in tokens.entries[tokens.offsets[item] : tokens.offsets[item + 1]]:
            for other in holders.entries[holders.offsets[token] : holders.offsets[token + 1]]:
                if not met[other]:
                    met[other] = True
                    keys[size] = pack(token_dot(tokens, other, profile) * leads[other], other)
                    size += 1
        met[item] = False
        for key in keys[:size]:
            met[item_of(key)] = False
        clear_tokens(tokens, item, profile)
        size = keep_largest(keys, size, max_neighbours)
        sort_descending(keys, size)
        for key in keys[:size]:
            block.neighbours[edge] = item_of(key)
            block.weights[edge] = block.walks[edge] = score_of(key)
            edge += 1
        block.offsets[row + 1] = edge
