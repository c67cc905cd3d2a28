"""Sources whose columns have types: data frames, Arrow tables and sparse matrices."""

from __future__ import annotations

import json
import sys
from typing import Any

import numpy as np

from kinrec.data.ids import as_id
from kinrec.errors import KinrecError, NoRowsError
from kinrec.reading.options import Options
from kinrec.reading.table import Table, Workspace


def frame_table(source: Any, options: Options, workspace: Workspace) -> Table:
    # A library that made the source is loaded already, so none is imported here.
    pandas, polars, sparse = map(sys.modules.get, ("pandas", "polars", "scipy.sparse"))
    if sparse and sparse.issparse(source) and not options.describes:
        return _matrix_table(source, workspace)
    if pandas and isinstance(source, pandas.DataFrame):
        return _pandas_table(source, pandas, workspace)
    if polars and isinstance(source, polars.LazyFrame):
        source = source.collect()
    if not hasattr(source, "__arrow_c_stream__"):
        raise KinrecError(
            "it is not a kind of log or table. Give a path, a pandas, Polars or Arrow table,"
            " or for a log a SciPy sparse matrix."
        )
    workspace.database.register("frame", ArrowStream(source))
    return typed_table("frame", workspace)


def typed_table(relation: str, workspace: Workspace) -> Table:
    names = workspace.database.sql(f"FROM {relation}").columns
    # Renaming by position keeps the source's own names out of every query.
    columns = ", ".join(f"c{index}" for index in range(len(names)))
    return Table(f"FROM {relation} AS source({columns})", names)


class ArrowStream:
    """Hides a table's type from DuckDB, which would convert it or import pandas for it."""

    def __init__(self, source: Any) -> None:
        self._source = source

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._source.__arrow_c_stream__(requested_schema)


def _pandas_table(frame: Any, pandas: Any, workspace: Workspace) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    if frame.empty:
        raise NoRowsError("it has no rows. Give a table with data in it.")
    columns = {}
    for index, (_, column) in enumerate(frame.reset_index(drop=True).items()):
        is_mixed = column.dtype == object and pandas.api.types.infer_dtype(column) != "string"
        # DuckDB spells a 42.0 among other objects as it is, and has no type for the rest.
        if is_mixed or str(column.dtype).startswith(("period", "interval", "complex", "Sparse")):
            column = column.astype(object).map(_as_text, na_action="ignore")
        columns[f"c{index}"] = column
    workspace.database.register("frame", pandas.DataFrame(columns, copy=False))
    is_numbered = list(frame.columns) == list(range(len(columns)))
    return Table("FROM frame", None if is_numbered else list(map(str, frame.columns)))


def _as_text(cell: object) -> str:
    if isinstance(cell, list | tuple | set | np.ndarray):
        return json.dumps([as_id(member) for member in cell if member is not None])
    return as_id(cell)


def _matrix_table(matrix: Any, workspace: Workspace) -> Table:
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise KinrecError("give a matrix of real numbers with users as rows and items as columns.")
    entries = matrix.tocoo()
    # Block formats store zeros as padding, so a stored zero cannot mean an event.
    is_event = entries.data != 0
    workspace.leave_out("stored zero", len(is_event) - is_event.sum())
    users, items = entries.row[is_event], entries.col[is_event]
    values = entries.data[is_event].astype(np.float64)
    workspace.database.register("frame", {"c0": users, "c1": items, "c2": values})
    return Table(
        "FROM frame", ["user", "item", "value"], lambda at: f"entry ({users[at]}, {items[at]})"
    )
