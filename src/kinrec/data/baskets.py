"""A log's orders as baskets, and baskets cut in half to be completed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kinrec.data.ids import Ids
from kinrec.data.interactions import known_times, merge
from kinrec.data.log import Log
from kinrec.data.split import Targets, latest_events
from kinrec.kernels.rows import Histories, offsets_of

_MIN_BASKETS = 5


def basket_log(log: Log) -> Log | None:
    """Each order as a user who takes its items all at once; None without orders of several.

    Where there is a goal, an order holds only events of that type.
    """
    if log.orders is None:
        return None
    keep = (log.orders != 0) & (True if log.goal_events is None else log.goal_events)
    if log.value_kind == "count" and log.values is not None:
        keep &= ~(log.values <= 0)
    # Order numbers may start afresh for each customer.
    keys = log.orders[keep] + log.users[keep].astype(np.uint64)
    distinct, baskets = np.unique(keys, return_inverse=True)
    pairs = np.sort(baskets << 32 | log.items[keep])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # Far quicker than np.unique, which hashes.
    if np.count_nonzero(np.bincount(pairs >> 32) > 1) < _MIN_BASKETS:
        return None
    times = None
    if log.times is not None:
        ends = np.full(len(distinct), np.nan)
        np.fmax.at(ends, baskets, log.times[keep])
        times = ends[pairs >> 32]
    return Log(
        Ids.of(f"{number:010}" for number in range(len(distinct))),
        log.item_ids,
        (pairs >> 32).astype(np.int32),
        (pairs & 0xFFFFFFFF).astype(np.int32),
        times,
        titles=log.titles,
        early_titles=log.early_titles,
        item_attributes=log.item_attributes,
    )


def held_baskets(baskets: Log, share: float, seed: int) -> np.ndarray:
    """Mark the events of the latest baskets or, without times, of random ones."""
    if known_times(baskets) is not None:
        return latest_events(baskets, share)
    return (np.random.default_rng([seed, len(baskets)]).random(len(baskets.user_ids)) < share)[
        baskets.users
    ]


def halves(baskets: Log, item_ids: Ids, known: np.ndarray, seed: int) -> tuple[Histories, Targets]:
    """A random half of each basket's `known` items, and the rest as the targets of that row."""
    histories = merge(replace(baskets, times=None, item_attributes=None)).histories
    items = item_ids.places(baskets.item_ids)[histories.items]
    kept = np.append(known, False)[items]
    rows, items = histories.entry_rows[kept], items[kept]
    sizes = np.bincount(rows, minlength=histories.num_rows)
    ranks = np.empty(len(rows), int)
    order = np.lexsort((np.random.default_rng(seed).random(len(rows)), rows))
    ranks[order] = np.arange(len(rows)) - offsets_of(sizes)[rows]
    given = ranks < (sizes[rows] + 1) // 2
    shown = np.split(items[given], np.cumsum((sizes + 1) // 2)[:-1])
    everything = Targets(np.arange(len(sizes)), offsets_of(sizes), items)
    return Histories.of([row.tolist() for row in shown]), everything.where(~given)
