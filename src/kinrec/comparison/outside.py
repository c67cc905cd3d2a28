"""Contestants that were made elsewhere: files of lists or of ratings, and fitted models."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kinrec.comparison.parts import Part
from kinrec.data.interactions import Interactions, known_times
from kinrec.data.keys import among
from kinrec.data.log import Log
from kinrec.errors import KinrecError
from kinrec.kernels.rows import OPEN
from kinrec.reading.columns import ROLES, column_names, plain_name
from kinrec.reading.events import table_log
from kinrec.reading.options import Options
from kinrec.reading.sources import open_table, source_name
from kinrec.reading.spelling import spelled_as
from kinrec.recommending.recommender import Recommender
from kinrec.tables.table import Table

_RANK = "(item|rec|recommendation)?(rank|ranking|position|pos|place)"
_RATING = "(pred|predicted)?ratings?|predictions?|predicted|pred|est|estimate"
_SCORE = "(pred|predicted|item|rec)?scores?"
_OTHER_SCORES = "probability|prob|relevance|similarity|confidence|weight|value"
# The names of the column of numbers, the surest first.
_NUMBERS = {"ranking": (_RANK, _SCORE, _RATING, _OTHER_SCORES), "rating": (_RATING, _SCORE)}


class Offers(NamedTuple):
    """Another system's rows. For lists they are in order, best first.

    Attributes:
        origin: The source, and the column that was gone by.
        left_out: Rows that the reader could not use, by kind.
    """

    rows: Log
    origin: str
    left_out: dict[str, int]


def read_offers(source: Any, task: str, log: Log) -> Offers:
    """Ids are in columns of the usual names, or of those that `log` has."""
    source = source.to_arrow() if isinstance(source, Table) else source
    columns: dict[str, str | int] = dict.fromkeys(ROLES.keys() - {"user", "item"}, "none")
    with spelled_as(log), open_table(source, Options(columns), None) as (table, workspace):
        names = column_names(table, workspace)
        for role in "user", "item":
            if (name := log.reading.columns.get(role)) in (table.names or ()):
                columns[role] = str(name)
        found = (
            (place, name, pattern)
            for pattern in _NUMBERS[task]
            for place, name in enumerate(names, 1)
            if re.fullmatch(pattern, plain_name(name))
        )
        place, name, pattern = next(found, (0, "the order of the rows", ""))
        if not place and task == "rating":
            raise KinrecError("it has no predictions. Give the columns user, item and rating.")
        if not place and len(names) > 2 and table.names is None:
            raise KinrecError(
                "its third column may be a rank or a score. Add a header: user,item,rank or"
                " user,item,score."
            )
        options = Options(columns | {"value": place}, "count") if place else Options(columns)
        rows = table_log(table, options, workspace)
    if task == "ranking" and rows.values is not None:
        order = np.argsort(rows.values if pattern == _RANK else -rows.values, kind="stable")
        rows = replace(rows, users=rows.users[order], items=rows.items[order], values=None)
    left_out = {f"rows left out: {why}": count for why, count in workspace.left_out.items()}
    return Offers(rows, f"{source_name(source)}, by {name}", left_out)


def indices_in(log: Log, own: Log) -> tuple[np.ndarray, np.ndarray]:
    """The user and item of each of `own`'s events as `log` numbers them, or -1."""
    users = log.user_ids.places(own.user_ids)[own.users]
    return users.astype(np.int64), log.item_ids.places(own.item_ids)[own.items]


def clean_lists(
    rows: np.ndarray, items: np.ndarray, users: np.ndarray, train: Interactions, depth: int
) -> tuple[np.ndarray, dict[str, int]]:
    """A list of eligible items for each of `users`, padded with -1, and what was dropped.

    Args:
        rows, items: Best first, each offer's position among `users` and its item, or -1.
    """
    histories = train.histories.take(users)
    seen = (histories.entry_rows << 32 | histories.items)[histories.marks < OPEN]
    keys, repeated = rows.astype(np.int64) << 32 | items, np.ones(len(rows), bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    faults = {
        "items unknown in training, dropped": items < 0,
        "items repeated in a list, dropped": repeated & (items >= 0),
        "items already seen in training, dropped": among(keys, seen) & ~repeated,
    }
    kept = np.flatnonzero(~np.any(list(faults.values()), axis=0))
    kept = kept[np.argsort(rows[kept], kind="stable")]
    rows, items = rows[kept], items[kept]
    places = np.arange(len(rows)) - np.searchsorted(rows, rows)
    lists, top = np.full((len(users), min(depth, train.num_items)), -1, np.int32), places < depth
    lists[rows[top], places[top]] = items[top]
    return lists, {what: int(applies.sum()) for what, applies in faults.items()}


def refuse_leak(label: str, model: Recommender, part: Part) -> None:
    """Refuse a model that was fitted on test events, or on others from after the training part."""
    own, test = model.log, part.test
    logs = own, part.train, test
    timed = all(log.times is not None for log in logs)
    pairs, events = np.unique(test.users.astype(np.int64) << 32 | test.items, return_inverse=True)
    firsts = np.full(len(pairs), np.inf if timed else -np.inf)
    if timed and test.times is not None:
        np.minimum.at(firsts, events, np.nan_to_num(test.times, nan=-np.inf))

    def occurrences(log: Log) -> np.ndarray:
        """Of each test pair, leaving aside those that are known to precede it."""
        users, items = indices_in(test, log)
        keys = users << 32 | items
        places = np.minimum(np.searchsorted(pairs, keys), len(pairs) - 1)
        earlier = np.zeros(len(log), bool) if log.times is None else log.times < firsts[places]
        return np.bincount(places, (pairs[places] == keys) & ~earlier, len(pairs))

    seen = ""
    if count := np.count_nonzero(occurrences(own) > occurrences(part.train)):
        seen = f"{count:,} of the {len(pairs):,} test pairs"
    elif own.times is not None and (times := known_times(part.train)) is not None:
        start, end = firsts.min(initial=np.inf), times.max()
        if end <= start and (count := np.count_nonzero((own.times >= start) & (own.times > end))):
            seen = f"{count:,} events from the test period or later"
    if seen:
        raise KinrecError(
            f"{label} was fitted on {seen}, so its figures would mislead. Give later events in"
            " --test, or fit it on the training part, which kinrec split writes."
        )


def saved_origin(model: Recommender) -> str:
    return f"a saved {model.summary['model']} model, fitted on {len(model.log):,} events"


def amiss(counts: dict[str, int]) -> dict[str, int]:
    return {what: int(count) for what, count in counts.items() if count}
