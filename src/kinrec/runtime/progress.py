"""Progress of long work. It is silent unless `show_progress` is in force."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

# Without a terminal, work that has run this long says so in plain lines, as seldom as this.
_LINE_SECONDS = 5.0


class _Display:
    def __init__(self) -> None:
        self.bars: Progress | None = None
        self.last_line = time.monotonic()

    def open_bars(self) -> Progress | None:
        if self.bars is None and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

            self.bars = Progress(
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
        return self.bars

    def write_line(self, line: str) -> None:
        if time.monotonic() - self.last_line >= _LINE_SECONDS:
            self.last_line = time.monotonic()
            print(line, file=sys.stderr, flush=True)


_display: ContextVar[_Display | None] = ContextVar("progress", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show on standard error how the work inside is going."""
    token = _display.set(_Display())
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def stage(name: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Announce a stage of work, and yield a function that counts steps towards `total`."""
    display = _display.get()
    if display is None:
        yield lambda steps: None
    elif (bars := display.open_bars()) is None:
        done = 0

        def count(steps: int) -> None:
            nonlocal done
            done += steps
            display.write_line(f"{name}: {done:,} of {total:,}")

        display.write_line(f"{name}...")
        yield count
    else:
        task = bars.add_task(name, total=total)
        bars.start()
        try:
            yield lambda steps: bars.advance(task, steps)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()
