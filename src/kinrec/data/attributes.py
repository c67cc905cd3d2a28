"""What is known of users, items or events apart from who took what."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kinrec.data.ids import Ids, Texts
from kinrec.kernels.rows import Rows
from kinrec.runtime.stored import Stored

AttributeKind = Literal["category", "list", "number", "text"]


@dataclass(frozen=True, eq=False)
class Attribute(Stored):
    """One column of a table.

    Attributes:
        values: The distinct categories, members of lists, or lower-case words; none for numbers.
        rows: Each row's values, ascending. A missing cell has none, and a category has one.
        numbers: For numbers, each row's (float64), NaN where it is missing. Otherwise empty.
    """

    name: str
    kind: AttributeKind
    values: Ids
    rows: Rows
    numbers: np.ndarray

    def take(self, rows: np.ndarray) -> Attribute:
        """These rows, in this order. Row -1 is a missing one."""
        numbers = np.append(self.numbers, np.nan)[rows] if self.kind == "number" else self.numbers
        return replace(self, rows=self.rows.take(rows), numbers=numbers)


@dataclass(frozen=True, eq=False, repr=False)
class Attributes(Stored):
    """A table with a row for each of some users or items. `kinrec.read_attributes` makes one.

    Attributes:
        titles: A title for each row, empty where it has none.
        notes: The source's name, each column's kind, and what was missing or repeated.
    """

    ids: Ids
    columns: tuple[Attribute, ...]
    titles: Texts | None = None
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        columns = ", ".join(f"{column.name} ({column.kind})" for column in self.columns)
        return f"<Attributes of {len(self.ids):,} ids: {columns}>"

    def columns_for(self, ids: Ids) -> tuple[Attribute, ...]:
        """The columns, with a row for each of `ids`."""
        rows = self.ids.places(ids)
        return tuple(column.take(rows) for column in self.columns)
