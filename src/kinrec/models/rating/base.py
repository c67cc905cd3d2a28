"""What every rating model shares: the way from a log to a recommender that predicts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.data.log import Log
from kinrec.data.ratings import Ratings, rated_pairs, ratings_of
from kinrec.evaluation.rating_metrics import error_metrics
from kinrec.models.base import Built, Learned, Method
from kinrec.ratings.intervals import Intervals
from kinrec.ratings.predictor import Guesses, Predictor
from kinrec.ratings.rater import BiasRater, Rater
from kinrec.reading.values import refuse_counts
from kinrec.runtime.run import Run
from kinrec.settings import Around, Search, setting

HOLDOUT_FOLDS = 10
# Ratings of the holdout that are predicted again as if their user or item were unknown.
_BLANKED = 2000


def rating_pairs(log: Log) -> Interactions:
    return rated_pairs(refuse_counts(log))


@dataclass(frozen=True)
class LearnedRater:
    """A rater, and what its making found out.

    Attributes:
        chosen: The values of settings that were left to the model.
        training: For a model trained in epochs, its loss curve.
    """

    rater: Rater
    chosen: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    training: dict[str, Any] | None = None


class Trial(NamedTuple):
    """A rater fitted without the `held` ratings, and its `rates` of them if they are at hand."""

    held: np.ndarray
    rater: Rater
    rates: np.ndarray | None = None


@dataclass(frozen=True, kw_only=True)
class RatingModel(Method, ABC):
    """Frozen settings and a way to learn a rater."""

    task = "rating"

    @abstractmethod
    def learn(self, ratings: Ratings, run: Run) -> LearnedRater: ...

    def learn_and_try(self, ratings: Ratings, run: Run) -> tuple[LearnedRater, list[Trial]]:
        """Intervals need held-out errors. A model that has them anyway spares this second fit."""
        held = ratings.folds(HOLDOUT_FOLDS, run.seed) == 1
        trials = [Trial(held, self.learn(ratings.select(~held), run).rater)] if held.any() else []
        return self.learn(ratings, run), trials

    def pairs_of(self, log: Log) -> Interactions:
        return rating_pairs(log)

    def build(self, interactions: Interactions, run: Run, check: bool) -> Built:
        ratings = ratings_of(interactions)
        learned, trials = self.learn_and_try(ratings, run)
        intervals, holdout = self._check(ratings, trials)
        predictor = replace(Predictor.of(learned.rater, ratings), intervals=intervals)
        ranker = predictor.ranker(interactions)
        return Built(
            ranker,
            Learned(predictor, learned.chosen, learned.notes, None, learned.training),
            holdout,
        )

    def _check(
        self, ratings: Ratings, trials: list[Trial]
    ) -> tuple[Intervals, dict[str, Any] | None]:
        if not trials:
            return Intervals.unlearned(), None
        own, blanked, biases, truths, blanked_truths = [], [], [], [], []
        users = np.arange(ratings.num_users)
        for held, rater, rates in trials:
            train, test = ratings.select(~held), ratings.rated.select(held)
            predictor, rows, items = Predictor.of(rater, train), test.entry_rows, test.items
            items = items.astype(np.int32)
            own.append(predictor.guess(users, train.rated, rows, items, test.times, rates))
            truths.append(test.values)
            biases.append(predictor.baseline.rate(users, train.rated, test))
            some = slice(None, None, len(rows) * len(trials) // _BLANKED + 1)
            nobody, nothing = np.array([-1]), np.full(len(rows[some]), -1)
            for row_users, row_ratings, asked_rows, asked_items in (
                (nobody, train.rated.take(nobody), nothing + 1, items[some]),
                (users, train.rated, rows[some], nothing),
            ):
                blanked.append(predictor.guess(row_users, row_ratings, asked_rows, asked_items))
                blanked_truths.append(test.values[some])

        guesses = Guesses(*map(np.concatenate, zip(*own, *blanked, strict=True)))
        truth, scale = np.concatenate(truths), ratings.scale
        counted = np.arange(len(guesses.values)) < len(truth)
        intervals = Intervals.fit(
            guesses.features, guesses.values, np.concatenate([truth, *blanked_truths]), counted
        )
        predictions = {self.name: guesses.values[counted]}
        predictions.setdefault(Bias.name, np.concatenate(biases))
        figures = {
            name: error_metrics(scale.natural(values), scale.natural(truth))
            for name, values in predictions.items()
        }
        return intervals, {"split": "random", "ratings": len(truth), "models": figures}


@dataclass(frozen=True, kw_only=True)
class Bias(RatingModel):
    """The mean rating, plus a bias for the user and one for the item.

    Args:
        user_shrinkage, item_shrinkage: A bias is a mean over the ratings and this many zeros.
    """

    name = "bias"
    user_shrinkage: float = setting(5.0, 1e-3, 1e6)
    item_shrinkage: float = setting(5.0, 1e-3, 1e6)
    search: ClassVar[Search] = {"user_shrinkage": Around(20), "item_shrinkage": Around(20)}

    def learn(self, ratings: Ratings, run: Run) -> LearnedRater:
        return LearnedRater(BiasRater.fit(ratings, self.user_shrinkage, self.item_shrinkage))
