"""The one path from a table to a log."""

from __future__ import annotations

import re

import numpy as np

from kinrec.data.ids import Ids, Texts
from kinrec.data.log import Log, Reading
from kinrec.errors import KinrecError
from kinrec.reading.cells import Cells
from kinrec.reading.columns import choose_columns
from kinrec.reading.limits import MAX_ID_LENGTH, check_rows
from kinrec.reading.options import Options
from kinrec.reading.table import Table, Workspace, literal, shown
from kinrec.reading.times import read_times
from kinrec.reading.values import read_values

_REASONS = ("empty row", "no user", "no item", "repeated header")
_FRACTIONAL = re.compile(r"FLOAT|DOUBLE|DECIMAL\([\d, ]+\)")
_SCALAR = re.compile(r"U?[A-Z]*INT(EGER)?|BOOLEAN|DATE|TIMESTAMP[A-Z_ ]*")


def table_log(table: Table, options: Options, workspace: Workspace) -> Log:
    """The table's events, with only the columns filled in of its `reading`."""
    columns = choose_columns(table, options, workspace)
    names = {
        role: table.names[index] if table.names else f"column {index + 1}"
        for role, index in columns.items()
    }
    keep = _load_cells(table, columns, workspace)
    cells = {role: Cells(workspace.database, table, role, name) for role, name in names.items()}
    for role in ("time", "value"):
        if role in cells and (empty := keep.sum() - cells[role].filled.sum()):
            workspace.notes.append(f"Events with no {role} in {names[role]}: {empty:,}.")
            if empty == keep.sum():
                del cells[role], names[role]
    times = values = kind = None
    zero_is_unrated = False
    if "time" in cells:
        times = read_times(cells["time"], options.time_format, workspace.notes)[keep]
    if "value" in cells:
        values, kind, zero_is_unrated = read_values(cells["value"], options, workspace.notes)
        values = values[keep]
    elif options.value_kind:
        raise KinrecError("--value-kind needs values. Give --value-column, or leave it out.")
    if options.positive_from is not None and kind != "rating":
        raise KinrecError(
            "--positive-from needs ratings. Give --value-column or --value-kind, or leave it out."
        )
    user_ids, users = _read_ids(cells["user"], workspace.notes)
    item_ids, items = _read_ids(cells["item"], workspace.notes)
    return Log(
        user_ids,
        item_ids,
        users[keep],
        items[keep],
        times,
        values,
        kind,
        options.positive_from,
        zero_is_unrated,
        _read_titles(workspace) if "title" in cells else None,
        Reading(columns=names),
    )


def _load_cells(table: Table, columns: dict[str, int], workspace: Workspace) -> np.ndarray:
    """Fill the table `cells` in one scan, count the rows left out, and mark the others."""
    types = workspace.database.sql(table.query).types
    taken = {
        role: _cell(f"c{index}", str(types[index]), as_text=role not in ("time", "value"))
        for role, index in columns.items()
        if role not in ("order", "event")
    }
    is_header = " AND ".join(
        f'"{role}" = {literal(table.names[columns[role]])}' if table.names else "false"
        for role in ("user", "item")
    )
    is_empty = " AND ".join(f'"{role}" IS NULL' for role in taken)
    workspace.database.execute(
        f"""CREATE TABLE cells AS
        SELECT reason, {", ".join(f'if(reason = 0, "{role}", NULL) AS "{role}"' for role in taken)}
        FROM (
            SELECT *, CASE WHEN {is_empty} THEN 1 WHEN "user" IS NULL THEN 2
                WHEN item IS NULL THEN 3 WHEN {is_header} THEN 4 ELSE 0 END::TINYINT AS reason
            FROM (
                SELECT {", ".join(f'{cell} AS "{role}"' for role, cell in taken.items())}
                FROM ({table.query})))"""
    )
    reasons = np.asarray(
        workspace.database.execute("SELECT reason FROM cells").fetchnumpy()["reason"]
    )
    check_rows(len(reasons))
    for code, reason in enumerate(_REASONS, 1):
        workspace.leave_out(reason, int(np.count_nonzero(reasons == code)))
    if reasons.all():
        raise KinrecError(
            "no row has both a user and an item. Check the data, --user-column and --item-column."
        )
    return reasons == 0


def _cell(column: str, sql_type: str, as_text: bool) -> str:
    """SQL for a cell, NULL where it is empty. As text, numbers are spelled as `as_id` does."""
    if _FRACTIONAL.fullmatch(sql_type):
        whole = f"CASE WHEN {column} = trunc({column}) THEN try_cast({column} AS HUGEINT) END"
        cell = f"coalesce(({whole})::VARCHAR, {column}::VARCHAR)" if as_text else column
        return f"CASE WHEN NOT isnan({column}) THEN {cell} END"
    if _SCALAR.fullmatch(sql_type) and not as_text:
        return column
    return f"nullif({column}::VARCHAR, '')"


def _read_ids(cells: Cells, notes: list[str]) -> tuple[Ids, np.ndarray]:
    cells.refuse_any(
        cells.fetch(f"coalesce(strlen(cell) > {MAX_ID_LENGTH}, false)"),
        f"is over the limit of {MAX_ID_LENGTH:,} bytes for an id. Check --{cells.role}-column.",
    )
    # DuckDB sorts text by its UTF-8 bytes, which is code point order.
    distinct = f"SELECT DISTINCT cell FROM {cells.query} WHERE cell IS NOT NULL ORDER BY cell"
    cells.database.execute(f"CREATE TYPE {cells.role}_id AS ENUM ({distinct})")
    ((ids,),) = cells.database.execute(f"SELECT enum_range(NULL::{cells.role}_id)").fetchall()
    if all(text[0] == "[" and text[-1] == "]" for text in ids):
        raise KinrecError(
            f"{cells.name} holds lists, such as {shown(ids[0])}. Give a row for each event."
        )
    if all(text.endswith(".0") for text in ids):
        notes.append(f"Every id in {cells.name} ends in .0, and is kept so: {ids[0]}.")
    return Ids.of(ids), cells.fetch(f"coalesce(enum_code(cell::{cells.role}_id), 0)::INTEGER")


def _read_titles(workspace: Workspace) -> Texts:
    """Each item's most frequent title, as shops also write remarks in that column."""
    titles = workspace.database.execute(
        """SELECT coalesce(first(title ORDER BY title IS NULL, uses DESC, title), '') FROM (
            SELECT item, title, count(*) AS uses FROM cells WHERE reason = 0 GROUP BY item, title
        ) GROUP BY item ORDER BY item"""
    ).fetchall()
    return Texts.of(title for (title,) in titles)
