"""DuckDB's errors, as messages that name the cause and the remedy."""

from __future__ import annotations

import re

from kinrec.reading.limits import MAX_LINE_BYTES

LONG_LINE = f"is over the limit of {MAX_LINE_BYTES >> 20} MiB. Shorten it."
OPEN_QUOTE = "has a quote that is not closed. Mend it, or copy the file again if it is cut off."

_BAD_LINES = {
    r"Expected Number of Columns: (\d+) Found: (\d+)": (
        "does not have {0} cells, but {1}. Mend it, or copy the file again if it is cut off."
        " If each line lists a user's items, give --layout adjacency."
    ),
    "unterminated quote": OPEN_QUOTE,
    "Maximum line size": LONG_LINE,
}


def explain(error: str) -> str:
    if error.startswith("Out of Memory"):
        return "it does not fit in memory. Give a part of it, or use a larger machine."
    if line := re.search(r"CSV Error on Line: (\d+)", error):
        for pattern, message in _BAD_LINES.items():
            if match := re.search(pattern, error):
                return f"line {line[1]} {message.format(*match.groups())}"
    cause = error.splitlines()[0].split("Error: ", 1)[-1][:160].strip(" .")
    return f"it is cut off, damaged or of an unknown kind ({cause}). Export it again."
