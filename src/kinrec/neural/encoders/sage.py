"""PinSage as the BGCF paper uses it: GraphSAGE on id embeddings (Hamilton et al. 2017)."""

from __future__ import annotations

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from kinrec.graphs.bipartite import Bipartite, Edges, Hop
from kinrec.neural.dense import blockwise, matmul, unit_rows
from kinrec.neural.edges import edge_sums, gather
from kinrec.neural.encoders.base import Encoder, weights
from kinrec.neural.indices import Indices, library
from kinrec.neural.sampling import beside


class SageEncoder(Encoder):
    """A layer is [W1 own ‖ W2 pooled neighbours], under a ReLU or, in the last, at unit length."""

    def __init__(
        self, graph: Bipartite, width: int, fanouts: tuple[int, ...], unique: bool, lstm: bool
    ) -> None:
        super().__init__(graph, width, initial_scale=0.1)
        self.fanouts, self.unique = fanouts, unique
        sizes = [2 * width] * (len(fanouts) - 1) + [width]
        self.own_maps = nn.ParameterList(weights(size, width) for size in sizes)
        self.near_maps = nn.ParameterList(weights(width if lstm else size, width) for size in sizes)
        self.lstms = nn.ModuleList(nn.LSTM(size, width, batch_first=True) for size in sizes if lstm)

    def sample(self, nodes: Indices, rng: np.random.Generator) -> list[Hop]:
        return beside(self.graph, nodes).sample_hops(nodes, self.fanouts, self.unique, rng)

    def forward(self, nodes: Indices, sample: list[Hop]) -> Tensor:
        states = self.node_inputs()
        for depth, hop in reversed(list(enumerate(sample))):
            if self.lstms:
                near = _last_outputs(self.lstms[depth], states, hop.edges, len(hop.own))
            else:
                near = edge_sums(states, hop.edges, len(hop.own))
            maps = [self.own_maps[depth], self.near_maps[depth]]
            inputs = [gather(states, hop.own), near]
            states = blockwise(partial(self._layer, depth), inputs, maps, 2 * self.width)
        return states

    def _layer(self, depth: int, rows: slice, own: Tensor, near: Tensor) -> Tensor:
        parts = matmul(own, self.own_maps[depth]), matmul(near, self.near_maps[depth])
        joined = torch.cat(parts, 1)
        return joined.relu() if depth else unit_rows(joined)


def _last_outputs(lstm: nn.Module, states: Tensor, edges: Edges, size: int) -> Tensor:
    """The LSTM's last output over each target's sources, which the sampler left in random order.

    Targets are grouped by their number of sources, so no step is spent on padding.
    """
    sources, targets, arrays = edges.sources, edges.targets, library(edges.targets)
    lengths = arrays.bincount(targets, minlength=size)
    steps = gather(states, sources[arrays.argsort(lengths[targets], stable=True)])
    kinds, counts = arrays.unique(lengths, return_counts=True)
    width = int(lstm.hidden_size)  # type: ignore[arg-type]

    def last(sequences: Tensor) -> Tensor:
        return lstm(sequences)[0][:, -1]

    def run(rows: slice, sequences: Tensor) -> Tensor:
        # Keeping the LSTM's states for the backward pass would take gigabytes.
        return checkpoint(last, sequences, use_reentrant=False, preserve_rng_state=False)

    outputs = [
        blockwise(run, [group.unflatten(0, (count, length))], list(lstm.parameters()), width)
        if length
        else states.new_zeros(count, width)
        for length, count, group in zip(
            kinds.tolist(), counts.tolist(), steps.split((kinds * counts).tolist()), strict=True
        )
    ]
    return gather(torch.cat(outputs), arrays.argsort(arrays.argsort(lengths, stable=True)))
