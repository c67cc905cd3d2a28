"""Writing a stream of tables, one at a time, as CSV, JSON, JSON Lines or Parquet."""

from __future__ import annotations

import json
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from kinrec.errors import KinrecError
from kinrec.runtime.files import check_writable, replace_atomically, write_failure
from kinrec.tables.table import Column, Table

# A spreadsheet runs a cell that starts with =, or with + - @ and then calls or computes.
# Ids such as -5 and @ann do neither.
_FORMULA = re.compile(r"""\s*(=|[-+@].*[()!|+*/^&=<>"])""", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')
_PARQUET_GROUP_ROWS = 500_000


def write_csv(tables: Iterable[Table], file: BinaryIO) -> int:
    """Return how many cells got a leading apostrophe, to keep a spreadsheet from running them."""
    defused: set[str] = set()

    def spell(text: str) -> str:
        if _FORMULA.match(text):
            defused.add(text)
            text = "'" + text
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    spellings, num_defused = _Spellings(spell, ""), 0
    for number, table in enumerate(tables):
        if number == 0:
            file.write((",".join(table.columns) + "\n").encode())
        _write_lines(map(",".join, spellings.rows(table)), file)
        if defused:
            texts = (column for column in table.columns.values() if isinstance(column, list))
            num_defused += sum(text in defused for column in texts for text in column)
    return num_defused


def write_json_lines(tables: Iterable[Table], file: BinaryIO) -> int:
    for objects in _json_objects(tables):
        _write_lines(objects, file)
    return 0


def write_json(tables: Iterable[Table], file: BinaryIO) -> int:
    separator = "["
    for objects in _json_objects(tables):
        if text := ",\n".join(objects):
            file.write(f"{separator}\n{text}".encode())
            separator = ","
    file.write(b"[]\n" if separator == "[" else b"\n]\n")
    return 0


def write_parquet(tables: Iterable[Table], file: BinaryIO) -> int:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    batches = map(Table.to_arrow, tables)
    group = [next(batches)]
    with ParquetWriter(file, group[0].schema) as writer:
        for batch in batches:
            if sum(map(len, group)) >= _PARQUET_GROUP_ROWS:
                writer.write_table(pa.concat_tables(group))
                group.clear()
            group.append(batch)
        writer.write_table(pa.concat_tables(group))
    return 0


_BY_SUFFIX = {".csv": write_csv, ".parquet": write_parquet, ".jsonl": write_json_lines}


def check_output(path: Path) -> None:
    if path.suffix.lower() not in _BY_SUFFIX:
        raise KinrecError(f"Cannot write {path}: its name must end in {', '.join(_BY_SUFFIX)}.")
    check_writable(path)


def write_file(tables: Iterable[Table], path: Path) -> int:
    """Write atomically, in the format that the name says. Returns as `write_csv` does."""
    check_output(path)
    with replace_atomically(path) as file:
        return _BY_SUFFIX[path.suffix.lower()](tables, file)


def check_folder(path: Path) -> None:
    """Refuse now a folder that `write_folder` could not put in place."""
    target = path.resolve()
    if not target.exists():
        check_writable(path)
    elif not target.is_dir() or any(target.iterdir()):
        raise KinrecError(f"{path} exists and is no empty folder. Remove it, or give a new name.")
    elif target.is_mount() or target == Path.cwd():
        raise KinrecError(f"The folder {path} cannot be replaced. Give a new name inside it.")


def write_folder(parts: Iterable[bytes], path: Path) -> None:
    """Write Parquet files, numbered in order, into a folder that appears only when it is whole."""
    check_folder(path)
    target = path.resolve()
    draft = target.with_name(f".kinrec-{secrets.token_hex(8)}.part")
    try:
        draft.mkdir()
        if target.exists():
            shutil.copymode(target, draft)
        for number, part in enumerate(parts):
            with (draft / f"part-{number:06}.parquet").open("xb") as file:
                file.write(part)
                file.flush()
                os.fsync(file.fileno())
        if target.exists():
            target.rmdir()  # Fails if anything was put there meanwhile.
        draft.rename(target)
    except OSError as error:
        raise write_failure(path, error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


class _Spellings(dict[str, str]):
    """Spells each distinct text once: lists repeat the same few ids and titles over and over."""

    def __init__(self, spell: Callable[[str], str], undefined: str) -> None:
        self._spell, self._undefined = spell, undefined

    def __missing__(self, text: str) -> str:
        spelling = self[text] = self._spell(text)
        return spelling

    def rows(self, table: Table) -> Iterator[tuple[str, ...]]:
        return zip(*map(self._column, table.columns.values()), strict=True)

    def _column(self, column: Column) -> Iterable[str]:
        if isinstance(column, np.ndarray):
            digits = "%.15g" if column.dtype == np.float64 else "%.7g"
            numbers = map(digits.__mod__ if column.dtype.kind == "f" else str, column.tolist())
            if np.isfinite(column).all():
                return numbers
            return (self._undefined if number == "nan" else number for number in numbers)
        return map(self.__getitem__, column)


def _json_objects(tables: Iterable[Table]) -> Iterator[Iterable[str]]:
    spellings = _Spellings(json.JSONEncoder(ensure_ascii=False).encode, "null")
    for table in tables:
        template = "{" + ", ".join(f'"{name}": %s' for name in table.columns) + "}"
        yield map(template.__mod__, spellings.rows(table))


def _write_lines(lines: Iterable[str], file: BinaryIO) -> None:
    if text := "\n".join(lines):
        file.write(f"{text}\n".encode())
