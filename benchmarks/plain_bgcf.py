"""The released BGCF recipe in plain PyTorch, with padded gathers.

It is the baseline for an epoch's time, and the tests' oracle for values and gradients. It shares
no layer with kinrec. Each step encodes every distinct node once, and draws neighbours on tensors.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, softplus

from kinrec.graphs.bipartite import Bipartite

OBSERVED, COPIED = 40, 20
BATCH, NEGATIVES, L2 = 5000, 10, 0.03


class Neighbours(NamedTuple):
    """Padded (nodes, fan-out) neighbours, where -1 is none, and dropout masks that fit them."""

    observed: Tensor
    copied: Tensor
    mean_mask: Tensor
    attention_mask: Tensor


class PlainBGCF(nn.Module):
    def __init__(self, num_users: int, num_items: int, width: int = 64) -> None:
        super().__init__()
        self.num_users = num_users

        def xavier(rows: int) -> Tensor:
            return nn.init.xavier_uniform_(torch.empty(rows, width))

        self.embeddings = nn.Parameter(torch.cat([xavier(num_users), xavier(num_items)]))
        # For users and for items; both sides share the map of the copied graph.
        self.observed = nn.ParameterList([xavier(2 * width), xavier(2 * width)])
        self.attended = nn.ParameterList([xavier(2 * width), xavier(2 * width)])
        self.copied = nn.Parameter(xavier(2 * width))

    def forward(self, nodes: Tensor, drawn: Neighbours) -> Tensor:
        """z for ascending `nodes`."""
        table = torch.cat([self.embeddings.new_zeros(1, self.embeddings.shape[1]), self.embeddings])
        listed = torch.cat([drawn.observed, drawn.copied], 1)
        own, near = embedding(nodes + 1, table), embedding(listed + 1, table)
        observed, copied = near.split([drawn.observed.shape[1], drawn.copied.shape[1]], 1)
        noisy = near * drawn.attention_mask
        logits = torch.bmm(noisy, own[:, :, None])[:, :, 0].masked_fill(listed < 0, -1e9)
        attended = torch.bmm(logits.softmax(1)[:, None], noisy)[:, 0]
        cut = [int((nodes < self.num_users).sum())]

        def by_side(neighbours: Tensor, maps: nn.ParameterList) -> Tensor:
            sides = torch.cat([own, neighbours], 1).tensor_split(cut)
            return torch.cat([side @ weights for side, weights in zip(sides, maps, strict=True)])

        a = by_side(observed.mean(1), self.observed).tanh()
        b = (torch.cat([own, copied.mean(1) * drawn.mean_mask], 1) @ self.copied).tanh()
        c = by_side(attended, self.attended)
        return torch.cat([torch.cat([a, b, c], 1).tanh(), own], 1)


def summed_loss(z: Tensor, users: Tensor, items: Tensor, negatives: Tensor) -> Tensor:
    user, item, others = (embedding(rows, z) for rows in (users, items, negatives))
    margins = torch.bmm(others, user[:, :, None])[:, :, 0] - (user * item).sum(1, keepdim=True)
    squares = z.square().sum(1)
    lengths = squares[users].sum() + squares[items].sum() + squares[negatives].sum()
    return softplus(margins).sum() + L2 / 2 * lengths


class PlainTrainer:
    def __init__(self, graph: Bipartite, copied: Bipartite) -> None:
        self.graph, self.copied = graph, copied
        self.model = PlainBGCF(graph.num_users, graph.num_items)
        self.optimiser = torch.optim.Adam(self.model.parameters(), 1e-3, fused=True)
        self.users, self.items = (
            torch.from_numpy(end[: graph.num_pairs].astype(np.int64))
            for end in (graph.edges.targets, graph.edges.sources)
        )

    def run_epoch(self) -> None:
        graph = self.graph
        for pairs in torch.randperm(graph.num_pairs).split(BATCH)[: graph.num_pairs // BATCH]:
            negatives = torch.randint(graph.num_users, graph.num_nodes, [BATCH * NEGATIVES])
            listed = torch.cat([self.users[pairs], self.items[pairs], negatives])
            nodes, places = listed.unique(return_inverse=True)
            drawn = Neighbours(
                _padded(graph, nodes, OBSERVED),
                _padded(self.copied, nodes, COPIED),
                torch.empty(len(nodes), 64).bernoulli_(0.8).div_(0.8),
                torch.empty(len(nodes), OBSERVED + COPIED, 64).bernoulli_(0.7).div_(0.7),
            )
            users, items, others = places.tensor_split([BATCH, 2 * BATCH])
            loss = summed_loss(self.model(nodes, drawn), users, items, others.view(BATCH, -1))
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()


def _padded(graph: Bipartite, nodes: Tensor, fanout: int) -> Tensor:
    """Go round each node's list from a random place until the quota is full."""
    starts, degrees = (
        torch.from_numpy(a)[nodes, None] for a in (graph.rows.offsets, graph.degrees)
    )
    places = (torch.randint(2**30, starts.shape) + torch.arange(fanout)) % degrees.clamp(min=1)
    entries = torch.from_numpy(graph.rows.entries.astype(np.int64))
    return entries[(starts + places).clamp(max=len(entries) - 1)].masked_fill(degrees == 0, -1)
