"""A file's bytes, unpacked if it is compressed."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

from kinrec.errors import KinrecError
from kinrec.reading.limits import MAX_FILE_BYTES, max_unpacked_bytes
from kinrec.reading.table import listed

ZIP = b"PK\x03\x04"

_CHUNK_BYTES = 2**22
_STREAMS = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ\0": lzma}
# A zip file with one of these is a workbook, of Excel or of LibreOffice.
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_DAMAGE = (
    *(EOFError, OSError, RuntimeError, ValueError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile),
)


def file_content(path: Path) -> bytes:
    if path.is_dir():
        raise KinrecError("it is a folder. Give the path of the file in it.")
    if not (path.is_file() or path.is_fifo()):
        raise KinrecError(f"there is no such file at {path.absolute()}. Check the path.")
    _check_size(path.stat().st_size, MAX_FILE_BYTES)
    with path.open("rb") as file:
        content = _drain(file, MAX_FILE_BYTES)
    try:
        return _unpacked(content)
    except KinrecError:
        raise
    except _DAMAGE as error:
        raise KinrecError(
            "it is cut off, damaged or locked with a password. Copy or save it again."
        ) from error


def _unpacked(content: bytes) -> bytes:
    limit = max_unpacked_bytes(len(content))
    for signature, module in _STREAMS.items():
        if re.match(signature, content):
            with module.open(io.BytesIO(content)) as packed:
                return _drain(packed, limit)
    if not content.startswith(ZIP):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if _WORKBOOK_PARTS.intersection(archive.namelist()):
            return content
        # Folders, and the hidden files that macOS adds.
        names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)\.", name)]
        if len(names) != 1:
            raise KinrecError(f"it holds the files {listed(names)}. Unpack it, and give one.")
        with archive.open(names[0]) as packed:
            return _drain(packed, limit)


def _drain(file: IO[bytes], limit: int) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(_CHUNK_BYTES):
        content.write(chunk)
        _check_size(content.tell(), limit)
    return content.getvalue()


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise KinrecError(
            f"its content is over the limit of {limit >> 20:,} MiB."
            " Unpack it first if it is compressed, or pass a data frame."
        )
