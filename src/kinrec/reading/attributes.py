"""`read_attributes`: a table with a row for each user or each item."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import numpy as np

from kinrec.data.attributes import Attributes
from kinrec.data.ids import Ids, Texts
from kinrec.errors import KinrecError
from kinrec.reading.cells import Cells, load_cells
from kinrec.reading.columns import choose_id, choose_title, column_names
from kinrec.reading.kinds import Column, given_kind, names_column
from kinrec.reading.options import Options
from kinrec.reading.sources import open_table, source_name
from kinrec.reading.table import listed


def read_attributes(
    source: object,
    role: Literal["user", "item"],
    *,
    id_column: str | int | None = None,
    kinds: Mapping[str, str] | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    threads: int | None = None,
) -> Attributes:
    """Read what is known of users or items. Its `notes` say how each column was taken.

    Args:
        source: A file or a table, as for `read`. An `Attributes` is returned as is.
        role: Whom the rows describe, "user" or "item".
        id_column: A name, or a position from 1.
        kinds: "category", "list", "number", "text" or "none" for some columns, by name.

    Raises:
        KinrecError: The source cannot be read, or is ambiguous without an option.
    """
    if isinstance(source, Attributes):
        return source
    options = Options(
        {} if id_column is None else {role: id_column},
        layout="table",
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        describes=role,
        kinds=kinds or {},
    )
    attributes, names = load_attributes(source, options, threads)
    check_kinds_apply(options.kinds, names)
    return attributes


def load_attributes(
    source: object, options: Options, threads: int | None, log_column: str | None = None
) -> tuple[Attributes, list[str]]:
    """The attributes, and the names of all columns but the id's, dropped ones too."""
    with open_table(source, options, threads) as (table, workspace):
        key = choose_id(table, options, workspace, log_column)
        workspace.notes.insert(
            0, f"The {options.describes}s in {source_name(source)} have ids in {table.name(key)}."
        )
        indices = range(len(column_names(table, workspace)))
        columns = {f"a{index}": index for index in indices}
        loaded, _ = load_cells(table, columns, [key, *indices[:2]], workspace)
        cells = dict(enumerate(loaded.values()))
        ids, rows = _last_rows(cells.pop(key), options.describes or "", workspace.notes)
        if table.names and not table.names[0] and cells.pop(0, None):
            workspace.notes.append("Column 1 has no name, and was dropped as row numbers.")
        title = choose_title(table, list(cells))
        attributes, titles = [], None
        # JSON gives its columns no order, so only their names can.
        for index in sorted(cells, key=table.name if table.names else int):
            kind = given_kind(options.kinds, table.name(index))
            column = Column(cells[index], rows, workspace.notes)
            attribute = column.attribute(
                kind or ("text" if index == title else None), options.decimal
            )
            if attribute:
                attributes.append(attribute)
                if title is None and not table.names and attribute.kind == "text":
                    title = index
            if index == title and any(texts := column.texts()):
                titles = Texts.of(texts)
                workspace.notes.append(f"The titles are those in {table.name(index)}.")
        names = [each.name for each in cells.values()]
        return Attributes(ids, tuple(attributes), titles, tuple(workspace.notes)), names


def check_kinds_apply(kinds: Mapping[str, str], names: list[str]) -> None:
    for key in kinds:
        if not any(names_column(key, name) for name in names):
            raise KinrecError(
                f"--attribute names {key!r}, which is no column of --items, --users or"
                f" --context-column. Give one of theirs: {listed(names) or 'there are none'}."
            )


def _last_rows(cells: Cells, role: str, notes: list[str]) -> tuple[Ids, np.ndarray]:
    """The ids, and the last row of each."""
    ids, codes = cells.ids(role, notes)
    if not len(ids):
        raise KinrecError(f"no row has an id in {cells.name}. Give a table with ids.")
    filled = np.flatnonzero(codes >= 0)
    rows = np.zeros(len(ids), np.int64)
    np.maximum.at(rows, codes[filled], filled)
    if unnamed := len(codes) - len(filled):
        notes.append(f"Rows without an id, which were left out: {unnamed:,}.")
    if repeated := len(filled) - len(ids):
        notes.append(f"Rows that a later row with the same id replaced: {repeated:,}.")
    return ids, rows
