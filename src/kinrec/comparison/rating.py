"""Comparing rating models."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kinrec.comparison import outside
from kinrec.comparison.details import (
    SAMPLE_LENGTH,
    Details,
    fitted_origin,
    sample_of,
    sampled_rows,
    titles_of,
)
from kinrec.comparison.parts import Part
from kinrec.comparison.results import Evaluation
from kinrec.data.interactions import Interactions
from kinrec.data.keys import among
from kinrec.data.log import Log
from kinrec.data.profile import profile
from kinrec.data.ratings import rated_pairs, ratings_of
from kinrec.errors import KinrecError
from kinrec.evaluation.rating_metrics import error_metrics
from kinrec.models.base import Learned
from kinrec.models.rating.base import RatingModel, rating_pairs
from kinrec.ratings.predictor import SOURCES, Predictor
from kinrec.recommending.recommender import Recommender
from kinrec.runtime.progress import stage
from kinrec.runtime.run import Run

_BINS = 10


@dataclass(frozen=True, eq=False)
class Answers:
    """One contestant's predictions.

    Attributes:
        columns: The ratings and the low and high ends of their intervals, which may be NaN.
        fallbacks: How many had an unknown user or item.
    """

    origin: str
    columns: np.ndarray
    fallbacks: int = 0
    training: dict[str, Any] | None = None
    amiss: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class RatingTest:
    """The ratings to predict. Every one counts, also if its user or item is unknown in training.

    Attributes:
        asked: An event for each, in the order of users and items.
        times: Theirs, as a predictor takes them.
        num_seen: Those that were left out, being in the training part too.
    """

    train: Interactions
    asked: Log
    truths: np.ndarray
    times: np.ndarray
    num_seen: int

    @classmethod
    def of(cls, part: Part) -> RatingTest:
        ratings = part.test.ratings
        if part.method["method"] != "given" and (ratings is None or np.isnan(ratings).all()):
            raise KinrecError("There is nothing to evaluate on. Give a longer log.")
        train = rating_pairs(part.train)
        test = replace(part.test, zero_is_unrated=part.train.zero_is_unrated)
        given = ratings_of(rated_pairs(test))
        rated, ids = given.rated, (given.log.user_ids, given.log.item_ids)
        asked = Log(*ids, rated.entry_rows.astype(np.int32), rated.items.astype(np.int32))
        users, items = outside.indices_in(train.log, asked)
        seen = train.histories.entry_rows << 32 | train.histories.items
        new = ~among(users << 32 | items, seen)
        if not new.any():
            raise KinrecError("Every test pair is in the training part too. Give other pairs.")
        truths = given.scale.natural(rated.values).round(9)
        return cls(train, asked.select(new), truths[new], rated.times[new], int(np.sum(~new)))

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.asked.users)

    def per_user(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        errors, users = predictions - self.truths, self.asked.users
        return {
            "rmse": np.sqrt(np.bincount(users, errors**2) / self.counts),
            "mae": np.bincount(users, np.abs(errors)) / self.counts,
        }

    def learned_answers(self, model: RatingModel, learned: Learned) -> Answers:
        found = self._predicted(learned.scorer, self.train.log)
        return Answers(fitted_origin(model, learned), *found, learned.training)

    def saved_answers(self, model: Recommender) -> Answers:
        columns, fallbacks = self._predicted(model.ranker.scorer, model.log)
        amiss = {"pairs with a user or item unknown to it, given its fallback": fallbacks}
        origin = outside.saved_origin(model)
        return Answers(origin, columns, fallbacks, model.summary["training"], amiss)

    def file_answers(self, label: str, source: Any) -> Answers:
        offers = outside.read_offers(source, "rating", self.train.log)
        users, items = outside.indices_in(self.asked, offers.rows)
        values = np.full(len(users), np.nan) if offers.rows.values is None else offers.rows.values
        keys, wanted = (
            users << 32 | items,
            self.asked.users.astype(np.int64) << 32 | self.asked.items,
        )
        usable = among(keys, np.sort(wanted)) & ~np.isnan(values)
        found, firsts = np.unique(keys[usable], return_index=True)
        if not len(found):
            raise KinrecError(
                f"{label} predicts no test pair. kinrec split --task rating writes them."
            )
        columns = np.full((3, len(wanted)), np.nan)
        columns[0] = ratings_of(self.train).scale.mean
        columns[0, np.searchsorted(wanted, found)] = values[usable][firsts]
        amiss = {
            "pairs without a prediction, given the mean rating": len(wanted) - len(found),
            "repeats of a pair, dropped": int(usable.sum()) - len(found),
            "rows that predict no test pair, ignored": int(np.sum(~usable)),
        }
        return Answers(offers.origin, columns, amiss=amiss | offers.left_out)

    def _predicted(self, predictor: object, log: Log) -> tuple[np.ndarray, int]:
        """By a predictor that numbers users and items as `log` does."""
        assert isinstance(predictor, Predictor)
        users = log.user_ids.places(self.asked.user_ids)
        rows, items = self.asked.users.astype(np.int64), outside.indices_in(log, self.asked)[1]
        guesses = predictor.guess(users, predictor.rated.take(users), rows, items, self.times)
        fallbacks = (guesses.sources > 0) & (guesses.sources < len(SOURCES) - 1)
        return np.round(list(predictor.columns(guesses).values()), 9), int(fallbacks.sum())


def compare_ratings(part: Part, models: Mapping[str, Any], run: Run) -> Evaluation:
    test, given = RatingTest.of(part), {}
    train, asked, truths = test.train, test.asked, test.truths
    for label, model in models.items():  # Whatever can be refused is, before anything is fitted.
        if isinstance(model, Recommender):
            outside.refuse_leak(label, model, part)
            given[label] = test.saved_answers(model)
        elif not isinstance(model, RatingModel):
            given[label] = test.file_answers(label, model)
    users = asked.user_ids.tolist()
    degrees = np.append(ratings_of(train).rated.counts, 0)[train.log.user_ids.find(users)]
    shown = {
        users[row]: np.flatnonzero(asked.users == row) for row in sampled_rows(degrees, run.seed)
    }

    means, per_user, details, fit_seconds = {}, {}, {}, dict.fromkeys(models, np.nan)
    for label, model in models.items():
        if (answers := given.get(label)) is None:
            with stage(f"Evaluating {label}"):
                started = time.perf_counter()
                learned = model.build(train, run, check=False).learned
                fit_seconds[label] = time.perf_counter() - started
                answers = test.learned_answers(model, learned)
                fallbacks = answers.fallbacks
        predictions, low, high = answers.columns
        inside = np.where(np.isnan(low), np.nan, (low <= truths) & (truths <= high))
        intervals = {"covered": float(inside.mean()), "width": float(np.mean(high - low))}
        means[label] = error_metrics(predictions, truths) | intervals
        per_user[label] = test.per_user(predictions)
        details[label] = _details(test, answers, list(shown.values()))
    sizes = {
        "users": len(users),
        "pairs": len(asked),
        "left_out": outside.amiss({"already seen in training": test.num_seen}),
        "fallbacks": fallbacks,
    }
    return Evaluation(
        "rating",
        means,
        per_user,
        users,
        degrees,
        part.method | sizes,
        profile(train),
        fit_seconds,
        weights=test.counts,
        outside={label: outside.amiss(each.amiss) for label, each in given.items()},
        details=details,
        samples=tuple(
            sample_of(train, user, asked.item_ids.take(asked.items[own]))
            for user, own in shown.items()
        ),
    )


def _details(test: RatingTest, answers: Answers, shown: list[np.ndarray]) -> Details:
    def row(at: int) -> dict[str, Any]:
        (title,) = titles_of(test.train.log, [test.asked.item_ids[test.asked.items[at]]])
        numbers = zip(("rating", "low", "high"), answers.columns[:, at].tolist(), strict=True)
        return {"title": title, "truth": float(test.truths[at]), **dict(numbers)}

    predictions = answers.columns[0]
    bins = np.array_split(np.argsort(predictions, kind="stable"), min(_BINS, len(predictions)))
    x, y = ([float(values[own].mean()) for own in bins] for values in (predictions, test.truths))
    lists = [list(map(row, own[:SAMPLE_LENGTH])) for own in shown]
    curve = answers.training["curve"] if answers.training else None
    return Details(answers.origin, lists, curve, tenths=(x, y))
