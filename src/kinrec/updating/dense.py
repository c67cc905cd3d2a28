"""EASE's weights after an update: the old ones stay, and new items get a row and a column."""

from __future__ import annotations

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.runtime.memory import require_memory
from kinrec.runtime.threads import SerialBlas, map_blocks, row_blocks
from kinrec.updating.change import Change

_BLOCK_ITEMS = 256


def updated_weights(weights: np.ndarray, change: Change, regularisation: float) -> np.ndarray:
    """By the block inverse of the Gram matrix, with the old items' block taken as unchanged."""
    size, origins = change.pairs.num_items, change.origins
    new = np.flatnonzero(change.newly_taken)
    if change.keeps_numbers and not len(new) and not change.erased.any():
        return weights
    require_memory(
        4 * size * (size + 4 * len(new)),
        f"ease, being dense, on {size:,} items",
        "Fit filterbank, or ease with a higher --min-count.",
    )
    result = weights[np.ix_(origins, origins)]
    blank = (origins < 0) | change.newly_taken | (change.degrees == 0)
    result[blank] = result[:, blank] = 0
    if not len(new):
        return result
    # The inverse is (I - weights) / residuals, column by column.
    assert change.before is not None
    residuals = np.where(blank, np.inf, _residuals(weights, change.before, regularisation)[origins])
    shared = (change.by_item[new] @ change.by_user).toarray().T
    with SerialBlas():
        scaled = (shared / residuals[:, None]).astype(np.float32)
        columns = scaled - result @ scaled
        among = shared[new] - shared.T @ columns
    own = np.maximum(among.diagonal(), 0) + regularisation
    result[:, new] = columns
    result[new] = (columns * np.where(blank, 0, residuals)[:, None] / own).T
    result[np.ix_(new, new)] = among / own
    result[new, new] = 0
    return result


def _residuals(weights: np.ndarray, before: Interactions, regularisation: float) -> np.ndarray:
    """The reciprocals of the inverse's diagonal: what each item's regression leaves over."""
    by_user = before.matrix()
    by_item = by_user.T.tocsr()

    def explained(rows: slice) -> np.ndarray:
        return np.einsum("ij,ji->i", (by_item[rows] @ by_user).toarray(), weights[:, rows])

    blocks = map_blocks(explained, row_blocks(len(weights), _BLOCK_ITEMS))
    return np.maximum(by_item.sum(axis=1) - np.concatenate(list(blocks)), 0) + regularisation
