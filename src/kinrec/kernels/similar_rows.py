"""Finding the rows of a binary matrix that are like one, in bounded work around hub columns."""

from __future__ import annotations

import numpy as np

from kinrec.kernels.draws import draw_below, stream_of
from kinrec.kernels.jit import Index, kernel, step
from kinrec.kernels.rows import Rows
from kinrec.kernels.sampling import has_entry
from kinrec.kernels.select import item_of, keep_largest, pack, sort_descending

_MAX_WALKS = 400
# Overlaps are first counted on cut columns; this many times the rows wanted are counted again.
_SHORTLIST = 4


@step
def add_overlaps(
    rows_of: Rows, column: Index, overlaps: np.ndarray, touched: np.ndarray, num_touched: int
) -> int:
    """Count one more shared column for each row that has it, and list rows as they are met."""
    for row in rows_of.entries[rows_of.offsets[column] : rows_of.offsets[column + 1]]:
        touched[np.uint64(num_touched)] = row
        num_touched += overlaps[row] == 0
        overlaps[row] += 1
    return num_touched


@step
def _degree(matrix: Rows, row: Index) -> int:
    return matrix.offsets[row + 1] - matrix.offsets[row]


@step
def _overlap(matrix: Rows, one: int, other: int) -> int:
    short, long = (one, other) if _degree(matrix, one) <= _degree(matrix, other) else (other, one)
    shared = 0
    for column in matrix.entries[matrix.offsets[short] : matrix.offsets[short + 1]]:
        shared += has_entry(matrix, long, column)
    return shared


@step
def _nearness(matrix: Rows, row: int, other: int, shared: int, euclidean: bool) -> np.float32:
    union = _degree(matrix, row) + _degree(matrix, other) - shared
    return np.float32(shared - union if euclidean else shared / union)


@kernel
def nearest_rows(
    matrix: Rows,
    rows_of: Rows,
    first_row: int,
    euclidean: bool,
    overlaps: np.ndarray,
    touched: np.ndarray,
    keys: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Write, best first, the nearest other rows that share a column, by Jaccard index or distance.

    Args:
        rows_of: The transpose, whose long rows may be cut.
        overlaps: Zeros for each row, and left so.
        nearest: (rows, k). Places that stay empty are left as they are.
    """
    for row in range(first_row, first_row + len(nearest)):
        num_touched = size = 0
        for column in matrix.entries[matrix.offsets[row] : matrix.offsets[row + 1]]:
            num_touched = add_overlaps(rows_of, column, overlaps, touched, num_touched)
        for other in touched[:num_touched]:
            keys[size] = pack(_nearness(matrix, row, other, overlaps[other], euclidean), other)
            size += other != row
            overlaps[other] = 0
        size = keep_largest(keys, size, _SHORTLIST * nearest.shape[1])
        for place in range(size):
            listed = int(np.int64(item_of(keys[place])))
            shared = _overlap(matrix, row, listed)
            keys[place] = pack(_nearness(matrix, row, listed, shared, euclidean), listed)
        sort_descending(keys, size)
        for place in range(min(size, nearest.shape[1])):
            nearest[row - first_row, place] = item_of(keys[place])


@kernel
def draw_jaccard_donors(
    matrix: Rows, rows_of: Rows, first_row: int, seed: int, donors: np.ndarray
) -> None:
    """Draw for each row another, or itself, with a chance in proportion to the Jaccard index.

    One of the two-step walks from a row, taken uniformly, ends at a row in proportion to their
    overlap. Keeping it with chance degree / union leaves overlap / union. A row that keeps none of
    _MAX_WALKS is its own donor.
    """
    for row in range(first_row, first_row + len(donors)):
        columns = matrix.entries[matrix.offsets[row] : matrix.offsets[row + 1]]
        stream, num_walks = stream_of(seed, row), 0
        for column in columns:
            num_walks += _degree(rows_of, column)
        donors[row - first_row] = row
        for attempt in range(_MAX_WALKS if num_walks else 0):
            walk, place = draw_below(stream, 2 * attempt, num_walks), 0
            while walk >= _degree(rows_of, columns[place]):
                walk -= _degree(rows_of, columns[place])
                place += 1
            other = int(np.int64(rows_of.entries[rows_of.offsets[columns[place]] + walk]))
            union = len(columns) + _degree(matrix, other) - _overlap(matrix, row, other)
            if draw_below(stream, 2 * attempt + 1, union) < len(columns):
                donors[row - first_row] = other
                break
