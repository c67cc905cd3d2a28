"""Lines around a table's rows that are no data: units, rules, totals and closing remarks."""

from __future__ import annotations

import re

_UNIT = re.compile(
    r"(?i)|[-\u2013\u2014=:+| ]+|[(\[].*[)\]]|[#%$€£¥]|[ymd]{2,4}[-/.][-/.:ymdhs ]+"
    r"|id|text|str(ing)?|int(eger)?|float|number|date(time)?|timestamp|utc|pcs|units?|stars|eur|usd"
)
_TOTAL = re.compile(
    r"(?i)((grand |sub)?total[es]?|totaal|total général|sum(me)?|gesamt(summe|ergebnis)?|average"
    r"|итого|合计|合計) ?(:.*|\(.*\))?"
)
_FIGURE = re.compile(r"[\W\d]*")
_DIGIT = re.compile(r"\d")
_REMARK = re.compile(r"# .*|```|[-=+|*]{3,}|\(\d+ \w+.*\)")
_PROSE = re.compile(r"(?=.* ).*[^\W\d]{2}.*")


def is_units(row: list[str], body: list[list[str]]) -> bool:
    """Whether the row below a header gives units or types, or is a ruled line."""
    if any(map(_DIGIT.search, row)) or not any(map(_UNIT.fullmatch, filter(None, row))):
        return False
    return all(_UNIT.fullmatch(cell) or _has_digits(body, index) for index, cell in enumerate(row))


def is_total(row: list[str], body: list[list[str]]) -> bool:
    index = next((index for index, cell in enumerate(row) if cell), None)
    if index is None or not body or not _TOTAL.fullmatch(row[index]):
        return False
    if row[index] in _column(body, index) or not all(map(_FIGURE.fullmatch, row[index + 1 :])):
        return False
    # Among ids that are words, a full row may well be that of a brand called Total.
    is_unlike_ids = _has_digits(body, index) and not _DIGIT.search(row[index])
    return sum(map(bool, row)) < len(body[0]) or is_unlike_ids


def is_remark(row: list[str], body: list[list[str]], is_set_off: bool) -> bool:
    """Whether a line below the table is a remark. `is_set_off`: an empty line comes before it."""
    if not body:
        return False
    is_short = len(row) < len(body[0]) or not any(row[1:])
    if is_short and _REMARK.fullmatch(row[0]):
        return True
    # No one sign will do: a row may be cut off, follow an empty line, or have words for an id.
    is_unlike_rows = not any(map(_PROSE.fullmatch, _column(body, 0)))
    return bool(_PROSE.fullmatch(row[0])) and is_short + is_set_off + is_unlike_rows >= 2


def _column(body: list[list[str]], index: int) -> list[str]:
    return [row[index] for row in body if len(row) > index and row[index]]


def _has_digits(body: list[list[str]], index: int) -> bool:
    cells = _column(body, index)
    return bool(cells) and all(map(_DIGIT.search, cells))
