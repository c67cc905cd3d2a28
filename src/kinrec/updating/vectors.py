"""A neural model's vectors after an update, without its encoder."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinrec.kernels.als import Factors
from kinrec.kernels.rows import Histories
from kinrec.runtime.threads import SerialBlas
from kinrec.scoring.base import NO_RULE
from kinrec.scoring.vectors import DrawnVectors, Shifts, TowerScorer, VectorScorer
from kinrec.updating.change import Change, carried
from kinrec.updating.factors import folded_in, updated_weighting

_SAMPLED_USERS = 4000
# A multiple of the mean eigenvalue of the sampled directions' Gram matrix.
_RIDGE = 0.1
_SCORED_USERS, _TOP = 64, 20
_MAX_STRETCH = 3.0
_RARE_SHARE = 0.25


class Users(NamedTuple):
    """For each user, their old index or -1; those with new events; and the old histories."""

    origins: np.ndarray
    changed: np.ndarray
    before: Histories


def updated_vectors(
    scorer: VectorScorer | TowerScorer, change: Change, users: Users
) -> VectorScorer | TowerScorer:
    vectors = _item_vectors(scorer.factors.vectors, change)
    weighting = updated_weighting(scorer.factors.weighting, change)
    factors = Factors(vectors, np.ones(len(vectors), np.float32), weighting)
    with SerialBlas():
        scorer = replace(
            scorer, factors=factors, users=_user_vectors(scorer, factors, change, users)
        )
    if isinstance(scorer, TowerScorer):
        return replace(scorer, items=_item_vectors(scorer.items, change))
    if (drawn := scorer.drawn_vectors) is None:
        return scorer
    # Rows that training never saw do not move under a drawn graph.
    items = np.where(change.erased & (change.degrees == 0), -1, change.origins)
    moved = DrawnVectors._make(
        Shifts(carried(side.codes, origins), carried(side.scales, origins), side.basis)
        for side, origins in zip(drawn, (users.origins, items), strict=True)
    )
    return replace(scorer, drawn_vectors=moved)


def _item_vectors(old: np.ndarray, change: Change) -> np.ndarray:
    """A new item points as its takers' other items do. It grows to their length with its takers."""
    degrees = change.degrees
    vectors = carried(old, change.origins)
    lengths = np.linalg.norm(vectors, axis=1)
    placed = (change.degrees_before > 0) & (degrees > 0) & (lengths > 0)
    if (untaken := (degrees == 0) & (change.erased | (change.origins < 0))).any():
        # Zeros would outscore most items where scores are negative, so it passes for a rare one.
        rare = placed & (degrees <= np.quantile(degrees[degrees > 0], _RARE_SHARE))
        vectors[untaken] = vectors[rare].sum(axis=0) / max(rare.sum(), 1)
    new = np.flatnonzero((degrees > 0) & ~placed)
    shares = 1 / np.maximum(change.by_user @ placed.astype(np.float32), 1)
    links = ((change.by_item[new] * shares) @ change.by_user * placed).tocsr()
    linked = np.flatnonzero(links.sum(axis=1) > 0)
    new, links = new[linked], links[linked]
    totals = links.sum(axis=1)
    means = links @ vectors / totals[:, None]
    stretch = links @ lengths / totals / (np.linalg.norm(means, axis=1) + 1e-20)
    vectors[new] = means * (stretch ** (totals / (totals + 1)))[:, None]
    return vectors


def _user_vectors(
    scorer: VectorScorer | TowerScorer, factors: Factors, change: Change, users: Users
) -> np.ndarray:
    """Move stored vectors as their users' folded-in directions have moved.

    A ridge regression over known users leads from a direction to a stored vector.
    """
    origins, changed, before = users
    result = carried(scorer.users, origins)
    if not len(changed):
        return result
    warm = np.bincount(before.entry_rows, before.strengths > 0, before.num_rows + 1) > 0
    known = origins[warm[origins]] if warm[origins].any() else np.flatnonzero(warm)
    sample = np.random.default_rng(change.seed).permutation(known)[:_SAMPLED_USERS]
    inputs = _directions(scorer.factors, before, sample).astype(float)
    usual_input, usual = inputs.mean(axis=0), scorer.users[sample].mean(axis=0)
    inputs -= usual_input
    gram = inputs.T @ inputs
    gram += (_RIDGE * np.trace(gram) / len(gram) + 1e-9) * np.eye(len(gram))
    weights = np.linalg.solve(gram, inputs.T @ (scorer.users[sample] - usual))
    weights *= _stretch(
        scorer, before, sample[:_SCORED_USERS], usual, inputs[:_SCORED_USERS] @ weights
    )

    now, is_known = _directions(factors, change.pairs.histories, changed), warm[origins[changed]]
    earlier = _directions(scorer.factors, before, origins[changed[is_known]])
    # What training found beyond the regression fades as far as the direction has turned.
    beyond = result[changed[is_known]] - usual - (earlier - usual_input) @ weights
    kept = np.maximum(np.einsum("ij,ij->i", earlier, now[is_known]), 0)
    result[changed] = usual + (now - usual_input) @ weights
    result[changed[is_known]] += kept[:, None] ** 2 * beyond
    return result


def _stretch(
    scorer: VectorScorer | TowerScorer,
    histories: Histories,
    users: np.ndarray,
    usual: np.ndarray,
    offsets: np.ndarray,
) -> float:
    """The factor for a regression's `offsets` from the `usual` vector that keeps users' top scores.

    Probabilities expect scores on the stored scale, and a regression shrinks them.
    """
    own, rows = histories.take(users), np.arange(len(users))

    def level(vectors: np.ndarray) -> float:
        trial = replace(scorer, users=vectors.astype(np.float32))
        scores = trial.score_users(rows, own, _TOP, NO_RULE).values
        scores[own.entry_rows, own.items] = scores.min()
        count = min(_TOP, scores.shape[1])
        return float(np.partition(scores, -count)[:, -count:].mean())

    stored, once, twice = map(level, (scorer.users[users], usual + offsets, usual + 2 * offsets))
    if twice <= once:
        return 1.0
    return float(np.clip(1 + (stored - once) / (twice - once), 1 / _MAX_STRETCH, _MAX_STRETCH))


def _directions(factors: Factors, histories: Histories, users: np.ndarray) -> np.ndarray:
    vectors = folded_in(factors, histories, users)
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20)
