"""From an encoder's vectors to a scorer, with the fold-in for new histories."""

from __future__ import annotations

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.data.split import Targets
from kinrec.evaluation.metrics import measure
from kinrec.graphs.factors import degree_weighting, transformed, whitening
from kinrec.kernels.als import Factors
from kinrec.kernels.rows import offsets_of
from kinrec.runtime.progress import stage
from kinrec.runtime.threads import SerialBlas
from kinrec.scoring.ranking import Ranker
from kinrec.scoring.simple import FactorScorer
from kinrec.scoring.vectors import Tower, TowerScorer, VectorScorer

_CONFIDENCE = 3.0
# Multiples of the mean eigenvalue of the items' Gram matrix.
_RIDGES = 0.3, 1.0, 3.0, 10.0, 30.0
_USERS = 400
_K = 20


def stored_scorer(train: Interactions, vectors: np.ndarray, tower: Tower | None) -> FactorScorer:
    """A scorer for known users only, which is all that validation needs."""
    users, items = np.split(vectors, [train.num_users])
    factors = Factors(items, np.ones(len(items), np.float32), degree_weighting(train, _CONFIDENCE))
    return TowerScorer(factors, users, items, tower) if tower else VectorScorer(factors, users)


def full_scorer(
    train: Interactions, vectors: np.ndarray, tower: Tower | None, seed: int
) -> FactorScorer:
    """Give the fold-in the ridge under which it best repeats some known users' stored lists."""
    stored = stored_scorer(train, vectors, tower)
    users, items = np.split(vectors, [train.num_users])
    targets = _stored_lists(train, stored, seed)
    with SerialBlas(), stage("Tuning the fold-in"):
        gram = (items.T @ items).astype(np.float64)
        eigenvalue = np.trace(gram) / len(gram) + 1e-12

        def factors_for(ridge: float) -> Factors:
            whitened = transformed(items, whitening(gram, ridge * eigenvalue))
            return stored.factors._replace(vectors=whitened)

        def agreement(ridge: float) -> float:
            ranker = Ranker.of(FactorScorer(factors_for(ridge)), train)
            return measure(ranker, train, targets, _K).means[f"ndcg@{_K}"] if len(targets) else 0

        ridge = max(_RIDGES, key=agreement)
        if tower:
            return TowerScorer(factors_for(ridge), users, items, tower)
        inverse = np.linalg.inv(whitening(gram, ridge * eigenvalue)).T
        return VectorScorer(factors_for(ridge), transformed(users, inverse))


def _stored_lists(train: Interactions, scorer: FactorScorer, seed: int) -> Targets:
    users = np.sort(np.random.default_rng(seed).permutation(train.num_users)[:_USERS])
    lists = np.sort(Ranker.of(scorer, train).rank_users(users, _K).items)
    counts = (lists >= 0).sum(axis=1)
    return Targets(users, offsets_of(counts), lists[lists >= 0]).select(counts > 0)
