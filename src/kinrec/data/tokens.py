"""Attributes as weighted tokens, the one form in which models take them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kinrec.data.attributes import Attribute
from kinrec.data.ids import Ids
from kinrec.data.log import Log
from kinrec.kernels.rows import Rows, offsets_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A number falls into a quantile of each of these counts, so near numbers share more tokens.
_QUANTILES = 3, 10
# A column with many values in a row counts for more than a category, but not for as many.
_LENGTH_DAMPING = 0.25


def item_tokens(log: Log) -> csr_array | None:
    """A row of unit length or of zeros for each of the log's items; None without attributes."""
    own = log.item_attributes.columns_for(log.item_ids) if log.item_attributes else ()
    if log.titles is not None and not (log.item_attributes and log.item_attributes.titles):
        titles, early = log.titles.array.copy(), log.early_titles
        if early is not None and early.titles is not None:
            places = log.item_ids.places(early.ids)
            titles[places[places >= 0]] = early.titles.array[places >= 0]
        own = (*own, _words(titles.tolist()))
    return _tokens(own, log.context, log.items, len(log.item_ids))


def user_tokens(log: Log) -> csr_array | None:
    own = log.user_attributes.columns_for(log.user_ids) if log.user_attributes else ()
    return _tokens(own, log.context, log.users, len(log.user_ids))


def _words(titles: list[str]) -> Attribute:
    rows = [sorted(set(re.findall(r"\w+", title.casefold()))) for title in titles]
    words = [word for row in rows for word in row]
    values, offsets = Ids.of(sorted(set(words))), offsets_of(np.array(list(map(len, rows))))
    return Attribute("title", "text", values, Rows(offsets, values.find(words)), np.empty(0))


def _tokens(
    own: Sequence[Attribute], context: Sequence[Attribute], event_rows: np.ndarray, size: int
) -> csr_array | None:
    """TF-IDF. A context's value counts by its share of the row's events."""
    from scipy.sparse import csr_array, diags_array, hstack

    blocks = [_indicators(column) for column in own]
    if context:
        shares = 1 / np.bincount(event_rows)[event_rows]
        means = csr_array((shares, (event_rows, np.arange(len(shares)))), (size, len(shares)))
        blocks += [means @ _indicators(column) for column in context]
    if not blocks:
        return None
    matrix = hstack(blocks, format="csr")
    # A token of one row links it to no other, and one of all rows tells none apart.
    weights = np.log(
        max(np.count_nonzero(np.diff(matrix.indptr)), 1) / np.maximum(matrix.sum(axis=0), 1)
    )
    shared = np.bincount(matrix.indices, minlength=matrix.shape[1]) > 1
    useful = np.flatnonzero(shared & (weights > 1e-6))
    if not len(useful):
        return None
    matrix = matrix[:, useful] @ diags_array(np.sqrt(weights[useful]))
    lengths = np.sqrt((matrix * matrix).sum(axis=1))
    return csr_array(diags_array(1 / np.maximum(lengths, 1e-9)) @ matrix, dtype=np.float32)


def _indicators(column: Attribute) -> csr_array:
    from scipy.sparse import csr_array

    offsets, entries, width = *column.rows, len(column.values)
    if column.kind == "number":
        given = ~np.isnan(column.numbers)
        numbers, bins, width = column.numbers[given], [], 0
        for count in _QUANTILES:
            shares = np.arange(1, count) / count
            edges = np.quantile(numbers, shares, method="lower") if given.any() else []
            bins.append(width + np.searchsorted(edges, numbers))
            width += count
        offsets, entries = offsets_of(len(bins) * given), np.column_stack(bins).ravel()
    counts = np.diff(offsets)
    weights = np.repeat(np.maximum(counts, 1) ** -_LENGTH_DAMPING, counts)
    return csr_array((weights, entries.astype(np.int32), offsets), (len(counts), width))
