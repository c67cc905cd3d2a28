"""The one path from a table to a log."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kinrec.data.attributes import Attribute, Attributes
from kinrec.data.ids import Ids, Texts
from kinrec.data.log import ANONYMOUS, Log, Reading
from kinrec.errors import KinrecError, NoRowsError
from kinrec.reading.cells import Cells, cell_sql, header_sql
from kinrec.reading.columns import choose_columns, column_names, locate, plain_name
from kinrec.reading.context import CLOCK_COLUMNS, clock_column
from kinrec.reading.event_types import find_goal, with_types
from kinrec.reading.kinds import Column, given_kind
from kinrec.reading.limits import check_rows
from kinrec.reading.options import Options
from kinrec.reading.table import Table, Workspace, literal
from kinrec.reading.times import read_times
from kinrec.reading.values import read_values

_REASONS = ("empty row", "no user", "no item", "repeated header")


def table_log(table: Table, options: Options, workspace: Workspace) -> Log:
    """The table's events, with only the columns filled in of its `reading`."""
    columns = choose_columns(table, options, workspace)
    names = {role: table.name(index) for role, index in columns.items()}
    context = _context_columns(table, options, workspace)
    extra = {f"context{index}": index for index in context if isinstance(index, int)}
    keep = _load_cells(table, columns | extra, workspace)
    cells = {role: Cells(workspace.database, table, role, name) for role, name in names.items()}
    for role in ("time", "value"):
        if role in cells and (empty := keep.sum() - cells[role].filled.sum()):
            workspace.notes.append(f"Events with no {role} in {names[role]}: {empty:,}.")
            if empty == keep.sum():
                del cells[role], names[role]
    times = time_format = values = kind = None
    zero_is_unrated = False
    if "time" in cells:
        times, time_format = read_times(cells["time"], options.time_format, workspace.notes)
        times = times[keep]
    if "value" in cells:
        values, kind, zero_is_unrated = read_values(cells["value"], options, workspace.notes)
        values = values[keep]
    elif options.value_kind:
        raise KinrecError("--value-kind needs values. Give --value-column, or leave it out.")
    if options.positive_from is not None and kind != "rating":
        raise KinrecError(
            "--positive-from needs ratings. Give --value-column or --value-kind, or leave it out."
        )
    user_cells = Cells(workspace.database, table, "user", names.get("user") or names["order"])
    user_ids, users = user_cells.ids(workspace.notes)
    item_ids, items = cells["item"].ids(workspace.notes)
    orders = cells["order"].hashes()[keep] if "order" in cells else None
    if anonymous := np.count_nonzero(users >= bisect_left(user_ids, ANONYMOUS)):
        workspace.notes.append(
            f"Events with no user, whose order in {names['order']} stands for one: {anonymous:,}."
        )
    log = Log(
        Ids.of(user_ids),
        Ids.of(item_ids),
        users[keep],
        items[keep],
        times,
        values,
        kind,
        options.positive_from,
        zero_is_unrated,
        _read_titles(workspace) if "title" in cells else None,
        Reading(columns=names, time_format=time_format),
        orders if orders is not None and orders.any() else None,
        context=tuple(_read_context(table, context, keep, times, options, workspace)),
    )
    if log.titles is not None and log.times is not None:
        log = replace(log, early_titles=_early_titles(log, np.flatnonzero(keep), workspace))
    if "event" in cells:
        return with_types(log, cells["event"], keep, options, workspace.notes)
    if options.goal is not None:
        find_goal(options.goal, ())
    return log


def _context_columns(table: Table, options: Options, workspace: Workspace) -> list[int | str]:
    """The index of each context column, or the name of one that the times give."""
    names = column_names(table, workspace)
    derived = CLOCK_COLUMNS.keys() - set(map(plain_name, names))
    found = (
        name
        if (name := plain_name(str(wanted))) in derived
        else locate("context", wanted, names, "--context-column")
        for wanted in options.context
    )
    return list(dict.fromkeys(found))


