"""One loaded model, made ready to answer."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from timeit import repeat
from typing import Any

import numpy as np

from kinrec.errors import KinrecError
from kinrec.recommending.recommender import Recommender, load
from kinrec.runtime.threads import use_threads
from kinrec.server.browsing import Browser

# A model that takes longer for a list, or a user with more items, stays off the event loop.
_INSTANT_SECONDS = 0.002
_HEAVY_HISTORY = 2000

_explored: set[type] = set()


class Served:
    """A request takes one of these at its start and keeps it, so it sees a single model."""

    def __init__(self, path: Path, version: str) -> None:
        self.recommender = model = load(path)
        self.version = version
        self.browser = Browser(model)
        lengths = np.diff(model.ranker.histories.offsets)
        self.heavy_users = set(model.user_ids.take(np.flatnonzero(lengths > _HEAVY_HISTORY)))

        typical = int(np.argmin(np.abs(lengths - lengths.mean())))
        user, item = model.user_ids[typical], model.item_ids[model.ranker.popularity.items[0]]
        plain = partial(model.recommend, [user])
        plain()
        _warm(model, user, item, {"explain": True})
        if (kind := type(model.ranker.scorer)) not in _explored:
            # A model keeps the graphs that it draws, and they are large. So draw on another one.
            _warm(load(path), user, item, {"explore": 0})
            _explored.add(kind)
            gc.collect()
        self.browser.search(item, 1)
        seconds = min(repeat(plain, timer=time.thread_time, number=1, repeat=3))
        self.is_instant = seconds < _INSTANT_SECONDS
        self.loaded_at = time.time()


def _warm(model: Recommender, user: str, item: str, detail: dict[str, Any]) -> None:
    with use_threads(1):
        for call in _every_kind_of_call(model, user, item, detail):
            with suppress(KinrecError):  # Not every model answers every kind.
                call()


def _every_kind_of_call(
    model: Recommender, user: str, item: str, detail: dict[str, Any]
) -> Iterator[Callable[[], Any]]:
    """Between them they compile or load each kernel, for each type that a request gives it."""
    columns = model.catalogue.columns.values()
    caps = [{"at_most": {each.name: 1}} for each in columns if each.kind == "category"]
    rules: list[dict[str, Any]] = [{}, {"exclude": [item]}, {"sold_within": "1d"}, *caps[:1]]
    events = np.bincount(model.log.items, minlength=len(model.item_ids))
    least_known = model.item_ids[int(np.argmin(events))]
    emptiest = model.user_ids[int(np.argmin(np.diff(model.ranker.histories.offsets)))]
    askers: list[dict[str, Any]] = [
        {"users": [user, emptiest, ""]},
        {"users": [user]},
        {"users": [user], "history": [item]},
        {"history": [item]},
    ]
    for asker in askers:
        for options in rules:
            yield partial(model.recommend, k=2, **asker, **options, **detail)
    for options in rules:
        for each, together in (item, False), (item, True), (least_known, False):
            yield partial(model.similar, each, 2, together=together, **options)
    if model.summary["task"] == "rating":
        pairs = [(user, item), ("", item), (user, "")]
        yield partial(model.predict, pairs)
        yield partial(model.predict, pairs, history={item: model.summary["log"]["scale"][1]})
