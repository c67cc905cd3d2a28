"""Workbooks of Excel and LibreOffice: the sheet that holds the log, as text."""

from __future__ import annotations

import csv
import io
import re
import zipfile
from dataclasses import replace
from typing import TYPE_CHECKING

from kinrec.data.ids import as_id
from kinrec.errors import KinrecError
from kinrec.reading.delimited import Dialect, delimited_table, dialect_table
from kinrec.reading.header import HEAD_ROWS, is_known_header
from kinrec.reading.limits import max_unpacked_bytes
from kinrec.reading.options import Options
from kinrec.reading.table import Table, Workspace

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

XLS = b"\xd0\xcf\x11\xe0"


def workbook_table(content: bytes, options: Options, workspace: Workspace) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        parts = [] if content.startswith(XLS) else zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(part.file_size for part in parts) > max_unpacked_bytes(len(content)):
            raise KinrecError("the workbook expands past the size limit. Save the sheet as CSV.")
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in workbook.sheet_names
        ]
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise KinrecError(
            "it is cut off, locked with a password or no workbook. Save it again, or as CSV."
        ) from error
    sheet = _choose_sheet(sheets, options)
    if len(sheets) > 1:
        workspace.notes.append(f"Sheet {sheet.name!r} was read (--sheet).")
    rows, text = _rows(sheet), io.StringIO()
    if max(map(len, rows), default=0) == 1:
        # Excel puts each line of a CSV file in one cell where it expects another separator.
        return delimited_table("\n".join(map("".join, rows)).encode(), options, workspace)
    csv.writer(text, lineterminator="\n").writerows(rows)
    table = dialect_table(text.getvalue().encode(), Dialect(","), options, workspace)
    # A number's point is a decimal one, but in a cell of text it may mark thousands.
    head = (cell for row in sheet.to_python(nrows=HEAD_ROWS) for cell in row)
    if any(isinstance(cell, str) and re.fullmatch(r"[1-9]\d?\d?\.\d{3}", cell) for cell in head):
        return replace(table, decimal_commas=True, decimal=None)
    return table


def _rows(sheet: CalamineSheet, limit: int | None = None) -> list[list[str]]:
    """The cells as text, a line a row, so that line numbers are the sheet's row numbers."""
    top, _ = sheet.start or (0, 0)
    rows = sheet.to_python(nrows=limit)
    return [[]] * top + [list(map(_text, row)) for row in rows]


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return " ".join(cell.splitlines())
    return as_id(cell) if isinstance(cell, float) else str(cell)


def _choose_sheet(sheets: list[CalamineSheet], options: Options) -> CalamineSheet:
    if options.sheet is not None:
        wanted = str(options.sheet).casefold()
        chosen = [sheet for sheet in sheets if sheet.name.casefold() == wanted]
        chosen = chosen or [sheet for at, sheet in enumerate(sheets, 1) if str(at) == wanted]
    else:
        filled = [sheet for sheet in sheets if sheet.start is not None]
        if not filled:
            raise KinrecError(f"it is empty. Give a sheet with {options.row_content} in each row.")
        chosen = [
            sheet
            for sheet in filled
            if any(is_known_header(row, options) for row in _rows(sheet, HEAD_ROWS))
        ] or filled
    if len(chosen) != 1:
        names = ", ".join(repr(sheet.name) for sheet in sheets)
        raise KinrecError(f"its sheets are {names}. Name the one to read in --sheet.")
    return chosen[0]
