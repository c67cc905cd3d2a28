"""An interaction log, one row for each event."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from kinrec.data.attributes import Attribute, Attributes
from kinrec.data.ids import Ids, Texts

ValueKind = Literal["count", "rating"]

# An order without a customer is a user whose id is this and the order's. Such ids sort last.
ANONYMOUS = "\U0010ffff"
MAX_EVENT_TYPES = 8


@dataclass(frozen=True)
class Reading:
    """What the reader took from a source and what it left out.

    Attributes:
        source: The file's name, or the kind of table.
        rows: Data rows in the source. It equals the log's events plus all of `left_out`.
        columns: The source's column for each role (user, item, time, value, title, order, event).
        left_out: The number of rows left out, by reason, such as "no user".
        notes: Other choices that were made, a sentence each.
        time_format: The one that was given, or the order of day and month that the dates settled.
        digest: For a log without times, a digest of its events before rare ones were dropped.
    """

    source: str = ""
    rows: int = 0
    columns: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    digest: str = ""
    time_format: str | None = None

    @property
    def date_order(self) -> str | None:
        """The part of `time_format` that holds for a related file, however that writes times."""
        return self.time_format if self.time_format in ("day-first", "month-first") else None


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Events in the source's order, with repeats not yet merged. `kinrec.read` makes one.

    Attributes:
        user_ids: Every user with an event and, once it is `widened`, with attributes.
        item_ids: Every item, likewise.
        users: Each event's index into `user_ids` (int32).
        items: Each event's index into `item_ids` (int32).
        times: Each event's seconds since 1970 UTC (float64), NaN where the cell was empty.
        values: Each event's count or rating (float64), NaN where it has none.
        value_kind: What `values` are; None where there are none.
        positive_from: The lowest rating that is a positive; None for the scale's midpoint.
        zero_is_unrated: Whether a rating of 0 stands for an event without a rating.
        titles: A title for each item, empty where it has none.
        reading: What was taken from the source and what was left out.
        orders: A hash of each event's order or session id (uint64), 0 where it has none.
        types: Each event's index into `type_names` (uint8).
        type_names: The types of event, in lower case and sorted.
        goal: The one of them to predict.
        repeats: Whether what a user took may be recommended to them again.
        context: Further columns, with a row for each event.
        item_attributes, user_attributes: They may list other ids than the events do.
        early_titles: The title at their first event, for items whose usual one came later.
    """

    user_ids: Ids
    item_ids: Ids
    users: np.ndarray
    items: np.ndarray
    times: np.ndarray | None = None
    values: np.ndarray | None = None
    value_kind: ValueKind | None = None
    positive_from: float | None = None
    zero_is_unrated: bool = False
    titles: Texts | None = None
    reading: Reading = field(default_factory=Reading, metadata={"stored": False})
    orders: np.ndarray | None = None
    types: np.ndarray | None = None
    type_names: tuple[str, ...] = ()
    goal: str | None = None
    repeats: bool = False
    context: tuple[Attribute, ...] = ()
    item_attributes: Attributes | None = None
    user_attributes: Attributes | None = None
    early_titles: Attributes | None = None

    def __len__(self) -> int:
        return len(self.users)

    def __repr__(self) -> str:
        return (
            f"<Log of {len(self):,} events, {len(self.user_ids):,} users"
            f" and {len(self.item_ids):,} items>"
        )

    @cached_property
    def ratings(self) -> np.ndarray | None:
        """The values if they are ratings, with NaN for an event without one."""
        if self.values is None or self.value_kind != "rating":
            return None
        return (
            np.where(self.values == 0, np.nan, self.values) if self.zero_is_unrated else self.values
        )

    @cached_property
    def num_named_users(self) -> int:
        """Those who are no anonymous orders. They come first."""
        return bisect_left(self.user_ids, ANONYMOUS)

    @property
    def goal_events(self) -> np.ndarray | None:
        """Which events are of the type to predict; None where all are."""
        if self.types is None or self.goal is None:
            return None
        return np.array([name == self.goal for name in self.type_names])[self.types]

    def widened(self) -> Log:
        """With the users and items that have only attributes among its ids."""
        user_ids, item_ids = (
            ids if table is None else ids.union(table.ids)
            for ids, table in (
                (self.user_ids, self.user_attributes),
                (self.item_ids, self.item_attributes),
            )
        )
        return self.renumbered(user_ids, item_ids)

    def renumbered(self, user_ids: Ids, item_ids: Ids) -> Log:
        """The same events, among ids that include its own."""
        log = self
        if len(user_ids) > len(self.user_ids):
            log = replace(log, user_ids=user_ids, users=user_ids.places(self.user_ids)[self.users])
        if len(item_ids) > len(self.item_ids):
            places, table = item_ids.places(self.item_ids), self.item_attributes
            titles = np.full(len(item_ids), "", object)
            if table is not None and table.titles is not None:
                titles[:] = table.titles.take_or_empty(table.ids.places(item_ids))
            if self.titles is not None:
                titles[places] = self.titles.array
            named = Texts.of(titles) if titles.any() else None
            log = replace(log, item_ids=item_ids, items=places[self.items], titles=named)
        return log

    def select(self, keep: np.ndarray) -> Log:
        """The events that a boolean mask keeps, with only their users and items."""
        kept_users, users = _renumber(self.users[keep], len(self.user_ids))
        kept_items, items = _renumber(self.items[keep], len(self.item_ids))
        return replace(
            self,
            user_ids=self.user_ids.subset(kept_users),
            item_ids=self.item_ids.subset(kept_items),
            users=users,
            items=items,
            times=None if self.times is None else self.times[keep],
            values=None if self.values is None else self.values[keep],
            titles=None if self.titles is None else self.titles.subset(kept_items),
            orders=None if self.orders is None else self.orders[keep],
            types=None if self.types is None else self.types[keep],
            context=tuple(column.take(np.flatnonzero(keep)) for column in self.context),
        )


def _renumber(indices: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    used = np.zeros(size, bool)
    used[indices] = True
    return np.flatnonzero(used), (np.cumsum(used, dtype=np.int32) - 1)[indices]
