"""A Bayesian factor model of ratings, sampled by Gibbs's method.

Each side's vectors scatter around a linear function of its features (Simm et al. 2017), and each
user and item has a noise level of its own. Every prior's width is sampled too, so nothing is tuned.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from kinrec.kernels.posterior import ITEM_FREEDOM, USER_FREEDOM, Draws, Work, draw_rows
from kinrec.runtime.threads import run_blocks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The shape and rate of the Gamma prior on every prior's precision.
_SHAPE, _RATE = 1.0, 0.05
# Priors wait for the vectors to take shape, or they would hold them at 0.
_FREE_SWEEPS = 4
_PRIOR_RATINGS = 10
_BLOCK_RATINGS = 50_000


class Design:
    """One side's ratings, and its groups of features, each on orthogonal axes."""

    def __init__(self, ratings: csr_array, groups: Sequence[np.ndarray]) -> None:
        self.rows = ratings.indptr.astype("i8"), ratings.indices.astype("u4"), ratings.data
        self.counts = np.diff(ratings.indptr)
        self.rated = np.flatnonzero(self.counts)
        self.features = np.hstack(groups)
        self.axes, self.lengths, self.to_features = [], [], []
        for group in groups:
            own = group[self.rated].astype(float)
            squares, turns = np.linalg.eigh(own.T @ own)
            kept = squares > 1e-6 * squares.max() + 1e-9
            lengths, turns = np.sqrt(squares[kept]), turns[:, kept]
            unit = np.sqrt(len(own) / (squares[kept].sum() or 1))
            self.axes.append((own @ (turns / lengths)).astype(np.float32))
            self.lengths.append(unit * lengths[:, None])
            self.to_features.append(unit * turns)
        cuts = np.searchsorted(ratings.indptr[:-1], np.arange(0, ratings.nnz, _BLOCK_RATINGS))
        ends = np.unique([0, *cuts, len(self.counts)]).tolist()
        self.blocks = [slice(start, stop) for start, stop in itertools.pairwise(ends)]


class _Side:
    def __init__(
        self, design: Design, width: int, freedom: float, rng: np.random.Generator
    ) -> None:
        self.design, self.freedom, self.rng = design, freedom, rng
        size = len(design.counts)
        self.vectors = 0.1 * rng.standard_normal((size, width), np.float32)
        self.means, self.precisions = np.zeros_like(self.vectors), np.full(width, 10, np.float32)
        self.steadiness, self.squares = np.ones(size, np.float32), np.zeros(size, np.float32)
        self.weights = [np.zeros((len(lengths), width)) for lengths in design.lengths]
        self.weight_precisions = [np.full(width, 30.0) for _ in design.lengths]

    def coefficients(self) -> np.ndarray:
        pairs = zip(self.design.to_features, self.weights, strict=True)
        return np.vstack([turns @ weights for turns, weights in pairs], dtype=np.float32)

    def draw_vectors(self, other: _Side, precision: float) -> None:
        offsets, entries, values = self.design.rows
        self.rng.standard_normal(dtype=np.float32, out=self.vectors)
        roots, precisions = np.sqrt(other.steadiness), self.steadiness * np.float32(precision)

        def draw(rows: slice) -> None:
            given = offsets[rows.start :], entries, values, other.vectors, roots, precisions[rows]
            prior, work = (self.means[rows], self.precisions), Work.of(len(self.precisions))
            draw_rows(*given, *prior, work, self.vectors[rows], self.squares[rows])

        run_blocks(draw, self.design.blocks)
        shapes = self.freedom + self.design.counts / 2
        rates = self.freedom + precision * self.squares / 2
        self.steadiness = (self.rng.standard_gamma(shapes) / rates).astype(np.float32)

    def draw_prior(self) -> None:
        """Rows without ratings only echo the prior, so they are left out."""
        design, scatter = self.design, (self.vectors - self.means)[self.design.rated]
        self.precisions = self._draw_precisions(scatter).astype(np.float32)
        for group, (axes, lengths) in enumerate(zip(design.axes, design.lengths, strict=True)):
            before = self.weights[group]
            precisions = self.weight_precisions[group] + self.precisions * lengths**2
            means = self.precisions * lengths * (axes.T @ scatter + lengths * before) / precisions
            after = means + self.rng.standard_normal(before.shape) / np.sqrt(precisions)
            scatter -= axes @ (lengths * (after - before)).astype(np.float32)
            self.weights[group], self.weight_precisions[group] = after, self._draw_precisions(after)
        self.means = design.features @ self.coefficients()

    def _draw_precisions(self, rows: np.ndarray) -> np.ndarray:
        squares = np.einsum("ij,ij->j", rows, rows)
        return self.rng.gamma(_SHAPE + len(rows) / 2, 1 / (_RATE + squares / 2))


def empty_draws(count: int, users: Design, items: Design, width: int) -> Draws:
    num_items, num_features = len(items.counts), users.features.shape[1]
    shapes = (num_items, width), (num_items,), (num_features, width), (width,), ()
    return Draws(*(np.empty((count, *shape), np.float32) for shape in shapes))


def run_chain(
    user_design: Design,
    item_design: Design,
    burn_in: int,
    thinning: int,
    rng: np.random.Generator,
    draws: Draws,
    advance: Callable[[int], None],
) -> None:
    """Fill `draws` with the state after every `thinning` sweeps, once `burn_in` are over."""
    width, precision = draws.vectors.shape[2], 1.5
    users = _Side(user_design, width, USER_FREEDOM, rng)
    items = _Side(item_design, width, ITEM_FREEDOM, rng)
    unrated = item_design.counts == 0
    for sweep in range(burn_in + thinning * len(draws.vectors)):
        users.draw_vectors(items, precision)
        items.draw_vectors(users, precision)
        squares = float(items.squares @ items.steadiness) + _PRIOR_RATINGS / 2
        precision = rng.gamma((item_design.counts.sum() + _PRIOR_RATINGS) / 2, 2 / squares)
        if sweep >= _FREE_SWEEPS:
            users.draw_prior()
            items.draw_prior()
        if sweep >= burn_in and (sweep - burn_in + 1) % thinning == 0:
            vectors = np.where(unrated[:, None], items.means, items.vectors)
            state = (
                vectors,
                items.steadiness**0.5,
                users.coefficients(),
                users.precisions,
                precision,
            )
            for stored, part in zip(draws, state, strict=True):
                stored[(sweep - burn_in) // thinning] = part
        advance(1)
