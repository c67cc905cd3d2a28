"""`read`, from any source to a log and the account of how it was read."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from kinrec.data.log import Log, Reading, ValueKind
from kinrec.errors import KinrecError
from kinrec.reading.events import table_log
from kinrec.reading.files import file_table
from kinrec.reading.frames import frame_table
from kinrec.reading.min_count import frequent_events
from kinrec.reading.options import Options
from kinrec.reading.table import open_workspace
from kinrec.runtime.threads import use_threads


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
    value_kind: ValueKind | None = None,
    positive_from: float | None = None,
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
        source: A path (CSV, TSV, JSON Lines, Parquet, xlsx or an adjacency list, also in gzip),
            a pandas, Polars or Arrow table, or a SciPy sparse matrix. A `Log` is returned as is.
        value_kind: "count" or "rating".
        positive_from: The lowest rating that is a positive.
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
    if isinstance(source, Log):
        return source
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
    options = Options(
        given, value_kind, positive_from, min_count, time_format, layout, encoding, decimal, sheet
    )
    if isinstance(source, str | os.PathLike):
        source = Path(os.path.expanduser(source))  # noqa: PTH111  Path's raises for "~$log.xlsx".
        name = source.name or str(source)
    else:
        name = f"{type(source).__module__.partition('.')[0]} {type(source).__name__}"
        name = name.removeprefix("builtins ")
    with use_threads(threads):
        try:
            return _read(source, name, options)
        except KinrecError as error:
            raise KinrecError(f"Cannot read {name}: {error}") from error.__cause__
        except OSError as error:
            raise KinrecError(
                f"Cannot read {name}: {error.strerror}. Check the path, its permissions"
                " and the space in the temporary folder."
            ) from error


def _read(source: object, name: str, options: Options) -> Log:
    with open_workspace() as workspace:
        if isinstance(source, Path):
            table = file_table(source, options, workspace)
        else:
            table = frame_table(source, workspace)
        log = table_log(table, options, workspace)
    if options.min_count > 1:
        keep = frequent_events(log, options.min_count)
        if not keep.any():
            raise KinrecError(f"--min-count {options.min_count} leaves no events. Lower it.")
        workspace.leave_out("rare user or item", len(keep) - keep.sum())
        log = log.select(keep)
    rows = len(log) + sum(workspace.left_out.values())
    reading = Reading(name, rows, log.reading.columns, workspace.left_out, tuple(workspace.notes))
    return replace(log, reading=reading)
