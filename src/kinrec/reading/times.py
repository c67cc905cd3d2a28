"""The time column as seconds since 1970 UTC, in one format for the whole column."""

from __future__ import annotations

import re

import numpy as np

from kinrec.errors import KinrecError
from kinrec.reading.cells import Cells
from kinrec.reading.numerals import number_readings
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
_NUMBER = r"[-+]?(\d+|\d{1,3}([.,\s]\d{3})+)([.,]\d*)?([eE][-+]?\d+)?"
_SHORT_DATE = r"\d\d?[-/., ]+\d\d?[-/., ].*"
_COMPACT = {"day-first": "%d%m%Y", "month-first": "%m%d%Y"}
_CLOCK = r"\d\d?:\d\d.*"
# 29jan2021:07:01, Fri Jan 29 07:01:00 2021, 2021年1月29日, 20210129T070100, GMT+0100 (CET).
_RESPELLINGS = {
    r"^(\d\d?)/?([a-z]{3})/?(\d{4})(?:[: ]|$)": r"\1 \2 \3 ",
    r"^[a-z]{3} ([a-z]{3} +\d\d?) (\d\d:.*) (\d{4})$": r"\1 \3 \2",
    r"^(\d{4})(?:年|\. ?)(\d\d?)(?:月|\. ?)(\d\d?)[日.]": r"\1-\2-\3 ",
    r"^(\d{4})(\d\d)(\d\d)[t _](\d\d):?(\d\d):?(\d\d)": r"\1-\2-\3 \4:\5:\6",
    r"(gmt[-+]\d+) \(.*\)$": r"\1",
}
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
    cells: Cells, time_format: str | None, notes: list[str], clock: Cells | None = None
) -> tuple[np.ndarray, str | None]:
    """The times, and the format that other files of this kind will need if they are short.

    Args:
        clock: A column that may hold the times of day, if `cells` holds only dates.
    """
    readings: dict[str | None, np.ndarray]
    if cells.type.startswith(("TIMESTAMP", "DATE")):
        readings = {time_format: cells.numbers("epoch(cell)")}
    elif time_format and "%" in time_format:
        readings = {time_format: _by_pattern(cells, time_format)}
    elif _mostly(_NUMBER, cells.sample()):
        readings = {time_format: _from_numbers(cells, time_format, notes)}
    else:
        readings = date_readings(cells, time_format)
    times = cells.settle(list(readings.values()), _INVALID, _AMBIGUOUS)
    cells.refuse_any((times < _YEAR_1) | (times >= _YEAR_10000), _INVALID)
    if clock is not None and not np.nansum(times % _DAY):
        (seconds,) = clock.parse(_parts("'1970-01-01 ' || cell"), _seconds("ymd", is_guess=False))
        if _mostly(_CLOCK, clock.sample()):
            clock.refuse_any(clock.failures(seconds), "is not a time of day. Mend or empty it.")
            notes.append(f"The times of day are those in {clock.name}.")
            times = times + np.nan_to_num(seconds)
    fitting = [name for name, each in readings.items() if not cells.failures(each).any()]
    is_telling = len(fitting) == 1 and _mostly(_SHORT_DATE, cells.sample())
    return times, time_format or (fitting[0] if is_telling else None)


def _mostly(pattern: str, cells: list[str]) -> bool:
    return 2 * sum(1 for cell in cells if re.fullmatch(pattern, cell.strip())) > len(cells)


def _by_pattern(cells: Cells, pattern: str) -> np.ndarray:
    import duckdb

    text = r"regexp_replace(cell::VARCHAR, '^(\d+)\.0$', '\1')"
    try:
        return cells.parse(text, f"epoch(try_strptime(parts, {literal(pattern)}))")[0]
    except duckdb.Error as error:
        raise KinrecError(
            f"--time-format {pattern!r} is no pattern; give one such as '%d/%m/%Y %H:%M'."
        ) from error


def _from_numbers(cells: Cells, time_format: str | None, notes: list[str]) -> np.ndarray:
    numbers = cells.numbers("try_cast(cell AS DOUBLE)")
    if cells.type == "VARCHAR" and cells.failures(numbers).any():
        numbers = cells.settle(number_readings(cells, None), _INVALID, _INVALID)
    cells.refuse_any(cells.failures(numbers), _INVALID)
    if time_format in TIME_UNITS:
        return numbers / TIME_UNITS[time_format]
    typical = np.quantile(numbers[cells.filled], 0.5, method="lower")
    if time_format in _COMPACT and 1e6 < typical < 1e8 and 1900 <= typical % 1e4 < 2100:
        return _by_pattern(cells, _COMPACT[time_format])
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


def date_readings(cells: Cells, time_format: str | None) -> dict[str | None, np.ndarray]:
    """The seconds under each order of year, month and day that may be meant."""
    sample = cells.sample()
    if _mostly(_PLAIN_ISO, sample):
        # The commonest forms are told without the pattern, which takes longer than the cast.
        iso = cells.numbers(
            f"""CASE WHEN cell LIKE '____-__-_____:__:__' OR cell LIKE '____-__-__'
                OR regexp_full_match(cell, '{_PLAIN_ISO}')
            THEN epoch(try_cast(cell AS TIMESTAMP)) END"""
        )
        if not cells.failures(iso).any():
            return {None: iso}
    is_told = time_format == "year-first" or (
        time_format in _COMPACT and _mostly(_SHORT_DATE, sample)
    )
    names = [str(time_format)] if is_told else list(DATE_ORDERS)
    seconds = (_seconds(DATE_ORDERS[name], is_guess=not is_told) for name in names)
    return dict(zip(names, cells.parse(_parts("cell"), *seconds), strict=True))


def _parts(text: str) -> str:
    text = f"lower(trim({text}))"
    for pattern, replacement in _RESPELLINGS.items():
        text = f"regexp_replace({text}, '{pattern}', '{replacement}')"
    return f"regexp_extract({text}, '{_WRITTEN}', {_GROUPS})"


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
