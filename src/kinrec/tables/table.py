"""The table that results come in."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from kinrec.runtime.run import optional_package

Column = list[str] | np.ndarray

_ROWS_SHOWN = 40


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Named columns of text or numbers. `table["item"]` is a list; iterating gives dicts.

    Attributes:
        unknown_users: Users that were asked for and that the model does not know.
        unknown_items: Items that were named and that the model does not know.
    """

    columns: dict[str, Column]
    unknown_users: tuple[str, ...] = ()
    unknown_items: tuple[str, ...] = ()

    @classmethod
    def joined(cls, tables: Sequence[Table]) -> Table:
        """One table with the rows of several, which have the same columns."""
        if len(tables) == 1:
            return tables[0]
        return cls(
            {
                name: np.concatenate([table.columns[name] for table in tables])
                if isinstance(column, np.ndarray)
                else [text for table in tables for text in table.columns[name]]
                for name, column in tables[0].columns.items()
            }
        )

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, name: str) -> list[Any]:
        column = self.columns[name]
        return column.tolist() if isinstance(column, np.ndarray) else list(column)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for row in zip(*map(self.__getitem__, self.columns), strict=True):
            yield dict(zip(self.columns, row, strict=True))

    def to_arrow(self) -> Any:
        import pyarrow as pa

        return pa.table(
            {
                name: pa.array(column, pa.string() if isinstance(column, list) else None)
                for name, column in self.columns.items()
            }
        )

    def to_pandas(self) -> Any:
        return optional_package("pandas", "to_pandas").DataFrame(self.columns)

    def to_polars(self) -> Any:
        return optional_package("polars", "to_polars").from_arrow(self.to_arrow())

    def to_text(self, max_rows: int | None = None) -> str:
        cells = self._cells(max_rows)
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        numeric = [isinstance(column, np.ndarray) for column in self.columns.values()]
        lines = ["  ".join(map(_padded, row, widths, numeric)).rstrip() for row in cells]
        return "\n".join(lines + self._remainder(max_rows))

    def __repr__(self) -> str:
        return self.to_text(_ROWS_SHOWN)

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for number, row in enumerate(self._cells(_ROWS_SHOWN))
            for tag in ["td" if number else "th"]
        )
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        # The classes keep a notebook from typesetting the dollar signs in titles.
        table = f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'
        return table + "".join(self._remainder(_ROWS_SHOWN))

    def _cells(self, max_rows: int | None) -> list[Sequence[str]]:
        columns = [map(_cell, islice(column, max_rows)) for column in self.columns.values()]
        return [list(self.columns), *zip(*columns, strict=True)]

    def _remainder(self, max_rows: int | None) -> list[str]:
        hidden = 0 if max_rows is None else len(self) - max_rows
        return [f"... and {hidden:,} more rows"] if hidden > 0 else []


def figures_table(models: dict[str, dict[str, float]]) -> Table:
    """A row for each model and a column for each metric."""
    metrics = next(iter(models.values()))
    figures = {name: np.array([each[name] for each in models.values()]) for name in metrics}
    return Table({"model": list(models), **figures})


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(
        repr(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cs") else letter
        for letter in text
    )


def _cell(value: Any) -> str:
    return f"{value:.4f}" if isinstance(value, np.floating) else printable(str(value))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _padded(text: str, width: int, to_right: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if to_right else text + padding
