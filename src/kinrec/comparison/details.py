"""What a report shows beyond the figures. It is gathered while each model is at hand."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.data.log import Log
from kinrec.models.base import Learned, Method
from kinrec.settings import as_text

SAMPLE_LENGTH = 5
_HISTORY_LENGTH = 6
_DEGREE_QUANTILES = 0.15, 0.5, 0.85


class Sample(NamedTuple):
    """One tested user. Items go by their titles where they have any.

    Attributes:
        history, degree: Their latest items in training, and how many there are in all.
        later, num_later: The same of their targets.
    """

    user: str
    history: list[str]
    degree: int
    later: list[str]
    num_later: int


class Details(NamedTuple):
    """Of one contestant.

    Attributes:
        origin: Its settings, or where it came from.
        lists: For each sampled user, rows with a title, and a hit, a probability, reasons, or
            a rating with its interval and truth.
        curve: Its loss by epoch, if it was trained so.
        trade_off: The means at each depth of re-ranking.
        tenths: For each tenth of the predicted ratings, their mean and that of the true ones.
    """

    origin: str
    lists: list[list[dict[str, Any]]]
    curve: list[dict[str, Any]] | None = None
    trade_off: dict[int, dict[str, float]] | None = None
    tenths: tuple[list[float], list[float]] | None = None


def fitted_origin(model: Method, learned: Learned) -> str:
    values = (asdict(model) | learned.chosen).items()
    shown = (f"{key}={as_text(own, rounded=True)}" for key, own in values)
    return " ".join([f"{', '.join(shown)}.", *learned.notes])


def sampled_rows(degrees: np.ndarray, seed: int) -> np.ndarray:
    """A short, a middling and a long history, chosen without regard to any model's results."""
    order = np.lexsort((np.random.default_rng(seed).random(len(degrees)), degrees))
    return order[np.unique((np.array(_DEGREE_QUANTILES) * len(order)).astype(int))]


def titles_of(log: Log, ids: list[str]) -> list[str]:
    if log.titles is None:
        return ids
    titles = log.titles.take_or_empty(log.item_ids.find(ids))
    return [title or item for title, item in zip(titles, ids, strict=True)]


def sample_of(train: Interactions, user: str, later: list[str]) -> Sample:
    log = train.log
    history = train.histories.take(log.user_ids.find([user]))
    items = history.items[np.argsort(history.ages, kind="stable")][:_HISTORY_LENGTH]
    shown = titles_of(log, log.item_ids.take(items)), titles_of(log, later[:_HISTORY_LENGTH])
    return Sample(user, shown[0], len(history.items), shown[1], len(later))
