"""Training a model on a problem, its test error, and sweeps over taps and layers.

A model is any module that takes signals (samples, nodes, features) and a shift operator, and gives
a rating at every node.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kinrec.errors import KinrecError
from kinrec.evaluation.rating_metrics import root_mean_square
from kinrec.lab.problem import Problem, Samples
from kinrec.neural.dense import serial_torch
from kinrec.neural.devices import seeded
from kinrec.neural.filters import GNN, as_shift, at_nodes
from kinrec.runtime.progress import stage
from kinrec.runtime.threads import row_blocks
from kinrec.tables.plots import Destination, Panel, check_wanted, plot_if_wanted
from kinrec.tables.table import Table

# Signals are dense, so they are made for this many nodes at a time.
_BLOCK_NODES = 200_000


@dataclass(frozen=True)
class Training:
    """The mean squared error after each epoch, on the training and on the test samples."""

    losses: list[float]
    test_losses: list[float]

    @property
    def rmse(self) -> float:
        """The test error of the last epoch's model, which is the one that is kept."""
        return math.sqrt(self.test_losses[-1])

    def panel(self, title: str = "") -> Panel:
        epochs = range(1, len(self.losses) + 1)
        lines = {"training": (epochs, self.losses), "test": (epochs, self.test_losses)}
        return Panel(title, "Epoch", "Mean squared error", lines)


def predict(model: nn.Module, problem: Problem) -> np.ndarray:
    """The model's rating for each test sample, on the problem's graph."""
    samples, like, was_training = problem.test, _like(model), model.training
    shift, size = as_shift(problem.shift, like), max(_BLOCK_NODES // len(problem.items), 1)
    model.eval()
    with torch.no_grad(), serial_torch():
        batches = _batches(samples, np.arange(len(samples)), size, like)
        found = torch.cat([_forward(model, shift, x, nodes) for x, nodes, _ in batches])
    model.train(was_training)
    return found.cpu().numpy() + samples.offsets


def rmse(model: nn.Module, problem: Problem) -> float:
    """The root of the mean squared error on the test samples."""
    return root_mean_square(predict(model, problem) - problem.test.ratings)


def train(
    model: nn.Module,
    problem: Problem,
    *,
    epochs: int = 40,
    batch: int = 5,
    learning_rate: float = 0.005,
    seed: int = 0,
    plot: Destination = None,
) -> Training:
    """Train a model in place by Adam, on the device that it is on.

    Args:
        seed: Orders the samples.
        plot: A file for the loss curves.
    """
    if min(epochs, batch) < 1 or not learning_rate > 0:
        raise KinrecError("Give epochs and batch from 1, and a learning_rate above 0.")
    check_wanted(plot)
    samples, like, rng = problem.train, _like(model), np.random.default_rng(seed)
    shift, training = as_shift(problem.shift, like), Training([], [])
    optimiser = torch.optim.Adam(model.parameters(), learning_rate, fused=True)
    model.train()
    with serial_torch(), torch.enable_grad(), stage("Training", epochs) as advance:
        for _ in range(epochs):
            total = 0.0
            for x, nodes, wanted in _batches(samples, rng.permutation(len(samples)), batch, like):
                loss = nn.functional.mse_loss(_forward(model, shift, x, nodes), wanted)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                total += loss.item() * len(nodes)
            if not math.isfinite(total):
                raise KinrecError("Training diverged: its loss is not finite. Lower learning_rate.")
            training.losses.append(total / len(samples))
            training.test_losses.append(rmse(model, problem) ** 2)
            advance(1)
    plot_if_wanted([training.panel()], plot)
    return training


def sweep(
    problems: Problem | Sequence[Problem],
    taps: Sequence[int] = (1, 2, 3, 5),
    layers: Sequence[int] = (1, 2),
    *,
    width: int = 16,
    activation: Callable[[Tensor], Tensor] | None = torch.relu,
    device: str = "cpu",
    plot: Destination = None,
    **schedule: Any,
) -> Table:
    """Train a GNN for each number of taps and of layers, and give its mean test RMSE.

    The best row of a sweep is chosen on these test samples, so its error is too hopeful.

    Args:
        problems: One, or several splits.
        width: The features of each layer.
        activation: None for linear filters.
        schedule: The keywords of `train`.
    """
    check_wanted(plot)
    problems = [problems] if isinstance(problems, Problem) else problems
    grid = np.array(list(product(layers, taps)))
    errors = np.empty((len(grid), len(problems)))
    for (row, (depth, length)), (seed, problem) in product(enumerate(grid), enumerate(problems)):
        with seeded(seed):
            model = GNN([length] * depth, [problem.features, *[width] * depth], activation)
        errors[row, seed] = train(model.to(device), problem, **schedule).rmse
    table = Table({"layers": grid[:, 0], "taps": grid[:, 1], "rmse": errors.mean(axis=1)})
    plot_if_wanted([sweep_panel(table)], plot)
    return table


def sweep_panel(table: Table, title: str = "") -> Panel:
    return Panel.of(table, title, ("taps", "Taps in each layer"), ("rmse", "Test RMSE"), "layers")


def _like(model: nn.Module) -> Tensor:
    return next(model.parameters(), torch.empty(0))


def _forward(model: nn.Module, shift: Tensor, signals: Tensor, nodes: Tensor) -> Tensor:
    """What the masked loss reads. A GNN can skip the other nodes in its last layer."""
    if type(model) is GNN and getattr(model.readout, "out_features", None) == 1:
        return model(signals, shift, nodes)[:, 0]
    return at_nodes(model(signals, shift), nodes)


def _batches(
    samples: Samples, order: np.ndarray, size: int, like: Tensor
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    wanted = samples.ratings - samples.offsets
    batches_in_block = max(_BLOCK_NODES // samples.matrix.shape[1] // size, 1)
    for block in row_blocks(len(order), batches_in_block * size):
        chosen = order[block]
        yield from zip(
            torch.from_numpy(samples.signals(chosen)).to(like).split(size),
            torch.from_numpy(samples.nodes[chosen]).to(like.device).split(size),
            torch.from_numpy(wanted[chosen]).to(like).split(size),
            strict=True,
        )
