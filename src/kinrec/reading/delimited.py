"""Text with a row on each line: CSV, TSV, MovieLens's `::`, and adjacency lists."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from kinrec.errors import KinrecError, NoRowsError
from kinrec.reading.faults import LONG_LINE, OPEN_QUOTE
from kinrec.reading.header import HEAD_ROWS, find_header, is_known_header
from kinrec.reading.limits import MAX_LINE_BYTES
from kinrec.reading.margins import is_remark, is_total, is_units
from kinrec.reading.numerals import plain_decimal_mark
from kinrec.reading.options import Options
from kinrec.reading.table import Table, Workspace, literal

_MOST_TOTALS = 3
_SAMPLE_BYTES = 2**16
_QUOTED_LINE = re.compile(rb'"(?:[^"]|"")*+"')
_SPACES = " \t\u00a0"


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    escape: str = '"'


def delimited_table(text: bytes, options: Options, workspace: Workspace) -> Table:
    text = re.sub(rb"\n[ \t]+(?=\n|\Z)", b"\n", text)
    sample = _lines_from(text, 0)
    lines = sample.strip().split(b"\n")
    if all(_QUOTED_LINE.fullmatch(line) for line in lines) and re.search(rb"[,;\t]", lines[0]):
        # Excel saves a file so where it has read each line into one cell.
        text = re.sub(rb'(?m)^"(.*)"$', rb"\1", text).replace(b'""', b'"')
        return delimited_table(text, options, workspace)
    if re.search(rb"(?m)^[^:,;\t\n]+::[^:,;\t\n]+(::.*)?$", sample):
        dialect = Dialect("\x1f", quote="", escape="")
        return dialect_table(text.replace(b"::", b"\x1f"), dialect, options, workspace)
    dialect = _sniff(_with_quotes(sample, text), options, workspace)
    if options.layout == "adjacency":
        return _adjacency_table(text, dialect.separator, options, workspace)
    if dialect.separator == " ":
        if options.layout is None and _is_adjacency(sample.decode(), options):
            return _adjacency_table(text, " ", options, workspace)
        text = re.sub(rb"(?m)^ +| +$| +(?= )", b"", text)
    return dialect_table(text, dialect, options, workspace)


def _lines_from(text: bytes, start: int) -> bytes:
    lines = text[start : text.find(b"\n", start + _SAMPLE_BYTES) + 1 or len(text)]
    if len(lines) > _SAMPLE_BYTES + MAX_LINE_BYTES:
        raise KinrecError(f"a line {LONG_LINE}")
    return lines


def _with_quotes(sample: bytes, text: bytes) -> bytes:
    """Enough of the text to show what its quotes mean, as the first may come late."""
    # Only the whole file shows whether a backslash before a quote is an escape.
    if b"\\" in text and b'\\"' in text:
        return text
    if (first := text.find(b'"')) < len(sample):
        return sample
    return sample + _lines_from(text, text.rfind(b"\n", 0, first) + 1)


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
    # An apostrophe is text, unless the file starts with a quoted cell.
    if quote == "'" and sample.startswith(b"'"):
        return Dialect(separator, quote, "\\" if escape == "\\" else quote)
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
    _, names = head[start]
    head = head[start + has_header :]
    while has_header and head and _is_no_data(head[0][1], [cells for _, cells in head[1:]]):
        workspace.notes.append(f"Line {head.pop(0)[0]} holds units or totals, and was skipped.")
    if not head:
        raise NoRowsError("it has a header and no rows. Give a file with data in it.")
    if has_header:
        names = _aligned(names, [cells for _, cells in head])
    first_line, _ = head[0]
    text = text.split(b"\n", first_line - 1)[-1]
    text = _without_footer(text, dialect, workspace.notes)
    # Blank lines stand in for those above the data, so DuckDB's line numbers are the file's.
    path = workspace.stage(b"\n" * (first_line - 1) + text)
    columns = [f"c{index}" for index in range(len(names))]
    spaces = [mark for mark in _SPACES if mark != dialect.separator and mark.encode()[-1:] in text]
    query = f"""SELECT {", ".join(_trimmed(column, spaces) for column in columns)}
        FROM read_csv({path}, auto_detect = false, header = false, hive_partitioning = false,
        columns = {dict.fromkeys(columns, "VARCHAR")},
        delim = '{dialect.separator}', quote = {literal(dialect.quote)},
        escape = {literal(dialect.escape)}, new_line = '\\n', max_line_size = {MAX_LINE_BYTES})"""

    def place(row: int) -> str:
        with workspace.copy.open("rb") as file:
            line, _ = next(islice(_records(file, dialect), row, None))
        return f"line {line}"

    decimal = plain_decimal_mark([cells for _, cells in head])
    return Table(query, names if has_header else None, place, dialect.separator in ";\t|", decimal)


def _aligned(names: list[str], rows: list[list[str]]) -> list[str]:
    """A header may end in a spare separator, and R's has no name for the row numbers."""
    width = max(map(len, rows))
    if width < len(names) and not any(names[width:]):
        return names[:width]
    is_numbered = width == len(names) + 1 and all(
        row[0] == str(number) and len(row) == width for number, row in enumerate(rows, 1)
    )
    return ["", *names] if is_numbered and all(row[-1] for row in rows[:3]) else names


