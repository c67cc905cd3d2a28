"""The item graph: which items are taken by the same users."""

from __future__ import annotations

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from kinrec.graphs.sparse import as_rows, cut_rows, cut_transpose
from kinrec.kernels.channels import Donors
from kinrec.kernels.graph import ItemGraph, strongest_neighbours
from kinrec.kernels.rows import offsets_of
from kinrec.runtime.memory import require_memory
from kinrec.runtime.progress import stage
from kinrec.runtime.threads import Portable, Scratch, map_blocks, row_blocks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A user links all pairs of their items, so the work for one grows with the square of this.
MAX_ITEMS_OF_USER = 2000
# The filter bank's S = D_i^-0.5 R' D_u^-0.5 R D_i^-0.3.
BANK_EXPONENTS = 0.5, 0.5, 0.3
COSINE = 0.5, 0.0, 0.5
_BLOCK_ITEMS = 256


def item_graph(
    matrix: csr_array,
    max_neighbours: int,
    exponents: tuple[float, float, float],
    seed: int,
    shrinkage: float = 0.0,
) -> ItemGraph:
    """The largest entries in each row of D_i^-a R' D_u^-b R D_i^-c, without the diagonal.

    Args:
        matrix: R, users x items, of ones.
        exponents: (a, b, c).
        shrinkage: Added to item degrees, which weakens the edges of rare items.
    """
    num_items = matrix.shape[1]
    item_degrees = np.maximum(np.bincount(matrix.indices, minlength=num_items), 1) + shrinkage
    item_degrees = item_degrees.astype(np.float32)
    matrix = cut_rows(matrix.copy(), MAX_ITEMS_OF_USER, seed)
    items_of, users_of = as_rows(matrix), as_rows(matrix.T.tocsr())
    user_degrees = np.maximum(np.diff(items_of.offsets), 1).astype(np.float32)
    require_memory(
        24 * np.minimum(matrix.T @ user_degrees, max_neighbours).sum(dtype=float),
        f"A graph of {num_items:,} items with {max_neighbours:,} neighbours each",
        "Lower the setting neighbours, or leave out rare items with --min-count.",
    )
    row_exponent, user_exponent, column_exponent = map(np.float32, exponents)
    scales = (
        user_degrees**-user_exponent,
        item_degrees**-row_exponent,
        item_degrees**-column_exponent,
    )
    scratch = neighbour_scratch(num_items)
    inputs, name = (users_of, items_of, *scales), "Building the item graph"
    return joined_graph(strongest_neighbours, inputs, scratch, num_items, max_neighbours, name)


def neighbour_scratch(num_items: int) -> Scratch:
    """What `strongest_neighbours` works in."""
    return Scratch(((num_items, 2), "f4"), (num_items + 1, "u4"), (num_items + 1, "i8"))


def joined_graph(
    fill: Callable[..., None],
    inputs: tuple[Any, ...],
    scratch: Scratch,
    num_items: int,
    max_neighbours: int,
    name: str,
) -> ItemGraph:
    """The graph of the blocks that `fill(first item, *inputs, *scratch, block, length)` writes."""
    kernel = f"{fill.__module__}:{fill.__name__}"
    build = Portable(_built_block, kernel, inputs, scratch, min(max_neighbours, num_items))
    blocks = []
    with stage(name, num_items) as advance:
        for block in map_blocks(build, row_blocks(num_items, _BLOCK_ITEMS)):
            blocks.append(block)
            advance(len(block.offsets) - 1)
    offsets, *edges = zip(*blocks, strict=True)
    lengths = np.concatenate([np.diff(block_offsets) for block_offsets in offsets])
    return ItemGraph(offsets_of(lengths), *(np.concatenate(parts) for parts in edges))


def _built_block(
    kernel: str, inputs: tuple[Any, ...], scratch: Scratch, max_neighbours: int, items: slice
) -> ItemGraph:
    num_rows = items.stop - items.start
    edges = (np.empty(num_rows * max_neighbours, dtype) for dtype in ("u4", "f4", "f4"))
    block = ItemGraph(np.zeros(num_rows + 1, np.int64), *edges)
    # A kernel goes by name, because a pickled one loses its cache and is compiled again.
    resolve_name(kernel)(items.start, *inputs, *scratch.arrays(), block, max_neighbours)
    return ItemGraph(block.offsets, *(edge[: block.offsets[-1]].copy() for edge in block[1:]))


def donors(matrix: csr_array, seed: int) -> Donors:
    matrix = cut_rows(matrix.copy(), MAX_ITEMS_OF_USER, seed)
    return Donors(cut_transpose(matrix, seed), as_rows(matrix))
