"""The settings of training, which all neural models share."""

from __future__ import annotations

from dataclasses import dataclass

from kinrec.settings import Settings, choice, setting, switch

MAX_BATCH = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Schedule(Settings):
    """Each model fills in its own defaults.

    Args:
        loss: "bpr", "softmax" (sampled, on cosines) or "logistic".
        negatives: For each positive; with softmax, the most that a block of users shares.
        temperature: Scores are divided by it in the loss. With softmax it follows the catalogue.
        batch: Positives in a step. A small log gets at least eight steps an epoch. For
            `lightgcn` and the tuned `bgcf` it follows the log.
        group: How many of one user's positives go into the same batch.
        learning_rate: Adam's.
        l2: The weight of the squared vectors of each positive and its negatives.
        weight_decay: Decoupled decay of all weights.
        smoothing: The weight of the distance between a node and one of its ten nearest.
        averaging: How much of a running mean of the weights, which is served, outlasts an epoch.
        norm_power: After a softmax, an item's vector is served at its length to this power.
        epochs: The most that are run.
        patience: Stop after this many epochs without a gain in validation, then fit on everything
            for the best number. With 0, run all epochs on everything, without validation.
        minutes: Stop training at about this time; 0 for no limit.
        lookahead: Sample coming batches while the current one trains.
    """

    loss: str = choice(None, "bpr", "softmax", "logistic")
    negatives: int = setting(None, 1, 16_384)
    temperature: float = setting(None, 1e-3, 100.0)
    batch: int = setting(None, 1, MAX_BATCH)
    group: int = setting(None, 1, 1000)
    learning_rate: float = setting(None, 1e-8, 1e6)
    l2: float = setting(None, 0.0, 100.0)
    weight_decay: float = setting(None, 0.0, 100.0)
    smoothing: float = setting(None, 0.0, 100.0)
    averaging: float = setting(None, 0.0, 0.999)
    norm_power: float = setting(None, 0.0, 1.0)
    epochs: int = setting(None, 1, 100_000)
    patience: int = setting(None, 0, 100_000)
    minutes: float = setting(None, 0.0, 1e6)
    lookahead: bool = switch(None)
