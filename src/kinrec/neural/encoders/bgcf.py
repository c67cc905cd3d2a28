"""Bayesian graph collaborative filtering (Sun et al. 2020). Equation numbers are the paper's."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kinrec.graphs.bipartite import Bipartite, Edges
from kinrec.kernels.edges import Masks
from kinrec.neural.dense import blocks_of, blockwise, draw_masks, dropped, matmul, tanh
from kinrec.neural.edges import edge_dots, edge_softmax, edge_sums, gather, power_series
from kinrec.neural.encoders.base import Chunks, Encoder, weights
from kinrec.neural.encoders.sampled_graphs import SampledGraphs
from kinrec.neural.indices import Indices, between, joined, library, numbers, pieces
from kinrec.neural.sampling import beside

_NO_EDGES = Edges.between(np.empty(0), np.empty(0))
_HURRIED_PASSES = 2
_LARGE_GRAPH = 200_000


@dataclass(frozen=True)
class Design:
    """The settings of `kinrec.BGCF` that shape the encoder. They are explained there."""

    width: int
    initial_scale: float
    layers: str
    hops: int
    anchoring: float
    observed: bool
    attention: bool
    observed_fanout: int
    sampled_fanout: int
    mean_dropout: float
    attention_dropout: float
    average: str
    passes: int
    serve_embedding: bool


class Sample(NamedTuple):
    observed: Edges
    sampled: Edges
    attended: Edges
    mean_masks: Masks
    attention_masks: Masks


class BGCFEncoder(Encoder):
    """Up to three views of a node's neighbours, each through a linear map, joined under a tanh.

    They are the mean on the observed graph, the mean on a sampled graph, and attention. Without
    sampled graphs this is the Base model. The authors' layers differ from the paper's: each map
    also takes the node's own embedding, attention spans both graphs, and the embedding is joined
    to the result.
    """

    def __init__(self, graph: Bipartite, graphs: SampledGraphs | None, design: Design) -> None:
        super().__init__(graph, design.width, design.initial_scale or None)
        self.graphs, self.design = graphs, design
        self.sampled_graph = None if graphs is None else graphs.for_epoch(0)
        self.adjacency = graph.edges.normalised() if design.hops else _NO_EDGES
        self.with_self = design.layers == "released"
        used = {"observed": design.observed, "sampled": bool(graphs), "attended": design.attention}
        self.views = [view for view, is_used in used.items() if is_used]
        serves_embedding = self.with_self and design.serve_embedding
        self.served_width = design.width * (len(self.views) + serves_embedding)
        rows = 2 * design.width if self.with_self else design.width
        self.maps = nn.ParameterDict()
        for view in self.views:
            two_sided = self.with_self and view != "sampled"
            self.maps[f"{view}_users"] = own = weights(rows, design.width)
            self.maps[f"{view}_items"] = weights(rows, design.width) if two_sided else own

        anchor = torch.eye(design.width).repeat(rows // design.width, 1)
        self.anchor = nn.Buffer(anchor, persistent=False)

    def start_epoch(self, epoch: int) -> None:
        if self.graphs:
            self.sampled_graph = self.graphs.for_epoch(epoch)

    def sample(self, nodes: Indices, rng: np.random.Generator) -> Sample:
        fanouts = self.design.observed_fanout, self.design.sampled_fanout
        return self._sample(self.sampled_graph, fanouts, nodes, rng)

    def _sample(
        self,
        sampled_graph: Bipartite | None,
        fanouts: tuple[int, int],
        nodes: Indices,
        rng: np.random.Generator,
    ) -> Sample:
        design, observed, sampled, attended = self.design, _NO_EDGES, _NO_EDGES, _NO_EDGES
        if design.observed:
            observed = beside(self.graph, nodes).sample(nodes, fanouts[0], rng)
        if sampled_graph:
            sampled = beside(sampled_graph, nodes).sample(nodes, fanouts[1], rng)
        if design.attention and self.with_self:
            # Each walk counts once, so a graph weighs as much as its fan-out.
            ratio = design.observed_fanout / design.sampled_fanout if design.sampled_fanout else 0
            attended = joined([observed.scaled(ratio or 1), sampled])
        elif design.attention:
            attended = sampled
        rate = design.mean_dropout * self.training
        mean_masks = draw_masks(rate, len(nodes), self.width, rng, nodes)
        rate = design.attention_dropout * self.training
        attention_masks = draw_masks(rate, len(attended), self.width, rng, nodes)
        return Sample(observed, sampled, attended, mean_masks, attention_masks)

    def make_inputs(self) -> Tensor:
        """Summed over the hops. `forward` takes the mean, of the rows that it needs."""
        table, hops = super().make_inputs(), self.design.hops
        return power_series(table, self.adjacency, hops) if hops else table

    def forward(self, nodes: Indices, sample: Sample) -> Tensor:
        table, share, rows = self.node_inputs(), 1 / (self.design.hops + 1), nodes
        # Each use of the table has a gradient of its size, so a large one is cut down first.
        if self.graph.num_nodes > _LARGE_GRAPH:
            reached, rows, sample = self._renumbered(nodes, sample)
            means = between(reached, numbers(len(reached), nodes), share)
            table = edge_sums(table, means, len(reached))
        elif self.design.hops:
            table = table / (self.design.hops + 1)
        own, num_users = gather(table, rows), self.num_users_in(nodes)
        pooled = [
            self._attend(table, own, sample)
            if view == "attended"
            else edge_sums(table, getattr(sample, view), len(nodes))
            for view in self.views
        ]

        # Anchored maps start near the identity, move slowly, and decay back to it.
        maps = {
            name: torch.lerp(free, self.anchor, self.design.anchoring)
            for name, free in self.maps.items()
        }

        def join(rows: slice, own: Tensor, *pooled: Tensor) -> Tensor:
            side, parts = "users" if rows.start < num_users else "items", []
            for view, neighbours in zip(self.views, pooled, strict=True):
                if view == "sampled":
                    neighbours = dropped(neighbours, sample.mean_masks, rows)
                if self.with_self:
                    neighbours = torch.cat([own, neighbours], 1)
                part = matmul(neighbours, maps[f"{view}_{side}"])  # Eq. 17 and 18
                squashed = view == "observed" or (view == "sampled" and self.with_self)
                parts.append(tanh(tanh(part) if squashed else part))  # Eq. 19
            return torch.cat([*parts, own] if self.with_self else parts, 1)

        width = self.width * (len(self.views) + self.with_self)
        return blockwise(
            join, [own, *pooled], list(maps.values()), width, blocks_of(own, num_users)
        )

    def _renumbered(self, nodes: Indices, sample: Sample) -> tuple[Indices, Indices, Sample]:
        """The nodes that a pass reads, and `nodes` and the sources as positions among those."""
        views = {view: getattr(sample, view) for view in self.views}
        parts = [nodes, *(edges.sources for edges in views.values())]
        reached, places = beside(self.graph, nodes).distinct(library(nodes).concatenate(parts))
        own, *sources = pieces(places, parts)
        for (view, edges), renumbered in zip(views.items(), sources, strict=True):
            views[view] = replace(edges, sources=renumbered)
        return reached, own, sample._replace(**views)

    def _attend(self, table: Tensor, own: Tensor, sample: Sample) -> Tensor:
        """Eq. 16, and the first sum of Eq. 17."""
        edges, masks = sample.attended, sample.attention_masks
        shares = edge_softmax(edge_dots(table, own, edges, masks), edges, len(own))
        return edge_sums(table, edges, len(own), shares, masks)

    def varying_columns(self) -> np.ndarray | None:
        if not self.graphs:
            return None
        varying = [*(view != "observed" for view in self.views), False]
        return np.repeat(varying, self.width)[: self.served_width]

    def encode_drawn(self, number: int) -> Chunks:
        assert self.graphs
        graph, rng = self.graphs.numbered(number), np.random.default_rng(0)
        # Whole neighbourhoods, so that only the graph tells two of these passes apart.
        for nodes, vectors in self.encode_chunks(partial(self._sample, graph, (0, 0), rng=rng)):
            yield nodes, vectors[:, : self.served_width]

    def served_vectors(self, rng: np.random.Generator, hurried: bool) -> Tensor:
        design, in_training = self.design, self.sampled_graph
        by_scores = design.average == "scores"
        passes = len(self.graphs or [None]) if by_scores else design.passes
        passes = min(passes, _HURRIED_PASSES) if hurried else passes
        width = self.served_width
        # A dot product of vectors laid end to end is the sum of their scores: Eq. 11.
        vectors = self.anchor.new_zeros(self.graph.num_nodes, passes if by_scores else 1, width)
        for number, graph in enumerate(islice(cycle(self.graphs or [None]), passes)):
            self.sampled_graph = graph
            for nodes, chunk in self.encode_chunks(partial(self.sample, rng=rng)):
                vectors[nodes, number if by_scores else 0] += chunk[:, :width]
        self.sampled_graph = in_training
        vectors /= passes**0.5 if by_scores else passes
        return vectors.reshape(len(vectors), -1)
