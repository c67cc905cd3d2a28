"""Comparing two models user by user."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kinrec.tables.table import Table

# The lowest degree in each group of users.
_DEGREE_GROUPS = 0, 5, 10, 20, 40, 80, 160


class Estimate(NamedTuple):
    """A figure, and each user's first-order part in it. Users are the independent units."""

    value: float
    influences: np.ndarray

    @classmethod
    def of(cls, metric: str, values: np.ndarray, weights: np.ndarray | None = None) -> Estimate:
        """The weighted mean of the users' values or, for RMSE, the root of that of the squares."""
        if metric == "rmse":
            square = cls.of("", values**2, weights)
            root = square.value**0.5
            return cls(root, square.influences / (2 * root or 1))
        mean = float(np.average(values, weights=weights))
        return cls(mean, (values - mean) * (1 if weights is None else weights / weights.mean()))

    def minus(self, other: Estimate) -> Estimate:
        """The paired difference, for estimates from the same users."""
        return Estimate(self.value - other.value, self.influences - other.influences)

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Student's. One user gives none, and so NaN."""
        from scipy.special import stdtrit

        if (size := len(self.influences)) < 2:
            return np.nan, np.nan
        reach = float(stdtrit(size - 1, (1 + level) / 2) * self.influences.std(ddof=1) / size**0.5)
        return self.value - reach, self.value + reach


def holm(p_values: Sequence[float]) -> np.ndarray:
    """P-values that bound the chance of any false finding among them all (Holm 1979)."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    corrected[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return corrected


def signed_rank_sum(differences: np.ndarray) -> float:
    """Its sign is the side that the signed-rank test favours."""
    from scipy import stats

    differences = differences[differences != 0]
    return float(np.sign(differences) @ stats.rankdata(np.abs(differences)))


def wilcoxon(ones: np.ndarray, others: np.ndarray) -> float:
    """The two-sided p-value of the signed-rank test. Users on whom both agree are left out."""
    from scipy import stats

    differences = (ones - others)[ones != others]
    return float(stats.wilcoxon(differences).pvalue) if len(differences) else 1.0


def gains_by_degree(degrees: np.ndarray, ones: np.ndarray, others: np.ndarray) -> Table:
    """Both means in each group of users, and the first's gain as a share of the second."""
    labels = [f"{low}-{high - 1}" for low, high in pairwise(_DEGREE_GROUPS)]
    labels.append(f"{_DEGREE_GROUPS[-1]}+")
    groups, members, sizes = np.unique(
        np.digitize(degrees, _DEGREE_GROUPS) - 1, return_inverse=True, return_counts=True
    )
    means, baselines = (np.bincount(members, values) / sizes for values in (ones, others))
    gains = np.divide(means, baselines, out=np.full(len(sizes), np.nan), where=baselines > 0) - 1
    columns = {"users": sizes, "mean": means, "baseline": baselines, "gain": gains}
    return Table({"degree": [labels[group] for group in groups], **columns})
