"""What the neural models share: stop early on a holdout, then fit on everything."""

from __future__ import annotations

import hashlib
import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.evaluation.holdout import Check, Holdout, holdouts
from kinrec.evaluation.metrics import measure
from kinrec.graphs.bipartite import Bipartite
from kinrec.models.base import Learned, Model
from kinrec.models.neural.nodes import all_shifts, all_vectors, training_graph
from kinrec.models.neural.serving import full_scorer, joined_shifts, stored_scorer
from kinrec.neural.schedule import Schedule
from kinrec.runtime.memory import require_memory
from kinrec.runtime.run import Run, optional_package
from kinrec.scoring.ranking import Ranker
from kinrec.scoring.simple import NoScorer
from kinrec.settings import Among, Around, Between, Search, setting, switch

if TYPE_CHECKING:
    from kinrec.neural.encoders.base import Encoder
    from kinrec.neural.trainer import History, Trainer, Validation

_VALIDATION_USERS = 4000
_MIN_VALIDATION_USERS = 20
_UNVALIDATED_EPOCHS = 30
_METRIC_K = 20
# Weights, gradients, Adam's two moments, means and the vectors made from them.
_COPIES_OF_WEIGHTS = 16
_BYTES_PER_PAIR = 80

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
        scored = min(self.batch, train.num_positives) * self.negatives * (self.loss != "softmax")
        num_rows = train.num_users + train.num_items
        if self.features:
            sides = train.user_tokens, train.item_tokens
            num_rows += sum(tokens.shape[1] for tokens in sides if tokens is not None)
        return 4 * _COPIES_OF_WEIGHTS * self.width * num_rows + _BYTES_PER_PAIR * scored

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
        schedule = replace(self, temperature=self._temperature(train))
        return Trainer(make_encoder, schedule, seed, run.device)

    def learn(self, interactions: Interactions, run: Run) -> Learned:
        holdout = next(holdouts(interactions, run.seed), None) if self.patience else None
        epochs, seconds = self.epochs, 60 * self.minutes / self.num_members or math.inf
        histories, check = {}, None
        if holdout is not None and len(holdout.tuning) >= _MIN_VALIDATION_USERS:
            share = self.num_members / (self.num_members + 1)
            histories["validation"], check = self.stop_early(holdout, run, seconds * share)
            # The refit takes about as long as the epochs that it repeats.
            epochs, seconds = histories["validation"].best_epochs, math.inf
            note = f"Validation chose {epochs} epochs, and the model was refitted on everything."
        elif self.patience:
            epochs = min(epochs, _UNVALIDATED_EPOCHS)
            note = f"Too few users could be held out to stop early, so it ran {epochs} epochs."
        else:
            note = "It was trained on everything, without validation."

        members, moves = [], []
        capped = any(history.capped for history in histories.values())
        for member in range(self.num_members):
            trainer = self.trainer(interactions, run, member)
            self._run(trainer, run, epochs, seconds)
            members.append(trainer.finish())
            if (own := trainer.shifts(members[-1])) is not None:
                moves.append(own)
            histories["final"], tower = trainer.history, trainer.encoder.tower()
            capped |= trainer.history.capped
            del trainer
        vectors = np.hstack(members)
        vectors /= len(members) ** 0.5
        members.clear()
        vectors = all_vectors(interactions, vectors, self.features)

        notes = (note, *[f"The limit of {self.minutes:g} minutes ended training."] * capped)
        training = {"capped": capped, "curve": _curve(histories)}
        shifts = all_shifts(interactions, joined_shifts(moves)) if moves else None
        scorer = full_scorer(interactions, vectors, tower, shifts, run.seed)
        return Learned(
            scorer, {"temperature": self._temperature(interactions)}, notes, check, training
        )

    def stop_early(
        self, holdout: Holdout, run: Run, seconds: float
    ) -> tuple[History, Check | None]:
        """Train on a holdout's training part, and return how it went and the holdout's figures."""
        train, trainer = holdout.train, self.trainer(holdout.train, run)
        targets = holdout.tuning.sample(_VALIDATION_USERS, run.seed)

        unscored = self.ranker(NoScorer(), train, run.seed)

        def ranker(trained: np.ndarray, features: bool) -> Ranker:
            vectors = all_vectors(train, trained, features)
            return replace(unscored, scorer=stored_scorer(train, vectors, trainer.encoder.tower()))

        def validate(vectors: np.ndarray) -> float:
            # No new item is a target here, so they need no vectors of their own yet.
            figures = measure(ranker(vectors, False), train, targets, _METRIC_K).means
            return figures[f"ndcg@{_METRIC_K}"]

        self._run(
            trainer, run, self.epochs, seconds, validate, (*train.histories[:2], *astuple(targets))
        )
        return trainer.history, holdout.check(self.name, ranker(trainer.finish(), self.features))

    def _best_check(self, interactions: Interactions, learned: Learned, run: Run) -> Check | None:
        """That of validation only: another fit would overrun the epochs and the minutes."""
        return learned.check

    def _temperature(self, train: Interactions) -> float:
        """Cosines are bounded, so a longer catalogue needs a colder softmax."""
        return self.temperature or 1.4 / math.log(max(train.num_warm_items, 1000))

    def _run(
        self,
        trainer: Trainer,
        run: Run,
        epochs: int,
        seconds: float,
        validate: Validation | None = None,
        validated_on: tuple[np.ndarray, ...] = (),
    ) -> None:
        from kinrec.neural.checkpoints import Checkpoint

        digest = hashlib.sha256(repr((version("kinrec"), self, trainer.seed, epochs)).encode())
        graph = trainer.encoder.graph
        arrays = [*graph.rows, *validated_on]
        if (tokens := graph.tokens) is not None:
            arrays += [tokens.indptr, tokens.indices, tokens.data, np.array(tokens.shape)]
        for array in arrays:
            digest.update(array.data)
        checkpoint = Checkpoint(run.checkpoint, f"{self.name}-{digest.hexdigest()[:16]}")
        trainer.run(epochs, seconds, checkpoint, validate)


def _curve(histories: dict[str, History]) -> list[dict[str, Any]]:
    return [
        {"phase": phase, "epoch": epoch + 1, "loss": loss}
        | ({f"ndcg@{_METRIC_K}": history.figures[epoch]} if history.figures else {})
        for phase, history in histories.items()
        for epoch, loss in enumerate(history.losses)
    ]
