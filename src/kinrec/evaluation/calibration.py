"""Learning probabilities from a holdout.

A rate is how much a user is expected to take, times a rising function of the item's score. The
first factor is learned on all of the holdout's users, and the second on those kept apart.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.data.split import Split
from kinrec.evaluation.outcomes import TOP, Census, Outcomes, outcomes
from kinrec.kernels import chances
from kinrec.kernels.chances import Curves
from kinrec.kernels.rows import Histories
from kinrec.runtime.threads import SerialBlas
from kinrec.scoring.calibration import Calibration
from kinrec.scoring.ranking import Ranker

_NUM_KNOTS = 10
_STEPS = 25
_RIDGE = 2.0
# Users see the top of a list, so it weighs most.
_TAIL_WEIGHT = 0.1
# Hits in a short list grow more slowly than what a user takes.
_DIMINISHING = 0.75
_BEND = 0.6
_NEWCOMERS = 300


class Appetite(NamedTuple):
    """How much each user takes in a holdout is in proportion to exp(activities @ weights).

    Attributes:
        total: The sum of that over the holdout's users.
        mean_length: Their mean of the first activity, the logarithm of a history's length.
    """

    weights: np.ndarray
    total: float
    mean_length: float

    @classmethod
    def fit(cls, activities: np.ndarray, counts: np.ndarray) -> Appetite:
        """A Poisson regression."""
        design = np.column_stack([activities - activities.mean(axis=0), np.ones(len(counts))])
        wanted, ridge = counts**_DIMINISHING, np.diag([10 * _RIDGE] * activities.shape[1] + [1e-6])
        theta = np.append(0 * activities[0], np.log(wanted.mean() + 1e-9)).astype(float)
        for _ in range(_STEPS):
            rates = np.exp(design @ theta)
            gradient = design.T @ (wanted - rates) - ridge @ theta
            step = np.linalg.solve((design.T * rates) @ design + ridge, gradient)
            theta += step / max(np.abs(design @ step).max() / 2, 1)
            if np.abs(step).max() < 1e-3:
                break
        total = float(np.exp(activities @ theta[:-1]).sum())
        return cls(theta[:-1], total, float(activities[:, 0].mean()))


def activities_of(histories: Histories, users: np.ndarray) -> np.ndarray:
    activities = np.empty((histories.num_rows, chances.NUM_ACTIVITIES), np.float32)
    chances.activities(histories, activities)
    return activities[users]


def calibrate(
    ranker: Ranker, split: Split, census: Census, seed: int
) -> tuple[Calibration, Appetite]:
    """`ranker` was fitted on the split's training part."""
    counts = np.zeros(ranker.histories.num_rows)
    counts[split.reachable.users] = split.reachable.counts
    activities, fitted = activities_of(ranker.histories, np.arange(len(counts))), {}
    with SerialBlas():
        appetite = Appetite.fit(activities[census.everyone], counts[census.everyone])
        found = outcomes(ranker, census.targets, seed)
        found = replace(
            found, weights=(census.weights / census.weights[0])[found.rows] * found.weights
        )
        own_activities = activities[census.targets.users][found.rows]
        for curve, own in ((chances.STORED, found.personal), (chances.FALLBACK, ~found.personal)):
            pairs = found
            if not own.any():  # A curve that the holdout never used gives the ordinary rate.
                pairs = replace(found, scores=np.ones_like(found.scores))
                own = found.ranks >= TOP * (found.ranks >= TOP).any()
            fitted[curve] = _fit_curve(pairs.select(own), own_activities[own], appetite.weights)
        fitted[chances.FOLDED] = fitted[chances.STORED]

        newcomers = split.newcomers
        if len(newcomers) < 10:  # Known users stand in, asked as if they were unknown.
            newcomers = replace(split.reachable, users=np.full(len(split.reachable), -1))
        found = outcomes(ranker, newcomers.sample(_NEWCOMERS, seed), seed)
        none = np.zeros((len(found.rows), chances.NUM_ACTIVITIES), np.float32)
        fitted[chances.NEWCOMER] = _fit_curve(found, none, 0 * appetite.weights)
    by_number = (fitted[curve] for curve in range(chances.NUM_CURVES))
    curves = Curves(*map(np.array, zip(*by_number, strict=True)))
    return Calibration(curves, split.events, split.seconds), appetite


def carried_over(calibration: Calibration, appetite: Appetite, after: Interactions) -> Calibration:
    """For a longer log, in which users look busier, though the period holds no more events."""
    activities, curves = activities_of(after.histories, after.customers), calibration.curves
    shift = np.log(appetite.total / np.exp(activities @ appetite.weights).sum())
    if not calibration.seconds:  # A random holdout hides some hits that the whole log will make.
        shift = max(shift, 0)
    growth = activities[:, 0].mean() - appetite.mean_length
    shifts = shift - growth * (curves.weights[:, 0] - appetite.weights[0])
    shifts[chances.NEWCOMER] = 0
    return calibration._replace(curves=curves._replace(levels=curves.levels + shifts[:, None]))


