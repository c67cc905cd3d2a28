"""Writing a file so that readers see the old one or the new one, never a part."""

from __future__ import annotations

import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from kinrec.errors import KinrecError


def check_writable(path: Path) -> None:
    """Refuse an output path now, rather than after the work is done."""
    folder = path.resolve().parent
    if path.exists() and not path.is_file():
        raise KinrecError(f"Cannot write {path}: it is not an ordinary file. Give a file name.")
    if not folder.is_dir():
        raise KinrecError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise KinrecError(f"Cannot write {path}: permission denied. Choose another place.")


def companion(path: Path, ending: str) -> Path:
    """A hidden file beside the one that `path` leads to. Its name is short, whatever that one's."""
    target = path.resolve()
    return target.with_name(f".kinrec-{zlib.crc32(os.fsencode(target.name)):08x}.{ending}")


def remove_drafts(path: Path) -> None:
    """Remove what killed writers of `path` left. No other may be writing it now."""
    pattern = companion(path, "*.part")
    for draft in pattern.parent.glob(pattern.name):
        draft.unlink(missing_ok=True)


def write_failure(path: Path, error: OSError) -> KinrecError:
    return KinrecError(
        f"Cannot write {path}: {error.strerror or error}. Free some space or choose another place."
    )


@contextmanager
def replace_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` only if the block ends without an error."""
    check_writable(path)
    target = path.resolve()
    draft = companion(target, f"{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise write_failure(path, error) from error
    finally:
        draft.unlink(missing_ok=True)
