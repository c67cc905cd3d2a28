"""One column of the chosen cells, and how it becomes numbers or is refused."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kinrec.errors import KinrecError
from kinrec.reading.limits import MAX_ID_LENGTH
from kinrec.reading.table import Table, literal, shown

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FRACTIONAL = re.compile(r"FLOAT|DOUBLE|DECIMAL\([\d, ]+\)")
_SCALAR = re.compile(r"U?[A-Z]*INT(EGER)?|BOOLEAN|DATE|TIMESTAMP[A-Z_ ]*")


def cell_sql(index: int, types: Sequence[object], as_text: bool = True) -> str:
    """SQL for a cell, NULL where it is empty. As text, numbers are spelled as `as_id` does."""
    column, sql_type = f"c{index}", str(types[index])
    if _FRACTIONAL.fullmatch(sql_type):
        whole = f"CASE WHEN {column} = trunc({column}) THEN try_cast({column} AS HUGEINT) END"
        cell = f"coalesce(({whole})::VARCHAR, {column}::VARCHAR)" if as_text else column
        return f"CASE WHEN NOT isnan({column}) THEN {cell} END"
    if _SCALAR.fullmatch(sql_type) and not as_text:
        return column
    if sql_type.endswith("]"):
        return f"to_json({column})::VARCHAR"
    return f"nullif({column}::VARCHAR, '')"


def header_sql(table: Table, types: Sequence[object], indices: list[int]) -> str:
    """SQL for whether a row repeats the header in these columns."""
    if not table.names or any(str(types[index]) != "VARCHAR" for index in indices):
        return "false"
    is_name = " AND ".join(f"c{index} = {literal(table.names[index])}" for index in indices)
    return f"coalesce({is_name}, false)"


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

    def parse(self, expression: str, parts: str) -> np.ndarray:
        """Like `numbers` for a costly expression of `parts`, worked out once a distinct cell."""
        found = self.database.execute(
            f"""SELECT row, coalesce(number, 'nan') AS number FROM {self.query} JOIN (
                SELECT cell, ({expression})::DOUBLE AS number FROM (
                    SELECT cell, {parts} AS parts FROM (SELECT DISTINCT cell FROM {self.query})
                )) USING (cell)"""
        ).fetchnumpy()
        numbers = np.full(len(self.filled), np.nan)
        numbers[found["row"]] = found["number"]
        return numbers

    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The distinct cells in order, and each row's index into them, -1 where it is empty."""
        if not self.database.execute(f"FROM {self.query} WHERE cell NOTNULL LIMIT 1").fetchall():
            return [], np.full(len(self), -1, np.int32)
        # DuckDB sorts text by its UTF-8 bytes, which is code point order.
        cells = f"SELECT DISTINCT cell FROM {self.query} WHERE cell IS NOT NULL ORDER BY cell"
        self.database.execute(f"CREATE TYPE {self.role}_id AS ENUM ({cells})")
        ((texts,),) = self.database.execute(f"SELECT enum_range(NULL::{self.role}_id)").fetchall()
        return texts, self.fetch(f"coalesce(enum_code(cell::{self.role}_id)::INTEGER, -1)")

    def ids(self, notes: list[str]) -> tuple[list[str], np.ndarray]:
        """Like `distinct`, for cells that have to be ids."""
        self.refuse_any(
            self.fetch(f"coalesce(strlen(cell) > {MAX_ID_LENGTH}, false)"),
            f"is over the limit of {MAX_ID_LENGTH:,} bytes for an id. Check that it is the column.",
        )
        ids, codes = self.distinct()
        if ids and all(text[0] == "[" and text[-1] == "]" for text in ids):
            raise KinrecError(
                f"{self.name} holds lists, such as {shown(ids[0])}. Give a row for each event."
            )
        if ids and all(text.endswith(".0") for text in ids):
            notes.append(f"Every id in {self.name} ends in .0, and is kept so: {ids[0]}.")
        return ids, codes

    def hashes(self) -> np.ndarray:
        """The first 64 bits of each cell's MD5, which no version changes; 0 where it is empty."""
        # An order's rows mostly come together, so only the first of each run is looked up.
        runs = self.database.execute(
            f"""WITH runs AS MATERIALIZED (
                SELECT row, cell FROM (SELECT *, lag(cell) OVER () AS above FROM {self.query})
                WHERE row = 0 OR cell IS DISTINCT FROM above)
            SELECT row, coalesce(number, 0)::UBIGINT AS number FROM runs LEFT JOIN (
                SELECT cell, greatest(('0x' || left(md5(cell), 16))::UBIGINT, 1) AS number
                FROM (SELECT DISTINCT cell FROM runs)) USING (cell) ORDER BY row"""
        ).fetchnumpy()
        return np.repeat(runs["number"], np.diff(runs["row"], append=len(self)))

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
