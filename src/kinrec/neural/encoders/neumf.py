"""Neural matrix factorisation (He et al. 2017)."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn

from kinrec.graphs.bipartite import Bipartite, Edges
from kinrec.neural.dense import blocks_of, blockwise, matmul
from kinrec.neural.edges import edge_dots, edge_sums, gather
from kinrec.neural.encoders.base import Encoder, biases, weights
from kinrec.neural.indices import Indices, between, library, numbers, repeated
from kinrec.scoring.vectors import Tower

_TOWER = 32, 16, 8


class NeuMFEncoder(Encoder):
    """A dot product of factors, plus a ReLU tower on a second pair of embeddings.

    The tower's first layer is linear in each of its two inputs, so a node's vector is its factors
    joined with its share of that layer.
    """

    scores_by_dot_product = False

    def __init__(self, graph: Bipartite, width: int) -> None:
        first = _TOWER[0]
        super().__init__(graph, width + first, initial_scale=0.01)
        self.num_factors = width
        self.inputs = nn.ParameterList(weights(first, first) for _ in ("users", "items"))
        self.layers = nn.ParameterList([biases(first)])
        for rows, columns in pairwise([*_TOWER, 1]):
            self.layers.extend([weights(rows, columns), biases(columns)])

    def forward(self, nodes: Indices, sample: None) -> Tensor:
        num_users = self.num_users_in(nodes)

        def encode(rows: slice, embeddings: Tensor) -> Tensor:
            factors, others = embeddings.tensor_split([self.num_factors], 1)
            return torch.cat([factors, matmul(others, self.inputs[rows.start >= num_users])], 1)

        embeddings = gather(self.node_inputs(), nodes)
        return blockwise(
            encode, [embeddings], list(self.inputs), self.width, blocks_of(embeddings, num_users)
        )

    def pair_scores(self, vectors: Tensor, pairs: Edges) -> Tensor:
        factors, shares = (
            part.contiguous() for part in vectors.tensor_split([self.num_factors], 1)
        )
        nodes = library(pairs.sources).column_stack([pairs.sources, pairs.targets]).ravel()
        ends = between(nodes, repeated(numbers(len(pairs), nodes), 2))
        tower, summed = Tower(*self.layers), edge_sums(shares, ends, len(pairs))
        deep = blockwise(lambda _, summed: tower(summed), [summed], list(self.layers), 1)
        return edge_dots(factors, factors, pairs) + deep[:, 0]

    def tower(self) -> Tower:
        return Tower(*(layer.detach().cpu().numpy().copy() for layer in self.layers))
