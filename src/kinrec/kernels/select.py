"""Choosing the best of many scored items.

A score and its item are packed into one int64 key, so that a larger key means a higher score or,
on a tie, a lower item index. Keys are distinct, and comparing them needs no branch.
"""

from __future__ import annotations

import numpy as np

from kinrec.kernels.jit import step

_LOW_BITS = 0xFFFFFFFF
_MAX_PIVOT_SAMPLES = 12


@step
def pack(score: np.float32, item: int) -> np.int64:
    bits = np.int64(np.float32(score).view(np.int32))
    return ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) | (_LOW_BITS - np.int64(item))


@step
def item_of(key: np.int64) -> np.uint32:
    return np.uint32(_LOW_BITS - (key & _LOW_BITS))


@step
def score_of(key: np.int64) -> np.float32:
    bits = key >> 32
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)


@step
def keep_largest(keys: np.ndarray, size: int, k: int) -> int:
    """Move the `k` largest of `keys[:size]` to the front, in any order, and return their number."""
    low, high, state = 0, size, 1
    while low < k < high:
        # Where few keys are wanted, the best of several samples discards most in one pass.
        samples = min(max((high - low) // (2 * (k - low)), 1), _MAX_PIVOT_SAMPLES)
        chosen = -1
        for _ in range(samples):
            state = (state * 1103515245 + 12345) & 0x7FFFFFFF
            sample = low + ((state * (high - low)) >> 31)
            if chosen < 0 or keys[sample] > keys[chosen]:
                chosen = sample
        pivot = keys[chosen]
        keys[chosen] = keys[high - 1]
        split = low
        for position in range(low, high - 1):
            key = keys[np.uint64(position)]
            keys[np.uint64(position)] = keys[np.uint64(split)]
            keys[np.uint64(split)] = key
            split += key > pivot
        keys[high - 1] = keys[split]
        keys[split] = pivot
        if split < k:
            low = split + 1
        else:
            high = split
    return min(size, k)


@step
def sort_descending(keys: np.ndarray, size: int) -> None:
    """Shell sort, which compiles in a fraction of the time of Numba's own sort."""
    gap = 1
    while gap < size // 3:
        gap = 3 * gap + 1
    while gap > 0:
        for start in range(gap, size):
            key, position = keys[start], start
            while position >= gap and keys[position - gap] < key:
                keys[position] = keys[position - gap]
                position -= gap
            keys[position] = key
        gap //= 3
