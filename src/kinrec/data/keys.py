"""Sets of integer keys, by sorting. NumPy's own hash or sort indices, which is much slower."""

from __future__ import annotations

import numpy as np


def among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    """As `np.isin`."""
    if not len(sorted_keys):
        return np.zeros(keys.shape, bool)
    return sorted_keys[np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)] == keys


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ones of int64 `keys` from 0 up, in order, and each key's place among them."""
    shift = len(keys).bit_length()
    if not len(keys) or int(keys.max()).bit_length() + shift > 64:
        return np.unique(keys, return_inverse=True)
    # Each key carries its position in its low bits, so sorting values does for sorting indices.
    packed = keys.view(np.uint64) << shift
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    ordered = (packed >> shift).view(np.int64)
    packed &= (1 << shift) - 1
    is_first = np.append(True, ordered[1:] != ordered[:-1])
    places = np.empty(len(keys), np.int64)
    places[packed.view(np.int64)] = np.cumsum(is_first) - 1
    return ordered[is_first], places
