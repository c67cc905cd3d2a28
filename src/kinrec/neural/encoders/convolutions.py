"""The baselines that convolve over whole neighbourhoods: LightGCN, NGCF and GC-MC."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from kinrec.graphs.bipartite import Bipartite, Edges
from kinrec.kernels.edges import Masks
from kinrec.neural.dense import blockwise, draw_masks, dropped, kept_factors, matmul, unit_rows
from kinrec.neural.edges import edge_sums, gather, power_series
from kinrec.neural.encoders.base import Chunks, Encoder, biases, weights
from kinrec.neural.encoders.sampled_graphs import SampledGraphs
from kinrec.neural.indices import Indices, TensorEdges, between, joined, library, numbers
from kinrec.neural.sampling import beside

_SLOPE = 0.2


class LightGCNEncoder(Encoder):
    """The mean of the embeddings' first powers of the normalised adjacency (He et al. 2020).

    With sampled graphs, the adjacency is the observed one plus `sampled_weight` times a sampled
    one in training, and plus that times their mean in serving.
    """

    encodes_whole_graph = True

    def __init__(
        self,
        graph: Bipartite,
        width: int,
        layers: int,
        graphs: SampledGraphs | None,
        sampled_weight: float,
    ) -> None:
        super().__init__(graph, width, initial_scale=0.1)
        self.layers, self.graphs, self.sampled_weight = layers, graphs, sampled_weight
        self.adjacency = self.served_adjacency = self._normalised(list(graphs or []))

    def start_epoch(self, epoch: int) -> None:
        if self.graphs:
            self.adjacency = self._normalised([self.graphs.for_epoch(epoch)])

    def forward(self, nodes: Indices, sample: Edges | None) -> Tensor:
        adjacency = sample or (self.adjacency if self.training else self.served_adjacency)
        sums = power_series(self.node_inputs(), adjacency, self.layers)
        means = between(nodes, numbers(len(nodes), nodes), 1 / (self.layers + 1))
        return edge_sums(sums, means, len(nodes))

    def varying_columns(self) -> np.ndarray | None:
        return np.ones(self.width, bool) if self.graphs else None

    def encode_drawn(self, number: int) -> Chunks:
        assert self.graphs
        adjacency = self._normalised([self.graphs.numbered(number)])
        return self.encode_chunks(lambda _: adjacency)

    def _normalised(self, sampled: list[Bipartite]) -> Edges:
        added = (graph.edges.scaled(self.sampled_weight / len(sampled)) for graph in sampled)
        return joined([self.graph.edges, *added]).normalised()


class NGCFEncoder(Encoder):
    """Neural graph collaborative filtering (Wang et al. 2019), as in its authors' code."""

    encodes_whole_graph = True

    def __init__(self, graph: Bipartite, width: int, layers: int, dropout: float) -> None:
        super().__init__(graph, width)
        self.dropout, nodes = dropout, np.arange(graph.num_nodes)
        self.adjacency = _mean_with_self(graph.edges, nodes)
        self.layers = nn.ModuleList(
            nn.ParameterList(
                [weights(width, width), biases(width), weights(width, width), biases(width)]
            )
            for _ in range(layers)
        )

    def sample(self, nodes: Indices, rng: np.random.Generator) -> tuple[Edges, list[Masks]]:
        rate, size = self.dropout * self.training, self.graph.num_nodes
        edges = self.adjacency
        edges = TensorEdges.of(edges, nodes.device) if isinstance(nodes, Tensor) else edges
        kept = kept_factors(rate, len(edges), rng, nodes)
        masks = [draw_masks(rate, size, self.width, rng, nodes) for _ in self.layers]
        return edges.scaled(kept), masks

    def forward(self, nodes: Indices, sample: tuple[Edges, list[Masks]]) -> Tensor:
        def convolve(layer: Any, masks: Masks, rows: slice, own: Tensor, near: Tensor) -> Tensor:
            plain = leaky_relu(matmul(near, layer[0]) + layer[1], _SLOPE)
            crossed = leaky_relu(matmul(near * own, layer[2]) + layer[3], _SLOPE)
            return dropped(plain + crossed, masks, rows)

        def join(rows: slice, first: Tensor, *later: Tensor) -> Tensor:
            return torch.cat([first, *map(unit_rows, later)], 1)

        adjacency = sample[0]
        states = [self.node_inputs()]
        for layer, masks in zip(self.layers, sample[1], strict=True):
            inputs = [states[-1], edge_sums(states[-1], adjacency, self.graph.num_nodes)]
            shared = list(layer.parameters())
            states.append(blockwise(partial(convolve, layer, masks), inputs, shared, self.width))
        return blockwise(
            join, [gather(each, nodes) for each in states], [], self.width * len(states)
        )


class GCMCEncoder(Encoder):
    """One graph convolution and one dense layer (van den Berg et al. 2017), for implicit data."""

    def __init__(self, graph: Bipartite, width: int, dropout: float) -> None:
        super().__init__(graph, width, initial_scale=0.1)
        self.dropout = dropout
        self.convolution, self.convolution_bias = weights(width, width), biases(width)
        self.dense, self.dense_bias = weights(width, width), biases(width)

    def sample(self, nodes: Indices, rng: np.random.Generator) -> tuple[Edges, Masks]:
        edges = beside(self.graph, nodes).sample(nodes, 0, rng)
        masks = draw_masks(self.dropout * self.training, len(nodes), self.width, rng, nodes)
        return _mean_with_self(between(edges.sources, edges.targets), nodes), masks

    def forward(self, nodes: Indices, sample: tuple[Edges, Masks]) -> Tensor:
        def encode(rows: slice, near: Tensor) -> Tensor:
            state = leaky_relu(matmul(near, self.convolution) + self.convolution_bias, _SLOPE)
            return dropped(matmul(state, self.dense) + self.dense_bias, sample[1], rows)

        shared = [self.convolution, self.convolution_bias, self.dense, self.dense_bias]
        near = edge_sums(self.node_inputs(), sample[0], len(nodes))
        return blockwise(encode, [near], shared, self.width)


def _mean_with_self(edges: Edges, nodes: Indices) -> Edges:
    """Rows of A + I over their sums, from A's edges to the positions of `nodes`."""
    edges = joined([edges, between(nodes, numbers(len(nodes), nodes))])
    return edges.scaled(1 / library(nodes).bincount(edges.targets, edges.weights)[edges.targets])
