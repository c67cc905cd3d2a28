"""From an encoder's vectors to a scorer, with the fold-in for new histories."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.data.split import Targets
from kinrec.evaluation.metrics import measure
from kinrec.graphs.factors import degree_weighting, transformed, whitening
from kinrec.kernels.als import Factors
from kinrec.kernels.rows import offsets_of
from kinrec.models.neural.nodes import trained_nodes
from kinrec.runtime.progress import stage
from kinrec.runtime.threads import SerialBlas
from kinrec.scoring.ranking import Ranker
from kinrec.scoring.vectors import (
    DrawnVectors,
    FoldInScorer,
    Shifts,
    Tower,
    TowerScorer,
    VectorScorer,
)

_CONFIDENCE = 3.0
# Multiples of the mean eigenvalue of the items' Gram matrix.
_RIDGES = 0.5, 3.0, 20.0
_PRIOR_WEIGHTS = 0.0, 0.7, 2.0
_USERS = 400
_K = 20


def stored_scorer(train: Interactions, vectors: np.ndarray, tower: Tower | None) -> FoldInScorer:
    """A scorer for known users only, which is all that validation needs."""
    users, items = np.split(vectors, [train.num_users])
    factors = Factors(items, np.ones(len(items), np.float32), degree_weighting(train, _CONFIDENCE))
    prior = np.zeros(items.shape[1], np.float32)
    if tower:
        return TowerScorer(factors, prior, users, items, tower)
    return VectorScorer(factors, prior, users)


def full_scorer(
    train: Interactions, vectors: np.ndarray, tower: Tower | None, shifts: Shifts | None, seed: int
) -> FoldInScorer:
    """Give the fold-in the settings under which it best repeats some known users' stored lists."""
    stored = stored_scorer(train, vectors, tower)
    users, items = np.split(vectors, [train.num_users])
    active, known = map(np.flatnonzero, trained_nodes(train))
    targets = _stored_lists(train, stored, active, seed)
    # However many new items there are, they must not change how a history is folded in.
    warm = items if len(known) == len(items) else items[known]

    def agreement(scorer: FoldInScorer) -> float:
        if not len(targets):
            return 0
        return measure(Ranker.of(scorer, train), train, targets, _K).means[f"ndcg@{_K}"]

    def candidates(gram: np.ndarray) -> Iterator[tuple[FoldInScorer, np.ndarray]]:
        for ridge in _RIDGES:
            whitener = whitening(gram, ridge * np.trace(gram) / len(gram) + 1e-12)
            factors = stored.factors._replace(vectors=transformed(items, whitener))
            inverse = np.linalg.inv(whitener).T
            some = transformed(users[active[:: len(active) // _USERS + 1]], inverse)
            common = some.mean(axis=0) / (np.linalg.norm(some, axis=1).mean() + 1e-20)
            for weight in _PRIOR_WEIGHTS:
                yield FoldInScorer(factors, weight * common), inverse

    with SerialBlas(), stage("Tuning the fold-in"):
        gram = (warm.T @ warm).astype(np.float64)
        best, inverse = max(candidates(gram), key=lambda candidate: agreement(candidate[0]))
        if tower:
            return TowerScorer(best.factors, best.prior, users, items, tower)
        drawn = None if shifts is None else _drawn_vectors(shifts, train.num_users, inverse)
        return VectorScorer(best.factors, best.prior, transformed(users, inverse), drawn)


def joined_shifts(members: list[Shifts]) -> Shifts:
    """For the members' vectors laid end to end, and scaled so that their scores are averaged."""
    from scipy.linalg import block_diag

    codes, scales, bases = zip(*members, strict=True)
    basis = block_diag(*bases) / len(members) ** 0.5
    return Shifts(np.concatenate(codes, axis=2), np.concatenate(scales, axis=2), basis)


def _drawn_vectors(shifts: Shifts, num_users: int, inverse: np.ndarray) -> DrawnVectors:
    """Into the factors' coordinates, to which `inverse` takes a user's vector."""
    sides = (slice(num_users), inverse), (slice(num_users, None), np.linalg.inv(inverse).T)
    return DrawnVectors._make(
        Shifts(shifts.codes[rows], shifts.scales[rows], (shifts.basis @ change).astype(np.float32))
        for rows, change in sides
    )


def _stored_lists(
    train: Interactions, scorer: FoldInScorer, active: np.ndarray, seed: int
) -> Targets:
    users = np.sort(np.random.default_rng(seed).permutation(active)[:_USERS])
    lists = np.sort(Ranker.of(scorer, train).rank_users(users, _K).items)
    counts = (lists >= 0).sum(axis=1)
    return Targets(users, offsets_of(counts), lists[lists >= 0]).select(counts > 0)
