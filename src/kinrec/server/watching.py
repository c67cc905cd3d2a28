"""Following the model file as it is replaced.

The file itself is never mapped: copying over it would cut the arrays from under a request. One
process copies it to a private folder and checks the copy, and every worker maps that.
"""

from __future__ import annotations

import gc
import hashlib
import json
import logging
import multiprocessing
import shutil
import signal
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from kinrec.errors import KinrecError
from kinrec.runtime.files import replace_atomically
from kinrec.server.served import Served

POLL_SECONDS = 0.25
# A failure may pass without a change to the file, as when the disk was full.
_RETRY_SECONDS = 30
_STATE = "state.json"

log = logging.getLogger("kinrec.server")


class Watcher(ABC):
    """Holds the model in use, and the `problem` with a newer file that could not replace it."""

    served: Served
    problem: str | None = None

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._retired: weakref.WeakSet[Any] = weakref.WeakSet()

    @abstractmethod
    def _look(self) -> None: ...

    def poll(self) -> None:
        if self._retired:  # A cycle of references, or a request, still holds an old mapping.
            gc.collect()
        try:
            self._look()
        except Exception as error:  # Whatever it is, the model in use still answers.
            self._report(str(error) if isinstance(error, KinrecError) else repr(error))

    @contextmanager
    def watching(self) -> Iterator[None]:
        stopped = threading.Event()

        def watch() -> None:
            while not stopped.wait(POLL_SECONDS):
                self.poll()

        thread = threading.Thread(target=watch, name="kinrec-watcher", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            log.error("Keeping model %s. %s", self.served.version, problem)
        self.problem = problem

    def _swap(self, served: Served) -> None:
        self._retired.add(self.served.recommender.log)
        self.served = served


class Publisher(Watcher):
    """Watches the user's file, and puts a sound copy of it in the folder."""

    def __init__(self, path: Path, folder: Path) -> None:
        super().__init__(folder)
        self._path = path
        self._seen = self._tried = self._stamp()
        self._tried_at = time.monotonic()
        self.served = self._load(None)
        self._publish()

    def _look(self) -> None:
        before, self._seen = self._seen, self._stamp()
        is_due = self.problem is not None and time.monotonic() > self._tried_at + _RETRY_SECONDS
        is_being_written = self._seen != before and self._seen[:1] == before[:1]
        if is_being_written or (self._seen == self._tried and not is_due):
            return
        self._tried, self._tried_at = self._seen, time.monotonic()
        try:
            served = self._load(self.served)
        except KinrecError:
            if self._stamp() == self._tried:
                raise
            return  # It changed while it was copied.
        if served is not self.served:
            self._swap(served)
        log.info("Serving model %s: %s", served.version, repr(served.recommender)[1:-1])
        self.problem = None
        self._publish()

    def _report(self, problem: str) -> None:
        super()._report(problem.replace(str(self._path), self._path.name))
        with suppress(KinrecError, OSError):
            self._publish()

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = self._path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _load(self, current: Served | None) -> Served:
        copy = self._folder / "incoming"
        try:
            if not self._path.is_file():
                raise KinrecError(f"There is no file {self._path}. Make one with kinrec fit.")
            shutil.copyfile(self._path, copy)
            with copy.open("rb") as file:
                version = hashlib.file_digest(file, "sha256").hexdigest()[:12]
            if current is not None and version == current.version:
                return current
            copy = copy.replace(self._folder / f"{version}.kinrec")
            served = Served(copy, version)
            copy = self._folder / "incoming"
            return served
        except KinrecError as error:
            raise KinrecError(str(error).replace(str(copy), str(self._path))) from None
        except OSError as error:
            raise KinrecError(
                f"Cannot copy {self._path} to the temporary folder: {error.strerror}. Check its"
                " permissions and the free space, or set TMPDIR."
            ) from None
        finally:
            with suppress(OSError):
                copy.unlink()

    def _publish(self) -> None:
        with replace_atomically(self._folder / _STATE) as file:
            file.write(json.dumps([self.served.version, self.problem]).encode())
        for copy in self._folder.glob("*.kinrec"):
            if copy.stem != self.served.version:
                with suppress(OSError):  # Windows keeps a mapped file until a later round.
                    copy.unlink()


class Follower(Watcher):
    """One of several workers. It maps whichever copy the publisher names."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.served, self.problem = self._published(None)

    def _look(self) -> None:
        if (parent := multiprocessing.parent_process()) is not None and not parent.is_alive():
            signal.raise_signal(signal.SIGTERM)  # It would hold the port, and never be updated.
        served, problem = self._published(self.served)
        if served is not self.served:
            self._swap(served)
        self.problem = problem

    def _published(self, current: Served | None) -> tuple[Served, str | None]:
        while True:
            version, problem = self._state()
            if current is not None and version == current.version:
                return current, problem
            try:
                return Served(self._folder / f"{version}.kinrec", version), problem
            except KinrecError:
                if self._state()[0] == version:  # Otherwise a newer copy has just replaced it.
                    raise

    def _state(self) -> list[Any]:
        return json.loads((self._folder / _STATE).read_bytes())
