"""The server's private folder, which holds its copy of the model."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = "kinrec-serve-"


@contextmanager
def private_folder() -> Iterator[Path]:
    """It is locked while in use, which tells it from one that a killed server left behind."""
    with ExitStack() as stack:
        name = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(name))
        if sys.platform != "win32":
            stack.enter_context(_locked(folder))
            _remove_abandoned(folder.parent)
        yield folder


def _remove_abandoned(parent: Path) -> None:
    # An empty folder may be one that another server has yet to lock.
    for folder in {path.parent for path in parent.glob(f"{_PREFIX}*/*")}:
        with suppress(OSError), _locked(folder):
            if folder.stat().st_uid == os.getuid():
                shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
