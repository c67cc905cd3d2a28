"""The attribute graph, and the few directions that sum up a sparse matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kinrec.graphs.factors import whitening
from kinrec.graphs.items import joined_graph
from kinrec.graphs.sparse import as_rows, cut_rows
from kinrec.kernels.graph import ItemGraph
from kinrec.kernels.tokens import Tokens, most_alike
from kinrec.runtime.threads import Scratch

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LOOK_ALIKES = 32
# Look-alikes are sought among this many holders of each token, so the work stays linear.
_HOLDERS = 96
_POWER_STEPS = 3
_SPARE_DIRECTIONS = 8


def as_tokens(matrix: csr_array) -> Tokens:
    rarities = np.maximum(np.bincount(matrix.indices, minlength=matrix.shape[1]), 1) ** -0.5
    return Tokens(*as_rows(matrix), matrix.data, rarities.astype("f4"), int(matrix.shape[1]))


def attribute_graph(
    tokens: csr_array, max_neighbours: int, preferences: np.ndarray, seed: int
) -> ItemGraph:
    """Each item's nearest others by the cosine of their tokens.

    Args:
        preferences: A common token, and a tie, lead to the items that are highest in these.
    """
    num_items = tokens.shape[0]
    priorities = np.random.default_rng(seed).random(num_items) / 2 - preferences
    holders = as_rows(cut_rows(tokens.T.tocsr(), _HOLDERS, seed, priorities))
    leads = (1 + 1e-3 * np.argsort(np.argsort(-priorities)) / num_items).astype(np.float32)
    scratch = Scratch((tokens.shape[1], "f4"), (num_items, bool), (num_items, "i8"))
    inputs, name = (as_tokens(tokens), holders, leads), "Linking items by their attributes"
    return joined_graph(most_alike, inputs, scratch, num_items, max_neighbours, name)


def leading_directions(matrix: csr_array, count: int, seed: int) -> np.ndarray:
    """Up to `count` right singular vectors as columns, by subspace iteration."""
    size = min(count + _SPARE_DIRECTIONS, *matrix.shape)
    directions = np.random.default_rng(seed).standard_normal((matrix.shape[1], size), np.float32)
    for _ in range(_POWER_STEPS):
        directions = (matrix.T @ (matrix @ directions)).astype(float)
        gram = directions.T @ directions
        directions = (directions @ whitening(gram, 1e-12 * np.trace(gram) + 1e-30)).astype("f4")
    projected = matrix @ directions
    axes = np.linalg.eigh(projected.T @ projected)[1]
    return np.ascontiguousarray(directions @ axes[:, ::-1][:, :count], np.float32)


def token_vectors(tokens: csr_array, count: int, seed: int) -> np.ndarray:
    """Dense rows, centred on the rows that have tokens. The others are zeros."""
    vectors, filled = tokens @ leading_directions(tokens, count, seed), np.diff(tokens.indptr) > 0
    vectors[filled] -= vectors[filled].mean(axis=0)
    return vectors