def _is_no_data(row: list[str], body: list[list[str]]) -> bool:
    return is_units(row, body) or is_total(row, body)


def _without_footer(text: bytes, dialect: Dialect, notes: list[str]) -> bytes:
    head = list(islice(_records(io.BytesIO(text), dialect), HEAD_ROWS))
    end = stop = len(text)
    skipped = wide = 0
    # Where every other line is empty, as after "\r\r\n", an empty line sets nothing off.
    is_spaced = len(head) > 2 and all(b[0] - a[0] > 1 for a, b in pairwise(head[:3]))
    while (start := text.rfind(b"\n", 0, stop)) > 0 and len(text) - start < _SAMPLE_BYTES:
        line, stop = text[start + 1 : stop], start
        if dialect.quote and line.count(dialect.quote.encode()) % 2:
            break  # It ends a cell of several lines.
        _, row = next(_records(iter([line]), dialect), (0, []))
        if not any(row):
            continue
        above = text[text.rfind(b"\n", 0, start) + 1 : start]
        number = text.count(b"\n", 0, min(start, _SAMPLE_BYTES)) + 1
        body = [cells for first, cells in head if first <= number]
        is_set_off = not is_spaced and not above.strip(b',;\t|" ')
        is_repeated = row[0] and above.startswith((row[0] + dialect.separator).encode())
        if is_repeated or not (is_total(row, body) or is_remark(row, body, is_set_off)):
            break
        if (wide := wide + any(row[1:])) > _MOST_TOTALS:
            return text  # So many are data.
        end, skipped = start + 1, skipped + 1
    if skipped:
        notes.append(f"Totals or remarks below the table that were skipped: {skipped}.")
    return text[:end]


def _trimmed(column: str, spaces: list[str]) -> str:
    if not spaces:
        return column
    # Trimming is slower than parsing, so only a cell with an odd first or last byte pays for it.
    is_bare = f"{column} >= '!' AND {column} < '~' AND " + " AND ".join(
        f"NOT ends_with({column}, '{space}')" for space in spaces
    )
    return f"CASE WHEN {is_bare} THEN {column} ELSE trim({column}, '{_SPACES}') END AS {column}"


def _records(lines: Iterator[bytes], dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells. DuckDB tells neither, and skips blank lines too."""
    rows = csv.reader(
        (line.decode()[: csv.field_size_limit()] for line in lines),
        delimiter=dialect.separator,
        quotechar=dialect.quote or None,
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
