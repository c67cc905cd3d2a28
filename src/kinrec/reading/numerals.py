"""Numbers as people write them: with either decimal mark, grouped thousands, signs and units."""

from __future__ import annotations

import re
from itertools import zip_longest

import numpy as np

from kinrec.reading.cells import Cells
from kinrec.reading.table import literal

AMBIGUOUS_MARK = "has a decimal mark or a thousands mark. Give --decimal . or --decimal , to tell."
UNIT = "(?i:[$€£¥₹%]|eur|usd|gbp|chf|pcs|stars?)"

# Full-width digits and marks, and the minus sign of word processors.
_WIDE = "".join(chr(ord(each) + 0xFEE0) for each in "0123456789.,-") + "\u2212\u00a0\u202f"
_BARE = f"trim(regexp_replace(translate(cell, '{_WIDE}', '0123456789.,--  '), '{UNIT}', ''))"
# Accountants write -2 as (2) or 2-.
_SIGNED = rf"regexp_replace({_BARE}, '^\((.+)\)$|^(.+)-$', '-\1\2')"
_HAS_COMMA = "coalesce(contains(cell, ','), false)"


def number_readings(cells: Cells, decimal: str | None) -> list[np.ndarray]:
    """A column of text as numbers, under each decimal mark that it may be written with."""
    table = cells.table
    marks = [decimal] if decimal else [".", ","]
    readings = cells.parse(_SIGNED, *map(_number_sql, marks))
    if decimal:
        return readings
    point, comma = (np.isfinite(each) for each in readings)
    if table.decimal and (point == comma).all():
        return [readings[marks.index(table.decimal)]]
    # Between commas, and in a source with types, 1.234 is no thousand unless a comma is there too.
    if table.decimal_commas or table.decimal == "," or cells.fetch(_HAS_COMMA).any():
        return readings
    return readings[:1]


def plain_decimal_mark(rows: list[list[str]]) -> str | None:
    """The decimal mark of the columns that fit only one, if they agree."""
    found: set[str] = set()
    for column in zip_longest(*rows, fillvalue=""):
        cells = [cell for cell in column if cell]
        marks = [mark for mark in ".," if all(map(re.compile(_pattern(mark)).fullmatch, cells))]
        found.update(marks if len(marks) == 1 else ())
    return found.pop() if len(found) == 1 else None


def _group(decimal: str) -> str:
    return "[, ']" if decimal == "." else "[. ']"


def _pattern(decimal: str) -> str:
    return rf"[-+]?(\d*|[1-9]\d{{0,2}}({_group(decimal)}\d{{3}})+)([{decimal}]\d*)?([eE][-+]?\d+)?"


def _number_sql(decimal: str) -> str:
    digits = f"replace(regexp_replace(parts, {literal(_group(decimal))}, '', 'g'), ',', '.')"
    is_number = f"regexp_full_match(parts, {literal(_pattern(decimal))})"
    return f"CASE WHEN {is_number} THEN try_cast({digits} AS DOUBLE) END"
