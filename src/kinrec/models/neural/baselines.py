"""The baselines of the BGCF paper, and LightGCN. `Schedule` explains the shared settings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.graphs.bipartite import Bipartite
from kinrec.graphs.copying import NodeCopying
from kinrec.models.neural.model import SOFTMAX, NeuralModel
from kinrec.settings import Among, Between, Search, choice, setting, sizes, switch

if TYPE_CHECKING:
    from kinrec.neural.encoders.base import Encoder

_LIGHTGCN_GRAPHS = 5
_VECTORS_PER_STATE = 16


@dataclass(frozen=True, kw_only=True)
class BPR(NeuralModel):
    """Matrix factorisation under the BPR loss (Rendle et al. 2009)."""

    name = "bpr"

    def own_defaults(self) -> dict[str, Any]:
        return {"batch": 32_768, "learning_rate": 0.03, "l2": 0.05}

    def encoder(self, graph: Bipartite, seed: int) -> Encoder:
        from kinrec.neural.encoders.base import Encoder

        return Encoder(graph, self.width, initial_scale=0.01)


@dataclass(frozen=True, kw_only=True)
class NeuMF(NeuralModel):
    """Factors of `width`, plus a tower of 64-32-16-8 on other embeddings (He et al. 2017)."""

    name = "neumf"

    def defaults(self) -> dict[str, Any]:
        # Its scores are no dot products, so even a softmax has negatives for each positive.
        return {**super().defaults(), "negatives": 4, "temperature": 1.0, "group": 1}

    def own_defaults(self) -> dict[str, Any]:
        return {"loss": "logistic", "learning_rate": 0.02, "l2": 0.03}

    def encoder(self, graph: Bipartite, seed: int) -> Encoder:
        from kinrec.neural.encoders.neumf import NeuMFEncoder

        return NeuMFEncoder(graph, self.width)


@dataclass(frozen=True, kw_only=True)
class GCMC(NeuralModel):
    """Graph convolutional matrix completion (van den Berg et al. 2017).

    Args:
        dropout: On the output.
    """

    name = "gcmc"
    dropout: float = setting(0.1, 0.0, 0.95)
    search: ClassVar[Search] = {"dropout": Between(0.0, 0.5)}

    def own_defaults(self) -> dict[str, Any]:
        return {"l2": 0.03}

    def encoder(self, graph: Bipartite, seed: int) -> Encoder:
        from kinrec.neural.encoders.convolutions import GCMCEncoder

        return GCMCEncoder(graph, self.width, self.dropout)


@dataclass(frozen=True, kw_only=True)
class NGCF(NeuralModel):
    """Neural graph collaborative filtering (Wang et al. 2019).

    Args:
        layers: The number of hops.
        dropout: On edges, and on each layer's output.
    """

    name = "ngcf"
    layers: int = setting(3, 1, 8)
    dropout: float = setting(0.1, 0.0, 0.95)
    search: ClassVar[Search] = {"layers": Between(1, 4), "dropout": Between(0.0, 0.5)}

    def own_defaults(self) -> dict[str, Any]:
        return {"batch": 32_768, "learning_rate": 0.04, "l2": 0.04}

    def encoder(self, graph: Bipartite, seed: int) -> Encoder:
        from kinrec.neural.encoders.convolutions import NGCFEncoder

        return NGCFEncoder(graph, self.width, self.layers, self.dropout)


@dataclass(frozen=True, kw_only=True)
class LightGCN(NeuralModel):
    """LightGCN (He et al. 2020), optionally with node copying.

    Args:
        layers: The number of hops.
        copying: The weight of a graph drawn by node copying, beside the observed one's 1.
        donors: As in `NodeCopying`.
    """

    name = "lightgcn"
    layers: int = setting(3, 1, 8)
    copying: float = setting(0.0, 0.0, 10.0)
    donors: str = choice("top", "jaccard", "top", "uniform")
    search: ClassVar[Search] = {"layers": Between(1, 4), "norm_power": Between(0.0, 1.0)}

    def own_defaults(self) -> dict[str, Any]:
        return SOFTMAX | {"batch": None, "learning_rate": 0.05, "norm_power": 0.6}

    def encoder(self, graph: Bipartite, seed: int) -> Encoder:
        from kinrec.neural.encoders.convolutions import LightGCNEncoder
        from kinrec.neural.encoders.sampled_graphs import SampledGraphs

        graphs = None
        if self.copying:
            sampler = NodeCopying(donors=self.donors).fit(graph.matrix)
            graphs = SampledGraphs(sampler, _LIGHTGCN_GRAPHS, redraw=True, seed=seed)
        return LightGCNEncoder(graph, self.width, self.layers, graphs, self.copying)


@dataclass(frozen=True, kw_only=True)
class PinSage(NeuralModel):
    """GraphSAGE with a mean aggregator, which is how the BGCF paper runs PinSage.

    Args:
        fanouts: The walks from each node in each hop, outward; 0 takes every neighbour.
        unique: Within a layer, sample each node's neighbours once, however often it is reached.
    """

    name = "pinsage"
    fanouts: tuple[int, ...] = sizes(None, 4, 1000)
    unique: bool = switch(True)
    search: ClassVar[Search] = {"fanouts": Among(((10,), (5, 5), (10, 10), (10, 25)))}

    def own_defaults(self) -> dict[str, Any]:
        return SOFTMAX | {"fanouts": (10, 25), "batch": 16_384, "learning_rate": 0.02}

    def bytes_to_train(self, train: Interactions) -> float:
        """Without uniqueness, every hop multiplies the nodes that hold a state."""
        num_nodes = train.num_users + train.num_items
        # A walk tends to reach nodes of high degree.
        degrees = np.concatenate([np.diff(train.histories.offsets), train.item_degrees]).astype(
            float
        )
        degree = degrees @ degrees / degrees.sum()
        layer = states = float(min(num_nodes, 3 * self.batch))
        for fanout in self.fanouts[:-1]:
            layer *= 1 + min(fanout or degree, degree)
            layer = min(layer, num_nodes) if self.unique else layer
            states += layer
        return super().bytes_to_train(train) + 4 * _VECTORS_PER_STATE * self.width * states

    def encoder(self, graph: Bipartite, seed: int) -> Encoder:
        from kinrec.neural.encoders.sage import SageEncoder

        lstm = isinstance(self, PinSageLSTM)
        return SageEncoder(graph, self.width, self.fanouts, self.unique, lstm)


@dataclass(frozen=True, kw_only=True)
class PinSageLSTM(PinSage):
    """PinSage with an LSTM over the neighbours, in random order, in place of their mean."""

    name = "pinsage-lstm"

    def own_defaults(self) -> dict[str, Any]:
        return super().own_defaults() | {"fanouts": (5, 5)}
