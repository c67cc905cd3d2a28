"""A file's bytes, its format by their look, and the formats that DuckDB reads unaided."""

from __future__ import annotations

import gzip
import io
import re
import zlib
from collections.abc import Iterable
from pathlib import Path

from kinrec.errors import KinrecError
from kinrec.reading.delimited import delimited_table
from kinrec.reading.frames import typed_table
from kinrec.reading.limits import MAX_FILE_BYTES, MAX_LINE_BYTES, check_rows, max_unpacked_bytes
from kinrec.reading.options import Options
from kinrec.reading.table import Table, Workspace, literal
from kinrec.reading.workbook import workbook_table

_CHUNK_BYTES = 2**22
# The surest first. Among all code pages, the library takes Western text for other scripts.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_UNKNOWN = (
    "it is not CSV, TSV, JSON Lines, Parquet or xlsx. Export it as one of those,"
    " or give --encoding if it is text."
)


def file_table(path: Path, options: Options, workspace: Workspace) -> Table:
    content = _content(path)
    if content.startswith(b"PAR1"):
        parquet = f"read_parquet({workspace.stage(content)}, hive_partitioning = false)"
        check_rows(workspace.database.execute(f"SELECT count(*) FROM {parquet}").fetchall()[0][0])
        return typed_table(parquet, workspace)
    if content.startswith(b"PK\x03\x04"):
        return workbook_table(content, options, workspace)
    content = _as_utf8(content, options.encoding, workspace.notes)
    if not re.search(rb"\S", content):
        raise KinrecError(f"it is empty. Give a file with {options.row_content} on each line.")
    if re.match(rb'\s*((//|```).*\s*)?(\[\s*)?\{\s*"', content):
        return _json_table(workspace.stage(content), options, workspace)
    return delimited_table(content, options, workspace)


def _content(path: Path) -> bytes:
    if path.is_dir():
        raise KinrecError("it is a folder. Give the path of the file in it.")
    if not (path.is_file() or path.is_fifo()):
        raise KinrecError(f"there is no such file at {path.absolute()}. Check the path.")
    _check_size(path.stat().st_size, MAX_FILE_BYTES)
    with path.open("rb") as file:
        content = _drain(iter(lambda: file.read(_CHUNK_BYTES), b""), MAX_FILE_BYTES)
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        with gzip.open(io.BytesIO(content)) as packed:
            chunks = iter(lambda: packed.read(_CHUNK_BYTES), b"")
            return _drain(chunks, max_unpacked_bytes(len(content)))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise KinrecError("the gzip file is cut off or damaged. Copy it again.") from error


def _drain(chunks: Iterable[bytes], limit: int) -> bytes:
    content = io.BytesIO()
    for chunk in chunks:
        content.write(chunk)
        _check_size(content.tell(), limit)
    return content.getvalue()


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise KinrecError(
            f"its content is over the limit of {limit >> 20:,} MiB."
            " Unpack it first if it is compressed, or pass a data frame."
        )


def _as_utf8(content: bytes, encoding: str | None, notes: list[str]) -> bytes:
    """The text in UTF-8 without a byte order mark, with every line ending in a line feed."""
    if encoding is None:
        from charset_normalizer import from_bytes

        # Ids look like noise to the library, so no amount of noise rules an encoding out.
        matches = from_bytes(
            content, cp_isolation=_ENCODINGS, threshold=99, preemptive_behaviour=False
        )
        fitting = {name for match in matches for name in match.could_be_from_charset}
        if not fitting:
            raise KinrecError(_UNKNOWN)
        encoding = min(fitting, key=_ENCODINGS.index)
        if not encoding.startswith("utf"):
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
    content = content.removeprefix(b"\xef\xbb\xbf")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _json_table(path: str, options: Options, workspace: Workspace) -> Table:
    """Every field as text, as DuckDB's own types would respell ids that look like dates."""
    records = f"read_json_objects({path}, format = 'auto', maximum_object_size = {MAX_LINE_BYTES})"
    keys = f"SELECT DISTINCT unnest(json_keys(json)) AS key FROM {records} ORDER BY key LIMIT 1000"
    names = [name for (name,) in workspace.database.execute(keys).fetchall()]
    if options.describes:
        # An id without a usual name is the first column.
        query = f"SELECT json_keys(json)[1] FROM {records} LIMIT 1"
        ((first,),) = workspace.database.execute(query).fetchall()
        names.sort(key=lambda name: name != first)
    pointers = [literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in names]
    fields = [
        rf"""CASE WHEN json_type(json, {pointer}) = 'DOUBLE'
            THEN regexp_replace(json ->> {pointer}, '\.0$', '')
            ELSE json ->> {pointer} END AS c{index}"""
        for index, pointer in enumerate(pointers)
    ]
    query = f"SELECT {', '.join(fields)} FROM {records}"
    return Table(query, names, lambda row: f"record {row + 1}")
