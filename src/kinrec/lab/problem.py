"""From a log to a graph and samples: a user's ratings as a signal, with one of them to predict."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from kinrec.data.ids import as_id
from kinrec.data.log import Log
from kinrec.data.ratings import rated_pairs, ratings_of
from kinrec.errors import KinrecError
from kinrec.evaluation.rating_metrics import root_mean_square
from kinrec.graphs.correlation import correlation_graph, item_means

Coding = Literal["raw", "centred"]


@dataclass(frozen=True, eq=False)
class Samples:
    """Ratings to predict, each from its user's other ratings.

    Attributes:
        matrix: The users x nodes matrix of ratings.
        users, nodes, ratings: Each sample's row, column and value in it.
        means: Each node's mean among the training users.
        coding: "raw" gives one feature, the rating or 0. "centred" gives two: the rating less its
            node's mean, and a mask that is 1 where there is a rating.
    """

    matrix: csr_array
    users: np.ndarray
    nodes: np.ndarray
    ratings: np.ndarray
    means: np.ndarray
    coding: Coding

    def __len__(self) -> int:
        return len(self.ratings)

    @property
    def offsets(self) -> np.ndarray:
        """What the coding takes off each sample's rating, and a prediction gets back."""
        return self.means[self.nodes] * (self.coding == "centred")

    def signals(self, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(samples, nodes, features), without the rating that is to be predicted."""
        rated = self.matrix[self.users[chosen]].tocoo()
        if self.coding == "raw":
            features = rated.data[:, None]
        else:
            features = np.stack([rated.data - self.means[rated.col], np.ones(rated.nnz)], axis=1)
        signals = np.zeros((*rated.shape, features.shape[1]), np.float32)
        signals[rated.row, rated.col] = features
        signals[np.arange(len(signals)), self.nodes[chosen]] = 0
        return signals

    def relabelled(self, order: np.ndarray) -> Samples:
        nodes = np.argsort(order)[self.nodes]
        return replace(self, matrix=self.matrix[:, order], nodes=nodes, means=self.means[order])


@dataclass(frozen=True, eq=False)
class Problem:
    """A graph from the training users, and samples from them and from the test users.

    Attributes:
        items: Each node's item id.
    """

    items: list[str]
    shift: csr_array
    train: Samples
    test: Samples

    @property
    def features(self) -> int:
        """How many features a model's input has."""
        return 1 if self.train.coding == "raw" else 2

    @property
    def baseline(self) -> float:
        """The test RMSE of predicting an item's mean rating among the training users."""
        return root_mean_square(self.test.ratings - self.test.means[self.test.nodes])

    def relabelled(self, order: np.ndarray) -> Problem:
        """The same problem, in which node i is what node `order[i]` was: P S Pᵀ and P x."""
        samples = self.train.relabelled(order), self.test.relabelled(order)
        return Problem([self.items[node] for node in order], self.shift[order][:, order], *samples)


def prepare(
    log: Log,
    target: object = None,
    *,
    min_ratings: int = 1,
    coding: Coding = "centred",
    neighbours: int = 40,
    test_share: float = 0.1,
    seed: int = 0,
) -> Problem:
    """Split a log's users, and build the graph from the training users alone.

    Args:
        target: The item whose ratings are predicted. None makes a sample of every rating.
        min_ratings: Items with fewer are no nodes. The split of users does not depend on it.
        coding: See `Samples`.
        neighbours: The most edges in a row of the graph.
    """
    if coding not in ("raw", "centred"):
        raise KinrecError(f"coding is {coding!r}; give 'raw' or 'centred'.")
    if not 0 < test_share < 1:
        raise KinrecError(f"test_share is {test_share!r}; give a number between 0 and 1.")
    if not isinstance(log, Log):
        raise KinrecError("prepare takes a Log. Use kinrec.read or kinrec.movielens first.")
    # Users and items that have only attributes would shift the numbers of the others.
    ratings = ratings_of(rated_pairs(replace(log, item_attributes=None, user_attributes=None)))
    matrix = ratings.matrix(ratings.scale.natural(ratings.rated.values))
    kept = np.flatnonzero(np.bincount(matrix.indices, minlength=matrix.shape[1]) >= min_ratings)
    matrix, items = matrix[:, kept], log.item_ids.take(kept)
    if not items or (target is not None and as_id(target) not in items):
        which = "No item has" if target is None else f"The item {as_id(target)!r} does not have"
        raise KinrecError(f"{which} {min_ratings:,} or more ratings. Lower min_ratings.")
    users = np.random.default_rng(seed).permutation(matrix.shape[0])
    test, train = (
        matrix[np.sort(part)] for part in np.split(users, [round(test_share * len(users))])
    )
    means = item_means(train)

    def samples(part: csr_array, name: str) -> Samples:
        rated = part.tocoo()
        wanted = slice(None) if target is None else rated.col == items.index(as_id(target))
        nodes = rated.col[wanted].astype(np.int64)
        if not len(nodes):
            raise KinrecError(
                f"No {name} user has a rating to predict. Change test_share, or choose a target"
                " with more ratings."
            )
        return Samples(part, rated.row[wanted], nodes, rated.data[wanted], means, coding)

    parts = samples(train, "training"), samples(test, "test")
    return Problem(items, correlation_graph(train, neighbours), *parts)
