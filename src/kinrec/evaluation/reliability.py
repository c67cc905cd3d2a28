"""Holding a ranker's probabilities against what users took in a test."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from kinrec.data.split import Split
from kinrec.evaluation.outcomes import TOP, Census
from kinrec.scoring.ranking import Ranker

_CENSUS_USERS = 4000
_BINS = 10


def for_test(ranker: Ranker, split: Split) -> Ranker:
    """With probabilities that refer to a period of as many events as the test has."""
    if (calibration := ranker.calibration) is None or not split.events:
        return ranker
    return replace(
        ranker, calibration=calibration._replace(exposure=split.events / calibration.events)
    )


def reliability(ranker: Ranker, split: Split, seed: int) -> dict[str, Any] | None:
    """Predicted and actual hits in known users' lists: in all, and in each tenth by probability."""
    if ranker.calibration is None:
        return None
    active = np.random.default_rng(seed).permutation(len(split.reachable)) < _CENSUS_USERS
    census = Census.of(split, split.train.histories, active, seed, _CENSUS_USERS)
    parts = []
    for rows, ranking in ranker.stream(census.targets.users, TOP):
        assert ranking.chances is not None
        listed = np.nonzero(ranking.items >= 0)
        hits = census.targets.hits(ranking.items, rows)[listed]
        parts.append((ranking.chances[listed], hits, census.weights[rows][listed[0]]))
    chances, hits, weights = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(chances, kind="stable")
    chances, hits, weights = chances[order], hits[order], weights[order]
    bins = ((np.cumsum(weights) - weights / 2) / weights.sum() * _BINS).astype(int)
    listed_sums, predicted, actual = (
        np.bincount(bins, weights * values, _BINS) for values in (1, chances, hits)
    )
    return {
        "predicted": float(predicted.sum()),
        "actual": float(actual.sum()),
        "tenths": {
            "listed": listed_sums.tolist(),
            "predicted": predicted.tolist(),
            "actual": actual.tolist(),
        },
    }
