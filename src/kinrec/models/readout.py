"""Training the small network that reads out a filter bank."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kinrec.runtime.progress import stage
from kinrec.runtime.threads import run_blocks
from kinrec.scoring.filterbank import Readout

# Small networks trained apart and then averaged are steadier than one of their joint size.
_NUM_NETWORKS = 2
_BATCH_USERS = 64
_STEPS_PER_ROUND = 100


class Examples(NamedTuple):
    """Rows of examples.

    Attributes:
        features: (rows, features, columns). One feature is a constant 1.
        offsets: (rows, columns), added to the scores in training alone.
        targets: (rows, columns).
    """

    features: np.ndarray
    offsets: np.ndarray
    targets: np.ndarray


# From scores and targets to the loss's slope in each score.
Slopes = Callable[[np.ndarray, np.ndarray], np.ndarray]


def softmax_slopes(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Of -sum targets * log softmax(scores), in each row."""
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    chances *= targets.sum(axis=1, keepdims=True) / chances.sum(axis=1, keepdims=True)
    return chances - targets


def squared_slopes(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return scores - targets


def linear_readout(weights: np.ndarray) -> Readout:
    """The readout that is this weighted sum, since x = relu(x) - relu(-x)."""
    return Readout(np.stack([weights, -weights]).astype("f4"), np.array([1, -1], np.float32))


def train_readout(
    examples: Examples,
    base: Readout,
    seed: int,
    slopes: Slopes = softmax_slopes,
    rate: float = 0.01,
    hidden_units: int = 23,
    max_rounds: int = 15,
    least_spread: float = 0.1,
) -> Readout:
    """Learn a correction to `base`; the fewer the examples, the smaller it is held.

    The examples are standardised in place, but no feature is divided by less than `least_spread`:
    the weights of one that hardly varies stay untrained, and would act wherever it later moves.
    """
    features = examples.features
    sample = features[:: len(features) // 1000 + 1]
    means, spreads = sample.mean(axis=(0, 2), dtype=float), sample.std(axis=(0, 2), dtype=float)
    # A feature that never varied has taught nothing, and must not act when it does vary.
    scales = np.where(spreads > 1e-3, 1 / np.maximum(spreads, least_spread), 0)
    offsets = examples.offsets + base(features)
    features -= means[:, None].astype(np.float32)
    features *= scales[:, None].astype(np.float32)
    examples = Examples(features, offsets, examples.targets)

    num_rounds = int(np.clip(len(features) // (10 * _STEPS_PER_ROUND), 3, max_rounds))
    num_steps = num_rounds * _STEPS_PER_ROUND
    networks = [
        _Network(examples, slopes, num_steps, hidden_units, np.random.default_rng([seed, number]))
        for number in range(_NUM_NETWORKS)
    ]
    with stage("Training the readout", num_rounds) as advance:
        for _ in range(num_rounds):
            run_blocks(lambda network: network.run_round(rate), networks)
            advance(1)

    hidden = np.vstack([network.hidden for network in networks]) * scales
    biases = np.concatenate([network.biases[:, 0] for network in networks]) - hidden @ means
    constant = np.flatnonzero((means == 1) & (spreads == 0))[0]
    hidden[:, constant] += biases
    output = np.concatenate([network.output for network in networks]) / _NUM_NETWORKS
    linear = np.mean([network.linear for network in networks], axis=0) * scales
    linear[constant] -= linear @ means
    if len(base.output) == 2:  # Two linear readouts are one.
        parts = [Readout(hidden, output), linear_readout(base.hidden[0] + linear)]
    else:
        parts = [Readout(hidden, output), linear_readout(linear), base]
    return Readout(*(np.concatenate(each, dtype="f4") for each in zip(*parts, strict=True)))


class _Network:
    """output . relu(hidden x + biases) + linear . x, trained by AdamW."""

    def __init__(
        self,
        examples: Examples,
        slopes: Slopes,
        num_steps: int,
        hidden_units: int,
        rng: np.random.Generator,
    ) -> None:
        self.examples, self.num_steps, self.steps_done = examples, num_steps, 0
        self.slopes = slopes
        num_users, width, _ = examples.features.shape
        # Views of one vector, so that a step of the optimiser is a few array operations.
        self.parameters = np.zeros((hidden_units + 1) * width + 2 * hidden_units, np.float32)
        hidden, biases, self.output, self.linear = np.split(
            self.parameters, np.cumsum([hidden_units * width, hidden_units, hidden_units])
        )
        self.hidden, self.biases = hidden.reshape(hidden_units, width), biases[:, None]
        self.hidden[:] = rng.normal(0, width**-0.5, self.hidden.shape)
        self.output[:] = rng.normal(0, 0.1 * hidden_units**-0.5, hidden_units)
        self.velocity, self.energy = np.zeros((2, len(self.parameters)), np.float32)
        self.decay = float(np.clip(1000 / num_users, 0.05, 10))
        epochs = num_steps * _BATCH_USERS // num_users + 1
        self.order = np.concatenate([rng.permutation(num_users) for _ in range(epochs)])

    def run_round(self, top_rate: float) -> None:
        for _ in range(_STEPS_PER_ROUND):
            users = self.order[self.steps_done * _BATCH_USERS :][:_BATCH_USERS]
            self.steps_done += 1
            gradient = self.gradient(Examples(*(part[users] for part in self.examples)))
            self.velocity += 0.1 * (gradient - self.velocity)
            self.energy += 0.01 * (gradient * gradient - self.energy)
            direction = self.velocity / (1 - 0.9**self.steps_done)
            direction /= np.sqrt(self.energy / (1 - 0.99**self.steps_done)) + 1e-8
            rate = top_rate * min(1, 2 * (1 - self.steps_done / self.num_steps) + 0.01)
            self.parameters -= rate * (direction + self.decay * self.parameters)

    def gradient(self, batch: Examples) -> np.ndarray:
        """Of the mean loss of a row."""
        features, offsets, targets = batch
        activations = self.hidden @ features
        activations += self.biases
        np.maximum(activations, np.zeros_like(offsets[0]), out=activations)
        scores = self.output @ activations + self.linear @ features + offsets
        errors = self.slopes(scores, targets) / len(features)
        by_output = (activations @ errors[:, :, None]).sum(axis=0)
        by_linear = (features @ errors[:, :, None]).sum(axis=0)
        gated = np.multiply(activations > 0, errors[:, None], out=activations)
        by_hidden = (gated @ features.transpose(0, 2, 1)).sum(axis=0) * self.output[:, None]
        by_biases = gated.sum(axis=0).sum(axis=1) * self.output
        return np.concatenate([by_hidden, by_biases, by_output, by_linear], axis=None)
