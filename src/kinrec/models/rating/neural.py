"""The rating models that are trained with PyTorch, and served without it."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from kinrec.data.ratings import Ratings
from kinrec.errors import KinrecError
from kinrec.models.rating.base import HOLDOUT_FOLDS, LearnedRater, RatingModel, Trial
from kinrec.ratings.gcmc import MAX_TARGETS, levels_of
from kinrec.ratings.network import BLOCK_NODES, Diffuser, NetworkRater
from kinrec.ratings.rater import Rater
from kinrec.runtime.memory import require_memory
from kinrec.runtime.progress import stage
from kinrec.runtime.run import Run, optional_package
from kinrec.runtime.threads import SerialBlas
from kinrec.settings import Among, Around, Between, Search, setting, sizes

if TYPE_CHECKING:
    from kinrec.neural.descent import Descent

# A network has a few thousand weights, so no more folds are built once they hold this many ratings.
_ENOUGH_EXAMPLES = 200_000
# Weights, gradients, Adam's two moments, and what a step makes from them.
_COPIES = 8


@dataclass(frozen=True, kw_only=True)
class _Trained(RatingModel):
    epochs: int = setting(12, 1, 100_000)
    learning_rate: float = setting(0.01, 1e-6, 10.0)
    weight_decay: float = setting(0.1, 0.0, 100.0)
    search: ClassVar[Search] = {
        "epochs": Around(3),
        "learning_rate": Around(5),
        "weight_decay": Around(10),
    }

    def _descent(self, floats: float, remedy: str, run: Run) -> Descent:
        """Refuse at once what cannot be trained here."""
        require_memory(4 * floats, f"Training {self.name} with these settings", remedy)
        optional_package("torch", f"Fitting {self.name}")
        from kinrec.neural.descent import Descent
        from kinrec.neural.devices import checked_device

        checked_device(run.device)
        return Descent(self.epochs, self.learning_rate, self.weight_decay)

    def _learned(self, rater: Rater, losses: list[float], run: Run) -> LearnedRater:
        curve = [{"phase": "final", "epoch": n, "loss": loss} for n, loss in enumerate(losses, 1)]
        notes = (f"{self.name} keeps no checkpoints.",) * (run.checkpoint is not None)
        return LearnedRater(rater, notes=notes, training={"capped": False, "curve": curve})


@dataclass(frozen=True, kw_only=True)
class _Filtering(_Trained):
    neighbours: int = setting(300, 1, 10_000)
    rank: int = setting(32, 0, 1024)
    search: ClassVar[Search] = {"neighbours": Between(20, 600), "rank": Between(4, 128)}

    @abstractmethod
    def layers(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The taps of each filter, the readout included, and the features between."""

    @property
    def _spreads(self) -> bool:
        """Whether a filter after the first uses the graph, and so needs the states of all items."""
        return max(self.layers()[0][1:], default=1) > 1

    def learn(self, ratings: Ratings, run: Run) -> LearnedRater:
        return self.learn_and_try(ratings, run)[0]

    def learn_and_try(self, ratings: Ratings, run: Run) -> tuple[LearnedRater, list[Trial]]:
        """Each fold is predicted from graphs made without it. One fold only tries the network."""
        (taps, *later_taps), features = self.layers()
        remedy = "Lower taps, features, neighbours or rank, or raise --min-count."
        descent = self._descent(self._floats(ratings), remedy, run)
        from kinrec.neural.rating_network import Fold, train_network

        def diffuser(part: Ratings) -> Diffuser:
            return Diffuser.fit(part, taps, self.neighbours, self.rank, run.seed)

        numbers, folds = ratings.folds(HOLDOUT_FOLDS, run.seed), []
        trained_on = [0, *range(2, min(_num_folds(ratings), len(ratings)))]
        with SerialBlas(), stage("Building the graphs", len(trained_on)) as advance:
            for number in trained_on:
                rest, asked = (
                    ratings.select(keep) for keep in (numbers != number, numbers == number)
                )
                folds.append(Fold.of(diffuser(rest), rest.rated, asked.rated, self._spreads))
                advance(1)
        with SerialBlas():
            network, losses = train_network(folds, [1, *later_taps], features, descent, run)
            folds.clear()
            held, trials = numbers == 1, []
            if held.any():
                trials.append(Trial(held, NetworkRater(diffuser(ratings.select(~held)), network)))
            return self._learned(NetworkRater(diffuser(ratings), network), losses, run), trials

    def _floats(self, ratings: Ratings) -> float:
        """A rough estimate: the graphs, the examples, the weights, and one block's states."""
        (taps, *later_taps), features = self.layers()
        widths = np.array([Diffuser.num_inputs(taps, self.rank), *features], float)
        spread = widths * [1, *later_taps]
        num_items, num_folds = ratings.num_items, _num_folds(ratings)
        pairs = np.square(ratings.rated.counts, dtype=float).sum()
        edges = min(pairs, num_items * min(self.neighbours, num_items))
        graphs = (
            (4 + num_folds * self._spreads) * 4 * (edges + num_items * min(self.rank, num_items))
        )
        examples = 4 * widths[0] * len(ratings) * num_folds / HOLDOUT_FOLDS
        nodes = min(max(BLOCK_NODES, num_items), ratings.num_users * num_items)
        states = nodes * (4 * spread.sum() if self._spreads else 2 * widths.max())
        return graphs + examples + states + _COPIES * spread @ [*features, 1]


