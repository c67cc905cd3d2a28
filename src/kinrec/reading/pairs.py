"""`read_pairs`: the users and items to predict for, with every row kept in its place."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from numbers import Real
from typing import Any

import numpy as np

from kinrec.data.ids import Ids, as_id
from kinrec.data.log import Log
from kinrec.data.pairs import Pairs
from kinrec.errors import KinrecError
from kinrec.reading.cells import Cells, is_empty, load_cells, numbered
from kinrec.reading.columns import ROLES, choose_columns, clock_beside, column_names
from kinrec.reading.options import Options
from kinrec.reading.sources import naming, open_table
from kinrec.reading.table import Table, Workspace, open_workspace, shown
from kinrec.reading.times import PLAIN_SECONDS, read_times


def read_pairs(
    source: object,
    *,
    user_column: str | int | None = None,
    item_column: str | int | None = None,
    time_column: str | int | None = None,
    time_format: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    threads: int | None = None,
) -> Pairs:
    """Read a user, an item and perhaps a time from each row. The keywords are those of `read`.

    Args:
        source: What `read` takes, or a list of (user, item) or (user, item, time).

    Raises:
        KinrecError: The source cannot be read, or is ambiguous without an option.
    """
    if isinstance(source, Pairs):
        return source
    if isinstance(source, Log):
        return Pairs(source.user_ids, source.item_ids, source.users, source.items, source.times)
    if isinstance(source, list | tuple):
        with naming(source):
            return _listed_pairs(source, Options(time_format=time_format))
    wanted = {"user": user_column, "item": item_column, "time": time_column}
    columns = {role: at for role in ROLES if (at := wanted.get(role, "none")) is not None}
    options = Options(
        columns, time_format=time_format, layout="table", encoding=encoding, sheet=sheet
    )
    with open_table(source, options, threads) as (table, workspace):
        return _table_pairs(table, options, workspace)


def _table_pairs(table: Table, options: Options, workspace: Workspace) -> Pairs:
    columns, notes = choose_columns(table, options, workspace), workspace.notes
    columns |= clock_beside(table, columns)
    others = set(range(len(column_names(table, workspace)))) - set(columns.values())
    columns |= {f"other{index}": index for index in others}
    cells, is_header = load_cells(table, columns, [columns["user"], columns["item"]], workspace)
    keep = ~is_empty(cells)
    for skipped, what in ((~keep & ~is_header, "Empty rows"), (is_header, "Repeated headers")):
        if count := np.count_nonzero(skipped):
            notes.append(f"{what} that were skipped: {count:,}.")
    user_ids, users = _with_empty_id(cells["user"], keep, notes)
    item_ids, items = _with_empty_id(cells["item"], keep, notes)
    times = None
    if "time" in cells and cells["time"].filled.any():
        times = read_times(cells["time"], options.time_format, notes, cells.get("clock"))[0][keep]
    return Pairs(user_ids, item_ids, users, items, times, tuple(notes))


def _with_empty_id(cells: Cells, keep: np.ndarray, notes: list[str]) -> tuple[Ids, np.ndarray]:
    ids, codes = cells.ids(cells.role, notes)
    codes = codes[keep]
    if empty := np.count_nonzero(codes < 0):
        notes.append(f"Pairs with no {cells.role} in {cells.name}: {empty:,}.")
        return ids.subset(np.arange(-1, len(ids))), codes + 1
    return ids, codes


def _listed_pairs(rows: Sequence[Any], options: Options) -> Pairs:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple) or len(row) not in (2, 3):
            raise KinrecError(
                f"entry {number} is {shown(row)}. Give (user, item) or (user, item, time) in each."
            )
    notes: list[str] = []
    user_ids, users = numbered([_text(row[0]) for row in rows])
    item_ids, items = numbered([_text(row[1]) for row in rows])
    times = _listed_times([row[2] if len(row) > 2 else None for row in rows], options, notes)
    return Pairs(user_ids, item_ids, users, items, times, tuple(notes))


def _text(value: object) -> str:
    is_missing = not isinstance(value, str) and str(value) in ("None", "nan", "NaT", "<NA>")
    return "" if is_missing else as_id(value)


def _listed_times(times: list[Any], options: Options, notes: list[str]) -> np.ndarray | None:
    texts = list(map(_text, times))
    if not any(texts):
        return None
    seconds = [_seconds(time) if text else np.nan for time, text in zip(times, texts, strict=True)]
    if options.time_format is None and None not in seconds:
        return np.array(seconds)
    with open_workspace() as workspace:
        query = "CREATE TABLE cells AS SELECT nullif(unnest(?::VARCHAR[]), '') AS time"
        workspace.database.execute(query, [texts])
        table = Table("FROM cells", None, lambda row: f"entry {row + 1}")
        cells = Cells(workspace.database, table, "time", "the times")
        return read_times(cells, options.time_format, notes)[0]


def _seconds(time: Any) -> float | None:
    """The seconds of a time that can mean only one thing, and so needs no database."""
    if isinstance(time, str) and time[4:5] == time[7:8] == "-":
        try:
            time = datetime.fromisoformat(time)
        except ValueError:
            return None
    if isinstance(time, datetime):
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    low, high = PLAIN_SECONDS
    return float(time) if isinstance(time, Real) and low <= float(time) < high else None
