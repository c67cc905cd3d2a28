"""Sums over the users who rated both of two items, and the strongest edges made from them."""

from __future__ import annotations

import numpy as np

from kinrec.kernels.jit import kernel
from kinrec.kernels.rows import Rows
from kinrec.kernels.select import item_of, keep_largest, pack

NUM_SUMS = 6


@kernel
def co_rating_sums(
    first_item: int,
    users_of: Rows,
    by_item: np.ndarray,
    items_of: Rows,
    by_user: np.ndarray,
    running: np.ndarray,
    pairs: Rows,
    sums: np.ndarray,
) -> None:
    """List for each item the others that share a rater, with the sums of 1, x, y, xy, xx and yy.

    Args:
        by_item, by_user: The ratings, in the order of `users_of` and of `items_of`.
        running: (items, NUM_SUMS) zeros, and left so.
        pairs: Filled with a row for each item from `first_item`. It needs one spare entry.
        sums: (NUM_SUMS, pairs), where x is the row's rating and y the other item's.
    """
    size = 0
    for row in range(len(pairs.offsets) - 1):
        item = first_item + row
        running[item, 0] = 1  # As if met already, so that it is not listed.
        for entry in range(users_of.offsets[item], users_of.offsets[item + 1]):
            user, x = users_of.entries[entry], by_item[entry]
            for place in range(items_of.offsets[user], items_of.offsets[user + 1]):
                other, y = items_of.entries[np.uint64(place)], by_user[np.uint64(place)]
                pairs.entries[np.uint64(size)] = other
                size += running[other, 0] == 0
                running[other, 0] += 1
                running[other, 1] += x
                running[other, 2] += y
                running[other, 3] += x * y
                running[other, 4] += x * x
                running[other, 5] += y * y
        running[item] = 0
        for pair in range(pairs.offsets[row], size):
            for column in range(NUM_SUMS):
                sums[column, pair] = running[pairs.entries[pair], column]
                running[pairs.entries[pair], column] = 0
        pairs.offsets[row + 1] = size


@kernel
def mark_strongest(
    offsets: np.ndarray, weights: np.ndarray, k: int, keys: np.ndarray, kept: np.ndarray
) -> None:
    """Mark in each row the `k` weights of the largest magnitude, but none that is 0."""
    for row in range(len(offsets) - 1):
        start, size = offsets[row], 0
        for place in range(offsets[row + 1] - start):
            keys[size] = pack(abs(weights[start + place]), place)
            size += weights[start + place] != 0
        for key in keys[: keep_largest(keys, size, k)]:
            kept[start + item_of(key)] = True
