"""The interval around a prediction, learned from held-out errors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kinrec.data.ratings import Scale

COVERAGE = 0.8
NUM_FEATURES = 9
_RIDGE = 30.0
_STEPS = 8
# Few held-out errors say little, so these many from a standard normal one are mixed in.
_PRIOR_ERRORS = 10


def error_features(
    predictions: np.ndarray,
    user_counts: np.ndarray,
    user_variances: np.ndarray,
    item_counts: np.ndarray,
    item_variances: np.ndarray,
) -> np.ndarray:
    """What an error's size depends on. Variances are those of residuals from the biases."""
    counts = [np.log1p(user_counts), np.log1p(item_counts), user_counts == 0, item_counts == 0]
    variances = [np.log(user_variances), np.log(item_variances)]
    ones = np.ones(len(predictions))
    return np.column_stack([ones, predictions, predictions**2, *counts, *variances])


class Intervals(NamedTuple):
    """Reaches `below` and `above` times exp(features @ weights) around a prediction."""

    weights: np.ndarray
    below: float
    above: float

    @classmethod
    def unlearned(cls) -> Intervals:
        """Those of a standard normal error."""
        return cls(np.zeros(NUM_FEATURES), 1.28, 1.28)

    @classmethod
    def fit(
        cls, features: np.ndarray, predictions: np.ndarray, truths: np.ndarray, counted: np.ndarray
    ) -> Intervals:
        """Sizes follow all the examples, and the reach is set on those that are `counted`."""
        from scipy.special import ndtri

        errors = truths - predictions
        weights, ridge = np.zeros(features.shape[1]), _RIDGE * np.eye(features.shape[1])
        ridge[0, 0] = _PRIOR_ERRORS
        curvature = features.T @ features + ridge
        for _ in range(_STEPS):  # Fisher scoring for a Laplace distribution's log width.
            slopes = np.minimum(np.abs(errors) / np.exp(features @ weights), 5) - 1
            weights += np.linalg.solve(curvature, features.T @ slopes - ridge @ weights)
        prior = 1.25 * ndtri((np.arange(_PRIOR_ERRORS) + 0.5) / _PRIOR_ERRORS)
        scaled = np.append((errors / np.exp(features @ weights))[counted], prior)
        below, above = np.quantile(scaled, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
        return cls(weights, max(-float(below), 0.0), max(float(above), 0.0))

    def around(
        self, features: np.ndarray, predictions: np.ndarray, scale: Scale
    ) -> tuple[np.ndarray, np.ndarray]:
        widths = np.exp(features @ self.weights)
        ends = predictions - self.below * widths, predictions + self.above * widths
        return scale.natural(ends[0]), scale.natural(ends[1])
