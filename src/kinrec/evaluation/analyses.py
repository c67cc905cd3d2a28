"""Comparing two models user by user."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from kinrec.tables.table import Table

# The lowest degree in each group of users.
_DEGREE_GROUPS = 0, 5, 10, 20, 40, 80, 160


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
