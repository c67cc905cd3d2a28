"""What each kind of contestant hands in to a comparison of lists."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kinrec.comparison import outside
from kinrec.comparison.details import SAMPLE_LENGTH, fitted_origin
from kinrec.comparison.parts import Part
from kinrec.data.split import Split
from kinrec.errors import KinrecError
from kinrec.evaluation.reliability import for_test
from kinrec.models import Model
from kinrec.recommending.recommender import Recommender
from kinrec.runtime.run import Run
from kinrec.scoring.ranking import Ranker
from kinrec.tables.table import Table


@dataclass(frozen=True)
class Entry:
    """One contestant's lists.

    Attributes:
        lists: For some of the training part's users, lists of a depth, padded with -1, and the
            counts of what was amiss in them.
        explained: The start of one user's list, with what the contestant can say about it.
        ranker: Its own, where that numbers users and items as the training part does.
    """

    origin: str
    lists: Callable[[np.ndarray, int], tuple[np.ndarray, dict[str, int]]]
    explained: Callable[[str], Table]
    ranker: Ranker | None = None
    training: dict[str, Any] | None = None
    fit_seconds: float = np.nan
    left_out: dict[str, int] = field(default_factory=dict)


def fitted_entry(model: Model, split: Split, k: int, rerank: int | None, run: Run) -> Entry:
    started = time.perf_counter()
    built = model.build(split.train, run, check=True)
    seconds, ranker = time.perf_counter() - started, for_test(built.ranker, split)

    def lists(users: np.ndarray, depth: int) -> tuple[np.ndarray, dict[str, int]]:
        return np.vstack([ranking.items for _, ranking in ranker.stream(users, depth)]), {}

    explained = _explainer(Recommender(split.train.log, ranker, {"rules": {}}), k, rerank)
    origin = fitted_origin(model, built.learned)
    return Entry(origin, lists, explained, ranker, built.learned.training, seconds)


def saved_entry(
    label: str, model: Recommender, part: Part, split: Split, k: int, rerank: int | None
) -> Entry:
    """It answers as it would serve: from the histories that it stores, under its standing rules."""
    outside.refuse_leak(label, model, part)
    log = split.train.log

    def lists(users: np.ndarray, depth: int) -> tuple[np.ndarray, dict[str, int]]:
        table = model.recommend(log.user_ids.take(users), depth)
        rows = np.searchsorted(users, log.user_ids.find(table["user"]))
        items = log.item_ids.find(table["item"])
        found, counts = outside.clean_lists(rows, items, users, split.train, depth)
        strangers = {"users unknown to it, given its fallback": len(table.unknown_users)}
        return found, strangers | counts

    named = log.user_ids.tolist()[: log.num_named_users]
    same = model.users == named and model.items == log.item_ids.tolist()
    ranker = for_test(model.ranker, split) if same and not model.summary["rules"] else None
    explained = _explainer(model, k, rerank)
    return Entry(outside.saved_origin(model), lists, explained, ranker, model.summary["training"])


def file_entry(label: str, source: Any, split: Split, k: int) -> Entry:
    log = split.train.log
    offers = outside.read_offers(source, "ranking", log)
    listed, items = outside.indices_in(log, offers.rows)
    tested = np.isin(listed, split.targets.users)
    if not (items[tested] >= 0).any():
        raise KinrecError(
            f"No row of {label} has a tested user and an item of the training part. Spell the ids"
            f" as the log does, such as {log.user_ids[split.targets.users[0]]!r} and"
            f" {log.item_ids[0]!r}."
        )

    def lists(users: np.ndarray, depth: int) -> tuple[np.ndarray, dict[str, int]]:
        asked = np.isin(listed, users)
        rows = np.searchsorted(users, listed[asked])
        found, counts = outside.clean_lists(rows, items[asked], users, split.train, depth)
        missing = len(users) - len(np.unique(rows))
        return found, {"users without a list, scored as 0": missing} | counts

    def explained(user: str) -> Table:
        own = lists(log.user_ids.find([user]), min(k, SAMPLE_LENGTH))[0][0]
        return Table({"item": log.item_ids.take(own[own >= 0])})

    others = {"users who are not tested, ignored": len(np.unique(offers.rows.users[~tested]))}
    return Entry(offers.origin, lists, explained, left_out=offers.left_out | others)


def _explainer(model: Recommender, k: int, rerank: int | None) -> Callable[[str], Table]:
    return lambda user: model.recommend([user], k, explain=True, rerank=rerank)
