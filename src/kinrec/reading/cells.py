"""The chosen columns of a table, and how each becomes ids or numbers or is refused."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from kinrec.data.ids import Ids
from kinrec.errors import KinrecError
from kinrec.reading.frames import ArrowStream
from kinrec.reading.limits import MAX_ID_LENGTH, check_rows
from kinrec.reading.spelling import NO_NUMBER, ROUNDED, SUSPECT, plain_ids
from kinrec.reading.table import Table, Workspace, literal, shown

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FRACTIONAL = re.compile(r"FLOAT|DOUBLE|DECIMAL\([\d, ]+\)")
_SCALAR = re.compile(r"U?[A-Z]*INT(EGER)?|BOOLEAN|DATE|TIMESTAMP[A-Z_ ]*")
_NUMERIC_ROLES = "time", "clock", "value"


def load_cells(
    table: Table, columns: dict[str, int], keys: list[int], workspace: Workspace
) -> tuple[dict[str, Cells], np.ndarray]:
    """Copy some columns in one scan. Also returns which rows repeat the header in `keys`."""
    database = workspace.database
    types = list(map(str, database.sql(table.query).types))
    is_header = "false"
    if table.names and all(types[index] == "VARCHAR" for index in keys):
        is_header = " AND ".join(f"c{index} = {literal(table.names[index])}" for index in keys)
    taken = [
        f'{_cell_sql(f"c{index}", types[index], role in _NUMERIC_ROLES)} AS "{role}"'
        for role, index in columns.items()
    ]
    database.execute(
        f"""CREATE TABLE cells AS SELECT coalesce({is_header}, false) AS is_header,
        {", ".join(taken)} FROM ({table.query})"""
    )
    cells = {role: Cells(database, table, role, table.name(at)) for role, at in columns.items()}
    is_repeat = Cells(database, table, "is_header", "").fetch("cell")
    check_rows(len(is_repeat))
    empty_rows(cells, is_repeat)
    return cells, is_repeat


def empty_rows(cells: dict[str, Cells], is_dropped: np.ndarray) -> None:
    """Empty these rows' cells, so that nothing in them is refused."""
    if cells and is_dropped.any():
        database = next(iter(cells.values())).database
        database.register("dropped", {"row": np.flatnonzero(is_dropped)})
        emptied = ", ".join(f'"{each.role}" = NULL' for each in cells.values())
        database.execute(f"UPDATE cells SET {emptied} WHERE rowid IN (FROM dropped)")


def is_empty(cells: dict[str, Cells]) -> np.ndarray:
    return np.all([each.fetch("cell IS NULL") for each in cells.values()], axis=0)


def numbered(texts: list[str]) -> tuple[Ids, np.ndarray]:
    """The distinct texts in order, and each one's index into them."""
    codes = {text: code for code, text in enumerate(sorted(set(texts)))}
    return Ids.of(codes), np.array([codes[text] for text in texts], np.int32)


def _cell_sql(column: str, sql_type: str, is_numeric: bool) -> str:
    """SQL for a cell, NULL where it is empty. As text, numbers are spelled as `as_id` does."""
    if _FRACTIONAL.fullmatch(sql_type):
        whole = f"CASE WHEN {column} = trunc({column}) THEN try_cast({column} AS HUGEINT) END"
        cell = column if is_numeric else f"coalesce(({whole})::VARCHAR, {column}::VARCHAR)"
        return f"CASE WHEN NOT isnan({column}) THEN {cell} END"
    if sql_type.endswith("]"):
        return f"to_json({column})::VARCHAR"
    text = f"{column}::VARCHAR"
    if not is_numeric:
        return f"nullif({text}, '')"
    if _SCALAR.fullmatch(sql_type):
        return column
    missing = ", ".join(map(literal, ["", *NO_NUMBER]))
    return f"""CASE WHEN {text} >= '0' AND {text} < ':' THEN {text}
        WHEN lower(trim({text})) NOT IN ({missing}) THEN {text} END"""


