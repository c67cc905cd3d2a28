"""BGCF and its Base model (Sun et al. 2020), in three recipes."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

from kinrec.errors import KinrecError
from kinrec.graphs.bipartite import Bipartite
from kinrec.graphs.copying import NodeCopying
from kinrec.models.neural.model import SOFTMAX, NeuralModel
from kinrec.settings import Between, Search, choice, setting, switch

if TYPE_CHECKING:
    from kinrec.neural.encoders.base import Encoder

_RELEASED = {
    "layers": "released",
    "initial_scale": 0.0,
    "hops": 0,
    "anchoring": 0.0,
    "donors": "top",
    "redraw": False,
    "observed_fanout": 40,
    "sampled_fanout": 20,
    "mean_dropout": 0.2,
    "attention_dropout": 0.3,
    "average": "vectors",
    "passes": 50,
    "serve_embedding": False,
    "negatives": 10,
    "batch": 5000,
    "learning_rate": 0.001,
    "l2": 0.03,
    "averaging": 0.0,
    "epochs": 680,
    "patience": 0,
}
# The paper gives no training settings, so these are the ones that suit its equations.
_PAPER = _RELEASED | {
    "layers": "paper",
    "initial_scale": 0.1,
    "donors": "jaccard",
    "redraw": True,
    "observed_fanout": 0,
    "sampled_fanout": 0,
    "mean_dropout": 0.0,
    "attention_dropout": 0.0,
    "average": "scores",
    "batch": 8192,
    "learning_rate": 0.02,
    "averaging": 0.7,
    "epochs": 200,
    "patience": 5,
}
_TUNED = (
    _RELEASED
    | SOFTMAX
    | {
        "initial_scale": 0.01,
        "hops": 2,
        "anchoring": 0.97,
        "redraw": True,
        "observed_fanout": 10,
        "sampled_fanout": 5,
        "mean_dropout": 0.0,
        "attention_dropout": 0.0,
        "passes": 10,
        "serve_embedding": True,
        "norm_power": 0.6,
        "batch": None,
        "negatives": 1024,
        "learning_rate": 0.04,
        "weight_decay": 0.05,
        "averaging": 0.7,
        "epochs": 200,
        "patience": 3,
    }
)
# Preparing the fold-in is cubic in the width of the served vectors.
_MAX_JOINED_WIDTH = 640
_RECIPES = {"tuned": _TUNED, "released": _RELEASED, "paper": _PAPER}


@dataclass(frozen=True, kw_only=True)
class BGCF(NeuralModel):
    """Bayesian graph collaborative filtering. `Schedule` explains the settings of training.

    Args:
        recipe: Sets every default: "tuned", the authors' code ("released"), or the "paper".
        layers: Those of the "paper"'s equations, or the "released" ones.
        observed: Take the mean over the observed graph.
        sampled: Take the mean over a graph drawn by node copying.
        attention: Attend over neighbours.
        strategy: One "shared" model for all graphs (4.1.2), or one model "per-graph" (4.1.1).
        graphs: The number of sampled graphs that serving averages over.
        redraw: Draw a new graph for each epoch (Algorithm 1), and not only `graphs` in all.
            A model for one graph keeps its graph regardless.
        donors, copy_probability: As in `NodeCopying`.
        observed_fanout, sampled_fanout: Neighbours drawn from each graph; 0 takes them all.
        mean_dropout: On the mean over the sampled graph.
        attention_dropout: On each neighbour that is attended to.
        average: Over graphs, the "scores" (Eq. 11), or the "vectors" of `passes` passes.
        serve_embedding: With the released layers, serve the embedding too, as training scores it.
        anchoring: Each linear map is this much the identity, and for the rest learned.
        hops: First smooth the embeddings over this many hops of the observed graph.
        initial_scale: The embeddings' standard deviation at the start; 0 for Xavier's.
    """

    name = "bgcf"
    recipe: str = choice("tuned", *_RECIPES)
    layers: str = choice(None, "paper", "released")
    observed: bool = switch(True)
    sampled: bool = switch(None)
    attention: bool = switch(None)
    strategy: str = choice("shared", "shared", "per-graph")
    graphs: int = setting(5, 1, 50)
    redraw: bool = switch(None)
    donors: str = choice(None, "jaccard", "top", "uniform")
    copy_probability: float = setting(0.99, 0.0, 1.0)
    observed_fanout: int = setting(None, 0, 10_000)
    sampled_fanout: int = setting(None, 0, 10_000)
    mean_dropout: float = setting(None, 0.0, 0.95)
    attention_dropout: float = setting(None, 0.0, 0.95)
    average: str = choice(None, "scores", "vectors")
    passes: int = setting(None, 1, 1000)
    serve_embedding: bool = switch(None)
    anchoring: float = setting(None, 0.0, 1.0)
    hops: int = setting(None, 0, 8)
    initial_scale: float = setting(None, 0.0, 10.0)
    search: ClassVar[Search] = {
        "hops": Between(0, 3),
        "norm_power": Between(0.0, 1.0),
        "mean_dropout": Between(0.0, 0.4),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.sampled and not self.observed:
            raise KinrecError(f"{self.name} needs a graph: set observed or sampled to true.")
        if not self.sampled and self.attention and self.layers == "paper":
            raise KinrecError(
                "The paper attends over the sampled graph alone: set attention=false."
            )
        joined = self.sampled and (self.average == "scores" or self.strategy == "per-graph")
        if joined and self.graphs * self.width > _MAX_JOINED_WIDTH:
            raise KinrecError(
                f"To average scores, every graph's vectors are stored, so graphs x width may be at"
                f" most {_MAX_JOINED_WIDTH}. Lower one, or average the vectors of a shared model."
            )

    def own_defaults(self) -> dict[str, Any]:
        return _RECIPES[self.recipe] | {"sampled": True, "attention": True}

    @property
    def num_members(self) -> int:
        return self.graphs if self.sampled and self.strategy == "per-graph" else 1

    def encoder(self, graph: Bipartite, seed: int) -> Encoder:
        from kinrec.neural.encoders.bgcf import BGCFEncoder, Design
        from kinrec.neural.encoders.sampled_graphs import SampledGraphs

        graphs = None
        if self.sampled:
            copying = NodeCopying(donors=self.donors, probability=self.copy_probability)
            count, redraw = (self.graphs, self.redraw) if self.strategy == "shared" else (1, False)
            graphs = SampledGraphs(copying.fit(graph.matrix), count, redraw, seed)
        design = Design(**{each.name: getattr(self, each.name) for each in fields(Design)})
        return BGCFEncoder(graph, graphs, design)


@dataclass(frozen=True, kw_only=True)
class Base(BGCF):
    """The paper's Base model: BGCF's mean over the observed graph alone."""

    name = "base"

    def own_defaults(self) -> dict[str, Any]:
        # The tuned recipe's hops already smooth, and the penalty adds only time there.
        smoothing = 0.0 if self.recipe == "tuned" else 0.003
        return super().own_defaults() | {
            "sampled": False,
            "attention": False,
            "smoothing": smoothing,
        }
