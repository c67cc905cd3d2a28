"""The value column: its numbers, and whether they are counts or ratings."""

from __future__ import annotations

import re

import numpy as np

from kinrec.data.log import Log, ValueKind
from kinrec.errors import KinrecError
from kinrec.reading.cells import Cells
from kinrec.reading.columns import COUNT_NAMES, RATING_NAMES, plain_name
from kinrec.reading.options import Options

_INVALID = "is not a finite number. Mend or empty the cell, or give --value-column none."
AMBIGUOUS_MARK = "has a decimal mark or a thousands mark. Give --decimal . or --decimal , to tell."
# Accountants write -2 as (2) or 2-, and word processors have their own minus sign.
_SIGNED = r"regexp_replace(replace(trim({}), chr(8722), '-'), '^\((.+)\)$|^(.+)-$', '-\1\2')"


def read_values(
    cells: Cells, options: Options, notes: list[str]
) -> tuple[np.ndarray, ValueKind, bool]:
    """The values, their kind, and whether a 0 among them stands for no rating."""
    if cells.type != "VARCHAR":
        readings = [cells.numbers("cell")]
    else:
        marks = [options.decimal] if options.decimal else decimal_marks(cells)
        readings = [parse_numbers(cells, mark) for mark in marks]
    values = cells.settle(readings, _INVALID, AMBIGUOUS_MARK)
    given = values[cells.filled]
    kind, reason = _choose_kind(given, cells.name, options)
    notes.append(f"The values in {cells.name} are {kind}s: {reason}.")
    rated = given[given != 0]
    mostly_zero = 0 < 2 * len(rated) < len(given) and rated.min() >= 1 < rated.max()
    zero_is_unrated = kind == "rating" and (
        options.zero == "unrated" if options.zero else bool(mostly_zero)
    )
    if zero_is_unrated:
        reason = "--zero says that 0 is none" if options.zero else "Most ratings are 0"
        zeros = len(given) - len(rated)
        notes.append(f"{reason}, so those {zeros:,} are events without a rating (--zero).")
    return values, kind, zero_is_unrated


def decimal_marks(cells: Cells) -> list[str]:
    """The decimal marks that a column of text may be written with."""
    marks = "[.,]" if cells.table.decimal_commas else ","
    has_mark = cells.fetch(f"coalesce(regexp_matches(cell, '{marks}'), false)").any()
    return [".", ","] if has_mark else ["."]


def parse_numbers(cells: Cells, decimal: str, text: str = "cell") -> np.ndarray:
    group = "[" + ("," if decimal == "." else ".") + r" \x{a0}\x{202f}'']"
    number = rf"[-+]?(\d*|[1-9]\d{{0,2}}({group}\d{{3}})+)([{decimal}]\d*)?([eE][-+]?\d+)?"
    digits = f"replace(regexp_replace(parts, '{group}', '', 'g'), ',', '.')"
    expression = (
        f"CASE WHEN regexp_full_match(parts, '{number}') THEN try_cast({digits} AS DOUBLE) END"
    )
    return cells.parse(expression, _SIGNED.format(text))


def _choose_kind(values: np.ndarray, name: str, options: Options) -> tuple[ValueKind, str]:
    if options.value_kind:
        return options.value_kind, "--value-kind says so"
    if re.fullmatch(RATING_NAMES, plain_name(name)):
        return "rating", "its name says so (--value-kind)"
    if re.fullmatch(COUNT_NAMES, plain_name(name)):
        return "count", "its name says so (--value-kind)"
    if options.positive_from is not None:
        return "rating", "--positive-from is given"
    if values.min() < 0 or values.max() > 10 or (values * 2 % 1).any():
        return "count", "they are not whole or half steps from 0 to 10 (--value-kind)"
    if values.max() <= 1 or 3 * np.sum(values == 1) > np.count_nonzero(values):
        return "count", "1 is too common for a rating scale (--value-kind)"
    return "rating", f"they are steps from {values.min():g} to {values.max():g} (--value-kind)"


def refuse_counts(log: Log) -> Log:
    """Where ratings are wanted, values of any kind will do, unless their name says otherwise."""
    name = log.reading.columns.get("value", "")
    if log.value_kind == "count" and re.fullmatch(COUNT_NAMES, plain_name(name)):
        raise KinrecError(
            f"The values in {name} are counts. Give the ratings in --value-column, or --value-kind"
            " rating if these are meant."
        )
    return log
