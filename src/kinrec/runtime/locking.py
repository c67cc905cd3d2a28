"""One writer at a time for a file that is read, changed and written back."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from kinrec.errors import KinrecError
from kinrec.runtime.files import check_writable, companion, remove_drafts
from kinrec.runtime.progress import stage


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for other holders, and clear up after killed ones, whose lock ends with them."""
    check_writable(path)
    lock = FileLock(companion(path, "lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        with stage(f"Waiting for another update of {path.name}"):
            lock.acquire()
    except OSError as error:
        raise KinrecError(
            f"Cannot lock {path}: {error.strerror}. Check the permissions of {lock.lock_file}."
        ) from error
    try:
        remove_drafts(path)
        yield
    finally:
        lock.release()
