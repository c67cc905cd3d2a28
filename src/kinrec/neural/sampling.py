"""Drawing neighbours and negatives where the nodes are: by the kernels, or by their plain twins."""

from __future__ import annotations

from functools import cached_property
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from kinrec.graphs.bipartite import Bipartite, Edges
from kinrec.graphs.copying import draw_among
from kinrec.kernels.sampling import draw_negatives
from kinrec.neural.indices import Indices, TensorEdges, generator, integers, moved, numbers

# A draw below this, modulo any degree, is as good as uniform.
_WIDE = 2**62

_on_devices: WeakKeyDictionary[Bipartite, DeviceGraph] = WeakKeyDictionary()


def beside(graph: Bipartite, nodes: Indices) -> Bipartite:
    """The graph to sample for `nodes` from: itself, or its copy on their device."""
    if not isinstance(nodes, Tensor):
        return graph
    if graph not in _on_devices or _on_devices[graph].device != nodes.device:
        _on_devices[graph] = DeviceGraph(graph, nodes.device)
    return _on_devices[graph]


def negatives_for(
    graph: Bipartite, users: Indices, count: int, rng: np.random.Generator
) -> Indices:
    """For each user, `count` item nodes drawn uniformly from those that are no neighbours."""
    if isinstance(own := beside(graph, users), DeviceGraph):
        return own.negatives(users, count, rng)
    negatives = np.empty((len(users), count), np.uint32)
    draw_negatives(graph.rows, users, graph.num_users, int(rng.integers(_WIDE)), negatives)
    return negatives


def partners_for(nearest: Indices, nodes: Indices, rng: np.random.Generator) -> Indices:
    """`draw_among`, or its twin."""
    if not isinstance(nodes, Tensor):
        return draw_among(nearest, nodes, rng)
    counts = (nearest[nodes] >= 0).sum(1)
    places = integers(rng, _WIDE, (len(nodes),), nodes) % counts.clamp(min=1)
    return torch.where(counts > 0, nearest[nodes, places], nodes)


class DeviceGraph(Bipartite):
    """A graph's lists as tensors. Of what it draws, the host reads only how many there are."""

    arrays: ClassVar[Any] = torch

    def __init__(self, graph: Bipartite, device: torch.device) -> None:
        self.device, self.num_pairs = device, graph.num_pairs
        self.num_users, self.num_items = graph.num_users, graph.num_items
        self._offsets, self._entries = (moved(part, device) for part in graph.rows)
        self._degrees = self._offsets.diff()
        self._shuffled, self._left_to_draw = self._entries, 0

    def sample(self, nodes: Indices, fanout: int, rng: np.random.Generator) -> Edges:
        return self.walks(nodes, fanout, int(self._counts(nodes, fanout).sum()), rng)

    def walks(self, nodes: Tensor, fanout: int, num_edges: int, rng: np.random.Generator) -> Edges:
        """The twin of `draw_neighbours`: a window, at a random place, on each shuffled list.

        The lists are shuffled again once as many edges have been drawn as they hold, so a hub costs
        no more than its fan-out.
        """
        if self._left_to_draw <= 0:
            self._shuffle(rng)
        self._left_to_draw -= num_edges
        counts = self._counts(nodes, fanout)
        targets = _owners(counts, num_edges)
        slots = numbers(num_edges, nodes) - (counts.cumsum(0) - counts)[targets]
        owners, firsts = nodes[targets], integers(rng, _WIDE, (len(nodes),), nodes)[targets]
        degrees = self._degrees[owners]
        sources = self._shuffled[self._offsets[owners] + (firsts + slots) % degrees]
        walks = torch.full_like(degrees, fanout) if fanout else degrees
        return TensorEdges(sources, targets, (walks // degrees + (slots < walks % degrees)) / walks)

    def negatives(self, users: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        """The twin of `draw_negatives`: the nth item that a user lacks, found by one search."""
        users = users[:, None]
        lacking = (self.num_items - self._degrees[users]).clamp(min=1)
        places = integers(rng, _WIDE, (len(users), count), users) % lacking
        passed = torch.searchsorted(self._gaps, users * self.num_items + places, right=True)
        items = places + passed - self._offsets[users]
        return self.num_users + items.clamp(max=self.num_items - 1)

    def distinct(self, nodes: Indices) -> tuple[Any, Any]:
        return torch.unique(nodes, return_inverse=True)

    @cached_property
    def _gaps(self) -> Tensor:
        """For each pair, how many earlier items its user lacks, raised so that they all ascend."""
        users = _owners(self._degrees[: self.num_users], self.num_pairs)
        ranks = numbers(self.num_pairs, users) - self._offsets[users]
        return users * self.num_items + self._entries[: self.num_pairs] - self.num_users - ranks

    def _counts(self, nodes: Tensor, fanout: int) -> Tensor:
        return self._degrees[nodes].clamp(max=fanout) if fanout else self._degrees[nodes]

    def _shuffle(self, rng: np.random.Generator) -> None:
        size = self._left_to_draw = len(self._entries)
        order = torch.randperm(size, generator=generator(rng, self.device), device=self.device)
        by_owner = _owners(self._degrees, size)[order].argsort(stable=True)
        self._shuffled = self._entries[order[by_owner]]


def _owners(counts: Tensor, total: int) -> Tensor:
    return torch.repeat_interleave(counts, output_size=total)
