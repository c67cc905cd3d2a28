"""The training loop that all neural ranking models share."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from kinrec.errors import KinrecError
from kinrec.neural.batches import Batch, Batches
from kinrec.neural.buffers import Buffers
from kinrec.neural.checkpoints import Checkpoint
from kinrec.neural.dense import serial_torch
from kinrec.neural.devices import checked_device, seeded
from kinrec.neural.drawn import drawn_shifts
from kinrec.neural.encoders.base import Encoder
from kinrec.neural.losses import batch_loss
from kinrec.neural.schedule import Schedule
from kinrec.runtime.progress import stage
from kinrec.scoring.vectors import Shifts

# Larger buffers are let go after each epoch, to make room for validation's vectors.
_KEPT_BUFFER_BYTES = 500_000_000
# Of a vector's length. Longer ones are finite, but overflow when the fold-in is made of them.
_MAX_SQUARE = 1e12

# Takes every node's vector, and returns a figure that should rise.
Validation = Callable[[Tensor], float]


@dataclass
class History:
    """How a run went.

    Attributes:
        losses: The mean loss in each epoch.
        figures: The validation figure after each epoch, where there is one.
        capped: Whether the time limit ended it.
    """

    losses: list[float] = field(default_factory=list)
    figures: list[float] = field(default_factory=list)
    seconds: float = 0.0
    capped: bool = False

    @property
    def best_epochs(self) -> int:
        return int(np.argmax(self.figures)) + 1 if self.figures else len(self.losses)


class _Loss(nn.Module):
    """DistributedDataParallel averages gradients only after a call of `forward`."""

    def __init__(self, encoder: Encoder, schedule: Schedule) -> None:
        super().__init__()
        self.encoder, self.schedule = encoder, schedule

    def forward(self, batch: Batch) -> Tensor:
        return batch_loss(self.encoder, batch, self.schedule)


class Trainer:
    """Trains an encoder by Adam. The weights that it serves are the best running mean so far."""

    def __init__(
        self, make_encoder: Callable[[], Encoder], schedule: Schedule, seed: int, device: str
    ) -> None:
        self.schedule, self.seed, self.history = schedule, seed, History()
        with seeded(seed), serial_torch():
            self.encoder = make_encoder().to(checked_device(device))
        self.batches, self._buffers = Batches(self.encoder, schedule, seed), Buffers()
        self._weights = list(self.encoder.parameters())
        self._optimiser = torch.optim.AdamW(
            self._weights, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
        )
        self._mean = self._best = _copies(self._weights)
        self._loss: nn.Module = _Loss(self.encoder, schedule)
        self._rank, self._num_ranks = 0, 1

    def join_ranks(self) -> None:
        """Share every step with the process group. Its first rank validates and saves."""
        self._rank, self._num_ranks = distributed.get_rank(), distributed.get_world_size()
        self._loss = DistributedDataParallel(self._loss, broadcast_buffers=False)

    def run(
        self,
        epochs: int,
        seconds: float,
        checkpoint: Checkpoint,
        validate: Validation | None = None,
    ) -> None:
        """Train until `epochs`, `seconds` or the schedule's patience are used up."""
        self.resume(checkpoint)
        history, leads = self.history, self._rank == 0

        def finished() -> bool:
            return self.is_finished(epochs, validate is not None)

        with stage("Training" if validate is None else "Validating epochs", epochs) as advance:
            advance(len(history.losses))
            while not finished():
                started = time.monotonic()
                self.run_epoch()
                figures = [self._figure(validate)] if validate and leads else []
                outcome: list[Any] = [figures, time.monotonic() - started]
                if self._num_ranks > 1:  # So that all stop after the same epoch.
                    distributed.broadcast_object_list(outcome)
                history.figures += outcome[0]
                history.seconds += outcome[1]
                if history.best_epochs == len(history.losses):
                    self._best = self._mean
                history.capped = not finished() and history.seconds >= seconds
                if leads:
                    checkpoint.save(self._state(), finished())
                advance(1)

    def is_finished(self, epochs: int, validated: bool) -> bool:
        history = self.history
        waited = len(history.figures) - history.best_epochs
        out_of_patience = validated and waited >= self.schedule.patience
        return history.capped or out_of_patience or len(history.losses) >= epochs

    def backward(self, batch: Batch) -> Tensor:
        """Leave the gradients of the whole step, given this rank's share of it."""
        loss = self._loss(batch)
        if self._num_ranks > 1:  # Shares differ where the ranks do not divide the batch.
            loss = loss * (len(batch.users) * self._num_ranks / self.batches.size)
        elif loss.is_cpu:  # Elsewhere a look at the loss would hold up the device.
            self._require_finite(math.isfinite(loss.item()))
        loss.backward()
        return loss.detach()

    def run_epoch(self) -> None:
        epoch, losses = len(self.history.losses), []
        self.encoder.train()
        self.encoder.start_epoch(epoch)
        with serial_torch(), torch.enable_grad():
            for batch in self.batches.epoch(epoch, self._rank, self._num_ranks):
                with self._buffers.step():
                    losses.append(self.backward(batch))
                    self._optimiser.step()
                    self._optimiser.zero_grad()
            if self._buffers.num_bytes > _KEPT_BUFFER_BYTES:
                self._buffers = Buffers()
            # Early on the mean is a plain one, so that the starting weights leave no trace in it.
            kept = min(self.schedule.averaging, epoch / (epoch + 1))
            pairs = zip(self._weights, self._mean, strict=True)
            self._mean = [weight.detach().lerp(mean, kept) for weight, mean in pairs]
        loss = torch.stack(losses).double().mean() / self._num_ranks
        if self._num_ranks > 1:
            distributed.all_reduce(loss)
        self._require_finite(math.isfinite(loss.item()))
        self.history.losses.append(loss.item())

    def finish(self) -> np.ndarray:
        """End training, leave the best weights in the encoder, and return every node's vector."""
        _assign(self._weights, self._best)
        self._buffers, self._mean, self._best = Buffers(), [], []
        self._optimiser.state.clear()
        return self._vectors(hurried=False).cpu().numpy()

    def shifts(self, vectors: np.ndarray) -> Shifts | None:
        """How drawn graphs move the `vectors` that `finish` gave, where the encoder has such."""
        with serial_torch(), self.encoder.serving():
            return drawn_shifts(self.encoder, vectors, self._rescaled)

    def _figure(self, validate: Validation) -> float:
        with serial_torch():
            training_weights = _copies(self._weights)
            _assign(self._weights, self._mean)
            figure = validate(self._vectors(hurried=True))
            _assign(self._weights, training_weights)
        return figure

    def _vectors(self, hurried: bool) -> Tensor:
        rng = np.random.default_rng([self.seed, 0, 0, 2])
        with serial_torch(), self.encoder.serving():
            return self._rescaled(self.encoder.served_vectors(rng, hurried), 0)

    def _rescaled(self, vectors: Tensor, first_node: int) -> Tensor:
        squares = torch.linalg.vector_norm(vectors, dim=1).square()
        self._require_finite(bool((squares < _MAX_SQUARE).all()))
        if self.schedule.loss == "softmax" and self.encoder.scores_by_dot_product:
            powers = torch.full_like(squares, self.schedule.norm_power)
            powers[: max(self.encoder.graph.num_users - first_node, 0)] = 0
            vectors *= ((squares + 1e-12) ** ((powers - 1) / 2))[:, None]
        return vectors

    def _require_finite(self, finite: bool) -> None:
        if not finite:
            raise KinrecError(
                f"Training {self.schedule.name} diverged: its loss or vectors are huge or no longer"
                f" finite after {len(self.history.losses)} epochs. Lower the setting learning_rate."
            )

    def _state(self) -> dict:
        return {
            "weights": [weight.detach() for weight in self._weights],
            "mean": self._mean,
            "best": self._best,
            "optimiser": self._optimiser.state_dict(),
            "history": asdict(self.history),
        }

    def resume(self, checkpoint: Checkpoint) -> None:
        if (state := checkpoint.load()) is None:
            return
        device = self._weights[0].device
        _assign(self._weights, state["weights"])
        self._mean, self._best = ([w.to(device) for w in state[key]] for key in ("mean", "best"))
        self._optimiser.load_state_dict(state["optimiser"])
        self.history = History(**state["history"])


def _copies(weights: list[torch.nn.Parameter]) -> list[Tensor]:
    return [weight.detach().clone() for weight in weights]


def _assign(weights: list[torch.nn.Parameter], values: list[Tensor]) -> None:
    for weight, value in zip(weights, values, strict=True):
        weight.detach().copy_(value)
