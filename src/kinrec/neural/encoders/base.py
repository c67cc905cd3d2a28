"""What the trainer asks of an encoder."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kinrec.graphs.bipartite import Bipartite, Edges
from kinrec.neural.edges import edge_sums, gather
from kinrec.scoring.vectors import Tower

_CHUNK_NODES = 32_768
# A token moves many nodes at once, and at full weight it would drown out their own embeddings.
_TOKEN_WEIGHT = 0.1

# Some nodes at a time, with their vectors.
Chunks = Iterator[tuple[np.ndarray, np.ndarray]]


class Encoder(nn.Module):
    """An embedding for each node, used as it is: matrix factorisation. Subclasses add layers.

    All chance lies in `sample`, which uses NumPy alone and so can run ahead on another thread.
    """

    # Whether a pass costs the same for all nodes as for a few.
    encodes_whole_graph = False
    scores_by_dot_product = True

    def __init__(self, graph: Bipartite, width: int, spread: float | None = None) -> None:
        """`spread` is the embeddings' standard deviation at the start; by default, Xavier's."""
        super().__init__()
        self.graph, self.width = graph, width
        self.embeddings = nn.Parameter(torch.empty(graph.num_nodes, width))
        for table in self.embeddings.detach().split([graph.num_users, graph.num_items]):
            if spread is None:
                nn.init.xavier_uniform_(table)
            else:
                nn.init.normal_(table, std=spread)
        self.token_edges = None
        if graph.tokens is not None:
            held = graph.tokens.tocoo()
            self.token_edges = Edges.between(held.col, held.row, _TOKEN_WEIGHT * held.data)
            self.token_embeddings = nn.Parameter(torch.zeros(held.shape[1], width))

    def node_inputs(self) -> Tensor:
        """What the layers start from: each node's embedding, plus those of its tokens."""
        if self.token_edges is None:
            return self.embeddings
        sums = edge_sums(self.token_embeddings, self.token_edges, self.graph.num_nodes)
        return self.embeddings + sums

    def start_epoch(self, epoch: int) -> None:
        """Draw whatever lasts for one epoch."""

    def sample(self, nodes: np.ndarray, rng: np.random.Generator) -> Any:
        """The neighbours and dropout masks of one pass."""
        return None

    def forward(self, nodes: np.ndarray, sample: Any) -> Tensor:
        """A vector for each of `nodes`, which ascend."""
        return gather(self.node_inputs(), nodes)

    def pair_scores(self, vectors: Tensor, pairs: Edges) -> Tensor:
        """Needed only where scores are no dot products."""
        raise NotImplementedError

    def tower(self) -> Tower | None:
        """The weights that serving needs besides the vectors, where scores are no dot products."""
        return None

    def served_vectors(self, rng: np.random.Generator, hurried: bool) -> np.ndarray:
        """Every node's vector, without dropout. Validation is `hurried`, and takes few samples."""
        return self.encode_all(rng)

    def varying_columns(self) -> np.ndarray | None:
        """For each served column of one pass, whether a sampled graph moves it; None without."""
        return None

    def encode_drawn(self, number: int) -> Chunks:
        """Under one sampled graph, and with no other chance. Needed only where columns vary."""
        raise NotImplementedError

    def encode_all(self, rng: np.random.Generator) -> np.ndarray:
        chunks = self.encode_chunks(lambda nodes: self.sample(nodes, rng))
        return np.concatenate([vectors for _, vectors in chunks])

    @torch.no_grad()
    def encode_chunks(self, sample: Callable[[np.ndarray], Any]) -> Chunks:
        size = self.graph.num_nodes
        chunks = 1 if self.encodes_whole_graph else size // _CHUNK_NODES + 1
        for nodes in np.array_split(np.arange(size), chunks):
            yield nodes, self(nodes, sample(nodes)).cpu().numpy()

    def num_users_in(self, nodes: np.ndarray) -> int:
        return int(np.searchsorted(nodes, self.graph.num_users))


def weights(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, columns)))


def biases(size: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(size))
