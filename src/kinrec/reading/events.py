"""The one path from a table to a log."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kinrec.data.attributes import Attribute
from kinrec.data.ids import Ids
from kinrec.data.log import ANONYMOUS, Log, Reading
from kinrec.errors import KinrecError, NoRowsError
from kinrec.reading.cells import Cells, empty_rows, is_empty, load_cells
from kinrec.reading.columns import choose_columns, clock_beside, column_names, locate, plain_name
from kinrec.reading.context import CLOCK_COLUMNS, clock_column
from kinrec.reading.event_types import find_goal, with_types
from kinrec.reading.kinds import Column, given_kind
from kinrec.reading.options import Options
from kinrec.reading.table import Table, Workspace
from kinrec.reading.times import read_times
from kinrec.reading.titles import with_titles
from kinrec.reading.values import read_values

_ID_ROLES = "user", "item", "order"
# Distinct ids, and each row's index into them or -1.
_Coded = tuple[Ids, np.ndarray]


def table_log(table: Table, options: Options, workspace: Workspace) -> Log:
    """The table's events, with only the columns filled in of its `reading`."""
    columns = choose_columns(table, options, workspace)
    names = {role: table.name(index) for role, index in columns.items()}
    context = _context_columns(table, options, workspace)
    extra = {f"context{index}": index for index in context if isinstance(index, int)}
    keys = [columns["user" if "user" in columns else "order"], columns["item"]]
    taken = columns | extra | clock_beside(table, columns)
    cells, is_header = load_cells(table, taken, keys, workspace)
    if not len(is_header):
        raise NoRowsError("it has no rows. Give a table with data in it.")
    ids = {role: cells[role].ids(role, workspace.notes) for role in _ID_ROLES if role in cells}
    keep = _kept_rows(cells, ids, is_header, workspace)
    for role in ("time", "value"):
        if role in cells and (empty := keep.sum() - cells[role].filled.sum()):
            workspace.notes.append(f"Events with no {role} in {names[role]}: {empty:,}.")
            if empty == keep.sum():
                del cells[role], names[role]
    times = time_format = values = kind = None
    zero_is_unrated = False
    if "time" in cells:
        times, time_format = read_times(
            cells["time"], options.time_format, workspace.notes, cells.get("clock")
        )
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
    ids = {role: (each, codes[keep]) for role, (each, codes) in ids.items()}
    user_ids, users = _users(ids, names, workspace.notes)
    item_ids, items = _used(*ids["item"])
    orders = None
    if "order" in ids and len(ids["order"][0]):
        order_ids, codes = ids["order"]
        orders = np.append(cells["order"].hashes(order_ids), np.uint64(0))[codes]
    log = Log(
        user_ids,
        item_ids,
        users,
        items,
        times,
        values,
        kind,
        options.positive_from,
        zero_is_unrated,
        reading=Reading(columns=names, time_format=time_format),
        orders=orders if orders is not None and orders.any() else None,
        context=tuple(_read_context(table, context, keep, times, options, workspace)),
    )
    if "title" in cells:
        log = with_titles(log, cells["title"], keep)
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


def _kept_rows(
    cells: dict[str, Cells], ids: dict[str, _Coded], is_header: np.ndarray, workspace: Workspace
) -> np.ndarray:
    """Mark the rows that are events, and count the others by reason."""
    has_user = np.any([codes >= 0 for role, (_, codes) in ids.items() if role != "item"], axis=0)
    keep = has_user & (ids["item"][1] >= 0)
    if not keep.any():
        raise KinrecError(
            "no row has both a user and an item. Check the data, --user-column and --item-column."
        )
    if not keep.all():
        empty = is_empty(cells)
        reasons = {
            "empty row": empty & ~is_header,
            "no user": ~has_user & ~empty,
            "no item": has_user & ~keep,
            "repeated header": is_header,
        }
        for reason, rows in reasons.items():
            workspace.leave_out(reason, int(np.count_nonzero(rows)))
        empty_rows(cells, ~keep)
    return keep


def _users(ids: dict[str, _Coded], names: dict[str, str], notes: list[str]) -> _Coded:
    """An order stands for the user of an event that has none."""
    user_ids, users = _used(*ids.get("user", (Ids.of([]), np.full_like(ids["item"][1], -1))))
    if not (is_anonymous := users < 0).any():
        return user_ids, users
    notes.append(
        f"Events with no user, whose order in {names['order']} stands for one:"
        f" {np.count_nonzero(is_anonymous):,}."
    )
    order_ids, orders = ids["order"]
    order_ids, orders = _used(order_ids, orders[is_anonymous])
    users[is_anonymous] = len(user_ids) + orders
    return Ids.of([*user_ids.tolist(), *(ANONYMOUS + each for each in order_ids.tolist())]), users


def _used(ids: Ids, codes: np.ndarray) -> _Coded:
    """Only the ids that some code names."""
    is_used = np.zeros(len(ids) + 1, bool)
    is_used[codes] = True
    numbering = np.cumsum(is_used, dtype=np.int32) - 1
    numbering[-1] = -1
    return ids.subset(np.flatnonzero(is_used[:-1])), numbering[codes]
