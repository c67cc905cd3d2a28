"""Warnings about events that were added but may not be new, where the model cannot tell."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from kinrec.data.keys import among
from kinrec.data.log import Log

_MAX_NAMED = 10


def returned_users(own: Log, added: Log, until: float | None, forget: list[str]) -> list[str]:
    """Users without events in `own` who have some up to `until`, its end at the last forgetting."""
    if until is None or added.times is None:
        return []
    early = np.unique(added.users[(added.times <= until) & (added.users < added.num_named_users)])
    names = added.user_ids.take(early)
    lacking = ~np.isin(own.user_ids.find(names), own.users)
    if not (names := sorted(set(np.array(names, object)[lacking]) - set(forget))):
        return []
    shown = ", ".join(map(repr, names[:_MAX_NAMED]))
    more = f" and {len(names) - _MAX_NAMED:,} more" * (len(names) > _MAX_NAMED)
    return [
        f"Users were added with events from before the last --forget: {shown}{more}. If they had"
        " been forgotten, forget them again and remove them from the exports."
    ]


def repeated_lines(own: Log, added: Log, facts: Mapping[str, Any]) -> list[str]:
    """Events with no time or order that repeat pairs far more often than `own`'s events do."""
    if own.times is not None:
        return []
    bare = slice(None) if added.orders is None else added.orders == 0
    users = own.user_ids.places(added.user_ids)[added.users[bare]].astype(np.int64)
    items = own.item_ids.places(added.item_ids)[added.items[bare]]
    count = among(users << 32 | items, np.sort(own.users.astype(np.int64) << 32 | own.items)).sum()
    if 2 * count <= len(users) * (1 + facts["merged_events"] / len(own)):
        return []
    return [
        f"{count:,} of the added events repeat a user and item that the model has. Without times,"
        " an overlap counts twice: export only new events, or fit on a log with times."
    ]
