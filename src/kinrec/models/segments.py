"""Fitting `Segments`, as boldly as users who were left out of the fit bear out."""

from __future__ import annotations

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.graphs.directions import token_vectors
from kinrec.graphs.factors import whitening
from kinrec.runtime.threads import SerialBlas
from kinrec.scoring.segments import Segments

_WIDTH = 24
_SHRINKAGES = 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0
_FOLDS = 4
_TESTED_USERS = 500
_TESTED_ITEMS = 2000
# Attributes are used if their gain is this many standard errors above none.
_CONFIDENCE = 2.0


def segments_of(interactions: Interactions, seed: int, insist: bool = False) -> Segments | None:
    """With `insist`, ones that say nothing take the place of None."""
    segments = _fitted(interactions, seed)
    if segments is None and insist:
        users, items = (
            np.zeros((size, 1), "f4")
            for size in (interactions.num_users + 1, interactions.num_items)
        )
        return Segments(users, items, items[:, 0].copy())
    return segments


def _fitted(interactions: Interactions, seed: int) -> Segments | None:
    """None if users have no attributes, or ones that foretell nothing."""
    if interactions.user_tokens is None:
        return None
    with SerialBlas():
        vectors, matrix = (
            token_vectors(interactions.user_tokens, _WIDTH, seed),
            interactions.matrix(),
        )
        degrees = np.diff(matrix.indptr)
        users = np.flatnonzero(vectors.any(axis=1) & (degrees > 0))
        if len(users) < 2 * _FOLDS:
            return None
        # Centred on who takes items, so that an item that all take alike has the mean 0.
        vectors[vectors.any(axis=1)] -= np.average(vectors[users], 0, degrees[users]).astype("f4")
        gram = vectors[users].T.astype(float) @ vectors[users] / len(users)
        vectors = (vectors @ whitening(gram, 0.05 * np.trace(gram) / len(gram) + 1e-9)).astype("f4")
        users = np.random.default_rng(seed).permutation(users)
        taken = matrix[users].T.tocsr()
        sums, counts = taken @ vectors[users], taken.sum(axis=1)

        popular = np.argsort(-counts, kind="stable")[:_TESTED_ITEMS]
        gains = []
        for fold in np.array_split(users[: _FOLDS * _TESTED_USERS], _FOLDS):
            own = matrix[fold][:, popular].toarray()
            others = sums[popular] - own.T @ vectors[fold], counts[popular] - own.sum(axis=0)
            gains.append([_gains(own, vectors[fold], *others, each) for each in _SHRINKAGES])
    by_shrinkage = np.concatenate(gains, axis=1)
    best = int(by_shrinkage.mean(axis=1).argmax())
    error = by_shrinkage[best].std() / np.sqrt(by_shrinkage.shape[1])
    if by_shrinkage[best].mean() <= _CONFIDENCE * error:
        return None
    items = (sums / (counts + _SHRINKAGES[best])[:, None]).astype(np.float32)
    return Segments(np.vstack([vectors, 0 * vectors[:1]]), items, -(items**2).sum(axis=1) / 2)


def _gains(
    taken: np.ndarray, vectors: np.ndarray, sums: np.ndarray, counts: np.ndarray, shrinkage: float
) -> np.ndarray:
    """For each user, how much the mean log-likelihood of their items rises over popularity's."""
    means = (sums / (counts + shrinkage)[:, None]).astype(np.float32)
    lifts = vectors @ means.T - (means**2).sum(axis=1) / 2
    normaliser = np.log(np.exp(lifts) @ ((counts + 0.5) / (counts + 0.5).sum()))
    return (taken * (lifts - normaliser[:, None])).sum(axis=1) / np.maximum(taken.sum(axis=1), 1)