def pooled(calibrations: list[Calibration]) -> Calibration:
    """The mean of several that were carried over to one log, in the terms of the first."""
    first = calibrations[0].curves
    levels = [
        [
            np.interp(first.knots[curve], curves.knots[curve], curves.levels[curve])
            + np.log(calibrations[0].events / events) * (curve != chances.NEWCOMER)
            for curve in range(chances.NUM_CURVES)
        ]
        for curves, events, *_ in calibrations
    ]
    weights = np.mean([each.curves.weights for each in calibrations], axis=0)
    bends = np.mean([each.curves.bends for each in calibrations], axis=0)
    return calibrations[0]._replace(
        curves=first._replace(levels=np.mean(levels, 0), weights=weights, bends=bends)
    )


def rescaled(
    calibration: Calibration, curve: int, before: np.ndarray, after: np.ndarray
) -> Calibration:
    """For a model whose top scores are like `after`, where the holdout's were like `before`.

    Every fit has its own scale, so a score is taken to mean what the same quantile did.
    """
    knots = calibration.curves.knots.copy()
    if len(before) < 2 or len(after) < 2:
        return calibration
    if calibration.curves.logarithmic[curve]:
        before, after = (np.log(np.maximum(each, chances.TINY)) for each in (before, after))
    old, new = (np.quantile(each, np.linspace(0.02, 0.98, 25)) for each in (before, after))
    stretch = 1 if calibration.curves.logarithmic[curve] else after.std() / (before.std() + 1e-9)
    beyond = knots[curve] - np.clip(knots[curve], old[0], old[-1])
    knots[curve] = np.interp(knots[curve], old, new) + stretch * beyond
    return calibration._replace(curves=calibration.curves._replace(knots=knots))


def _fit_curve(
    pairs: Outcomes, activities: np.ndarray, appetites: np.ndarray
) -> tuple[bool, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields of one curve, in which no segment falls.

    Scores mean more or less in a longer history, so its length gets a weight of its own.
    """
    logarithmic = bool(pairs.scores.min(initial=1) >= 0)
    x = np.log(np.maximum(pairs.scores, chances.TINY)) if logarithmic else pairs.scores
    if not len(x):
        flat = np.full(_NUM_KNOTS, np.log(1e-3))
        return logarithmic, np.arange(_NUM_KNOTS, dtype=float), flat, 0 * appetites, np.zeros(2)
    on_top, taken = pairs.ranks < TOP, pairs.taken
    weights, top = (
        pairs.weights * np.where(on_top, 1, _TAIL_WEIGHT),
        x[on_top] if on_top.any() else x,
    )
    corners = (
        np.quantile(x, [0, 0.2, 0.45]),
        np.quantile(top, [0.05, 0.3, 0.6, 0.85, 0.96, 0.993, 1]),
    )
    knots = np.sort(np.concatenate(corners)).astype(float)
    lengths, offsets = np.diff(knots), activities @ appetites
    mean_length = np.average(activities[:, 0], weights=weights)
    ramps = np.clip((x[:, None] - knots[:-1]) / (lengths + chances.TINY), 0, 1)
    design = np.column_stack([ramps, activities[:, 0] - mean_length, np.ones(len(x))])

    # With few hits a curve stays near this one: rates in proportion to scores that are shares.
    rises = np.minimum(lengths, 10) if logarithmic else lengths / (x.std() + chances.TINY)
    prior = np.append(rises, [0, 0])
    prior[-1] = np.log((weights @ taken + 0.5) / (weights @ np.exp(design @ prior + offsets)))
    lowest = np.append(0 * lengths, [-np.inf, -np.inf])
    theta = _most_likely(design, offsets, taken, weights, prior, lowest, np.inf)

    # Then the highest rates are bent down, as far as the lists' tops bear out.
    own = on_top if on_top.any() else ~on_top
    rates = (design @ theta + offsets)[own]
    corner = np.quantile(rates, _BEND)
    above = np.column_stack([-np.maximum(rates - corner, 0), np.ones(len(rates))])
    bounds = np.array([0, -np.inf]), np.array([0.8, np.inf])
    bend, lift = _most_likely(above, rates, taken[own], weights[own], np.zeros(2), *bounds)
    levels = lift + np.cumsum([theta[-1] - theta[-2] * mean_length, *np.maximum(theta[:-2], 0)])
    own_weights = appetites + theta[-2] * np.eye(len(appetites))[0]
    return logarithmic, knots, levels, own_weights, np.array([corner + lift, bend])


def _most_likely(
    design: np.ndarray,
    offsets: np.ndarray,
    taken: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray | float,
) -> np.ndarray:
    """Fisher scoring for 1 - exp(-exp(design @ theta + offsets)). The last column is constant."""
    from scipy.optimize import lsq_linear

    ridge, theta = np.diag([*[_RIDGE] * (len(prior) - 1), 0.3]), prior.copy()
    for _ in range(_STEPS):
        rates = np.exp(np.clip(design @ theta + offsets, -30, 2))
        chance = -np.expm1(-rates)
        gradient = design.T @ (weights * (taken - chance) * rates / chance) - ridge @ (
            theta - prior
        )
        curvature = (design.T * (weights * rates**2 * (1 - chance) / chance)) @ design + ridge
        root = np.linalg.cholesky(curvature)
        bounds = lowest - theta, highest - theta
        step = lsq_linear(root.T, np.linalg.solve(root, gradient), bounds, method="bvls").x
        theta += step / max(np.abs(design @ step).max() / 2, 1)
        if np.abs(step).max() < 0.01:
            break
    return theta
