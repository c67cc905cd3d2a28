"""`read`, from any source to a log and the account of how it was read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from kinrec.data.attributes import Attributes
from kinrec.data.log import Log, Reading, ValueKind
from kinrec.errors import KinrecError
from kinrec.reading.attributes import check_kinds_apply, load_attributes
from kinrec.reading.digest import events_digest
from kinrec.reading.event_types import find_goal
from kinrec.reading.events import table_log
from kinrec.reading.joining import with_attributes
from kinrec.reading.min_count import frequent_events
from kinrec.reading.options import Options
from kinrec.reading.sources import open_table, source_name
from kinrec.reading.spelling import spelled_as


def read(
    source: object,
    *,
    user_column: str | int | None = None,
    item_column: str | int | None = None,
    time_column: str | int | None = None,
    value_column: str | int | None = None,
    order_column: str | int | None = None,
    event_column: str | int | None = None,
    title_column: str | int | None = None,
    context_columns: Sequence[str | int] = (),
    items: object = None,
    users: object = None,
    attribute_kinds: Mapping[str, str] | None = None,
    goal: str | None = None,
    repeats: bool = False,
    value_kind: ValueKind | None = None,
    positive_from: float | None = None,
    zero: str | None = None,
    min_count: int = 1,
    time_format: str | None = None,
    layout: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    threads: int | None = None,
) -> Log:
    """Read an interaction log. Its `reading` says what was taken and what was left out.

    Each `*_column` takes a name or a position from 1, and "none" switches an optional one off.

    Args:
        source: A path (CSV, TSV, JSON Lines, Parquet, Excel or an adjacency list, also packed),
            a pandas, Polars or Arrow table, or a SciPy sparse matrix. A `Log` takes only
            `items`, `users`, `attribute_kinds`, `goal` and `repeats`.
        context_columns: Further columns to keep for each event. Without such a column, "hour"
            and "weekday" come from the time.
        items, users: A file or table of attributes, or what `read_attributes` made of one.
        attribute_kinds: "category", "list", "number", "text" or "none" for some of their columns
            or of the context's, by name.
        goal: The type of event to predict; by default the one with a usual name for buying.
        repeats: Whether what a user took may be recommended to them again.
        value_kind: "count" or "rating".
        positive_from: The lowest rating that is a positive.
        zero: Whether a 0 among ratings is a "rating" or stands for "unrated".
        min_count: Drop users and items with fewer events, until all that remain have as many.
        time_format: "day-first", "month-first", "year-first", "s", "ms", "us", "ns", "excel",
            or a strptime pattern.
        layout: "table" for an event a line, or "adjacency" for a user and their items a line.
        encoding: A text file's encoding, such as "cp1251".
        decimal: The values' decimal mark, "." or ",".
        sheet: A workbook's sheet, by name or position from 1.
        threads: The most threads to use.

    Raises:
        KinrecError: The source cannot be read, or is ambiguous without an option.
    """
    columns = {
        "user": user_column,
        "item": item_column,
        "time": time_column,
        "value": value_column,
        "title": title_column,
        "order": order_column,
        "event": event_column,
    }
    given = {role: column for role, column in columns.items() if column is not None}
    context = [context_columns] if isinstance(context_columns, str | int) else context_columns
    options = Options(
        given,
        value_kind=value_kind,
        positive_from=positive_from,
        min_count=min_count,
        time_format=time_format,
        layout=layout,
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        goal=goal,
        context=tuple(context),
        kinds=attribute_kinds or {},
        zero=zero,
    )
    if isinstance(source, Log):
        log = whole = _amended(source, options)
    else:
        log, whole = _read(source, options, threads)
    names = [*map(str, options.context), *(column.name for column in log.context)]
    for role, table, ids in (("item", items, whole.item_ids), ("user", users, whole.user_ids)):
        if table is None:
            continue
        if not isinstance(table, Attributes):
            own = Options(
                layout="table",
                encoding=encoding,
                decimal=decimal,
                kinds=options.kinds,
                describes=role,
            )
            with spelled_as(whole):
                table, own_names = load_attributes(
                    table, own, threads, log.reading.columns.get(role)
                )
            names += own_names
        log = with_attributes(log, role, table, ids)
    check_kinds_apply(options.kinds, list(dict.fromkeys(names)))
    return replace(log, repeats=True) if repeats else log


def _amended(log: Log, options: Options) -> Log:
    if options.context:
        raise KinrecError("context_columns needs the log's source. Give it to the first `read`.")
    if options.goal is None:
        return log
    return replace(log, goal=find_goal(options.goal, log.type_names))


def _read(source: object, options: Options, threads: int | None) -> tuple[Log, Log]:
    """The log, and the log as it was before rare users and items were dropped."""
    with open_table(source, options, threads) as (table, workspace):
        log = whole = table_log(table, options, workspace)
        workspace.database.close()  # Its memory is free for what follows.
        if options.min_count > 1:
            log = _without_rare(whole, options.min_count)
            workspace.leave_out("rare user or item", len(whole) - len(log))
    reading = Reading(
        source_name(source),
        len(log) + sum(workspace.left_out.values()),
        log.reading.columns,
        workspace.left_out,
        tuple(workspace.notes),
        events_digest(whole) if whole.times is None else "",
        log.reading.time_format,
    )
    return replace(log, reading=reading), whole


def _without_rare(log: Log, min_count: int) -> Log:
    keep = frequent_events(log, min_count)
    if not keep.any():
        raise KinrecError(f"--min-count {min_count} leaves no events. Lower it.")
    if log.types is not None and log.goal and log.type_names.index(log.goal) not in log.types[keep]:
        raise KinrecError(
            f"--min-count {min_count} leaves no event of the type {log.goal!r}."
            " Lower it, or give another --goal."
        )
    return log.select(keep)
