"""What to expect of items that have attributes and no events yet."""

from __future__ import annotations

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.data.split import Targets
from kinrec.scoring.new_items import NewItems

_RIDGE = 2.0
_REFERENCES = 256
_WINDOW = 0.3
# Before the holdout speaks, a new item is taken to sell this share of what its look-alikes do,
# as firmly as this many targets would show it.
PRIOR_RATIO, _PRIOR_TARGETS = 0.3, 5


def new_items(interactions: Interactions, seed: int) -> NewItems | None:
    """Shares by a ridge regression of log sales on tokens, before any discount for being new."""
    from scipy.sparse.linalg import lsqr

    tokens, warm = interactions.item_tokens, interactions.warm_items
    if tokens is None or not len(new := np.flatnonzero(~warm & (np.diff(tokens.indptr) > 0))):
        return None
    sales = interactions.recent_demand(_WINDOW).astype(float) + 1e-9
    levels = np.log(sales[warm] + 0.1 * sales[warm].mean())
    weights = lsqr(tokens[warm], levels - levels.mean(), np.sqrt(_RIDGE), iter_lim=40)[0]
    expected = np.exp(tokens @ weights)
    references = np.random.default_rng(seed).choice(len(sales), _REFERENCES, p=sales / sales.sum())
    shares = expected[new] / expected[warm].sum()
    degrees = interactions.item_degrees
    token_shares = (degrees / max(degrees.sum(), 1)) @ (tokens > 0)
    return NewItems(
        new.astype("i4"), shares.astype("f4"), references.astype("i4"), token_shares.astype("f4")
    )


def discount(held_out: NewItems | None, train: Interactions, targets: Targets) -> float:
    """What new items sold in a holdout, over what their attributes led one to expect."""
    warm = train.warm_items[targets.items]
    expected = 0.0 if held_out is None else float(held_out.shares.sum()) * warm.sum()
    return float((np.sum(~warm) + _PRIOR_TARGETS) / (expected + _PRIOR_TARGETS / PRIOR_RATIO))
