"""The rater of `gcmc`: graph convolutional matrix completion (van den Berg et al. 2017)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kinrec.kernels.rated import Rated
from kinrec.ratings.rater import Rater
from kinrec.runtime.threads import row_blocks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The most ratings that one training step predicts.
MAX_TARGETS = 200_000
_BLOCK_PAIRS = 8192


def levels_of(values: np.ndarray, most: int) -> np.ndarray:
    """The distinct ratings, or if they are too many the means of bins of about equal size."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= most:
        return distinct
    shares = (np.cumsum(counts) - counts / 2) / len(values)
    bins = np.unique((shares * most).astype(int), return_inverse=True)[1]
    return (np.bincount(bins, distinct * counts) / np.bincount(bins, counts)).astype(np.float32)


def nearest_levels(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, values)


def links(
    offsets: np.ndarray, senders: np.ndarray, grades: np.ndarray, counts: np.ndarray, levels: int
) -> csr_array:
    """A row for each receiver and a column for each level and sender, holding 1 / √(dᵢ dⱼ).

    Args:
        grades: Each edge's level.
        counts: Each sender's degree.
    """
    from scipy.sparse import csr_array

    lengths = np.diff(offsets)
    weights = (np.repeat(lengths, lengths) * np.maximum(counts[senders], 1)) ** -0.5
    parts = weights.astype(np.float32), grades * len(counts) + senders, offsets
    return csr_array(parts, (len(lengths), levels * len(counts)))


class Dense(NamedTuple):
    """The layer after the convolution, as arrays or as tensors."""

    weights: Any
    bias: Any

    def __call__(self, sums: Any) -> Any:
        return sums.clip(min=0) @ self.weights + self.bias


class Decoder(NamedTuple):
    """Each level's bilinear form is a mix of a few that all levels share. Arrays or tensors.

    A user's vector has a part for each shared form, with that form's matrix already applied.
    """

    mixes: Any
    bias: Any

    def __call__(self, users: Any, items: Any) -> Any:
        """(pairs, levels) logits."""
        parts = users.reshape(len(items), len(self.mixes), items.shape[1])
        return (parts * items[:, None]).sum(-1) @ self.mixes + self.bias


@dataclass(frozen=True, eq=False)
class GCMCRater(Rater):
    """The expected level. A user is encoded from their ratings, so a new one needs no refit.

    Attributes:
        messages: What each item sends at each level, (levels x items, width).
        items: Each item's encoding.
    """

    levels: np.ndarray
    item_counts: np.ndarray
    messages: np.ndarray
    dense: Dense
    items: np.ndarray
    decoder: Decoder

    def rate(self, users: np.ndarray, rated: Rated, asked: Rated) -> np.ndarray:
        from scipy.special import softmax

        grades = nearest_levels(self.levels, rated.values)
        edges = links(rated.offsets, rated.items, grades, self.item_counts, len(self.levels))
        encoded, rows = self.dense(edges @ self.messages), asked.entry_rows
        rates = np.empty(len(rows), np.float32)
        for pairs in row_blocks(len(rows), _BLOCK_PAIRS):
            logits = self.decoder(encoded[rows[pairs]], self.items[asked.items[pairs]])
            rates[pairs] = softmax(logits, axis=1) @ self.levels
        return rates
