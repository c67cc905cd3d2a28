"""Comparing rating models."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kinrec.comparison.plan import held_events
from kinrec.comparison.results import Evaluation
from kinrec.data.log import Log
from kinrec.data.profile import profile
from kinrec.data.ratings import rated_pairs, ratings_of
from kinrec.errors import KinrecError
from kinrec.evaluation.errors import error_metrics
from kinrec.models.rating import RatingModel
from kinrec.ratings.predictor import SOURCES, Predictor
from kinrec.runtime.progress import stage
from kinrec.runtime.run import Run


def compare_ratings(
    log: Log, models: Mapping[str, RatingModel], test: Log | None, split: str | None, run: Run
) -> Evaluation:
    """Every test rating counts, also one whose user or item is unknown in training."""
    method: dict[str, Any] = {"method": "given"}
    if test is None:
        log = rated_pairs(log).log
        held, method = held_events(log, split, "rating", run.seed)
        if log.ratings is None or np.isnan(log.ratings[held]).all():
            raise KinrecError("There is nothing to evaluate on. Give a longer log.")
        log, test = log.select(~held), log.select(held)
    train = rated_pairs(log)
    given = ratings_of(rated_pairs(replace(test, zero_is_unrated=log.zero_is_unrated)))
    users = train.log.user_ids.find(given.log.user_ids.tolist())
    items = train.log.item_ids.find(given.log.item_ids.tolist())[given.rated.items]
    rows, truths = given.rated.entry_rows, given.scale.natural(given.rated.values).round(9)
    seen = train.histories.entry_rows << 32 | train.histories.items
    new = ~np.isin(users[rows].astype(np.int64) << 32 | items, seen)
    if not new.any():
        raise KinrecError("Every test pair is in the training part too. Give other pairs.")
    rows, items, truths, times = rows[new], items[new], truths[new], given.rated.times[new]
    tested, groups, counts = np.unique(rows, return_inverse=True, return_counts=True)

    means, per_user, fit_seconds = {}, {}, {}
    for label, model in models.items():
        with stage(f"Evaluating {label}"):
            started = time.perf_counter()
            predictor = model.build(train, run, check=False)[0].scorer
            fit_seconds[label] = time.perf_counter() - started
            assert isinstance(predictor, Predictor)
            rated = predictor.rated.take(users)
            guesses = predictor.guess(users, rated, rows, items, times)
        predictions, low, high = (each.round(9) for each in predictor.columns(guesses).values())
        means[label] = error_metrics(predictions, truths) | {
            "covered": float(np.mean((low <= truths) & (truths <= high))),
            "width": float(np.mean(high - low)),
        }
        per_user[label] = {
            "rmse": np.sqrt(np.bincount(groups, (predictions - truths) ** 2) / counts),
            "mae": np.bincount(groups, np.abs(predictions - truths)) / counts,
        }
    sizes = {
        "users": len(tested),
        "pairs": len(rows),
        "left_out": {} if new.all() else {"already seen in training": int(np.sum(~new))},
        "fallbacks": int(np.sum((guesses.sources > 0) & (guesses.sources < len(SOURCES) - 1))),
    }
    names = given.log.user_ids.take(tested)
    return Evaluation(
        "rating",
        means,
        per_user,
        names,
        rated.counts[tested],
        method | sizes,
        profile(train),
        fit_seconds,
    )
