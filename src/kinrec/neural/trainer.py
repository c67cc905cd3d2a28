"""The one training loop."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

import numpy as np
import torch
from torch import Tensor

from kinrec.errors import KinrecError
from kinrec.neural.batches import Batches
from kinrec.neural.buffers import Buffers
from kinrec.neural.checkpoints import Checkpoint
from kinrec.neural.dense import serial_torch
from kinrec.neural.drawn import drawn_shifts
from kinrec.neural.encoders.base import Encoder
from kinrec.neural.losses import batch_loss
from kinrec.neural.schedule import Schedule
from kinrec.runtime.progress import stage
from kinrec.scoring.vectors import Shifts

# Takes every node's vector, and returns a figure that should rise.
Validation = Callable[[np.ndarray], float]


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


class Trainer:
    """Trains an encoder by Adam. The weights that it serves are the best running mean so far."""

    def __init__(
        self, make_encoder: Callable[[], Encoder], schedule: Schedule, seed: int, device: str
    ) -> None:
        self.schedule, self.seed, self.history = schedule, seed, History()
        with torch.random.fork_rng(devices=[]), serial_torch():
            torch.default_generator.manual_seed(seed)
            self.encoder = make_encoder().to(checked_device(device))
        self.batches, self._buffers = Batches(self.encoder, schedule, seed), Buffers()
        self._weights = list(self.encoder.parameters())
        self._optimiser = torch.optim.AdamW(
            self._weights, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
        )
        self._mean = self._best = _copies(self._weights)

    def run(
        self,
        epochs: int,
        seconds: float,
        checkpoint: Checkpoint,
        validate: Validation | None = None,
    ) -> None:
        """Train until `epochs`, `seconds` or the schedule's patience are used up."""
        if (state := checkpoint.load()) is not None:
            self._restore(state)
        history = self.history

        def finished() -> bool:
            waited = len(history.figures) - history.best_epochs
            out_of_patience = validate is not None and waited >= self.schedule.patience
            return history.capped or out_of_patience or len(history.losses) >= epochs

        with stage("Training" if validate is None else "Validating epochs", epochs) as advance:
            advance(len(history.losses))
            while not finished():
                started = time.monotonic()
                self.run_epoch()
                if validate is not None:
                    with self._serving(self._mean):
                        history.figures.append(validate(self._vectors(hurried=True)))
                if history.best_epochs == len(history.losses):
                    self._best = self._mean
                history.seconds += time.monotonic() - started
                history.capped = not finished() and history.seconds >= seconds
                checkpoint.save(self._state(), finished())
                advance(1)

    def run_epoch(self) -> None:
        epoch, losses = len(self.history.losses), []
        self.encoder.train()
        self.encoder.start_epoch(epoch)
        with serial_torch(), torch.enable_grad():
            for batch in self.batches.epoch(epoch):
                with self._buffers.step():
                    loss = batch_loss(self.encoder, batch, self.schedule)
                    losses.append(loss.item())
                    self._require_finite(math.isfinite(losses[-1]))
                    loss.backward()
                    self._optimiser.step()
                    self._optimiser.zero_grad()
            # Early on the mean is a plain one, so that the starting weights leave no trace in it.
            kept = min(self.schedule.averaging, epoch / (epoch + 1))
            pairs = zip(self._weights, self._mean, strict=True)
            self._mean = [weight.detach().lerp(mean, kept) for weight, mean in pairs]
        self.history.losses.append(float(np.mean(losses)))

    def finish(self) -> np.ndarray:
        """Leave the best weights in the encoder, and return every node's vector."""
        self._buffers = Buffers()
        _assign(self._weights, self._best)
        with self._serving(self._best):
            return self._vectors(hurried=False)

    def shifts(self, vectors: np.ndarray) -> Shifts | None:
        """How drawn graphs move the `vectors` that `finish` gave, where the encoder has such."""
        with self._serving(self._best):
            return drawn_shifts(self.encoder, vectors, self._rescaled)

    @contextmanager
    def _serving(self, weights: list[Tensor]) -> Iterator[None]:
        with serial_torch():
            training_weights = _copies(self._weights)
            _assign(self._weights, weights)
            self.encoder.eval()
            yield
            _assign(self._weights, training_weights)

    def _vectors(self, hurried: bool) -> np.ndarray:
        vectors = self.encoder.served_vectors(np.random.default_rng([self.seed, 0, 0, 2]), hurried)
        return self._rescaled(np.arange(len(vectors)), vectors)

    def _rescaled(self, nodes: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        squares = np.einsum("ij,ij->i", vectors, vectors)
        self._require_finite(bool(np.isfinite(squares).all()))
        if self.schedule.loss == "softmax" and self.encoder.scores_by_dot_product:
            powers = np.full(len(vectors), self.schedule.norm_power, np.float32)
            powers[: self.encoder.num_users_in(nodes)] = 0
            vectors *= ((squares + 1e-12) ** ((powers - 1) / 2))[:, None]
        return vectors

    def _require_finite(self, finite: bool) -> None:
        if not finite:
            raise KinrecError(
                f"Training {self.schedule.name} diverged: its loss or vectors are no longer finite"
                f" after {len(self.history.losses)} epochs. Lower the setting learning_rate."
            )

    def _state(self) -> dict:
        return {
            "weights": [weight.detach() for weight in self._weights],
            "mean": self._mean,
            "best": self._best,
            "optimiser": self._optimiser.state_dict(),
            "history": asdict(self.history),
        }

    def _restore(self, state: dict) -> None:
        device = self._weights[0].device
        _assign(self._weights, state["weights"])
        self._mean, self._best = ([w.to(device) for w in state[key]] for key in ("mean", "best"))
        self._optimiser.load_state_dict(state["optimiser"])
        self.history = History(**state["history"])


def checked_device(device: str) -> torch.device:
    chosen = torch.device(device)
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise KinrecError(
            f"PyTorch finds no GPU {device} here. Use --device cpu, or install its CUDA build."
        )
    return chosen


def _copies(weights: list[torch.nn.Parameter]) -> list[Tensor]:
    return [weight.detach().clone() for weight in weights]


def _assign(weights: list[torch.nn.Parameter], values: list[Tensor]) -> None:
    for weight, value in zip(weights, values, strict=True):
        weight.detach().copy_(value)
