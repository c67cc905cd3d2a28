"""From scores to each user's list."""

from __future__ import annotations

import numpy as np

from kinrec.kernels.jit import Index, kernel, step
from kinrec.kernels.rows import OPEN, Histories
from kinrec.kernels.select import item_of, keep_largest, pack, score_of, sort_descending

SCAN_CHUNK = 64
_LOWEST = np.finfo(np.float32).min


@step
def is_allowed(allowed: np.ndarray, item: Index) -> bool:
    """`allowed` has a flag for each item, or is empty where no rule applies."""
    return len(allowed) == 0 or allowed[item]


@step
def _best_keys(
    scores: np.ndarray,
    columns: np.ndarray,
    row: int,
    allowed: np.ndarray,
    taken: np.ndarray,
    k: int,
    keys: np.ndarray,
) -> int:
    size, floor = 0, _LOWEST
    for start in range(0, scores.shape[1], SCAN_CHUNK):
        chunk = scores[row, start : start + SCAN_CHUNK]
        contenders = 0
        for position in range(len(chunk)):
            contenders += chunk[position] >= floor
        if contenders == 0:
            continue
        for position in range(len(chunk)):
            if chunk[position] >= floor:
                item = columns[row, start + position] if len(columns) else start + position
                if is_allowed(allowed, item) and not taken[item]:
                    keys[size] = pack(chunk[position], item)
                    size += 1
        if size >= 2 * k:
            size = keep_largest(keys, size, k)
            floor = score_of(keys[0])
            for position in range(k):
                floor = min(floor, score_of(keys[position]))
    size = keep_largest(keys, size, k)
    sort_descending(keys, size)
    return size


@kernel
def top_k(
    scores: np.ndarray,
    columns: np.ndarray,
    histories: Histories,
    allowed: np.ndarray,
    popular_items: np.ndarray,
    popular_scores: np.ndarray,
    kin: np.ndarray,
    taken: np.ndarray,
    keys: np.ndarray,
    top_items: np.ndarray,
    top_scores: np.ndarray,
    num_personal: np.ndarray,
) -> None:
    """Write each row's best unseen, allowed items, then popular ones, then -1.

    Args:
        scores: (rows, columns), with minus infinity for no score. A row is ignored if the graph
            links its positives to no other item, for its scores are then noise.
        columns: The item of each score; with no rows, a column's index is its item.
        popular_items, popular_scores: The whole catalogue, most popular first.
        kin: For each item, the next in a ring through its connected component. If it is empty,
            no row is ignored.
        taken: A flag for each item, all false, and left so.
        keys: Scratch space for 2 k + SCAN_CHUNK keys.
        top_items, top_scores: (rows, k) results.
        num_personal: For each row, how many of its items come from `scores`.
    """
    k = top_items.shape[1]
    for row in range(len(top_items)):
        start, stop = histories.offsets[row], histories.offsets[row + 1]
        for entry in range(start, stop):
            taken[histories.items[entry]] = histories.strengths[entry] > 0
        linked = len(kin) == 0
        for entry in range(start, stop):
            item = histories.items[entry]
            linked = linked or (
                taken[item] and (histories.marks[entry] >= OPEN or not taken[kin[item]])
            )
        for entry in range(start, stop):
            taken[histories.items[entry]] = histories.marks[entry] < OPEN
        size = _best_keys(scores, columns, row, allowed, taken, k, keys) if linked else 0
        num_personal[row] = size
        for rank in range(size):
            top_items[row, rank], top_scores[row, rank] = item_of(keys[rank]), score_of(keys[rank])
            taken[top_items[row, rank]] = True
        for position in range(len(popular_items)):
            if size == k:
                break
            popular = popular_items[position]
            if is_allowed(allowed, popular) and not taken[popular]:
                top_items[row, size], top_scores[row, size] = popular, popular_scores[position]
                size += 1
        for rank in range(size, k):
            top_items[row, rank], top_scores[row, rank] = -1, 0
        for rank in range(num_personal[row]):
            taken[top_items[row, rank]] = False
        for entry in range(start, stop):
            taken[histories.items[entry]] = False
