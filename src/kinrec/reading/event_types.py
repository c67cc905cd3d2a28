"""The types of event in a log, and the one to predict."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinrec.data.ids import as_id
from kinrec.data.log import MAX_EVENT_TYPES, Log
from kinrec.errors import KinrecError
from kinrec.reading.cells import Cells
from kinrec.reading.columns import plain_name
from kinrec.reading.options import Options
from kinrec.reading.table import listed

# A column with more values than this only happens to have a usual name.
_MOST_UNASKED_TYPES = 50
_OTHER = "other"
# Patterns for `plain_name`, the last step of a sale first.
_BUYING = (
    "(product|item|complete|completed)?(purchase[sd]?|bought|buy|transactions?)(completed?)?",
    "(place|placed|complete|completed)?order(s|ed)?(placed|completed?)?|sales?|sold|paid|payment",
    "conversion|booking|booked|checkout(completed?)?",
)


def with_types(log: Log, cells: Cells, keep: np.ndarray, options: Options, notes: list[str]) -> Log:
    written, codes = cells.distinct()
    codes = codes[keep] + 1
    names = ["", *map(_type_name, written.tolist())]
    counts: Counter[str] = Counter()
    for name, count in zip(names, np.bincount(codes, minlength=len(names)).tolist(), strict=True):
        counts[name] += count
    empty = counts.pop("")
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    goal = None if options.goal is None else find_goal(options.goal, ranked)
    if len(ranked) < 2:
        return log
    if len(ranked) > _MOST_UNASKED_TYPES and goal is None and "event" not in options.columns:
        notes.append(
            f"Column {cells.name} has {len(ranked):,} values, so it was not taken as the type of"
            " event (--event-column)."
        )
        columns = {role: name for role, name in log.reading.columns.items() if role != "event"}
        return replace(log, reading=replace(log.reading, columns=columns))
    goal = goal or _usual_goal(ranked, notes)
    kept = ranked
    if len(ranked) + bool(empty and _OTHER not in counts) > MAX_EVENT_TYPES:
        kept = sorted(ranked, key=lambda name: (name != goal, name == _OTHER))
        kept = kept[: MAX_EVENT_TYPES - 1]
    merged = {name: name if name in kept else _OTHER for name in (*ranked, *[""] * bool(empty))}
    if others := empty + sum(counts[name] for name in ranked if merged[name] != name):
        notes.append(f"Events of a rare type or none, which count as {_OTHER!r}: {others:,}.")
    type_names = sorted(set(merged.values()))
    numbering = np.array([type_names.index(merged[n]) if n in merged else 0 for n in names], "u1")
    return replace(log, types=numbering[codes], type_names=tuple(type_names), goal=goal)


def find_goal(goal: object, names: Sequence[str]) -> str:
    if not names:
        raise KinrecError("--goal needs types of event. Give --event-column, or leave it out.")
    if (name := _type_name(as_id(goal))) not in names:
        raise KinrecError(
            f"no event has the type {goal!r}. Give one of these in --goal: {listed(names)}."
        )
    return name


def _type_name(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().lower()


def _usual_goal(ranked: list[str], notes: list[str]) -> str | None:
    for pattern in _BUYING:
        for name in ranked:
            if re.fullmatch(pattern, plain_name(name)):
                notes.append(f"The type of event to predict is {name!r} (--goal).")
                return name
    notes.append("No type of event is plainly a purchase, so every type is predicted (--goal).")
    return None
