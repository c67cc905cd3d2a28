"""Cutting a log into the training and test parts of a comparison."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from kinrec.data.interactions import known_times, merge
from kinrec.data.log import Log
from kinrec.data.profile import format_time
from kinrec.data.split import latest_events, random_events
from kinrec.errors import KinrecError
from kinrec.models.rating.base import rating_pairs
from kinrec.updating.events import overlap

LATEST_SHARE = 0.1
MAX_WINDOWS = 9
_RANDOM_SHARES = {"ranking": 0.2, "rating": 0.1}


class Part(NamedTuple):
    """Events to learn from, events to test on, and how they were told apart."""

    train: Log
    test: Log
    method: dict[str, Any]


def parts(
    log: Log, task: str, split: str | None, seed: int, windows: int | None = None
) -> Iterator[Part]:
    """The one way that `split` cuts a log, or each of the last tenths by time, earliest first."""
    if split not in (None, "time", "random"):
        raise KinrecError(f"split is {split!r}; give time or random.")
    if windows is not None:
        if not isinstance(windows, Integral) or not 1 <= windows <= MAX_WINDOWS:
            raise KinrecError(f"windows is {windows!r}; give 1 to {MAX_WINDOWS}.")
        if split == "random":
            raise KinrecError("Windows are cut by time. Leave out --windows or --split random.")
        split = "time"
    log = rating_pairs(log).log if task == "rating" else log
    times = known_times(log)
    if split == "time" and times is None:
        raise KinrecError(
            "The log has no times to split by. Give --time-column, or --split random."
        )
    if times is None or split == "random" or (split is None and task == "rating"):
        share = _RANDOM_SHARES[task]
        held = random_events(merge(log), share, seed)
        yield Part(log.select(~held), log.select(held), {"method": "random", "share": share})
        return
    tails = [latest_events(log, tenths * LATEST_SHARE) for tenths in range(windows or 1, 0, -1)]
    helds = [tail & ~later for tail, later in pairwise([*tails, np.zeros(len(log), bool)])]
    if not all(held.any() for held in helds):
        raise KinrecError("So many events share a time that a window is empty. Lower --windows.")
    for tail, held in zip(tails, helds, strict=True):
        method = {"method": "time", "from": format_time(times[held].min())}
        yield Part(log.select(~tail), log.select(held), method)


def without_overlap(part: Part) -> tuple[Part, int]:
    """Without the test events that training has too, and the number of pairs that go with them."""
    train, test = logs = part.train, part.test
    if part.method["method"] != "given":
        return part, 0
    names = "times", "orders", "types", "values"
    lacking: dict[str, Any] = {n: None for n in names for log in logs if getattr(log, n) is None}
    own, later = (replace(log, **lacking) for log in logs)
    if later.types is not None:
        numbers = {name: index for index, name in enumerate(train.type_names)}
        types = np.array([numbers.get(name, -1) for name in test.type_names])[later.types]
        later = replace(later, types=types)
    if not (known := overlap(own, later).known).any():
        return part, 0
    if known.all():
        raise KinrecError("Every test event is in the training part too. Give later events.")
    pairs = test.users.astype(np.int64) << 32 | test.items
    return part._replace(test=test.select(~known)), len(np.setdiff1d(pairs, pairs[~known]))
