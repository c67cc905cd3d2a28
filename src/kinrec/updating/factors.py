"""Item factors after an update: most stay, and new or much grown items are solved for."""

from __future__ import annotations

import numpy as np

from kinrec.graphs.factors import as_bytes, degree_weighting
from kinrec.kernels.als import Factors, Weighting, solve_rows, weigh
from kinrec.kernels.rows import Histories
from kinrec.runtime.threads import SerialBlas, map_blocks, row_blocks
from kinrec.scoring.simple import FactorScorer
from kinrec.updating.change import Change, carried

_VECTOR_GROWTH = 2.0
_SAMPLED_USERS = 500
_BLOCK_ROWS = 512


def updated_weighting(weighting: Weighting, change: Change) -> Weighting:
    """Weights that follow the new degrees, at the level of the old ones."""
    weights, kept = degree_weighting(change.pairs, 1.0).item_weights, change.places >= 0
    ratios = weighting.item_weights[kept] / weights[change.places[kept]]
    level = np.median(ratios if len(ratios) else weighting.item_weights / weights.mean())
    return weighting._replace(item_weights=weights * np.float32(level))


def folded_in(factors: Factors, histories: Histories, users: np.ndarray) -> np.ndarray:
    scorer = FactorScorer(factors)
    blocks = map_blocks(
        lambda rows: scorer.user_vectors(histories.take(users[rows])),
        row_blocks(len(users), _BLOCK_ROWS),
    )
    return np.concatenate([np.empty((0, factors.vectors.shape[1]), np.float32), *blocks])


def updated_factors(factors: Factors, change: Change) -> tuple[Factors, Factors]:
    """The factors in the type that they were stored in, and as floats."""
    origins = np.where(change.degrees > 0, change.origins, -1)
    stored, scales = carried(factors.vectors, origins), factors.scales[origins]
    ones, weighting = np.ones_like(scales), updated_weighting(factors.weighting, change)
    vectors = stored * scales[:, None] if stored.dtype == np.int8 else stored
    floats = Factors(vectors, ones, weighting)
    items = np.flatnonzero(change.outgrown(_VECTOR_GROWTH) & (change.degrees > 0))
    if len(items):
        _solve_items(floats, change, items)
    if vectors is stored:
        return floats, floats
    stored[items], scales[items], _ = as_bytes(floats._replace(vectors=vectors[items]))
    return Factors(stored, scales, weighting), floats


def _solve_items(factors: Factors, change: Change, items: np.ndarray) -> None:
    """Write in place what a half sweep of `Factorisation` would give these items.

    That needs the users' regularised Gram matrix. Where ALS has converged, both sides' have the
    same axes, which are those of the whitened factors, and the same eigenvalues v. Along one, the
    items' squares sum to v / (v + r) and the users' to v (v + r), for a regularisation r. The
    ratio of these sums is the entry (v + r)^2 that is sought.
    """
    histories, vectors = change.pairs.histories, factors.vectors
    active = np.flatnonzero(np.diff(change.by_user.indptr))
    sample = np.random.default_rng(change.seed).permutation(active)[:_SAMPLED_USERS]
    # A scorer freezes its arrays, so it gets a view.
    frozen = factors._replace(vectors=vectors.view())
    of_users = (folded_in(frozen, histories, sample) ** 2).mean(axis=0) * len(active)
    of_items = np.einsum("ij,ij->j", vectors, vectors)
    whitener = np.sqrt(np.divide(of_items, of_users, where=of_users > 0, out=0 * of_items))

    # Takers' vectors lack a new item at first, so new items get a second turn.
    for chosen in items, items[change.newly_taken[items]]:
        users = np.unique(change.by_item[chosen].indices)
        if not len(users):
            break
        own = histories.take(users)
        confidences = np.empty_like(own.strengths)
        weigh(factors.weighting, own, confidences)
        entries = np.flatnonzero(np.isin(own.items, chosen, kind="table"))
        entries = entries[np.argsort(own.items[entries], kind="stable")]
        offsets = np.append(np.searchsorted(own.items[entries], chosen), len(entries))
        takers = folded_in(frozen, histories, users) * whitener
        solved = np.empty((len(chosen), len(whitener)), np.float32)
        work, scales = np.empty((4, len(whitener)), np.float32), np.ones(len(users), np.float32)
        rows = own.entry_rows[entries].astype(np.uint32)
        with SerialBlas():
            solve_rows(takers, scales, offsets, rows, confidences[entries], work, solved)
        vectors[chosen] = solved * whitener
