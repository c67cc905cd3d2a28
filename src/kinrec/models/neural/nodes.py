"""Training sees only the users and items that have events. The others get their vectors here."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.graphs.bipartite import Bipartite
from kinrec.kernels.rows import offsets_of
from kinrec.runtime.threads import SerialBlas
from kinrec.scoring.vectors import Shifts

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_RIDGE = 1.0
_TOLERANCE = 0.01
_MAX_STEPS = 60


def trained_nodes(train: Interactions) -> tuple[np.ndarray, np.ndarray]:
    """A flag for each user and each item. Anonymous orders count only where they are positives."""
    histories, counted = train.histories, train.positive.copy()
    counted[: histories.offsets[train.log.num_named_users]] = True
    users = np.diff(offsets_of(counted)[histories.offsets]) > 0
    return users, np.bincount(histories.items[counted], minlength=train.num_items) > 0


def training_graph(train: Interactions, features: bool) -> Bipartite:
    """A new item is no node of it, and so no negative: that would teach that new items are bad."""
    from scipy.sparse import block_diag, csr_array

    (users, items), matrix = trained_nodes(train), train.matrix()
    if not (users.all() and items.all()):
        matrix = matrix[users][:, items]
    if not features or (train.user_tokens is None and train.item_tokens is None):
        return Bipartite(matrix)
    sides = (
        csr_array((np.count_nonzero(warm), 0)) if tokens is None else tokens[warm]
        for tokens, warm in ((train.user_tokens, users), (train.item_tokens, items))
    )
    return Bipartite(matrix, block_diag(list(sides), format="csr"))


def all_vectors(train: Interactions, trained: np.ndarray, features: bool) -> np.ndarray:
    """A row for every user and item, from those of the training graph's nodes.

    A new item gets the vector that its tokens predict, or else the mean one. Its score is then
    what look-alikes get on average, which is high only where they agree.
    """
    vectors, warm = _padded(train, trained), trained_nodes(train)[1]
    if not warm.all():
        items, known = vectors[train.num_users :], trained[-np.count_nonzero(warm) :]
        items[~warm] = mean = known.mean(axis=0)
        if features and (tokens := train.item_tokens) is not None:
            items[~warm] += tokens[~warm] @ _ridge_regression(tokens[warm], known - mean)
    return vectors


def all_shifts(train: Interactions, trained: Shifts) -> Shifts:
    """A node without events has no edge in any drawn graph, and stays where it is."""
    return Shifts(_padded(train, trained.codes), _padded(train, trained.scales), trained.basis)


def _padded(train: Interactions, trained: np.ndarray) -> np.ndarray:
    warm = np.concatenate(trained_nodes(train))
    if warm.all():
        return trained
    rows = np.zeros((len(warm), *trained.shape[1:]), trained.dtype)
    rows[warm] = trained
    return rows


def _ridge_regression(tokens: csr_array, vectors: np.ndarray) -> np.ndarray:
    """By conjugate gradients on all columns at once, as a tokens x tokens array may not fit."""
    from scipy.sparse.linalg import LinearOperator, cg

    sums = tokens.T @ vectors

    def product(flat: np.ndarray) -> np.ndarray:
        return (tokens.T @ (tokens @ flat.reshape(sums.shape))).ravel() + _RIDGE * flat

    diagonal = np.repeat((tokens * tokens).sum(axis=0) + _RIDGE, sums.shape[1])
    system, jacobi = (
        LinearOperator((sums.size, sums.size), each, dtype=np.float32)
        for each in (product, lambda flat: flat / diagonal)
    )
    with SerialBlas():
        solution, _ = cg(system, sums.ravel(), rtol=_TOLERANCE, maxiter=_MAX_STEPS, M=jacobi)
    return solution.reshape(sums.shape)
