"""Joining a later export to a log, so that each event counts once, and forgetting users."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinrec.data.log import Log
from kinrec.updating.attributes import first_titles, pruned, stacked, without


class Overlap(NamedTuple):
    """Flags for the events of an export that a log has, and has with another value."""

    known: np.ndarray
    differing: np.ndarray


def overlap(own: Log, later: Log) -> Overlap:
    """Lines that share a user, item, time, type and order count as often as in one export."""
    known, differing = np.zeros((2, len(later)), bool)
    if own.times is None and own.orders is None:
        return Overlap(known, differing)
    users = own.user_ids.places(later.user_ids)[later.users]
    items = own.item_ids.places(later.item_ids)[later.items]
    maybe = (users >= 0) & (items >= 0)
    near = np.isin(own.users, users, kind="table")
    if own.times is not None and later.times is not None:
        near &= ~(own.times < np.nanmin(later.times, initial=np.inf))
    else:
        maybe &= later.orders != 0
    old, new = np.flatnonzero(near), np.flatnonzero(maybe)
    if not len(old) or not len(new):
        return Overlap(known, differing)

    def both(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        return np.concatenate([ours[old], theirs[new]])

    keys = both(own.users, users).astype(np.int64) << 32 | both(own.items, items)
    for name in "times", "types", "orders":
        if getattr(own, name) is not None:
            keys = _refined(keys, both(getattr(own, name), getattr(later, name)))
    exact = keys
    if own.values is not None and later.values is not None:
        exact = _refined(keys, both(own.values, later.values))
    # Equal values pair off first, so that the lines left over are the ones that are new.
    (old_keys, new_keys), (old_exact, new_exact) = (np.split(k, [len(old)]) for k in (keys, exact))
    same, used = _paired(new_exact, old_exact), _paired(old_exact, new_exact)
    differing[new[~same]] = _paired(new_keys[~same], old_keys[~used])
    known[new[same]] = True
    return Overlap(known | differing, differing)


def _refined(keys: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Keys that are equal where both `keys` and `column` are. NaN equals NaN."""
    first, second = (np.unique(each, return_inverse=True)[1] for each in (keys, column))
    return first << 32 | second


def _paired(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Flag the first lines of each key, as many as `others` has of it."""
    order, others = np.argsort(keys, kind="stable"), np.sort(others)
    ordered, flags = keys[order], np.empty(len(keys), bool)
    counts = np.searchsorted(others, ordered, "right") - np.searchsorted(others, ordered)
    flags[order] = np.arange(len(keys)) - np.searchsorted(ordered, ordered) < counts
    return flags


def joined(own: Log, later: Log) -> Log:
    """The events of both, under the settings and attributes of `own`."""
    user_ids, item_ids = own.user_ids.union(later.user_ids), own.item_ids.union(later.item_ids)
    first, second = (
        replace(log, titles=None, item_attributes=None).renumbered(user_ids, item_ids)
        for log in (own, later)
    )
    columns = {
        name: np.concatenate([getattr(first, name), getattr(second, name)])
        for name in ("users", "items", "times", "values", "orders", "types")
        if getattr(own, name) is not None
    }
    return replace(
        own,
        user_ids=user_ids,
        item_ids=item_ids,
        titles=first_titles(item_ids, (own.item_ids, own.titles), (later.item_ids, later.titles)),
        context=tuple(map(stacked, own.context, later.context)),
        **columns,  # type: ignore[arg-type]
    )


def forgetting(log: Log, names: list[str]) -> Log:
    """Without these users, and without the items and values that only they had."""
    log = log.select(~np.isin(log.users, log.user_ids.find(names)))
    table = None if log.user_attributes is None else without(log.user_attributes, names)
    if (early := log.early_titles) is not None:
        log = replace(
            log, early_titles=without(early, list({*early.ids.array} - {*log.item_ids.array}))
        )
    return replace(log, user_attributes=table, context=tuple(map(pruned, log.context)))
