"""The classical models."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.errors import KinrecError
from kinrec.graphs.factors import (
    Factorisation,
    random_vectors,
    usual_confidence,
    usual_regularisation,
)
from kinrec.graphs.items import COSINE, item_graph
from kinrec.models.base import Learned, Model
from kinrec.runtime.memory import require_memory
from kinrec.runtime.progress import stage
from kinrec.runtime.run import Run
from kinrec.runtime.threads import row_blocks, run_blocks, thread_count
from kinrec.scoring.base import Scorer
from kinrec.scoring.ranking import POPULARITY_WINDOW, Ranker
from kinrec.scoring.simple import DenseScorer, FactorScorer, NeighbourScorer, NoScorer
from kinrec.settings import Among, Around, Between, Search, setting

# LAPACK indexes with 32 bits, and the time grows with the cube.
MAX_EASE_ITEMS = 46_000
_EASE_BLOCK_ITEMS = 256


@dataclass(frozen=True, kw_only=True)
class Popular(Model):
    """The most taken items, or with times the most taken lately.

    Args:
        window: Popularity fades by a factor e over this share of the log's events.
    """

    name = "popular"
    window: float = setting(POPULARITY_WINDOW, 1e-4, 1e6)
    search: ClassVar[Search] = {"window": Between(0.002, 5.0)}

    def learn(self, interactions: Interactions, run: Run) -> Learned:
        return Learned(NoScorer())

    def ranker(self, scorer: Scorer, interactions: Interactions, seed: int) -> Ranker:
        return Ranker.of(scorer, interactions, self.window)


@dataclass(frozen=True, kw_only=True)
class ItemKNN(Model):
    """The sum of cosine similarities to a user's items (Deshpande and Karypis 2004).

    Args:
        neighbours: How many similar items each item keeps.
        shrinkage: Added to each item's degree in the cosine, so that rare items count for less.
    """

    name = "itemknn"
    neighbours: int = setting(200, 1, 10_000)
    shrinkage: float = setting(20.0, 0.0, 1e6)
    search: ClassVar[Search] = {"neighbours": Between(10, 1000), "shrinkage": Between(0.1, 500.0)}

    def learn(self, interactions: Interactions, run: Run) -> Learned:
        graph = item_graph(interactions.links(), self.neighbours, COSINE, run.seed, self.shrinkage)
        return Learned(NeighbourScorer(graph))


@dataclass(frozen=True, kw_only=True)
class ALS(Model):
    """Matrix factorisation for implicit feedback (Hu, Koren and Volinsky 2008).

    Args:
        width: The number of factors.
        sweeps: Passes over users and items.
        confidence: The mean extra weight of a positive pair. By default it follows the density.
        regularisation: The L2 weight. By default it follows the confidence and the mean degrees.
    """

    name = "als"
    width: int = setting(256, 1, 2048)
    sweeps: int = setting(8, 1, 1000)
    confidence: float | None = setting(None, 1e-3, 1e4)
    regularisation: float | None = setting(None, 1e-3, 1e6)
    search: ClassVar[Search] = {
        "width": Among((16, 32, 64, 128, 256, 512)),
        "confidence": Around(8),
        "regularisation": Around(10),
    }

    def learn(self, interactions: Interactions, run: Run) -> Learned:
        confidence = self.confidence or usual_confidence(interactions)
        regularisation = self.regularisation or usual_regularisation(interactions, confidence)
        start = random_vectors(interactions, self.width, run.seed)
        factorisation = Factorisation(interactions, start, confidence)
        factorisation.sweep(self.sweeps, regularisation)
        chosen = {"confidence": confidence, "regularisation": regularisation}
        return Learned(FactorScorer(factorisation.factors(regularisation)), chosen)


@dataclass(frozen=True, kw_only=True)
class EASE(Model):
    """A dense item-to-item ridge regression with a zero diagonal (Steck 2019).

    Args:
        regularisation: The L2 weight. By default it follows the log's mean degrees.
    """

    name = "ease"
    regularisation: float | None = setting(None, 1e-2, 1e8)
    search: ClassVar[Search] = {"regularisation": Around(20)}

    def learn(self, interactions: Interactions, run: Run) -> Learned:
        size, remedy = interactions.num_items, "Use filterbank, or raise --min-count."
        num_bytes = 4 * size**2
        require_memory(1.1 * num_bytes, f"ease, being dense, on {size:,} items", remedy)
        if size > MAX_EASE_ITEMS:
            raise KinrecError(
                f"ease is dense and takes at most {MAX_EASE_ITEMS:,} items; these {size:,} would"
                f" need {num_bytes / 1e9:,.1f} GB. {remedy}"
            )
        sides = interactions.num_active_users, interactions.num_warm_items
        mean_degrees = sum(interactions.num_positives / side for side in sides)
        regularisation = self.regularisation or 3 * mean_degrees
        with stage("Inverting the item matrix"):
            weights = _inverse_gram(interactions, regularisation)
        weights /= -weights.diagonal().copy()
        np.fill_diagonal(weights, 0)
        return Learned(DenseScorer(weights), {"regularisation": regularisation})


def _inverse_gram(interactions: Interactions, regularisation: float) -> np.ndarray:
    """(R'R + regularisation I)^-1, within the memory of one such matrix."""
    from scipy.linalg import lapack
    from threadpoolctl import threadpool_limits

    by_user = interactions.matrix()
    by_item, size = by_user.T.tocsr(), interactions.num_items
    matrix, blocks = np.zeros((size, size), np.float32), row_blocks(size, _EASE_BLOCK_ITEMS)
    run_blocks(lambda rows: (by_item[rows] @ by_user).toarray(out=matrix[rows]), blocks)
    matrix.flat[:: size + 1] += regularisation
    with threadpool_limits(thread_count(), "blas"):
        # LAPACK works in place on the transpose, and so leaves the result in our lower triangle.
        factor, failed = lapack.spotrf(matrix.T, overwrite_a=True, clean=False)
        if failed:
            raise KinrecError("ease's item matrix is too near singular. Raise regularisation.")
        lapack.spotri(factor, overwrite_c=True)
    for rows in blocks:
        corner = np.tril(matrix[rows, rows])
        matrix[rows, rows] = corner + np.tril(corner, -1).T
        matrix[rows, rows.stop :] = matrix[rows.stop :, rows].T
    return matrix
