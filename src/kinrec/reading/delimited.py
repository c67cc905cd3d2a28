"""Text with a row on each line: CSV, TSV, MovieLens's `::`, and adjacency lists."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from kinrec.errors import KinrecError
from kinrec.reading.header import HEAD_ROWS, find_header, names_user_and_item
from kinrec.reading.limits import MAX_LINE_BYTES
from kinrec.reading.options import Options
from kinrec.reading.table import Table, Workspace, literal

_SAMPLE_BYTES = 2**16
_SPACES = " \t\u00a0"
_BAD_LINES = {
    r"Expected Number of Columns: (\d+) Found: (\d+)": (
        "has {1} cells where {0} are expected. If the file is cut off, copy it again;"
        " if each line lists a user's items, give --layout adjacency."
    ),
    "unterminated quote": "has a quote that is not closed. Mend it, or copy the file again.",
    "Maximum line size": f"is over the limit of {MAX_LINE_BYTES >> 20} MiB. Shorten it.",
}


@dataclass(frozen=True)
class Dialect:
    separator: str
    escape: str = '"'


def delimited_table(text: bytes, options: Options, workspace: Workspace) -> Table:
    text = re.sub(rb"\n[ \t]+(?=\n|\Z)", b"\n", text)
    sample = text[: text.find(b"\n", _SAMPLE_BYTES) + 1 or len(text)]
    if len(sample) > _SAMPLE_BYTES + MAX_LINE_BYTES:
        raise KinrecError(f"a line {_BAD_LINES['Maximum line size']}")
    if re.search(rb"(?m)^[^:,;\t\n]+::[^:,;\t\n]+(::.*)?$", sample):
        return dialect_table(text.replace(b"::", b"\x1f"), Dialect("\x1f"), options, workspace)
    # Only the whole file shows whether a backslash before a quote is an escape.
    dialect = _sniff(text if b'"' in text and b'\\"' in text else sample, workspace)
    if options.layout == "adjacency":
        return _adjacency_table(text, dialect.separator, workspace)
    if dialect.separator == " ":
        if options.layout is None and _is_adjacency(sample.decode(), options):
            return _adjacency_table(text, " ", workspace)
        text = re.sub(rb"(?m)^ +| +$| +(?= )", b"", text)
    return dialect_table(text, dialect, options, workspace)


def _sniff(sample: bytes, workspace: Workspace) -> Dialect:
    """DuckDB's choice of dialect. A single column to DuckDB is one separated by spaces."""
    ((separator, escape, width),) = workspace.database.execute(
        f"""SELECT Delimiter, Escape, len(Columns) FROM sniff_csv({workspace.stage(sample)},
        header = false, all_varchar = true, quote = '"', comment = '', sample_size = -1,
        null_padding = true, ignore_errors = true)"""
    ).fetchall()
    return Dialect(separator if width > 1 else " ", "\\" if escape == "\\" else '"')


def dialect_table(text: bytes, dialect: Dialect, options: Options, workspace: Workspace) -> Table:
    head = list(islice(_records(io.BytesIO(text), dialect), HEAD_ROWS))
    start, has_header = find_header([cells for _, cells in head], options)
    first_line, first_cells = head[start]
    if skipped := sum(any(cells) for _, cells in head[:start]):
        workspace.notes.append(f"Lines above the table that were skipped: {skipped}.")
    # Blank lines stand in for those above the table, so DuckDB's line numbers are the file's.
    *_, body = text.split(b"\n", first_line - 1)
    path = workspace.stage(b"\n" * (first_line - 1) + body)
    columns = [f"c{index}" for index in range(len(first_cells))]
    cells = ", ".join(f"trim({column}, {literal(_SPACES)}) AS {column}" for column in columns)
    query = f"""SELECT {cells} FROM read_csv({path}, auto_detect = false,
        columns = {dict.fromkeys(columns, "VARCHAR")}, header = false,
        skip = {first_line - 1 + has_header + has_header * "".join(first_cells).count(chr(10))},
        delim = {literal(dialect.separator)}, quote = '"', escape = {literal(dialect.escape)},
        new_line = '\\n', max_line_size = {MAX_LINE_BYTES})"""

    def place(row: int) -> str:
        with Path(workspace.folder, "source").open("rb") as file:
            line, _ = next(islice(_records(file, dialect), row + has_header, None))
        return f"line {line}"

    return Table(query, first_cells if has_header else None, place, dialect.separator in ";\t|")


def _records(lines: Iterator[bytes], dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells. DuckDB tells neither, and skips blank lines too."""
    rows = csv.reader(
        (line.decode()[: csv.field_size_limit()] for line in lines),
        delimiter=dialect.separator,
        escapechar="\\" if dialect.escape == "\\" else None,
        skipinitialspace=dialect.separator != " ",
    )
    line = 1
    try:
        for cells in rows:
            if cells:
                yield line, [cell.strip(_SPACES) for cell in cells]
            line = rows.line_num + 1
    except csv.Error as error:
        raise KinrecError(f"line {line} {_BAD_LINES['unterminated quote']}") from error


def explain_bad_line(cause: str) -> str | None:
    """Our message for a line that DuckDB refused, if that is the cause."""
    if line := re.search(r"CSV Error on Line: (\d+)", cause):
        for pattern, message in _BAD_LINES.items():
            if match := re.search(pattern, cause):
                return f"line {line[1]} {message.format(*match.groups())}"
    return None


def _is_adjacency(sample: str, options: Options) -> bool:
    rows = [row for line in sample.split("\n") if (row := line.split())]
    if any(names_user_and_item(row, options) for row in rows[:HEAD_ROWS]):
        return False
    widths = {len(row) for row in rows}
    users_repeat = len({row[0] for row in rows}) < len(rows)
    if len(widths) == 1 and (users_repeat or max(widths) <= 2):
        return False
    if len(widths) > 1 and not users_repeat and all(re.search(r"\d", row[0]) for row in rows):
        return True
    raise KinrecError(
        "it is not plainly a log. Give --layout adjacency if each line is a user and their items,"
        " or --layout table if each line is one event."
    )


def _adjacency_table(text: bytes, separator: str, workspace: Workspace) -> Table:
    """A row for each item of each line, and one without an item for a line that has none."""
    query = f"""SELECT ids[1] AS c0, unnest(ids[2:] || if(len(ids) = 1, [''], [])) AS c1 FROM (
        SELECT list_filter(string_split(replace(replace(line, {literal(separator)}, ' '),
            chr(9), ' '), ' '), lambda id: id <> '') AS ids
        FROM read_csv({workspace.stage(text)}, auto_detect = false, columns = {{'line': 'VARCHAR'}},
            header = false, delim = chr(31), quote = '', max_line_size = {MAX_LINE_BYTES}))"""
    workspace.notes.append("Each line was read as a user and their items (--layout).")
    return Table(query, None, lambda row: f"pair {row + 1}")
