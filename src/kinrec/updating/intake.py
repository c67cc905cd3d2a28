"""Reading a later export as a model's own log was read, with nothing guessed anew."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from kinrec.data.attributes import Attribute, Attributes
from kinrec.data.log import Log, Reading
from kinrec.errors import KinrecError
from kinrec.reading.attributes import load_attributes
from kinrec.reading.columns import ROLES, best_named, column_names, plain_name
from kinrec.reading.digest import events_digest
from kinrec.reading.event_types import find_goal
from kinrec.reading.events import table_log
from kinrec.reading.kinds import category, given_kind
from kinrec.reading.options import Options
from kinrec.reading.sources import open_table, source_name
from kinrec.reading.spelling import spelled_as
from kinrec.reading.table import Table
from kinrec.reading.times import PLAIN_SECONDS

_FORMATS = "time_format", "layout", "encoding", "decimal", "sheet"
_FIXED = "value_kind", "positive_from", "goal", "repeats", "zero"
READING_KEYWORDS = {
    *(f"{role}_column" for role in ROLES),
    *_FORMATS,
    *_FIXED,
    *("context_columns", "min_count", "items", "users", "attribute_kinds"),
}
_OTHER = "other"


def check_reading(own: Log, threshold: float | None, given: Mapping[str, Any]) -> None:
    """Refuse the reader's options that would make another kind of log than the model's."""
    given = dict(given)
    if "goal" in given:
        given["goal"] = find_goal(given["goal"], own.type_names)
    zero = "unrated" if own.zero_is_unrated else "rating"
    fixed = vars(own) | {"positive_from": threshold, "zero": zero}
    changed = [name for name in _FIXED if given.get(name, fixed[name]) != fixed[name]]
    changed += ["min_count"] * (given.get("min_count", 1) != 1)
    context = given.get("context_columns", ())
    asked = {plain_name(str(name)) for name in np.atleast_1d(context).tolist()}
    if asked - {plain_name(str(_locator(column.name))) for column in own.context}:
        changed.append("context_column")
    if changed:
        flag = "--" + changed[0].replace("_", "-")
        raise KinrecError(f"{flag} is settled by the fit. Leave it out, or run kinrec fit again.")


def read_events(
    source: object, own: Log, columns: Mapping[str, str], given: Mapping[str, Any]
) -> Log:
    """`source` in the shape of `own`, whose source had `columns`."""
    if isinstance(source, Log):
        log = _conformed(source, own, source.reading.source or "The log")
        digest = digest_of(replace(source, times=log.times), asdict(source.reading))
        return replace(log, reading=replace(source.reading, digest=digest))

    formats = {name: given[name] for name in _FORMATS if name in given}
    if own.times is not None and np.nanmax(own.times, initial=0) < PLAIN_SECONDS[0]:
        formats.setdefault("time_format", "s")  # A few small numbers can look like Excel dates.
    asked = {role: given[name] for role in ROLES if (name := f"{role}_column") in given}
    known = {role: _locator(name) for role, name in columns.items()}
    # A name helps to tell a header. With both roles, any other first row would pass for an event.
    hints = {role: at for role, at in known.items() if role != "user" or isinstance(at, int)}
    options = Options(hints | asked, **formats)
    name = source_name(source)
    with spelled_as(own), open_table(source, options, None) as (table, workspace):
        chosen = _columns(table, column_names(table, workspace), known, own) | asked
        # The reader keeps only types that tell a file's events apart, so they come as a category.
        event = chosen.pop("event", "none")
        typed = [] if str(event).casefold() == "none" else [event]
        kinds = {str(_locator(column.name)): str(column.kind) for column in own.context}
        kinds |= {str(column): "category" for column in typed}
        context = (*(_locator(column.name) for column in own.context), *typed)
        options = replace(options, columns=chosen | {"event": "none"}, context=context, kinds=kinds)
        log = table_log(table, options, workspace)
        found = log.reading.columns
        if typed and log.context and given_kind({str(event): "-"}, log.context[-1].name):
            found = found | {"event": log.context[-1].name}
            log = _with_types(log, log.context[-1])
    # The reader drops a column whose cells are all empty.
    if log.values is None and chosen.get("value", "none") != "none":
        log = replace(log, values=np.full(len(log), np.nan))
    if log.orders is None and chosen.get("order", "none") != "none":
        log = replace(log, orders=np.zeros(len(log), np.uint64))
    log = _conformed(log, own, name)
    digest = events_digest(log) if log.times is None else ""
    rows = len(log) + sum(workspace.left_out.values())
    return replace(log, reading=Reading(name, rows, found, workspace.left_out, (), digest))


def digest_of(log: Log, reading: Mapping[str, Any]) -> str:
    """What a log without times is known by. A part of a file must not pass for the whole."""
    if log.times is not None:
        return ""
    if reading["digest"] and reading["rows"] == len(log) + sum(reading["left_out"].values()):
        return reading["digest"]
    return events_digest(log.select(np.ones(len(log), bool)))


def read_rows(
    source: object, role: str, own: Attributes | None, column: str | None, given: Mapping[str, Any]
) -> tuple[Attributes, list[str]]:
    """Attributes with the kinds of `own`, and the names of the columns that it has no use for."""
    asked = given.get("attribute_kinds", {})
    kinds = {} if own is None else {each.name: each.kind for each in own.columns}
    if isinstance(source, Attributes):
        table, names = source, [each.name for each in source.columns]
    else:
        options = Options(
            layout="table",
            encoding=given.get("encoding"),
            decimal=given.get("decimal"),
            kinds={**asked, **{name: kinds[name] for name in kinds if not given_kind(asked, name)}},
            describes=role,
        )
        table, names = load_attributes(source, options, None, column)
    if own is None:
        return table, []
    stored = {plain_name(each.name): each for each in own.columns}
    read = {each.name: each for each in table.columns}
    columns, unused = [], []
    for name in names:
        if (before := stored.get(plain_name(name))) is None:
            if name in read and given_kind(asked, name):
                columns.append(read[name])
            else:
                unused.append(name)
        elif name not in read:
            columns.append(before.take(np.full(len(table.ids), -1)))
        elif read[name].kind != before.kind:
            raise KinrecError(
                f"The model has {name} as a {before.kind}, and the new {role}s have it as a"
                f" {read[name].kind}. Give it the model's kind, or run kinrec fit again."
            )
        else:
            columns.append(replace(read[name], name=before.name))
    return replace(table, columns=tuple(columns), notes=()), unused


def _locator(name: str) -> str | int:
    """A column without a header is known by its position."""
    match = re.fullmatch(r"column (\d+)", name)
    return int(match[1]) if match else name


def _columns(
    table: Table, names: list[str], known: Mapping[str, str | int], own: Log
) -> dict[str, str | int]:
    """The first source's columns where this one has them. Those that it lacked stay off."""
    plain = set(map(plain_name, names))
    used: dict[str, object] = {
        "time": own.times,
        "value": own.values,
        "order": own.orders,
        "event": own.types,
    }
    used |= {"title": own.titles}
    chosen: dict[str, str | int] = {}
    for role in ROLES:
        if role in known and plain_name(str(known[role])) in plain:
            chosen[role] = known[role]
        elif role not in known and used.get(role, True) is None:
            chosen[role] = "none"
        elif role == "event" and (found := best_named(table.names or [], role)):
            chosen[role] = names[found[0]]
    return chosen