@dataclass(frozen=True)
class Cells:
    """A role's column of the table `cells`. It is NULL where empty, and in rows left out."""

    database: DuckDBPyConnection
    table: Table
    role: str
    name: str

    def __len__(self) -> int:
        return self.database.execute("SELECT count(*) FROM cells").fetchall()[0][0]

    @property
    def query(self) -> str:
        return f'(SELECT rowid AS row, "{self.role}" AS cell FROM cells)'

    @cached_property
    def type(self) -> str:
        return str(self.database.sql(f"SELECT cell FROM {self.query}").types[0])

    @cached_property
    def filled(self) -> np.ndarray:
        return self.fetch("cell IS NOT NULL")

    def fetch(self, expression: str) -> np.ndarray:
        query = f"SELECT {expression} AS result FROM {self.query}"
        return np.asarray(self.database.execute(query).fetchnumpy()["result"])

    def numbers(self, expression: str) -> np.ndarray:
        """An expression of `cell` for every row, NaN where it gives NULL."""
        return self.fetch(f"coalesce(({expression})::DOUBLE, 'nan')")

    def sample(self) -> list[str]:
        """The first cells that are not empty."""
        query = f"SELECT cell::VARCHAR FROM {self.query} WHERE cell IS NOT NULL LIMIT 1000"
        return [cell for (cell,) in self.database.execute(query).fetchall()]

    def parse(self, parts: str, *expressions: str) -> list[np.ndarray]:
        """Like `numbers` for costly expressions of `parts`, worked out once a distinct cell."""
        texts, codes = self._encoded()
        self._register(texts)
        numbers = (
            f"coalesce(({sql})::DOUBLE, 'nan') AS n{at}" for at, sql in enumerate(expressions)
        )
        found = self.database.execute(
            f"""SELECT {", ".join(numbers)}
            FROM (SELECT {parts} AS parts FROM (SELECT nullif(cell, '') AS cell FROM texts))"""
        ).fetchnumpy()
        return [np.asarray(each)[codes] for each in found.values()]

    def distinct(self) -> tuple[Ids, np.ndarray]:
        """The distinct cells in order, and each row's index into them, -1 where it is empty."""
        from pyarrow.compute import sort_indices

        texts, codes = self._encoded()
        # Arrow sorts text by its UTF-8 bytes, which is code point order.
        order = sort_indices(texts)
        _, offsets, utf8 = texts.take(order).buffers()
        starts = np.frombuffer(offsets, np.int64, len(texts) + 1)
        empty = int(len(texts) > 0 and starts[1] == 0)
        ranks = np.empty(len(texts), np.int32)
        ranks[np.from_dlpack(order).astype(np.int64)] = np.arange(len(texts)) - empty
        ids = Ids(np.frombuffer(utf8, np.uint8, starts[-1]).copy(), starts[empty:].copy())
        return ids, ranks[codes]

    def ids(self, role: str, notes: list[str]) -> tuple[Ids, np.ndarray]:
        """Like `distinct`, for cells that have to be ids."""
        from pyarrow.compute import match_substring_regex

        ids, codes = self.distinct()
        self.refuse_any(
            np.append(np.diff(ids.offsets) > MAX_ID_LENGTH, False)[codes],
            f"is over the limit of {MAX_ID_LENGTH:,} bytes for an id. Check that it is the column.",
        )
        if len(ids) and all(ids[at][0] + ids[at][-1] == "[]" for at in range(len(ids))):
            raise KinrecError(
                f"{self.name} holds lists, such as {shown(ids[0])}. Give a row for each event."
            )
        if match_substring_regex(ids.to_arrow(), SUSPECT).true_count:
            return self._respelled(ids.tolist(), role, codes, notes)
        return ids, codes

    def hashes(self, ids: Ids) -> np.ndarray:
        """The first 64 bits of each id's MD5, which no version changes. None is 0."""
        self._register(ids.to_arrow())
        query = "SELECT greatest(('0x' || left(md5(cell), 16))::UBIGINT, 1) AS hash FROM texts"
        return np.asarray(self.database.execute(query).fetchnumpy()["hash"], np.uint64)

    def _encoded(self) -> tuple[Any, np.ndarray]:
        """The distinct cells as an Arrow array in no order, and each row's index into them."""
        query = f"SELECT coalesce(cell::VARCHAR, '') FROM {self.query}"
        encoded = self.database.sql(query).to_arrow_table()[0].dictionary_encode().combine_chunks()
        # Arrow's own `to_numpy` would import pandas.
        return encoded.dictionary, np.from_dlpack(encoded.indices)

    def _register(self, texts: Any) -> None:
        from pyarrow import RecordBatch

        self.database.register("texts", ArrowStream(RecordBatch.from_arrays([texts], ["cell"])))

    def _respelled(
        self, written: list[str], role: str, codes: np.ndarray, notes: list[str]
    ) -> tuple[Ids, np.ndarray]:
        is_rounded = np.array([*(bool(ROUNDED.fullmatch(text)) for text in written), False])[codes]
        # A stray one is junk, like those that any large log has.
        if is_rounded.mean() > 0.01:
            self.refuse_any(
                is_rounded,
                "is an id that a spreadsheet has rounded. Export that column again as text.",
            )
        plain = plain_ids(written, role)
        if changed := [(old, new) for old, new in zip(written, plain, strict=True) if old != new]:
            old, new = changed[0]
            notes.append(f"In {self.name}, {shown(old)} and its like were read as {shown(new)}.")
        ids, numbering = numbered(["", *plain])
        return ids.subset(np.arange(1, len(ids))), numbering[codes + 1] - 1

    def failures(self, numbers: np.ndarray) -> np.ndarray:
        return self.filled & ~np.isfinite(numbers)

    def settle(self, readings: list[np.ndarray], invalid: str, ambiguous: str) -> np.ndarray:
        """The one way of reading that fits the whole column."""
        readings = sorted(readings, key=lambda numbers: self.failures(numbers).sum())
        best = readings[0]
        self.refuse_any(self.failures(best), invalid)
        for other in readings[1:]:
            if not self.failures(other).any():
                self.refuse_any(self.filled & (other != best), ambiguous)
        return best

    def refuse_any(self, is_bad: np.ndarray, complaint: str) -> None:
        if is_bad.any():
            row = int(is_bad.argmax())
            query = f"SELECT cell::VARCHAR FROM {self.query} WHERE row = {row}"
            ((cell,),) = self.database.execute(query).fetchall()
            raise KinrecError(f"{self.table.place(row)}: {shown(cell)} in {self.name} {complaint}")
