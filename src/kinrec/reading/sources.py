"""Any source as a table, with its name in every refusal."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kinrec.errors import KinrecError
from kinrec.reading.files import file_table
from kinrec.reading.frames import frame_table
from kinrec.reading.options import Options
from kinrec.reading.table import Table, Workspace, open_workspace
from kinrec.runtime.threads import use_threads


def source_name(source: object) -> str:
    if isinstance(source, str | os.PathLike):
        return _path(source).name or str(_path(source))
    name = f"{type(source).__module__.partition('.')[0]} {type(source).__name__}"
    return name.removeprefix("builtins ")


@contextmanager
def naming(source: object) -> Iterator[None]:
    try:
        yield
    except KinrecError as error:
        raise type(error)(f"Cannot read {source_name(source)}: {error}") from error.__cause__
    except OSError as error:
        raise KinrecError(
            f"Cannot read {source_name(source)}: {error.strerror}. Check the path, its permissions"
            " and the space in the temporary folder."
        ) from error


@contextmanager
def open_table(
    source: object, options: Options, threads: int | None
) -> Iterator[tuple[Table, Workspace]]:
    with use_threads(threads), naming(source), open_workspace() as workspace:
        if isinstance(source, str | os.PathLike):
            yield file_table(_path(source), options, workspace), workspace
        else:
            yield frame_table(source, options, workspace), workspace


def _path(source: str | os.PathLike) -> Path:
    return Path(os.path.expanduser(source))  # noqa: PTH111  Path's raises for "~$log.xlsx".
