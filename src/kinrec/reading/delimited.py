"""Text with a row on each line: CSV, TSV, MovieLens's `::`, and adjacency lists."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from kinrec.errors import KinrecError, NoRowsError
from kinrec.reading.faults import LONG_LINE, OPEN_QUOTE
from kinrec.reading.header import HEAD_ROWS, find_header, is_known_header
from kinrec.reading.limits import MAX_LINE_BYTES
from kinrec.reading.options import Options
from kinrec.reading.table import Table, Workspace, literal

_SAMPLE_BYTES = 2**16
_SPACES = " \t\u00a0"


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    escape: str = '"'


def delimited_table(text: bytes, options: Options, workspace: Workspace) -> Table:
    text = re.sub(rb"\n[ \t]+(?=\n|\Z)", b"\n", text)
    sample = text[: text.find(b"\n", _SAMPLE_BYTES) + 1 or len(text)]
    if len(sample) > _SAMPLE_BYTES + MAX_LINE_BYTES:
        raise KinrecError(f"a line {LONG_LINE}")
    if re.search(rb"(?m)^[^:,;\t\n]+::[^:,;\t\n]+(::.*)?$", sample):
        dialect = Dialect("\x1f", quote="", escape="")
        return dialect_table(text.replace(b"::", b"\x1f"), dialect, options, workspace)
    # Only the whole file shows whether a backslash before a quote is an escape.
    dialect = _sniff(text if b"\\" in text and b'\\"' in text else sample, options, workspace)
    if options.layout == "adjacency":
        return _adjacency_table(text, dialect.separator, options, workspace)
    if dialect.separator == " ":
        if options.layout is None and _is_adjacency(sample.decode(), options):
            return _adjacency_table(text, " ", options, workspace)
        text = re.sub(rb"(?m)^ +| +$| +(?= )", b"", text)
    return dialect_table(text, dialect, options, workspace)


def _sniff(sample: bytes, options: Options, workspace: Workspace) -> Dialect:
    """DuckDB's choice of dialect. A single column to DuckDB is one separated by spaces."""
    # DuckDB favours the separator that gives most columns, even commas inside a TSV file's cells.
    # A header that we know, or a tab on every line, overrules it.
    top = sample[:4096].decode(errors="ignore").splitlines()[:10]
    known = [
        f", delim = '{mark}'"
        for mark in (",;\t|" if options.describes else ",;\t| ")
        if any(is_known_header(line.split(mark), options) for line in top)
    ]
    if all(re.search(r"[^,;]\t[^,;]", line) for line in top):
        known.append(", delim = '\t'")
    if options.describes and (mark := _mark_after_id(top)):
        known.append(f", delim = '{mark}'")
    ((separator, quote, escape, width),) = workspace.database.execute(
        f"""SELECT Delimiter, Quote, Escape, len(Columns) FROM sniff_csv({workspace.stage(sample)},
        header = false, all_varchar = true, comment = '', sample_size = -1,
        null_padding = true, ignore_errors = true {"".join(known[:1])})"""
    ).fetchall()
    # In TSV a quote may be plain text, but one left open in the last line means a cut-off file.
    last_line = sample.rstrip().rpartition(b"\n")[2]
    if separator == "\t" and quote != '"' and b'"' in sample and last_line.count(b'"') % 2 == 0:
        return Dialect(separator, quote="", escape="")
    return Dialect(separator if width > 1 else " ", escape="\\" if escape == "\\" else '"')


def _mark_after_id(top: list[str]) -> str | None:
    """The separator that comes first in most lines, as lists in later cells have their own."""
    marks = [found[1] for line in top if (found := re.match(r'(?:"[^"]*"|[^"])*?([,;\t|])', line))]
    return max(marks, key=marks.count) if 2 * len(marks) > len(top) else None


def dialect_table(text: bytes, dialect: Dialect, options: Options, workspace: Workspace) -> Table:
    head = list(islice(_records(io.BytesIO(text), dialect), HEAD_ROWS + 1))
    start, has_header = find_header([cells for _, cells in head[:HEAD_ROWS]], options)
    if skipped := sum(any(cells) for _, cells in head[:start]):
        workspace.notes.append(f"Lines above the table that were skipped: {skipped}.")
    if not has_header:
        workspace.notes.append("There is no header, so the first row is data.")
    if start + has_header == len(head):
        raise NoRowsError("it has a header and no rows. Give a file with data in it.")
    first_line, _ = head[start + has_header]
    _, names = head[start]
    # Blank lines stand in for those above the data, so DuckDB's line numbers are the file's.
    path = workspace.stage(b"\n" * (first_line - 1) + text.split(b"\n", first_line - 1)[-1])
    columns = [f"c{index}" for index in range(len(names))]
    query = f"""SELECT {", ".join(map(_trimmed, columns))} FROM read_csv({path},
        auto_detect = false, header = false, columns = {dict.fromkeys(columns, "VARCHAR")},
        delim = '{dialect.separator}', quote = '{dialect.quote}', escape = '{dialect.escape}',
        new_line = '\\n', max_line_size = {MAX_LINE_BYTES})"""

    def place(row: int) -> str:
        with workspace.copy.open("rb") as file:
            line, _ = next(islice(_records(file, dialect), row, None))
        return f"line {line}"

    return Table(query, names if has_header else None, place, dialect.separator in ";\t|")


def _trimmed(column: str) -> str:
    # Trimming is slower than parsing, so only a cell with an odd first or last byte pays for it.
    is_bare = f"{column} >= '!' AND {column} < '~' AND " + " AND ".join(
        f"NOT ends_with({column}, '{space}')" for space in _SPACES
    )
    return f"CASE WHEN {is_bare} THEN {column} ELSE trim({column}, '{_SPACES}') END AS {column}"


def _records(lines: Iterator[bytes], dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells. DuckDB tells neither, and skips blank lines too."""
    rows = csv.reader(
        (line.decode()[: csv.field_size_limit()] for line in lines),
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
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
        raise KinrecError(f"line {line} {OPEN_QUOTE}") from error


def _is_adjacency(sample: str, options: Options) -> bool:
    rows = [row for line in sample.split("\n") if (row := line.split())]
    if any(is_known_header(row, options) for row in rows[:HEAD_ROWS]):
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


def _adjacency_table(text: bytes, separator: str, options: Options, workspace: Workspace) -> Table:
    """A row for each item of each line, and one without an item for a line that has none."""
    first_line, _, rest = text.partition(b"\n")
    if is_known_header(first_line.decode().split(separator), options):
        text = b"\n" + rest
    query = f"""SELECT ids[1] AS c0, unnest(ids[2:] || if(len(ids) = 1, [''], [])) AS c1 FROM (
        SELECT list_filter(string_split(replace(replace(line, {literal(separator)}, ' '),
            chr(9), ' '), ' '), lambda id: id <> '') AS ids
        FROM read_csv({workspace.stage(text)}, auto_detect = false, columns = {{'line': 'VARCHAR'}},
            header = false, delim = chr(31), quote = '', max_line_size = {MAX_LINE_BYTES}))"""
    workspace.notes.append("Each line was read as a user and their items (--layout).")
    return Table(query, None, lambda row: f"pair {row + 1}")
