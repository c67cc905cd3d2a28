"""An item graph with the rows rebuilt that an update has left out of date."""

from __future__ import annotations

import numpy as np

from kinrec.graphs.items import MAX_ITEMS_OF_USER, joined_graph, neighbour_scratch
from kinrec.graphs.sparse import as_rows, cut_rows
from kinrec.kernels.graph import ItemGraph, strongest_neighbours
from kinrec.kernels.rows import offsets_of
from kinrec.updating.change import Change

_ROW_GROWTH = 1.1


def updated_graph(
    graph: ItemGraph,
    change: Change,
    max_neighbours: int,
    exponents: tuple[float, float, float],
    shrinkage: float = 0.0,
) -> ItemGraph:
    """A rebuilt row is that of `item_graph` with these arguments."""
    change = change.linked
    stale = change.outgrown(_ROW_GROWTH) | change.erased | (change.origins < 0)
    # A new item is reached only through the rows of the items that were taken with it.
    takers = np.unique(change.by_item[np.flatnonzero(change.newly_taken)].indices)
    stale[change.by_user[takers].indices] = True
    fresh = _some_rows(change, stale, max_neighbours, exponents, shrinkage)

    origins = change.origins
    lengths = np.where(stale, np.diff(fresh.offsets), np.diff(graph.offsets)[origins])
    # Runs of rows that lie end to end in one graph are copied whole.
    goes_on = np.where(stale[1:], stale[:-1], ~stale[:-1] & (np.diff(origins) == 1))
    firsts, offsets = np.flatnonzero(np.append(True, ~goes_on)), offsets_of(lengths)
    starts = np.where(stale, fresh.offsets[:-1], graph.offsets[origins])[firsts]
    stops = starts + np.diff(offsets[firsts], append=offsets[-1])
    runs = list(zip(stale[firsts].tolist(), starts.tolist(), stops.tolist(), strict=True))
    if not change.keeps_numbers:  # Only rows that were rebuilt led to an item that is gone.
        graph = graph._replace(neighbours=change.places.astype(np.uint32)[graph.neighbours])
    columns = (
        np.concatenate([sources[is_fresh][start:stop] for is_fresh, start, stop in runs])
        for sources in zip(graph[1:], fresh[1:], strict=True)
    )
    return ItemGraph(offsets, *columns)


def _some_rows(
    change: Change,
    wanted: np.ndarray,
    max_neighbours: int,
    exponents: tuple[float, float, float],
    shrinkage: float,
) -> ItemGraph:
    """The rows that are not `wanted` are empty."""
    by_user, by_item, size = change.by_user, change.by_item, len(wanted)
    if np.diff(by_user.indptr).max() > MAX_ITEMS_OF_USER:
        by_user = cut_rows(by_user.copy(), MAX_ITEMS_OF_USER, change.seed)
        by_item = by_user.T.tocsr()
    users_of = as_rows(by_item).take(np.where(wanted, np.arange(size), -1))
    of_items = np.maximum(change.degrees, 1) + np.float32(shrinkage)
    of_users = np.maximum(np.diff(by_user.indptr), 1).astype(np.float32)
    row, user, column = -np.array(exponents, np.float32)
    inputs = users_of, as_rows(by_user), of_users**user, of_items**row, of_items**column
    scratch, name = neighbour_scratch(size), "Renewing the item graph"
    return joined_graph(strongest_neighbours, inputs, scratch, size, max_neighbours, name)
