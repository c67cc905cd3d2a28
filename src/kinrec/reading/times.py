"""The time column as seconds since 1970 UTC, in one format for the whole column."""

from __future__ import annotations

import numpy as np

from kinrec.errors import KinrecError
from kinrec.reading.cells import Cells
from kinrec.reading.options import DATE_ORDERS, TIME_UNITS
from kinrec.reading.table import literal

_INVALID = (
    "is not a time in the column's format. Mend the cell, give a pattern such as"
    " '%d/%m/%Y %H:%M' in --time-format, or give --time-column none."
)
_AMBIGUOUS = (
    "reads as two dates, and no other row tells which."
    " Give --time-format day-first, month-first or year-first."
)
# Numbers in this range are seconds, whatever else a column holds.
PLAIN_SECONDS = 1e8, 1e11
_YEAR_1, _YEAR_10000 = -62135596800, 253402300800
_EXCEL_1970 = 25569
_DAY = 86400

_PLAIN_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?Z?)?"
_FIELD = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_WRITTEN = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?{_FIELD}([-/., ]+){_FIELD}[-/., ]+(\d{{1,4}})"
    r"(?:(?:t|[, ]+(?:at )?)(\d\d?)[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?"
    r"[ \x{202f}]*(?:([ap])\.?m\.?)?)?"
    r" *(?:z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?$"
)
_GROUPS = ["a", "mark", "b", "c", "hour", "minute", "second", "half", "sign", "zone_h", "zone_m"]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


def read_times(
    cells: Cells, time_format: str | None, notes: list[str]
) -> tuple[np.ndarray, str | None]:
    """The times, and the format that other files of this kind will need if they are short."""
    if cells.type.startswith(("TIMESTAMP", "DATE")):
        readings = [cells.numbers("epoch(cell)")]
    elif time_format and "%" in time_format:
        readings = [_by_pattern(cells, time_format)]
    else:
        numbers = cells.numbers("try_cast(cell AS DOUBLE)")
        if 2 * cells.failures(numbers).sum() < cells.filled.sum():
            cells.refuse_any(cells.failures(numbers), _INVALID)
            readings = [_from_numbers(cells, numbers, time_format, notes)]
        else:
            readings = date_readings(cells, time_format)
    times = cells.settle(readings, _INVALID, _AMBIGUOUS)
    cells.refuse_any((times < _YEAR_1) | (times >= _YEAR_10000), _INVALID)
    if len(readings) > 1:
        fitting = [
            name
            for name, each in zip(DATE_ORDERS, readings, strict=True)
            if not cells.failures(each).any()
        ]
        return times, fitting[0] if len(fitting) == 1 else None
    return times, time_format


def _by_pattern(cells: Cells, pattern: str) -> np.ndarray:
    import duckdb

    text = r"regexp_replace(cell::VARCHAR, '^(\d+)\.0$', '\1')"
    try:
        return cells.parse(f"epoch(try_strptime(parts, {literal(pattern)}))", text)
    except duckdb.Error as error:
        raise KinrecError(
            f"--time-format {pattern!r} is no pattern; give one such as '%d/%m/%Y %H:%M'."
        ) from error


def _from_numbers(
    cells: Cells, numbers: np.ndarray, time_format: str | None, notes: list[str]
) -> np.ndarray:
    if time_format in TIME_UNITS:
        return numbers / TIME_UNITS[time_format]
    if time_format in ("day-first", "month-first"):
        return _by_pattern(cells, "%d%m%Y" if time_format == "day-first" else "%m%d%Y")
    typical = np.median(numbers[cells.filled])
    if time_format == "excel" or 20_000 < np.nanmin(numbers) <= np.nanmax(numbers) < 70_000:
        notes.append(f"The times in {cells.name} were read as Excel dates (--time-format).")
        return np.round((numbers - _EXCEL_1970) * _DAY, 3)
    for scale, pattern in ((1e4, "%Y%m%d"), (1e8, "%Y%m%d%H%M"), (1e10, "%Y%m%d%H%M%S")):
        if 1900 <= typical / scale < 2100:
            return _by_pattern(cells, pattern)
    # Times from 1973 to the year 5138 have another number of digits in each unit.
    unit = next((unit for unit, size in TIME_UNITS.items() if typical < 1e11 * size), "ns")
    times = numbers / TIME_UNITS[unit]
    cells.refuse_any((numbers >= 1e8) & (times < 1e8), _INVALID)
    if typical < 1e8:
        notes.append(f"The times in {cells.name} are small numbers and were read as seconds.")
    return times


def date_readings(cells: Cells, time_format: str | None) -> list[np.ndarray]:
    text = "trim(cell::VARCHAR)"
    iso = cells.numbers(
        f"CASE WHEN regexp_full_match({text}, '{_PLAIN_ISO}')"
        f" THEN epoch(try_cast({text} AS TIMESTAMP)) END"
    )
    if not cells.failures(iso).any():
        return [iso]
    orders = [DATE_ORDERS[time_format]] if time_format in DATE_ORDERS else DATE_ORDERS.values()
    parts = f"regexp_extract(lower({text}), '{_WRITTEN}', {_GROUPS})"
    return [cells.parse(_seconds(order, is_guess=len(orders) > 1), parts) for order in orders]


def _seconds(order: str, is_guess: bool) -> str:
    """SQL for a written date's seconds, where `order` places the year, month and day."""

    def number(group: str) -> str:
        return f"coalesce(try_cast(replace(parts.{group}, ',', '.') AS DOUBLE), 0)"

    year, month, day = (f"parts.{'abc'[order.index(field)]}" for field in "ymd")
    century = f"CASE len({year}) WHEN 4 THEN '' WHEN 2 THEN if({year} < '69', '20', '19') END"
    month = f"coalesce(list_position({_MONTHS}, left({month}, 3))::VARCHAR, {month})"
    hour = (
        f"CASE parts.half WHEN 'a' THEN {number('hour')} % 12"
        f" WHEN 'p' THEN {number('hour')} % 12 + 12 ELSE {number('hour')} END"
    )
    is_valid = f"{number('hour')} <= 24 AND {number('minute')} < 60 AND {number('second')} < 61"
    if is_guess and order == "ymd":
        # A short year comes first only in the manner of ISO: 21-03-15, not 21/03/15 or 21-Mar-15.
        is_valid += f" AND (len({year}) = 4 OR parts.mark = '-' AND len(parts.b) = 2)"
    return f"""CASE WHEN {is_valid} AND len({day}) <= 2 THEN
        epoch(try_cast({century} || {year} || '-' || {month} || '-' || {day} AS DATE))
        + 3600 * {hour} + 60 * {number("minute")} + {number("second")}
        - if(parts.sign = '-', -60, 60) * (60 * {number("zone_h")} + {number("zone_m")}) END"""
