"""A file's format by the look of its bytes, and the formats that DuckDB reads unaided."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from pathlib import Path

from kinrec.errors import KinrecError
from kinrec.reading.delimited import delimited_table
from kinrec.reading.frames import typed_table
from kinrec.reading.limits import MAX_LINE_BYTES, check_rows
from kinrec.reading.options import Options
from kinrec.reading.table import Table, Workspace, literal
from kinrec.reading.unpacking import ZIP, file_content
from kinrec.reading.workbook import XLS, workbook_table

_UNICODE = ["utf_8", "utf_16", "utf_32"]
# Those in which Excel saves CSV on Windows.
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp932", "gb18030", "cp949", "big5"]
_UNKNOWN = (
    "it is not CSV, TSV, JSON Lines, Parquet or Excel. Export it as one of those,"
    " or give --encoding if it is text."
)


def file_table(path: Path, options: Options, workspace: Workspace) -> Table:
    content = file_content(path)
    if content.startswith(b"PAR1"):
        parquet = f"read_parquet({workspace.stage(content)}, hive_partitioning = false)"
        check_rows(workspace.database.execute(f"SELECT count(*) FROM {parquet}").fetchall()[0][0])
        return typed_table(parquet, workspace)
    if content.startswith((ZIP, XLS)):
        return workbook_table(content, options, workspace)
    content = _as_utf8(content, options.encoding, workspace.notes)
    if not re.search(rb"\S", content):
        raise KinrecError(f"it is empty. Give a file with {options.row_content} on each line.")
    if found := re.match(rb'\s*(?:(?://|#|```).*\n\s*)*((?:\[\s*)?\{\s*")', content):
        records = content[found.start(1) :].removesuffix(b"```\n").removesuffix(b"```")
        return _json_table(workspace.stage(records), options, workspace)
    return delimited_table(content, options, workspace)


def _as_utf8(content: bytes, encoding: str | None, notes: list[str]) -> bytes:
    """The text in UTF-8 without byte order marks, with every line ending in a line feed."""
    if encoding is None:
        encoding = _encoding(content)
        if encoding not in _UNICODE:
            notes.append(f"The text is not Unicode and was read as {encoding} (--encoding).")
    try:
        if encoding != "utf_8":
            content = content.decode(encoding).encode()
    except (LookupError, TypeError, ValueError) as error:
        raise KinrecError(
            f"it cannot be read as {encoding!r}. Give its --encoding, such as utf-8 or cp1252."
        ) from error
    if re.search(rb"[\0-\x08]", content[:16]):
        raise KinrecError(_UNKNOWN)
    # Files that were joined have a mark each, and some programs end a file with Ctrl-Z.
    if b"\xef" in content:
        content = content.removeprefix(BOM_UTF8).replace(b"\n" + BOM_UTF8, b"\n")
    content = content.removesuffix(b"\x1a")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _encoding(content: bytes) -> str:
    from charset_normalizer import from_bytes

    # Ids look like noise to the library, so no amount of noise rules an encoding out.
    matches = from_bytes(
        content, cp_isolation=_UNICODE + _CODE_PAGES, threshold=99, preemptive_behaviour=False
    )
    garbled = {name: match.chaos for match in matches for name in match.could_be_from_charset}
    if not garbled:
        raise KinrecError(_UNKNOWN)
    # The library takes MovieLens's titles for cp1250, and Finnish for cp1251. So Western text gives
    # way only if it is badly garbled, and to a reading within the library's usual threshold.
    if "cp1252" in garbled:
        garbled["cp1252"] = min(garbled["cp1252"] - 0.6, 0.2)
    return min(garbled, key=lambda name: (name not in _UNICODE, garbled[name]))


def _json_table(path: str, options: Options, workspace: Workspace) -> Table:
    """Every field as text, as DuckDB's own types would respell ids that look like dates."""
    records = f"read_json_objects({path}, format = 'auto', maximum_object_size = {MAX_LINE_BYTES})"
    keys = f"""SELECT DISTINCT unnest(keys) AS key
        FROM (SELECT DISTINCT json_keys(json) AS keys FROM {records}) ORDER BY key LIMIT 1000"""
    names = [name for (name,) in workspace.database.execute(keys).fetchall()]
    query = f"SELECT json_keys(json)[1], json_type(json, '$.*') FROM {records} LIMIT 2"
    (first, types), *others = workspace.database.execute(query).fetchall()
    if not others and set(types) <= {"OBJECT", "ARRAY"}:
        raise KinrecError(
            'it is one nested object. Save an object for each row, as orient="records" does.'
        )
    if options.describes:
        # An id without a usual name is the first column.
        names.sort(key=lambda name: name != first)
    pointers = [literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in names]
    fields = ", ".join(f"fields[{index + 1}] AS c{index}" for index in range(len(names)))
    query = f"""SELECT {fields} FROM (
        SELECT json_extract_string(json, [{", ".join(pointers)}]) AS fields FROM {records})"""
    return Table(query, names, lambda row: f"record {row + 1}")
