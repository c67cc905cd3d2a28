"""Where a table starts, and whether its first row names the columns."""

from __future__ import annotations

import re

from kinrec.errors import KinrecError
from kinrec.reading.columns import ID_NAMES, ROLES, best_named, plain_name
from kinrec.reading.options import Options
from kinrec.reading.table import shown

HEAD_ROWS = 200

_REMARK = re.compile(r"# |sep=$")
_NUMERIC = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")


def is_known_header(row: list[str], options: Options) -> bool:
    if role := options.describes:
        # A cell of data may be ID too, as for Idaho, but then the row starts with an id.
        is_name = [bool(re.fullmatch("|".join(ID_NAMES[role]), plain_name(cell))) for cell in row]
        is_plain = any(is_name) and (is_name[0] or not re.search(r"\d", row[0]))
        return sum(map(bool, row)) > 1 and (is_plain or _names_given(row, role, options))
    return _names(row, "item", options) and any(
        _names(row, role, options) for role in ("user", "order")
    )


def find_header(rows: list[list[str]], options: Options) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row is a header."""
    for index, row in enumerate(rows):
        if is_known_header(row, options):
            return index, True
    wide = [index for index, row in enumerate(rows) if len(row) > 1 and not _REMARK.match(row[0])]
    filled = [index for index in wide if sum(map(bool, rows[index])) > 1]
    if not filled:
        raise KinrecError(
            f"no line has two cells. Give {options.row_content} on each line,"
            " separated by a comma, a semicolon or a tab."
        )
    if _is_header(rows[filled[0]], [rows[index] for index in filled[1:]], options):
        return filled[0], True
    return wide[0], False


def _names(row: list[str], role: str, options: Options) -> bool:
    return _names_given(row, role, options) or bool(best_named(row, role))


def _names_given(row: list[str], role: str, options: Options) -> bool:
    given = plain_name(str(options.columns.get(role, "")))
    return given not in ("", "none") and not given.isdigit() and given in map(plain_name, row)


def _is_header(row: list[str], below: list[list[str]], options: Options) -> bool:
    # A usual name for items is no proof, as an item may well be called "book".
    if options.describes:
        # Nor is one for users among attributes, where "student" is an occupation.
        if _names(row[:1], options.describes, options) and not _NUMERIC.fullmatch(row[1]):
            return True
    elif _names(row, "user", options) or _names_given(row, "item", options):
        return True
    if any(map(_NUMERIC.fullmatch, row)):
        return False
    columns = [
        (cell, [other[index] for other in below if len(other) > index and other[index]])
        for index, cell in enumerate(row)
        if cell
    ]
    if any(cells and all(map(_NUMERIC.fullmatch, cells)) for _, cells in columns):
        return True
    # A name does not come again in its column, nor has it the shape of the ids there.
    if any(
        cell in cells or _shape(cell) in set(map(_shape, cells)) - {""} for cell, cells in columns
    ):
        return False
    if options.describes or any(_names(row, role, options) for role in ROLES):
        return True
    if {"user", "item"} <= options.columns.keys() or (not below and any(map(_shape, row))):
        return False
    raise KinrecError(
        f"the first row ({', '.join(map(shown, row[:8]))}) may be a header or an event."
        " Give --user-column and --item-column: names if it is a header, positions if not."
    )


def _shape(cell: str) -> str:
    """What ids such as u1 and u27 share; empty for a cell without digits."""
    if re.fullmatch(r"[\w-]{8,}", cell) and len(re.findall(r"\d", cell)) > 1:
        return "code"
    return re.sub(r"\d+", "0", cell) if re.search(r"\d", cell) else ""
