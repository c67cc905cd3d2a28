"""What the neural ranking models share: their settings, and the trainer that these make."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.errors import KinrecError
from kinrec.evaluation.holdout import Check
from kinrec.graphs.bipartite import Bipartite
from kinrec.models.base import Learned, Model
from kinrec.models.neural.fit import fit
from kinrec.models.neural.nodes import training_graph
from kinrec.neural.schedule import MAX_BATCH, Schedule
from kinrec.runtime.memory import require_memory
from kinrec.runtime.run import Run, optional_package
from kinrec.runtime.threads import CLUSTER
from kinrec.settings import Among, Around, Between, Search, setting, switch

if TYPE_CHECKING:
    from kinrec.neural.encoders.base import Encoder
    from kinrec.neural.trainer import Trainer

# Weights, gradients, Adam's two moments, means and the vectors made from them.
_COPIES_OF_WEIGHTS = 22
_BYTES_PER_PAIR = 80
_MIN_BATCH = 32_768
_MAX_STEPS = 40

USUAL = {
    "loss": "bpr",
    "negatives": 4,
    "temperature": 1.0,
    "batch": 8192,
    "group": 1,
    "learning_rate": 0.01,
    "l2": 0.0,
    "weight_decay": 0.0,
    "smoothing": 0.0,
    "averaging": 0.7,
    "norm_power": 0.0,
    "epochs": 200,
    "patience": 5,
    "minutes": 0.0,
    "lookahead": True,
}
SOFTMAX = {"loss": "softmax", "negatives": 512, "temperature": None, "group": 8, "l2": 0.0}


@dataclass(frozen=True, kw_only=True)
class NeuralModel(Schedule, Model):
    """An encoder, and the schedule that trains it.

    Args:
        width: The width of the embeddings.
        features: Use the attributes of items and users, where the log has any.
    """

    width: int = setting(64, 1, 2048)
    features: bool = switch(True)
    search: ClassVar[Search] = {
        "width": Among((32, 64, 128)),
        "learning_rate": Around(4),
        "temperature": Around(2),
        "l2": Around(5),
        "weight_decay": Between(0.0, 0.3),
    }

    @property
    def follows_attributes(self) -> bool:  # type: ignore[override]
        return self.features

    def defaults(self) -> Mapping[str, Any]:
        """A model's defaults suit its own loss; asking for the other brings that loss's own."""
        own = USUAL | self.own_defaults()
        if self.loss == "softmax" and own["loss"] != "softmax":
            return own | SOFTMAX
        if self.loss not in (None, "softmax") and own["loss"] == "softmax":
            return own | {key: USUAL[key] for key in SOFTMAX}
        return own

    @abstractmethod
    def own_defaults(self) -> dict[str, Any]: ...

    @abstractmethod
    def encoder(self, graph: Bipartite, seed: int) -> Encoder: ...

    @property
    def num_members(self) -> int:
        """How many encoders are trained apart, to have their scores averaged."""
        return 1

    def bytes_to_train(self, train: Interactions) -> float:
        """A rough estimate: the weights and their copies, and one step's scored pairs."""
        scored = (
            min(self._batch(train), train.num_positives) * self.negatives * (self.loss != "softmax")
        )
        num_rows = train.num_users + train.num_items
        if self.features:
            sides = train.user_tokens, train.item_tokens
            num_rows += sum(tokens.shape[1] for tokens in sides if tokens is not None)
        return 4 * _COPIES_OF_WEIGHTS * self.width * num_rows + _BYTES_PER_PAIR * scored

    def require_device(self, device: str) -> None:
        """Refuse a device that this machine, or the cluster in force, lacks."""
        optional_package("torch", f"Fitting {self.name}")
        from kinrec.neural.devices import checked_device

        if (cluster := CLUSTER.get()) is None or device == "cpu":
            checked_device(device)
        elif device != "cuda":
            raise KinrecError(f"A cluster trains on all of its GPUs. Give cuda, and not {device}.")
        else:
            cluster.num_gpus()

    def trainer(self, train: Interactions, run: Run, member: int = 0) -> Trainer:
        optional_package("torch", f"Fitting {self.name}")
        from kinrec.neural.trainer import Trainer

        require_memory(
            self.bytes_to_train(train),
            f"Training {self.name} with these settings",
            "Lower width, batch, negatives or the fan-outs, or raise --min-count.",
        )
        seed = int(np.random.SeedSequence([run.seed, member]).generate_state(1)[0])
        make_encoder = partial(self.encoder, training_graph(train, self.features), seed)
        schedule = replace(self, **self.chosen_settings(train))
        return Trainer(make_encoder, schedule, seed, run.device)

    def learn(self, interactions: Interactions, run: Run) -> Learned:
        self.require_device(run.device)
        return fit(self, interactions, run)

    def _best_check(self, interactions: Interactions, learned: Learned, run: Run) -> Check | None:
        """That of validation only: another fit would overrun the epochs and the minutes."""
        return learned.check

    def chosen_settings(self, train: Interactions) -> dict[str, Any]:
        """The values of those that follow the log unless they are given."""
        return {"temperature": self._temperature(train), "batch": self._batch(train)}

    def _batch(self, train: Interactions) -> int:
        """Each step passes over the whole graph, so more steps would make an epoch quadratic."""
        return self.batch or min(max(train.num_positives // _MAX_STEPS, _MIN_BATCH), MAX_BATCH)

    def _temperature(self, train: Interactions) -> float:
        """Cosines are bounded, so a longer catalogue needs a colder softmax."""
        return self.temperature or 1.4 / math.log(max(train.num_warm_items, 1000))
