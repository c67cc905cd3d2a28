"""Saving a trainer's state between epochs, so that an interrupted fit goes on where it was."""

from __future__ import annotations

import pickle
import time
from pathlib import Path
from typing import Any, BinaryIO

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
        self.path = None if folder is None else folder / f"{identity}.checkpoint"
        self.interval, self._saved_at = SECONDS_BETWEEN, time.monotonic()
        if folder is not None:
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise KinrecError(
                    f"Cannot keep checkpoints in {folder}: {error.strerror}. Give another folder."
                ) from error

    def load(self) -> dict[str, Any] | None:
        if self.path is None or not self.path.exists():
            return None
        try:
            return read_state(self.path)
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError) as error:
            raise KinrecError(f"{self.path} is damaged. Delete it to train afresh.") from error

    def save(self, state: dict[str, Any], finished: bool) -> None:
        if finished or time.monotonic() - self._saved_at >= self.interval:
            self._write(state)
            self._saved_at = time.monotonic()

    def _write(self, state: dict[str, Any]) -> None:
        if self.path is None:
            return
        with replace_atomically(self.path) as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:  # PyTorch hides a full disk behind an error of its own.
                raise error.__context__ or error from None


def read_state(source: Path | BinaryIO) -> dict[str, Any]:
    return torch.load(source, map_location="cpu", weights_only=True)
