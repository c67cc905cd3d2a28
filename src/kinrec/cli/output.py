"""Results go to standard output or a file; notes go to standard error."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinrec.cli import describe
from kinrec.cli.options import Format
from kinrec.errors import KinrecError

if TYPE_CHECKING:
    from kinrec.data.log import Log
    from kinrec.tables.table import Table

_IDS_NAMED = 5


def note(*lines: str) -> None:
    from kinrec.tables.table import printable

    for line in lines:
        print(printable(line), file=sys.stderr)


def chosen_format(asked: Format | None) -> Format:
    return asked or (Format.table if sys.stdout.isatty() else Format.csv)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def write_tables(tables: Iterable[Table], output: Path | None, asked: Format | None) -> None:
    from kinrec.tables import writers
    from kinrec.tables.table import Table

    tables, num_defused = _noting_unknown_ids(tables), 0
    if output is not None:
        if asked is not None:
            raise KinrecError("The name after -o chooses the format, so leave out --format.")
        num_defused = writers.write_file(tables, output)
    elif (chosen := chosen_format(asked)) is Format.table:
        print(Table.joined(list(tables)).to_text())
    else:
        write = writers.write_csv if chosen is Format.csv else writers.write_json
        num_defused = write(tables, sys.stdout.buffer)
    sys.stdout.flush()
    if num_defused:
        note(
            f"{num_defused:,} cells that a spreadsheet would run as formulas were written with a"
            " leading '. JSON and Parquet keep them exact."
        )


def _noting_unknown_ids(tables: Iterable[Table]) -> Iterator[Table]:
    for number, table in enumerate(tables):
        fates = ("get popular items", "are ignored")
        fates = fates if "rank" in table.columns else ("get a fallback",) * 2
        if table.unknown_users:
            note(f"Unknown users, who {fates[0]}: {_some(table.unknown_users)}")
        if table.unknown_items and number == 0:
            note(f"Unknown items, which {fates[1]}: {_some(table.unknown_items)}")
        yield table


def _some(ids: tuple[str, ...]) -> str:
    more = f" and {len(ids) - _IDS_NAMED:,} more" if len(ids) > _IDS_NAMED else ""
    return ", ".join(map(repr, ids[:_IDS_NAMED])) + more


def read_log(path: Path, task: str, threads: int | None, reading: dict[str, Any]) -> Log:
    """Read a log, and say what it holds."""
    from kinrec.data.interactions import merge
    from kinrec.data.profile import profile
    from kinrec.models.rating.base import rating_pairs
    from kinrec.reading import read

    log = read(path, threads=threads, **reading)
    pairs = rating_pairs(log) if task == "rating" else merge(log)
    note(*describe.as_lines(describe.log_facts(profile(pairs), task)))
    return log


def check_model_output(path: Path) -> None:
    """A model may replace a model, and no other file."""
    from kinrec.modelfile import is_model_file
    from kinrec.runtime.files import check_writable

    check_writable(path)
    if path.exists() and path.stat().st_size and not is_model_file(path):
        raise KinrecError(f"{path} exists and is not a model. Choose another name after -o.")
