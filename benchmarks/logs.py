"""Real logs with their times, orders and attributes, and the windows that they are tested on."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import kinrec
from benchmarks.datasets import RETAIL_LOG
from kinrec.data.log import Log
from kinrec.data.split import Split, hold_out, latest_events

_ROCKET_FILES = {"view": "view", "cart": "add_to_cart", "purchase": "purchase"}


def retail(data: Path) -> Log:
    return kinrec.read(data / RETAIL_LOG)


def journey(data: Path) -> Log:
    folder = data / "complete-journey"
    tables = {"items": folder / "products.parquet", "users": folder / "demographics.parquet"}
    return kinrec.read(folder / "transactions.parquet", **tables)


def movies(data: Path) -> Log:
    folder = data / "ml-100k"
    return kinrec.read(folder / "u.data", items=folder / "u.item", users=folder / "u.user")


def rocket(data: Path) -> Log:
    """Its three files, joined."""
    frames = [
        pd.read_csv(data / "retailrocket" / f"{name}_ecommerce.dat", sep="\t").assign(event=event)
        for event, name in _ROCKET_FILES.items()
    ]
    return kinrec.read(pd.concat(frames))


def without_attributes(log: Log) -> Log:
    return replace(log, titles=None, item_attributes=None, user_attributes=None)


def window_logs(log: Log, count: int = 3) -> Iterator[tuple[Log, np.ndarray]]:
    """For each of the last tenths by time, latest first: the log up to its end, and its events."""
    for tenth in range(count):
        known = ~latest_events(log, tenth / 10) if tenth else np.ones(len(log), bool)
        yield log.select(known), latest_events(log, (tenth + 1) / 10)[known]


def windows(log: Log, count: int = 3) -> Iterator[Split]:
    return (hold_out(*window) for window in window_logs(log, count))
