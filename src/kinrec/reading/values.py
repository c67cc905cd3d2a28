"""The value column: its numbers, and whether they are counts or ratings."""

from __future__ import annotations

import re

import numpy as np

from kinrec.data.log import Log, ValueKind
from kinrec.errors import KinrecError
from kinrec.reading.cells import Cells
from kinrec.reading.columns import COUNT_NAMES, RATING_NAMES, plain_name
from kinrec.reading.numerals import AMBIGUOUS_MARK, number_readings
from kinrec.reading.options import Options

_INVALID = "is not a finite number. Mend or empty the cell, or give --value-column none."


def read_values(
    cells: Cells, options: Options, notes: list[str]
) -> tuple[np.ndarray, ValueKind, bool]:
    """The values, their kind, and whether a 0 among them stands for no rating."""
    is_text = cells.type == "VARCHAR"
    readings = number_readings(cells, options.decimal) if is_text else [cells.numbers("cell")]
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
