"""The training loop of the rating networks."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kinrec.errors import KinrecError
from kinrec.neural.dense import serial_torch
from kinrec.runtime.progress import stage


class Descent(NamedTuple):
    """AdamW, at a rate that falls in a straight line to 0."""

    epochs: int
    learning_rate: float
    weight_decay: float

    def run(
        self, weights: Iterable[Tensor], epoch_losses: Callable[[int], Iterable[Tensor]]
    ) -> list[float]:
        """Take a step on each loss that an epoch yields, and return each epoch's mean loss."""
        optimiser = torch.optim.AdamW(weights, weight_decay=self.weight_decay, fused=True)
        curve = []
        with serial_torch(), torch.enable_grad(), stage("Training", self.epochs) as advance:
            for epoch in range(self.epochs):
                optimiser.param_groups[0]["lr"] = self.learning_rate * (1 - epoch / self.epochs)
                losses = []
                for loss in epoch_losses(epoch):
                    loss.backward()
                    optimiser.step()
                    optimiser.zero_grad()
                    losses.append(loss.item())
                curve.append(float(np.mean(losses)))
                if not math.isfinite(curve[-1]):
                    raise KinrecError(
                        f"Training diverged in epoch {epoch + 1}. Lower the setting learning_rate."
                    )
                advance(1)
        return curve
