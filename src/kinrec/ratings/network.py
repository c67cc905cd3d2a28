"""The rater of `graph-filter` and `gnn`: a user's residuals, filtered over item graphs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kinrec.data.ratings import Ratings
from kinrec.graphs.filters import filtered
from kinrec.graphs.shifts import Shift, SparseShift, ranks_of, shift_bank, user_weights
from kinrec.kernels.rated import Rated
from kinrec.ratings.rater import BiasRater, Rater
from kinrec.runtime.threads import row_blocks

# Signals are dense on their way, so users are taken this many nodes at a time.
BLOCK_NODES = 100_000
_SPARSE_BLOCK_NODES = 2_000_000
_PLAIN_INPUTS = 10
_SHRINKAGE = 5


class Layer(NamedTuple):
    """A graph filter's coefficients, (taps, inputs, outputs), and its bias."""

    coefficients: Any
    bias: Any


class Network(NamedTuple):
    """Layers as arrays or as tensors: training and serving share this one formula.

    The first layer's taps are in its inputs, and the last layer is the readout.
    """

    layers: tuple[Layer, ...]

    @property
    def reach(self) -> int:
        """How many layers must run on every node. The later ones have one tap."""
        spreads = [len(layer.coefficients) > 1 for layer in self.layers]
        return len(spreads) - spreads[::-1].index(True) if any(spreads) else 0

    def __call__(self, states: Any, shift: Any = None, at: Any = None) -> Any:
        """From (pairs, inputs); or, with a reach, from (users, items, inputs) `at` two indices."""
        for number, (coefficients, bias) in enumerate(self.layers, 1):
            states = filtered(shift, coefficients, states, bias)
            if number == self.reach:
                states = states[at]
            if number < len(self.layers):
                states = states.clip(min=0)
        return states[:, 0]


class Diffuser(NamedTuple):
    """Makes the first layer's inputs: Sᵏx for each shift and tap, and facts of item and user.

    Attributes:
        item_facts: Each item's bias, log count and the deviation of its residuals, all centred.
    """

    biases: BiasRater
    shifts: tuple[Shift, ...]
    item_facts: np.ndarray
    taps: int

    @classmethod
    def fit(cls, ratings: Ratings, taps: int, neighbours: int, rank: int, seed: int) -> Diffuser:
        biases, rated, counts = BiasRater.fit(ratings), ratings.rated, ratings.item_counts
        residuals = biases.residuals(rated)
        deviations = _deviations(np.bincount(rated.items, residuals**2, len(counts)), counts)
        facts = np.stack([biases.item_biases, np.log1p(counts), deviations], axis=1)
        facts -= counts @ facts / max(len(ratings), 1)
        shifts = shift_bank(ratings.matrix(residuals), neighbours, rank, seed)
        return cls(biases, shifts, facts.astype(np.float32), taps)

    @staticmethod
    def num_inputs(taps: int, rank: int) -> int:
        return _PLAIN_INPUTS + 2 * (taps - 1) * (2 + 2 * len(ranks_of(rank)))

    @property
    def width(self) -> int:
        """How many inputs it makes."""
        return _PLAIN_INPUTS + 2 * (self.taps - 1) * len(self.shifts)

    @property
    def graph(self) -> Any:
        """The shift operator of the layers after the first."""
        assert isinstance(self.shifts[0], SparseShift)
        return self.shifts[0].matrix()

    def at(self, rated: Rated, asked: Rated) -> np.ndarray:
        """(pairs, inputs)."""
        size = max(_SPARSE_BLOCK_NODES // len(self.item_facts), 1)
        blocks = np.split(np.arange(rated.num_rows), range(size, rated.num_rows, size))
        return np.concatenate([self._at(rated.take(rows), asked.take(rows)) for rows in blocks])

    def everywhere(self, rated: Rated) -> np.ndarray:
        """(users, items, inputs)."""
        shape = rated.num_rows, len(self.item_facts)
        rows, items = np.indices(shape).reshape(2, -1)
        return self._at(rated, Rated.of(rated.num_rows, rows, items)).reshape(*shape, -1)

    def _at(self, rated: Rated, asked: Rated) -> np.ndarray:
        from scipy.sparse import csr_array

        residuals, counts = self.biases.residuals(rated), rated.counts
        weights = np.repeat(user_weights(counts), counts)
        # Each user has two rows: the residuals, and further down the mask.
        values, items = np.append(residuals * weights, weights), np.tile(rated.items, 2)
        offsets = np.append(rated.offsets, rated.offsets[1:] + len(weights))
        parts = values, items.astype(np.int32), offsets.astype(np.int32)
        signals = csr_array(parts, (2 * rated.num_rows, len(self.item_facts)))
        # What kind of item a user rates, and what kind they rate highly.
        leanings = (signals @ self.item_facts[:, :2]).reshape(2, rated.num_rows, 2)
        user_facts = np.stack(
            [
                self.biases.user_biases(rated),
                np.log1p(counts),
                _deviations(rated.row_sums(residuals**2), counts),
                *np.hstack(leanings).T * user_weights(counts),
            ],
            dtype=np.float32,
        )
        rows = asked.entry_rows
        both = np.stack([rows, rows + rated.num_rows])
        hops = (shift.hops(signals, self.taps - 1, both, asked.items) for shift in self.shifts)
        facts = self.item_facts[asked.items].T, user_facts[:, rows]
        return np.concatenate([*facts, *(hop for each in hops for hop in each)]).T


@dataclass(frozen=True, eq=False)
class NetworkRater(Rater):
    """The biases, plus what the network makes of the user's residuals."""

    diffuser: Diffuser
    network: Network

    def rate(self, users: np.ndarray, rated: Rated, asked: Rated) -> np.ndarray:
        num_items = len(self.diffuser.item_facts)
        nodes_of_user = num_items if self.network.reach else int(asked.counts.max(initial=1))
        blocks = row_blocks(rated.num_rows, max(BLOCK_NODES // nodes_of_user, 1))
        rows = np.arange(rated.num_rows)
        gains = [self._gains(rated.take(rows[each]), asked.take(rows[each])) for each in blocks]
        return self.diffuser.biases.rate(users, rated, asked) + np.concatenate(gains)

    def _gains(self, rated: Rated, asked: Rated) -> np.ndarray:
        if not self.network.reach:
            return self.network(self.diffuser.at(rated, asked))
        at = asked.entry_rows, asked.items
        return self.network(self.diffuser.everywhere(rated), self.diffuser.graph, at)


def _deviations(squares: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Shrunk towards the deviation of all ratings, which is 1."""
    return np.sqrt((squares + _SHRINKAGE) / (counts + _SHRINKAGE))