def _with_types(log: Log, column: Attribute) -> Log:
    """Each event's type under the file's own names, of which the last is for empty cells."""
    types = np.full(len(log), len(column.values))
    types[np.diff(column.rows.offsets) > 0] = column.rows.entries
    names = (*(name.lower() for name in column.values.tolist()), _OTHER)
    return replace(log, types=types, type_names=names, context=log.context[:-1])


def _conformed(log: Log, own: Log, name: str) -> Log:
    parts = {"times": "time", "values": "value", "orders": "order", "types": "event"}
    for field, role in parts.items():
        if getattr(own, field) is not None and getattr(log, field) is None:
            what = "types of event" if role == "event" else field
            raise KinrecError(
                f"{name} has no {what}, and the model's log has. Export them too, or name their"
                f" column in --{role}-column."
            )
    context = {plain_name(column.name): column for column in log.context}
    columns = []
    for before in own.context:
        column = context.get(plain_name(before.name))
        if column is not None and column.kind != before.kind:
            raise KinrecError(f"Read {column.name} of {name} as a {before.kind}, as the fit did.")
        columns.append(column or category(before.name, [], np.full(len(log), -1)))
    return replace(
        log,
        times=None if own.times is None else log.times,
        values=None if own.values is None else log.values,
        orders=None if own.orders is None else log.orders,
        types=_types(log, own, name),
        type_names=own.type_names,
        context=tuple(columns),
    )


def _types(log: Log, own: Log, name: str) -> np.ndarray | None:
    if log.types is None:
        return None
    present = [log.type_names[index] for index in np.unique(log.types)]
    if own.types is None:
        if len(set(present) - {_OTHER}) > 1:
            raise KinrecError(
                f"{name} has several types of event ({', '.join(present[:8])}), and the model knows"
                " none. Run kinrec fit again, or take all alike with --event-column none."
            )
        return None
    numbers = {" ".join(each.split()): index for index, each in enumerate(own.type_names)}
    numbering = [numbers.get(" ".join(n.split()), numbers.get(_OTHER, -1)) for n in log.type_names]
    types = np.array(numbering)[log.types]
    if (types < 0).any():
        unknown = log.type_names[log.types[types.argmin()]]
        raise KinrecError(
            f"{name} has events of {'no type' if unknown == _OTHER else f'the type {unknown!r}'},"
            f" and the model knows only {', '.join(own.type_names)}. Leave those rows out, or run"
            " kinrec fit again."
        )
    return types.astype(np.uint8)
