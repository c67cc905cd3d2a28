"""Saving a trainer's state between epochs, so that an interrupted fit goes on where it was."""

from __future__ import annotations

import pickle
import time
from pathlib import Path
from typing import Any

import torch

from kinrec.errors import KinrecError
from kinrec.runtime.files import replace_atomically

SECONDS_BETWEEN = 30.0


class Checkpoint:
    """The file of one training run in a folder, or nothing where there is no folder.

    Args:
        identity: A digest of the data, settings and seed, which names the file. A folder can
            therefore be shared, and no run ever resumes from another's state.
    """

    def __init__(self, folder: Path | None, identity: str) -> None:
        self._path = None if folder is None else folder / f"{identity}.checkpoint"
        self._saved_at = time.monotonic()
        if folder is not None:
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise KinrecError(
                    f"Cannot keep checkpoints in {folder}: {error.strerror}. Give another folder."
                ) from error

    def load(self) -> dict[str, Any] | None:
        if self._path is None or not self._path.exists():
            return None
        try:
            return torch.load(self._path, map_location="cpu", weights_only=True)
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError) as error:
            raise KinrecError(f"{self._path} is damaged. Delete it to train afresh.") from error

    def save(self, state: dict[str, Any], finished: bool) -> None:
        if self._path and (finished or time.monotonic() - self._saved_at >= SECONDS_BETWEEN):
            with replace_atomically(self._path) as file:
                torch.save(state, file)
            self._saved_at = time.monotonic()
