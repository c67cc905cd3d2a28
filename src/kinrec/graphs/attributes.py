"""The graph of items that have like attributes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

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
