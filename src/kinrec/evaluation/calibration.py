"""Learning probabilities from a holdout, and scoring them on a test."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.data.split import Split, Targets
from kinrec.kernels import chances
from kinrec.kernels.chances import Curves
from kinrec.kernels.rows import Histories, offsets_of
from kinrec.runtime.threads import SerialBlas, map_blocks, row_blocks
from kinrec.scoring.calibration import Calibration
from kinrec.scoring.ranking import Ranker

TOP = 20
_SAMPLED_ITEMS = 96
_SAMPLED_TARGETS = 8
_BLOCK_USERS = 16
_NUM_KNOTS = 10
_STEPS = 25
_RIDGE = 2.0
_IDLE_USERS = 500
_NEWCOMERS = 300


class Census(NamedTuple):
    """A sample of users, with or without targets, and how many users each stands for."""

    targets: Targets
    weights: np.ndarray

    @classmethod
    def of(
        cls,
        split: Split,
        histories: Histories,
        active: np.ndarray,
        seed: int,
        limit: int = _IDLE_USERS,
    ) -> Census:
        """The `active` ones among the split's reachable users, and some who took nothing."""
        every, warm = split.reachable, np.flatnonzero(np.diff(histories.offsets))
        if histories is split.train.histories:
            warm = warm[warm < split.train.log.num_named_users]
        idle = np.setdiff1d(warm, every.users)
        some, own = np.random.default_rng(seed).permutation(idle)[:limit], every.select(active)
        counts = np.append(own.counts, np.zeros(len(some), int))
        weights = [len(every.items) / max(len(own.items), 1), len(idle) / max(len(some), 1)]
        targets = Targets(np.append(own.users, some), offsets_of(counts), own.items)
        return cls(targets, np.repeat(weights, [len(own), len(some)]))


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Pairs that stand for every user and eligible item: all of each list's top, and samples.

    Attributes:
        rows: Each pair's position among the users.
        weights: How many of that user's pairs it stands for.
    """

    rows: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray
    personal: np.ndarray
    chances: np.ndarray
    taken: np.ndarray
    weights: np.ndarray

    def log_losses(self) -> tuple[np.ndarray, np.ndarray]:
        """For each user, the summed cross-entropy and the number of pairs that it is over."""
        likelihoods = np.where(self.taken, self.chances, 1 - self.chances.astype(float))
        losses = np.bincount(self.rows, -self.weights * np.log(likelihoods))
        return losses, np.bincount(self.rows, self.weights)


def outcomes(ranker: Ranker, targets: Targets, seed: int) -> Outcomes:
    num_items = len(ranker.popularity.items)

    def sample(rows: slice) -> list[np.ndarray]:
        users, rng = targets.users[rows], np.random.default_rng([seed, rows.start])
        histories, counts = ranker.histories.take(users), targets.counts[rows]
        top = ranker.rank(histories, TOP, users=users)
        sampled, allowed = np.zeros(num_items, bool), np.zeros(num_items, bool)
        sampled[rng.choice(num_items, min(_SAMPLED_ITEMS, num_items), replace=False)] = True
        own = np.split(targets.items[targets.offsets[rows.start] :], np.cumsum(counts))[:-1]
        picked = [np.sort(rng.permutation(items)[:_SAMPLED_TARGETS]) for items in own]
        some = Targets(
            users, offsets_of(np.minimum(counts, _SAMPLED_TARGETS)), np.concatenate(picked)
        )
        allowed[some.items] = True
        rest = ranker.rank_all(histories, allowed | sampled, users)
        listed = Targets(
            users,
            offsets_of((top.items >= 0).sum(axis=1)),
            np.sort(top.items)[np.sort(top.items) >= 0],
        )
        rest_weights = ~listed.hits(rest.items) * np.where(
            targets.hits(rest.items, rows),
            some.hits(rest.items) * np.maximum(counts / _SAMPLED_TARGETS, 1)[:, None],
            sampled[rest.items] * num_items / sampled.sum(),
        )
        parts = []
        for ranking, weights, first in (
            (top, np.ones(top.items.shape), 0),
            (rest, rest_weights, TOP),
        ):
            places, ranks = kept = np.nonzero(weights * (ranking.items >= 0))
            taken = targets.hits(ranking.items, rows)[kept]
            known = ranking.scores if ranking.chances is None else ranking.chances
            personal = ranks < ranking.num_personal[places]
            found = ranking.scores[kept], personal, known[kept], taken, weights[kept]
            parts.append([places + rows.start, ranks + first, *found])
        return list(map(np.concatenate, zip(*parts, strict=True)))

    blocks = list(map_blocks(sample, row_blocks(len(targets), _BLOCK_USERS)))
    return Outcomes(*map(np.concatenate, zip(*blocks, strict=True)))


def calibrate(ranker: Ranker, split: Split, census: Census, seed: int) -> Calibration:
    """`ranker` was fitted on the split's training part."""
    targets, fitted = census.targets, {}
    activities = np.empty((len(targets), chances.NUM_ACTIVITIES), np.float32)
    chances.activities(ranker.histories.take(targets.users), activities)
    with SerialBlas():
        found = outcomes(ranker, targets, seed)
        weights = (census.weights / census.weights[0])[found.rows] * found.weights
        for curve, own in ((chances.STORED, found.personal), (chances.FALLBACK, ~found.personal)):
            scores = found.scores
            if not own.any():  # A curve that the holdout never used gives the ordinary rate.
                own, scores = found.ranks >= TOP * (found.ranks >= TOP).any(), np.ones_like(scores)
            pairs = scores[own], found.ranks[own], activities[found.rows[own]]
            fitted[curve] = _fit_curve(*pairs, found.taken[own], weights[own])
        fitted[chances.FOLDED] = fitted[chances.STORED]

        newcomers = split.newcomers
        if len(newcomers) < 10:  # Known users stand in, asked as if they were unknown.
            newcomers = replace(split.reachable, users=np.full(len(split.reachable), -1))
        found = outcomes(ranker, newcomers.sample(_NEWCOMERS, seed), seed)
        none = np.zeros((len(found.rows), chances.NUM_ACTIVITIES), np.float32)
        fitted[chances.NEWCOMER] = _fit_curve(
            found.scores, found.ranks, none, found.taken, found.weights
        )
    by_number = (fitted[curve] for curve in range(chances.NUM_CURVES))
    curves = Curves(*map(np.array, zip(*by_number, strict=True)))
    return Calibration(curves, split.events, split.seconds)


