"""What the trainer asks of an encoder."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kinrec.graphs.bipartite import Bipartite, Edges
from kinrec.neural.dense import is_fused
from kinrec.neural.edges import edge_sums, gather
from kinrec.neural.indices import Indices, moved
from kinrec.scoring.vectors import Tower

_CHUNK_NODES = 32_768
# A token moves many nodes at once, and at full weight it would drown out their own embeddings.
_TOKEN_WEIGHT = 0.1

# Some nodes at a time, with their vectors.
Chunks = Iterator[tuple[slice, Tensor]]


class Encoder(nn.Module):
    """An embedding for each node, used as it is: matrix factorisation. Subclasses add layers.

    All chance lies in `sample`, which uses no weights and so can run ahead on another thread.
    """

    # Whether a pass costs the same for all nodes as for a few.
    encodes_whole_graph = False
    scores_by_dot_product = True

    def __init__(self, graph: Bipartite, width: int, initial_scale: float | None = None) -> None:
        """`initial_scale` is the embeddings' first standard deviation; by default, Xavier's."""
        super().__init__()
        self.graph, self.width = graph, width
        self.embeddings = nn.Parameter(torch.empty(graph.num_nodes, width))
        for table in self.embeddings.detach().split([graph.num_users, graph.num_items]):
            if initial_scale is None:
                nn.init.xavier_uniform_(table)
            else:
                nn.init.normal_(table, std=initial_scale)
        self._held_inputs: Tensor | None = None
        self.token_edges = None
        if graph.tokens is not None:
            held = graph.tokens.tocoo()
            self.token_edges = Edges.between(held.col, held.row, _TOKEN_WEIGHT * held.data)
            self.token_embeddings = nn.Parameter(torch.zeros(held.shape[1], width))

    def placed(self, indices: np.ndarray) -> Indices:
        """As they are for the fused kernels, or else as a tensor beside the weights."""
        return indices if is_fused(self.embeddings) else moved(indices, self.embeddings.device)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """The weights stay as they are inside, so all passes share one table of inputs."""
        self.eval()
        with torch.no_grad():
            self._held_inputs = self.make_inputs().detach()
            try:
                yield
            finally:
                self._held_inputs = None

    def node_inputs(self) -> Tensor:
        return self.make_inputs() if self._held_inputs is None else self._held_inputs

    def make_inputs(self) -> Tensor:
        """What the layers start from: each node's embedding, plus those of its tokens."""
        if self.token_edges is None:
            return self.embeddings
        sums = edge_sums(self.token_embeddings, self.token_edges, self.graph.num_nodes)
        return self.embeddings + sums

    def start_epoch(self, epoch: int) -> None:
        """Draw whatever lasts for one epoch."""

    def sample(self, nodes: Indices, rng: np.random.Generator) -> Any:
        """The neighbours and dropout masks of one pass."""
        return None

    def forward(self, nodes: Indices, sample: Any) -> Tensor:
        """A vector for each of `nodes`, which ascend."""
        return gather(self.node_inputs(), nodes)

    def pair_scores(self, vectors: Tensor, pairs: Edges) -> Tensor:
        """Needed only where scores are no dot products."""
        raise NotImplementedError

    def tower(self) -> Tower | None:
        """The weights that serving needs besides the vectors, where scores are no dot products."""
        return None

    def served_vectors(self, rng: np.random.Generator, hurried: bool) -> Tensor:
        """Every node's vector, without dropout. Validation is `hurried`, and takes few samples."""
        return self.encode_all(rng)

    def varying_columns(self) -> np.ndarray | None:
        """For each served column of one pass, whether a sampled graph moves it; None without."""
        return None

    def encode_drawn(self, number: int) -> Chunks:
        """Under one sampled graph, and with no other chance. Needed only where columns vary."""
        raise NotImplementedError

    def encode_all(self, rng: np.random.Generator) -> Tensor:
        chunks = self.encode_chunks(lambda nodes: self.sample(nodes, rng))
        return torch.cat([vectors for _, vectors in chunks])

    @torch.no_grad()
    def encode_chunks(self, sample: Callable[[Indices], Any]) -> Chunks:
        size = self.graph.num_nodes
        chunks = 1 if self.encodes_whole_graph else size // _CHUNK_NODES + 1
        for nodes in np.array_split(np.arange(size), chunks):
            placed = self.placed(nodes)
            yield slice(int(nodes[0]), int(nodes[-1]) + 1), self(placed, sample(placed))

    def num_users_in(self, nodes: Indices) -> int:
        return int((nodes < self.graph.num_users).sum())


def weights(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, columns)))


def biases(size: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(size))
