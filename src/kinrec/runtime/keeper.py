"""What the ranks of one training share with the process that started them."""

from __future__ import annotations

from pathlib import Path

from kinrec.errors import KinrecError
from kinrec.runtime.files import replace_atomically


class Keeper:
    """An actor on the starting node. It holds the checkpoint, so nodes need share no folder."""

    def __init__(self, path: Path) -> None:
        self._path, self._epochs, self._refusal = path, 0, ""

    def read(self) -> bytes | None:
        return self._path.read_bytes() if self._path.exists() else None

    def write(self, content: bytes) -> None:
        with replace_atomically(self._path) as file:
            file.write(content)

    def count(self, epochs: int) -> None:
        self._epochs = epochs

    def refuse(self, message: str) -> None:
        """Note an error that no restart would mend. Whoever asks from now on gets it."""
        self._refusal = self._refusal or message

    def epochs(self) -> int:
        if self._refusal:
            raise KinrecError(self._refusal)
        return self._epochs
