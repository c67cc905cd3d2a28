"""Timing, and printing Markdown rows as they come."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


class Race(NamedTuple):
    ours: Any
    theirs: Any
    peer_seconds: float


def race(split: str, work: str, repeats: int, ours: Callable, *peer_variants: Callable) -> Race:
    """Run all in turn, print our median time beside the peer's best, and keep the last results."""
    runs = [[timed(each) for each in (ours, *peer_variants)] for _ in range(repeats)]
    our_time, *peer_times = (median(run[0] for run in each) for each in zip(*runs, strict=True))
    best = min(peer_times)
    row(split, work, f"{our_time:.2f} s", f"{best:.2f} s", f"{best / our_time:.1f}")
    return Race(runs[-1][0][1], runs[-1][1][1], best)


def header(*names: str) -> None:
    row(*names)
    print("|-" * len(names) + "|")


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
