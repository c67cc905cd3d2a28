"""Seeded logs that behave like real ones, for trying kinrec at any size."""

from __future__ import annotations

from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinrec.errors import KinrecError
from kinrec.runtime.files import replace_atomically
from kinrec.runtime.memory import require_memory
from kinrec.runtime.run import Run

if TYPE_CHECKING:
    import pyarrow as pa


class Shape(NamedTuple):
    users: int
    items: int
    events: int


SHAPES = {
    "paper": Shape(943_177, 9_768, 4_000_000),
    "long": Shape(1_000_000, 500_000, 20_000_000),
}

_START, _SECONDS = 1_767_225_600, 40 * 86_400  # From 2026 on, for as long as the BGCF paper's log.
_ITEMS_PER_TASTE = 100
_NUM_CATEGORIES = 30
_NUM_PERIODS = 20
# What an event follows: the user's first taste, their second, or everyone's.
_FIRST_TASTE, _SECOND_TASTE = 0.5, 0.25
_HEAVIEST_SHARE = 1 / 200
_LATE_SHARE = 0.2
# How often an attribute gives the true category, and not a random one.
_TELLING = 0.7
_BYTES_PER_EVENT = 100


class Generated(NamedTuple):
    """Arrow tables, which `kinrec.read(events, items=items, users=users)` takes."""

    events: pa.Table
    items: pa.Table
    users: pa.Table

    def write(self, folder: str | Path) -> None:
        """As events.csv, items.csv and users.csv. Existing files are never replaced."""
        from pyarrow import csv

        paths = [Path(folder).expanduser() / f"{name}.csv" for name in self._fields]
        if taken := [path for path in paths if path.exists()]:
            raise KinrecError(f"{taken[0]} exists. Choose another folder.")
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        for table, path in zip(self, paths, strict=True):
            with replace_atomically(path) as file:
                csv.write_csv(table, file, csv.WriteOptions(quoting_style="none"))


def generate(
    shape: str | tuple[int, int, int] = "paper", scale: float = 1, seed: int = 0
) -> Generated:
    """A log with heavy-tailed users and items, hubs, planted tastes, drift and attributes.

    Args:
        shape: "paper" for that of the BGCF paper's app store, "long" for a long catalogue, or the
            numbers of users, items and events.
        scale: Multiplies all three.
    """
    import pyarrow as pa

    num_users, num_items, num_events = _sizes(shape, scale)
    require_memory(
        _BYTES_PER_EVENT * num_events, f"Generating {num_events:,} events", "Lower the scale."
    )
    rng = np.random.default_rng(Run(seed).seed)
    num_tastes = max(num_items // _ITEMS_PER_TASTE, min(num_items, 4))
    item_tastes = np.sort(rng.permutation(num_items) % num_tastes)
    tastes = rng.integers(num_tastes, size=(2, num_users))
    users = _event_users(num_users, num_events, rng)
    times = np.sort(rng.integers(_SECONDS, size=num_events))

    # A user's first taste gives way to the second as time goes on.
    draws, drift = rng.random(num_events), _SECOND_TASTE * times / _SECONDS
    chosen = np.where(draws < _FIRST_TASTE - drift / 2, tastes[0, users], tastes[1, users])
    chosen[draws > _FIRST_TASTE + _SECOND_TASTE] = -1
    items = _event_items(item_tastes, chosen, times, rng)

    def category(own: np.ndarray, prefix: str) -> pa.Array:
        noise = rng.integers(num_tastes, size=len(own))
        return labels(
            np.where(rng.random(len(own)) < _TELLING, own, noise) % _NUM_CATEGORIES, prefix
        )

    def labels(numbers: np.ndarray, prefix: str) -> pa.Array:
        return pa.array([f"{prefix}{number}" for number in range(numbers.max() + 1)]).take(numbers)

    item_ids, devices = rng.permutation(num_items), rng.integers(3, size=num_users)
    events = {"user": users, "item": item_ids[items], "timestamp": times + _START}
    return Generated(
        pa.table(events | {"device": labels(devices[users], "device-")}),
        pa.table(
            {
                "item": item_ids,
                "category": category(item_tastes, "category-"),
                "maker": labels(3 * item_tastes + rng.integers(3, size=num_items), "maker-"),
                "price": rng.lognormal(2 + item_tastes % 3, 0.5).round(2),
            }
        ),
        pa.table(
            {
                "user": np.arange(num_users),
                "interest": category(tastes[0], "category-"),
                "age": 18 + 10 * (tastes[0] % 5) + rng.integers(15, size=num_users),
            }
        ),
    )


def _sizes(shape: str | tuple[int, int, int], scale: float) -> Shape:
    sizes = SHAPES.get(shape) if isinstance(shape, str) else shape
    whole = isinstance(sizes, tuple | list) and all(
        isinstance(n, Integral) and n > 0 for n in sizes
    )
    if sizes is None or not whole or len(sizes) != len(Shape._fields):
        raise KinrecError(f"shape is {shape!r}; give {' or '.join(SHAPES)}, or three counts.")
    if not isinstance(scale, Real) or not 0 < scale <= 100:
        raise KinrecError(f"scale is {scale!r}; give a number above 0, up to 100.")
    scaled = Shape(*(max(round(size * scale), 1) for size in sizes))
    if scaled.events < max(scaled.users, scaled.items):
        raise KinrecError("Every user and item has an event, so give at least as many events.")
    return scaled


def _event_users(num_users: int, num_events: int, rng: np.random.Generator) -> np.ndarray:
    """Each user once, and the rest by log-normal activity. One is a robot, far busier than any."""
    activity = rng.lognormal(0, 1.3, num_users)
    activity[0] = max(activity.max(), _HEAVIEST_SHARE * activity.sum())
    counts = 1 + rng.multinomial(num_events - num_users, activity / activity.sum())
    return rng.permutation(np.repeat(np.arange(num_users, dtype=np.int32), counts))


def _event_items(
    item_tastes: np.ndarray, tastes: np.ndarray, times: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Within each event's taste, or among all for -1, by a Zipf popularity that wanders."""
    num_items, items = len(item_tastes), np.empty(len(tastes), np.int32)
    bounds = np.append(np.searchsorted(item_tastes, np.arange(item_tastes[-1] + 1)), num_items)
    levels = -np.log(rng.permutation(num_items) + 3.0)
    launches = rng.integers(_NUM_PERIODS, size=num_items) * (rng.random(num_items) < _LATE_SHARE)
    launches[bounds[:-1]] = 0
    cuts = np.searchsorted(times, np.linspace(0, _SECONDS, _NUM_PERIODS + 1))
    trend = rng.normal(0, 0.5, num_items)
    for period in range(_NUM_PERIODS):
        trend = 0.9 * trend + rng.normal(0, 0.22, num_items)
        totals = np.append(0, np.cumsum(np.exp(levels + trend) * (launches <= period)))
        events = slice(*cuts[period : period + 2])
        own = tastes[events]
        low, high = (
            totals[bounds[own] * (own >= 0)],
            totals[np.where(own >= 0, bounds[own + 1], -1)],
        )
        points = low + rng.random(len(own)) * (high - low)
        items[events] = np.minimum(np.searchsorted(totals, points, "right") - 1, num_items - 1)
    # An item that nobody drew takes the place of a late event of one that many did.
    counts = np.bincount(items, minlength=num_items)
    spare = np.ones(len(items), bool)
    spare[np.unique(items, return_index=True)[1]] = False
    unsold, places = np.flatnonzero(counts == 0), np.flatnonzero(spare)
    items[rng.choice(places, len(unsold), replace=False)] = unsold
    return items
