"""A neural model's vectors after an update, without its encoder."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinrec.kernels.als import Factors
from kinrec.kernels.rows import Histories
from kinrec.runtime.threads import SerialBlas
from kinrec.scoring.vectors import TowerScorer, VectorScorer
from kinrec.updating.change import Change, carried
from kinrec.updating.factors import folded_in, updated_weighting

_SAMPLED_USERS = 4000
# A multiple of the mean eigenvalue of the sampled directions' Gram matrix.
_RIDGE = 0.1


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
        moves = _Moves(scorer.factors, factors, change, users)
        scorer = replace(scorer, factors=factors, users=moves.applied_to(scorer.users))
    if isinstance(scorer, TowerScorer):
        return replace(scorer, items=_item_vectors(scorer.items, change))
    return scorer


def _item_vectors(old: np.ndarray, change: Change) -> np.ndarray:
    """A new item points as its takers' other items do. It grows to their length with its takers."""
    degrees = change.pairs.item_degrees
    vectors = carried(old, change.origins)
    lengths = np.linalg.norm(vectors, axis=1)
    vectors[change.erased & (degrees == 0)] = 0
    placed = (change.degrees_before > 0) & (degrees > 0) & (lengths > 0)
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


class _Moves:
    """Moves stored vectors as their users' folded-in directions have moved.

    A ridge regression over known users leads from a direction to a stored vector. Its results are
    stretched to the stored ones' spread, so scores stay on the scale that probabilities expect.
    """

    def __init__(self, old: Factors, new: Factors, change: Change, users: Users) -> None:
        self.users, before = users, users.before
        warm = np.bincount(before.entry_rows, before.strengths > 0, before.num_rows) > 0
        known = users.origins[np.append(warm, False)[users.origins]]
        known = known if len(known) else np.flatnonzero(warm)
        self.sample = np.random.default_rng(change.seed).permutation(known)[:_SAMPLED_USERS]
        self.inputs = _directions(old, before, self.sample).astype(float)
        origins = users.origins[users.changed]
        self.is_known = np.append(warm, False)[origins]
        self.steps = _directions(new, change.pairs.histories, users.changed).astype(float)
        self.steps[self.is_known] -= _directions(old, before, origins[self.is_known])
        self.steps[~self.is_known] -= self.inputs.mean(axis=0)
        self.inputs -= self.inputs.mean(axis=0)

    def applied_to(self, stored: np.ndarray) -> np.ndarray:
        mean, gram = stored[self.sample].mean(axis=0), self.inputs.T @ self.inputs
        targets = stored[self.sample] - mean
        ridge = (_RIDGE * np.trace(gram) / len(gram) + 1e-9) * np.eye(len(gram))
        weights = np.linalg.solve(gram + ridge, self.inputs.T @ targets)
        weights *= np.linalg.norm(targets) / (np.linalg.norm(self.inputs @ weights) + 1e-20)
        result, changed = carried(stored, self.users.origins), self.users.changed
        result[changed[~self.is_known]] = mean
        result[changed] += (self.steps @ weights).astype(result.dtype)
        return result


def _directions(factors: Factors, histories: Histories, users: np.ndarray) -> np.ndarray:
    vectors = folded_in(factors, histories, users)
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20)
