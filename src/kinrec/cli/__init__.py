"""The `kinrec` command."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys

from kinrec.cli.commands import app
from kinrec.cli.output import note
from kinrec.errors import KinrecError
from kinrec.runtime.progress import show_progress

BAD_INPUT = 2
# Importing and compiling make many objects that last, and collecting would pass over them often.
_GC_THRESHOLDS = 20_000, 20, 100


def main() -> None:
    gc.set_threshold(*_GC_THRESHOLDS)
    atexit.register(gc.freeze)  # The last collections would take a tenth of a second.
    sys.stdout = sys.stdout or io.TextIOWrapper(io.BytesIO())  # It may have been closed.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Unwind as for Ctrl-C, so that no half-written file is left.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with show_progress():
            app(prog_name="kinrec")
    except KinrecError as error:
        note(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except OSError as error:
        note(f"Error: {error}. Check the paths and the free space.")
        os._exit(BAD_INPUT)  # An ordinary exit would flush standard output, and fail again.
    except MemoryError:
        note("Error: out of memory. Raise --min-count, lower -k, or use a larger machine.")
        sys.exit(BAD_INPUT)
