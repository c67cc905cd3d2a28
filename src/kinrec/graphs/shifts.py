"""The bank of shift operators that rating networks filter over: two sparse, others of low rank."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinrec.graphs.directions import leading_directions
from kinrec.graphs.filters import diffusion
from kinrec.runtime.threads import row_blocks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from kinrec.graphs.correlation import CoRatings

# Each is added to a count, to weaken what rests on few ratings.
_PAIR_SHRINKAGE = 100
_ITEM_SHRINKAGE = 20
_USER_SHRINKAGE = 10
_RANK_STEPS = 4
_SUBSPACE_SWEEPS = 8
_BLOCK_ENTRIES = 2_000_000
# Where more than this share of the nodes is asked for, it is faster to compute them all.
_DENSE_SHARE = 1 / 20


class SparseShift(NamedTuple):
    """S as compressed sparse rows."""

    weights: np.ndarray
    neighbours: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, graph: csr_array, item_counts: np.ndarray) -> SparseShift:
        """Scaled so that the weights at a typical rating's item have magnitudes that sum to 1."""
        typical = abs(graph).sum(axis=1) @ item_counts / max(item_counts.sum(), 1)
        return cls(graph.data / np.float32(typical or 1), graph.indices, graph.indptr)

    def matrix(self) -> csr_array:
        from scipy.sparse import csr_array

        return csr_array(tuple(self), shape=(len(self.offsets) - 1,) * 2)

    def hops(
        self, signals: csr_array, count: int, rows: np.ndarray, items: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Sx, S²x and so on for each row x of `signals`, read at these rows and items."""
        if count == 1 and _are_few(rows, signals):
            yield self._first_hop(signals, *np.broadcast_arrays(rows, items))
        else:
            states = diffusion(self.matrix(), signals.T.toarray("C"), count + 1)
            yield from (state[items, rows] for state in islice(states, 1, None))

    def _first_hop(self, signals: csr_array, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """From the asked items' rows alone, so its cost does not grow with the catalogue."""
        shift, found = self.matrix(), np.empty(rows.shape, np.float32)
        longest = np.diff(signals.indptr).max() + np.diff(self.offsets).max()
        for pairs in row_blocks(rows.size, _BLOCK_ENTRIES // (longest + 1) + 1):
            found.flat[pairs] = (shift[items.flat[pairs]] * signals[rows.flat[pairs]]).sum(axis=1)
        return found


class LowRankShift(NamedTuple):
    """S = V Vᵀ, which is never formed."""

    vectors: np.ndarray

    def hops(
        self, signals: csr_array, count: int, rows: np.ndarray, items: np.ndarray
    ) -> Iterator[np.ndarray]:
        latent = signals @ self.vectors
        for hop in range(count):
            if hop:
                latent = latent @ (self.vectors.T @ self.vectors)
            if _are_few(rows, signals):
                yield np.einsum("...r,...r", latent[rows], self.vectors[items])
            else:
                yield (latent @ self.vectors.T)[rows, items]


Shift = SparseShift | LowRankShift


def _are_few(rows: np.ndarray, signals: csr_array) -> bool:
    return rows.size <= _DENSE_SHARE * signals.shape[0] * signals.shape[1]


def user_weights(counts: np.ndarray) -> np.ndarray:
    return (counts + _USER_SHRINKAGE).astype(np.float32) ** -0.5


def ranks_of(rank: int) -> list[int]:
    return sorted({rank >> step for step in range(_RANK_STEPS)} - {0})


def shift_bank(residuals: csr_array, neighbours: int, rank: int, seed: int) -> tuple[Shift, ...]:
    """Which items are rated alike, and which by the same users, each sparse and at several ranks.

    The first is the sparse correlation graph.
    """
    from kinrec.graphs.correlation import strongest_edges, with_values

    counts = np.bincount(residuals.indices, minlength=residuals.shape[1])
    item_weights = (counts + _ITEM_SHRINKAGE).astype(np.float32) ** -0.5

    def weigh(pairs: CoRatings) -> list[np.ndarray]:
        correlations = pairs.xy / np.sqrt(pairs.xx * pairs.yy + 1e-9)
        cosines = pairs.users * item_weights[pairs.rows] * item_weights[pairs.columns]
        return [correlations * pairs.users / (pairs.users + _PAIR_SHRINKAGE), cosines**4]

    graphs = strongest_edges(residuals, neighbours, weigh)
    bank: list[Shift] = [SparseShift.of(graph, counts) for graph in graphs]
    lengths = np.diff(residuals.indptr)
    weights = np.repeat(user_weights(lengths), lengths) * item_weights[residuals.indices]
    for values in (residuals.data * weights, weights) if rank else ():
        vectors = leading_directions(with_values(residuals, values), rank, seed, _SUBSPACE_SWEEPS)
        vectors *= item_weights[:, None]
        for part in (vectors[:, :size] for size in ranks_of(rank)):
            bank.append(LowRankShift(part / np.float32(np.linalg.norm(part, 2) or 1)))
    return tuple(bank)