def _read_context(
    table: Table,
    context: list[int | str],
    keep: np.ndarray,
    times: np.ndarray | None,
    options: Options,
    workspace: Workspace,
) -> Iterator[Attribute]:
    for index in context:
        if isinstance(index, str):
            workspace.notes.append(f"The {index} of each event is that of its time, in UTC.")
            yield clock_column(index, times)
            continue
        cells = Cells(workspace.database, table, f"context{index}", table.name(index))
        column = Column(cells, np.flatnonzero(keep), workspace.notes)
        if attribute := column.attribute(given_kind(options.kinds, cells.name), options.decimal):
            yield attribute


def _load_cells(table: Table, columns: dict[str, int], workspace: Workspace) -> np.ndarray:
    """Fill the table `cells` in one scan, count the rows left out, and mark the others."""
    types = workspace.database.sql(table.query).types
    taken = {
        role: cell_sql(index, types, as_text=role not in ("time", "value"))
        for role, index in columns.items()
    }
    if "order" in taken:
        basket = f"{literal(ANONYMOUS)} || {taken['order']}"
        taken["user"] = f"coalesce({taken.get('user', 'NULL')}, {basket})"
    who = "user" if "user" in columns else "order"
    is_header = header_sql(table, types, [columns[who], columns["item"]])
    is_empty = " AND ".join(f'"{role}" IS NULL' for role in taken)
    workspace.database.execute(
        f"""CREATE TABLE cells AS
        SELECT reason, {", ".join(f'if(reason = 0, "{role}", NULL) AS "{role}"' for role in taken)}
        FROM (
            SELECT *, CASE WHEN {is_empty} THEN 1 WHEN "user" IS NULL THEN 2
                WHEN item IS NULL THEN 3 WHEN is_header THEN 4 ELSE 0 END::TINYINT AS reason
            FROM (
                SELECT {", ".join(f'{cell} AS "{role}"' for role, cell in taken.items())},
                    {is_header} AS is_header
                FROM ({table.query})))"""
    )
    reasons = np.asarray(
        workspace.database.execute("SELECT reason FROM cells").fetchnumpy()["reason"]
    )
    check_rows(len(reasons))
    for code, reason in enumerate(_REASONS, 1):
        workspace.leave_out(reason, int(np.count_nonzero(reasons == code)))
    if not len(reasons):
        raise NoRowsError("it has no rows. Give a table with data in it.")
    if reasons.all():
        raise KinrecError(
            "no row has both a user and an item. Check the data, --user-column and --item-column."
        )
    return reasons == 0


def _early_titles(log: Log, rows: np.ndarray, workspace: Workspace) -> Attributes | None:
    """Models learn from these, as a title from after a split must not reach its training part."""
    assert log.times is not None
    assert log.titles is not None
    times, starts = np.nan_to_num(log.times, nan=-np.inf), np.full(len(log.item_ids), np.inf)
    np.minimum.at(starts, log.items, times)
    workspace.database.register("firsts", {"row": rows[times == starts[log.items]]})
    found = workspace.database.execute(
        """SELECT coalesce(min(title), '') FROM cells WHERE rowid IN (SELECT row FROM firsts)
        GROUP BY item ORDER BY item"""
    ).fetchall()
    titles = Texts.of(title for (title,) in found)
    changed = np.flatnonzero(titles.array != log.titles.array)
    return (
        Attributes(log.item_ids.subset(changed), (), titles.subset(changed))
        if len(changed)
        else None
    )


def _read_titles(workspace: Workspace) -> Texts:
    """Each item's most frequent title, as shops also write remarks in that column."""
    titles = workspace.database.execute(
        """SELECT coalesce(first(title ORDER BY title IS NULL, uses DESC, title), '') FROM (
            SELECT item, title, count(*) AS uses FROM cells WHERE reason = 0 GROUP BY item, title
        ) GROUP BY item ORDER BY item"""
    ).fetchall()
    return Texts.of(title for (title,) in titles)
