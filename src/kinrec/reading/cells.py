"""One column of the chosen cells, and how it becomes numbers or is refused."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kinrec.errors import KinrecError
from kinrec.reading.table import Table, shown

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@dataclass(frozen=True)
class Cells:
    """A role's column of the table `cells`. It is NULL where empty, and in rows left out."""

    database: DuckDBPyConnection
    table: Table
    role: str
    name: str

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
