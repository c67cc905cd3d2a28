"""The user-item graph as one set of nodes, users first, and sampling from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from kinrec.kernels.rows import Rows, offsets_of
from kinrec.kernels.sampling import draw_neighbours
from kinrec.runtime.threads import row_blocks, run_blocks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BLOCK_NODES = 4096


@dataclass(frozen=True, eq=False)
class Edges:
    """Weighted edges from rows of one array to rows of another (uint32, uint32, float32).

    Attributes:
        copies: The same arrays on other devices, kept by whoever moves them.
    """

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    copies: dict[Any, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.sources)

    @classmethod
    def between(cls, sources: np.ndarray, targets: np.ndarray, weights: Any = 1) -> Edges:
        return cls(
            np.ascontiguousarray(sources, np.uint32),
            np.ascontiguousarray(targets, np.uint32),
            np.full(len(sources), weights, np.float32),
        )

    @classmethod
    def joined(cls, parts: Sequence[Edges]) -> Edges:
        names = "sources", "targets", "weights"
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def scaled(self, factors: Any) -> Edges:
        return Edges(self.sources, self.targets, (self.weights * factors).astype(np.float32))

    def normalised(self) -> Edges:
        """D^-1/2 A D^-1/2, for edges that are listed in both directions."""
        degrees = np.bincount(self.targets, self.weights)
        return self.scaled((degrees[self.sources] * degrees[self.targets]) ** -0.5)


class Hop(NamedTuple):
    """One layer of a sampled neighbourhood.

    Attributes:
        edges: To this layer's nodes, weighted for a mean. Their sources are positions among the
            next layer's nodes or, from the last layer, the nodes themselves.
        own: Where each of this layer's nodes is found, in the same way.
    """

    edges: Edges
    own: np.ndarray


class Bipartite:
    """Item j of a users x items matrix is node `num_users + j`. Pair p is entry p of `rows`.

    Args:
        tokens: The weights of each node's attribute tokens.
    """

    # The library of the arrays that it samples in.
    arrays: ClassVar[Any] = np

    def __init__(self, matrix: csr_array, tokens: csr_array | None = None) -> None:
        self.matrix, self.tokens = matrix, tokens
        self.num_users, self.num_items = matrix.shape
        self.num_nodes, self.num_pairs = self.num_users + self.num_items, matrix.nnz
        by_item = matrix.T.tocsr()
        self.degrees = np.concatenate([np.diff(matrix.indptr), np.diff(by_item.indptr)])
        entries = np.concatenate([matrix.indices + self.num_users, by_item.indices])
        self.rows = Rows(offsets_of(self.degrees), entries.astype(np.uint32))

    @cached_property
    def edges(self) -> Edges:
        """Every pair in both directions."""
        return Edges.between(self.rows.entries, np.repeat(np.arange(self.num_nodes), self.degrees))

    def sample(self, nodes: np.ndarray, fanout: int, rng: np.random.Generator) -> Edges:
        """Edges to each position in `nodes`, for the mean over `fanout` walks; 0 is all."""
        degrees = self.degrees[nodes]
        offsets = offsets_of(np.minimum(degrees, fanout) if fanout else degrees)
        edges = Edges(*(np.empty(offsets[-1], dtype) for dtype in ("u4", "u4", "f4")))
        seed, nodes = int(rng.integers(2**62)), nodes.astype(np.int64)

        def draw(block: slice) -> None:
            results = edges.targets, edges.sources, edges.weights
            starts = offsets[block.start :]
            draw_neighbours(self.rows, nodes[block], block.start, starts, fanout, seed, *results)

        run_blocks(draw, row_blocks(len(nodes), _BLOCK_NODES))
        return edges

    def sample_hops(
        self, nodes: np.ndarray, fanouts: Sequence[int], unique: bool, rng: np.random.Generator
    ) -> list[Hop]:
        """Random walks outward from `nodes`. With `unique`, a layer walks on from a node once."""
        hops = []
        for fanout in fanouts[:-1]:
            edges = self.sample(nodes, fanout, rng)
            following = self.arrays.concatenate([nodes, edges.sources])
            places = self.arrays.arange(len(following), device=nodes.device)
            if unique:
                following, places = self.distinct(following)
            sources = self.arrays.asarray(places[len(nodes) :], dtype=edges.sources.dtype)
            hops.append(Hop(replace(edges, sources=sources), places[: len(nodes)]))
            nodes = following
        return [*hops, Hop(self.sample(nodes, fanouts[-1], rng), nodes)]

    def distinct(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As np.unique with its inverse, without sorting."""
        present = np.zeros(self.num_nodes, bool)
        present[nodes] = True
        distinct = np.flatnonzero(present)
        places = np.empty(self.num_nodes, np.uint32)
        places[distinct] = np.arange(len(distinct))
        return distinct, places[nodes]