def total_activity(curves: Curves, interactions: Interactions) -> np.ndarray:
    """For each curve, the sum over known users of the factor by which their rates differ."""
    named = interactions.log.num_named_users
    activities = np.empty((named, chances.NUM_ACTIVITIES), np.float32)
    chances.activities(interactions.histories, activities)
    warm = np.diff(interactions.histories.offsets)[:named] > 0
    return np.exp(activities[warm] @ curves.weights.T).sum(axis=0) + 1e-30


def carried_over(calibration: Calibration, before: np.ndarray, after: Interactions) -> Calibration:
    """For a longer log, in which users look busier, though the period holds no more events."""
    curves = calibration.curves
    shifts = np.log(before / total_activity(curves, after))
    shifts[chances.NEWCOMER] = 0
    return calibration._replace(curves=curves._replace(levels=curves.levels + shifts[:, None]))


def rescaled(
    calibration: Calibration, curve: int, before: np.ndarray, after: np.ndarray
) -> Calibration:
    """For a model whose top scores are like `after`, where the holdout's were like `before`."""
    knots = calibration.curves.knots.copy()
    if len(before) < 2 or len(after) < 2:
        return calibration
    if calibration.curves.logarithmic[curve]:
        before, after = (np.log(np.maximum(each, chances.TINY)) for each in (before, after))
    stretch = (after.std() + 1e-9) / (before.std() + 1e-9)
    knots[curve] = (knots[curve] - before.mean()) * stretch + after.mean()
    return calibration._replace(curves=calibration.curves._replace(knots=knots))


def _fit_curve(
    scores: np.ndarray,
    ranks: np.ndarray,
    activities: np.ndarray,
    taken: np.ndarray,
    weights: np.ndarray,
) -> tuple[bool, np.ndarray, np.ndarray, np.ndarray]:
    """Maximum likelihood for 1 - exp(-rate), by Fisher scoring, with no segment falling."""
    from scipy.optimize import lsq_linear

    logarithmic = bool(scores.min(initial=1) >= 0)
    x = np.log(np.maximum(scores, chances.TINY)) if logarithmic else scores
    if not len(x):
        flat = np.full(_NUM_KNOTS, np.log(1e-3))
        return logarithmic, np.arange(_NUM_KNOTS, dtype=float), flat, np.zeros(activities.shape[1])
    top = x[ranks < TOP] if (ranks < TOP).any() else x
    corners = [
        np.quantile(x, [0, 0.2, 0.45]),
        np.quantile(top, [0.05, 0.3, 0.6, 0.85, 0.96, 0.993, 1]),
    ]
    knots = np.sort(np.concatenate(corners)).astype(float)
    lengths = np.diff(knots)
    means = np.average(activities, 0, weights)
    ramps = np.clip((x[:, None] - knots[:-1]) / (lengths + chances.TINY), 0, 1)
    design = np.column_stack([ramps, activities - means, np.ones(len(x))])

    # With few hits a curve stays near this one: rates in proportion to scores that are shares.
    rises = np.minimum(lengths, 3) if logarithmic else lengths / (x.std() + chances.TINY)
    prior = np.concatenate([rises, 0 * means, [0]])
    prior[-1] = np.log((weights @ taken + 0.5) / (weights @ np.exp(design @ prior) + 1))
    ridge = np.diag([*[_RIDGE] * (len(prior) - 1), 0.3])
    theta = prior.copy()
    for _ in range(_STEPS):
        rates = np.exp(np.clip(design @ theta, -30, 2))
        chance = -np.expm1(-rates)
        gradient = design.T @ (weights * (taken - chance) * rates / chance) - ridge @ (
            theta - prior
        )
        curvature = (design.T * (weights * rates**2 * (1 - chance) / chance)) @ design + ridge
        root = np.linalg.cholesky(curvature)
        bounds = np.where(np.arange(len(theta)) < len(lengths), -theta, -np.inf), np.inf
        step = lsq_linear(root.T, np.linalg.solve(root, gradient), bounds, method="bvls").x
        theta += step / max(np.abs(design @ step).max() / 2, 1)
        if np.abs(step).max() < 0.01:
            break
    activity_weights = theta[len(lengths) : -1]
    levels = np.cumsum([theta[-1] - activity_weights @ means, *theta[: len(lengths)]])
    return logarithmic, knots, levels, activity_weights