def _num_folds(ratings: Ratings) -> int:
    return min(HOLDOUT_FOLDS, 1 + -(-_ENOUGH_EXAMPLES * HOLDOUT_FOLDS // len(ratings)))


@dataclass(frozen=True, kw_only=True)
class GraphFilter(_Filtering):
    """A linear filter of a user's residuals and mask, over a bank of item graphs.

    Args:
        taps: The powers of each graph, from 0.
        neighbours: The edges that an item keeps in each sparse graph.
        rank: The highest rank of the low-rank graphs; 0 for none.
    """

    name = "graph-filter"
    taps: int = setting(2, 1, 32)
    search: ClassVar[Search] = {"taps": Between(2, 4)}

    def layers(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return (self.taps,), ()


@dataclass(frozen=True, kw_only=True)
class GNN(_Filtering):
    """Layers of graph filters and ReLUs, then a readout. The first is `GraphFilter`'s.

    Args:
        taps, features: Those of each layer. More than one tap after the first layer is slow,
            because it needs the states of all items for each user.
    """

    name = "gnn"
    taps: tuple[int, ...] = sizes((2, 1), 16, 32)
    features: tuple[int, ...] = sizes((64, 32), 16, 4096)
    search: ClassVar[Search] = {"features": Among(((32, 16), (64, 32), (128, 64)))}

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.taps) != len(self.features) or 0 in (*self.taps, *self.features):
            raise KinrecError(
                f"gnn's taps are {self.taps} and its features are {self.features}; give each layer"
                " one of both, from 1, such as taps=3,1 and features=64,32."
            )

    def layers(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return (*self.taps, 1), self.features


@dataclass(frozen=True, kw_only=True)
class RatingGCMC(_Trained):
    """GC-MC: a convolution for each rating level, and a bilinear softmax over the levels.

    Args:
        hidden, width: The features of the convolution, and of a user's or an item's encoding.
        levels: A scale with more distinct ratings is cut into this many bins.
        edge_dropout, dropout: The shares of ratings, and of hidden features, that a step drops.
    """

    name = "gcmc"
    hidden: int = setting(64, 1, 2048)
    width: int = setting(16, 1, 2048)
    levels: int = setting(10, 2, 100)
    edge_dropout: float = setting(0.5, 0.0, 0.95)
    dropout: float = setting(0.2, 0.0, 0.95)
    epochs: int = setting(80, 1, 100_000)
    learning_rate: float = setting(0.005, 1e-6, 10.0)
    search: ClassVar[Search] = {
        "hidden": Among((32, 64, 128)),
        "width": Among((8, 16, 32, 64)),
        "edge_dropout": Between(0.0, 0.8),
        "dropout": Between(0.0, 0.7),
    }

    def learn(self, ratings: Ratings, run: Run) -> LearnedRater:
        levels = levels_of(ratings.rated.values, self.levels)
        nodes = ratings.num_users + ratings.num_items
        floats = _COPIES * nodes * (len(levels) * self.hidden + self.width) + 30 * len(ratings)
        floats += 2 * _COPIES * self.width * min(len(ratings), MAX_TARGETS)
        remedy = "Lower hidden, width or levels, or raise --min-count."
        descent = self._descent(floats, remedy, run)
        from kinrec.neural.rating_gcmc import train_gcmc

        widths, dropouts = (self.hidden, self.width), (self.edge_dropout, self.dropout)
        return self._learned(*train_gcmc(ratings, levels, widths, dropouts, descent, run), run)
