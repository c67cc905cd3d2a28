"""What the neural models share: stop early on a holdout, then fit on everything."""

from __future__ import annotations

import hashlib
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.data.split import Targets
from kinrec.errors import KinrecError
from kinrec.evaluation.holdout import Check, Holdout, holdouts
from kinrec.evaluation.metrics import measure
from kinrec.graphs.bipartite import Bipartite
from kinrec.models.base import Learned, Model
from kinrec.models.neural.nodes import all_shifts, all_vectors, trained_nodes, training_graph
from kinrec.models.neural.serving import full_scorer, joined_shifts, stored_scorer
from kinrec.neural.schedule import MAX_BATCH, Schedule
from kinrec.runtime.memory import require_memory
from kinrec.runtime.run import Run, optional_package
from kinrec.runtime.threads import CLUSTER, Portable, map_blocks
from kinrec.scoring.base import Scorer
from kinrec.scoring.simple import NoScorer
from kinrec.scoring.vectors import Shifts, Tower
from kinrec.settings import Among, Around, Between, Search, setting, switch

if TYPE_CHECKING:
    from torch import Tensor

    from kinrec.neural.encoders.base import Encoder
    from kinrec.neural.trainer import History, Trainer, Validation

_VALIDATION_USERS = 4000
_MIN_VALIDATION_USERS = 20
_UNVALIDATED_EPOCHS = 30
_METRIC_K = 20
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


class Member(NamedTuple):
    """What is left of one trained encoder."""

    vectors: np.ndarray
    shifts: Shifts | None
    tower: Tower | None
    history: History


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
        schedule = replace(self, **self._chosen(train))
        return Trainer(make_encoder, schedule, seed, run.device)

    def learn(self, interactions: Interactions, run: Run) -> Learned:
        self.require_device(run.device)
        if run.checkpoint is not None:  # A cluster's workers have another working folder.
            run = replace(run, checkpoint=run.checkpoint.absolute())
        holdout = next(holdouts(interactions, run.seed), None) if self.patience else None
        epochs, seconds = self.epochs, 60 * self.minutes / self.num_members or math.inf
        histories, check = {}, None
        if holdout is not None and len(holdout.tuning) >= _MIN_VALIDATION_USERS:
            share = self.num_members / (self.num_members + 1)
            stop_early = partial(self.stop_early, holdout, run)
            ((histories["validation"], check),) = self._apart(stop_early, [seconds * share], run)
            # The refit takes about as long as the epochs that it repeats.
            epochs, seconds = histories["validation"].best_epochs, math.inf
            note = f"Validation chose {epochs} epochs, and the model was refitted on everything."
        elif self.patience:
            epochs = min(epochs, _UNVALIDATED_EPOCHS)
            note = f"Too few users could be held out to stop early, so it ran {epochs} epochs."
        else:
            note = "It was trained on everything, without validation."

        train_member = partial(self._member, interactions, run, epochs, seconds)
        members = list(self._apart(train_member, range(self.num_members), run))
        capped = any(each.capped for each in [*histories.values(), *(m.history for m in members)])
        histories["final"], tower = members[-1].history, members[-1].tower
        moves = [member.shifts for member in members if member.shifts is not None]
        vectors = members[0].vectors
        if len(members) > 1:
            vectors = np.hstack([member.vectors for member in members])
            vectors /= len(members) ** 0.5
        members.clear()
        vectors = all_vectors(interactions, vectors, self.features)

        notes = (note, *[f"The limit of {self.minutes:g} minutes ended training."] * capped)
        training = {"capped": capped, "curve": _curve(histories)}
        shifts = all_shifts(interactions, joined_shifts(moves)) if moves else None
        moves.clear()
        scorer = full_scorer(interactions, vectors, tower, shifts, run.seed)
        return Learned(scorer, self._chosen(interactions), notes, check, training)

    def stop_early(
        self, holdout: Holdout, run: Run, seconds: float
    ) -> tuple[History, Check | None]:
        """Train on a holdout's training part, and return how it went and the holdout's figures."""
        train, trainer = (
            holdout.train,
            self._trained(holdout.train, holdout, run, self.epochs, seconds),
        )
        vectors, tower, history = trainer.finish(), trainer.encoder.tower(), trainer.history
        del trainer
        scorer = stored_scorer(train, all_vectors(train, vectors, self.features), tower)
        return history, holdout.check(self.name, self.ranker(scorer, train, run.seed))

    def _best_check(self, interactions: Interactions, learned: Learned, run: Run) -> Check | None:
        """That of validation only: another fit would overrun the epochs and the minutes."""
        return learned.check

    def _chosen(self, train: Interactions) -> dict[str, Any]:
        return {"temperature": self._temperature(train), "batch": self._batch(train)}

    def _batch(self, train: Interactions) -> int:
        """Each step passes over the whole graph, so more steps would make an epoch quadratic."""
        return self.batch or min(max(train.num_positives // _MAX_STEPS, _MIN_BATCH), MAX_BATCH)

    def _temperature(self, train: Interactions) -> float:
        """Cosines are bounded, so a longer catalogue needs a colder softmax."""
        return self.temperature or 1.4 / math.log(max(train.num_warm_items, 1000))

    def _apart(self, work: Callable[[Any], Any], tasks: Iterable[Any], run: Run) -> Iterator[Any]:
        """On a cluster, each of several members trains on one worker, and a lone one on all."""
        if self.num_members == 1:
            return map(work, tasks)
        return map_blocks(Portable(work, needs_gpu=run.device != "cpu"), tasks, threads=1)

    def _member(
        self, train: Interactions, run: Run, epochs: int, seconds: float, member: int
    ) -> Member:
        trainer = self._trained(train, None, run, epochs, seconds, member)
        vectors = trainer.finish()
        return Member(vectors, trainer.shifts(vectors), trainer.encoder.tower(), trainer.history)

    def _trained(
        self,
        train: Interactions,
        holdout: Holdout | None,
        run: Run,
        epochs: int,
        seconds: float,
        member: int = 0,
    ) -> Trainer:
        from kinrec.neural.checkpoints import Checkpoint

        targets = None if holdout is None else holdout.tuning.sample(_VALIDATION_USERS, run.seed)
        prepare = partial(self._prepared, train, targets, member)
        validated_on = () if targets is None else (*train.histories[:2], *astuple(targets))
        identity = partial(self._identity, epochs, validated_on)
        if (cluster := CLUSTER.get()) is not None:
            from kinrec.neural.ranks import trained_on_ranks

            return trained_on_ranks(cluster, prepare, identity, run, epochs, seconds)
        trainer, validate = prepare(run)
        trainer.run(epochs, seconds, Checkpoint(run.checkpoint, identity(trainer)), validate)
        return trainer

    def _prepared(
        self, train: Interactions, targets: Targets | None, member: int, run: Run
    ) -> tuple[Trainer, Validation | None]:
        from kinrec.neural.dense import is_fused
        from kinrec.neural.shortlists import DeviceScorer

        trainer = self.trainer(train, run, member)
        if targets is None:
            return trainer, None
        unscored, encoder = self.ranker(NoScorer(), train, run.seed), trainer.encoder

        # No new item is a target here, so they need no vectors of their own yet.
        def scorer(vectors: Tensor) -> Scorer:
            if not is_fused(vectors):
                return DeviceScorer.of(vectors, *trained_nodes(train), encoder.tower())
            return stored_scorer(train, all_vectors(train, vectors.numpy(), False), encoder.tower())

        def validate(vectors: Tensor) -> float:
            ranker = replace(unscored, scorer=scorer(vectors))
            return measure(ranker, train, targets, _METRIC_K).means[f"ndcg@{_METRIC_K}"]

        return trainer, validate

    def _identity(self, epochs: int, validated_on: tuple[np.ndarray, ...], trainer: Trainer) -> str:
        digest = hashlib.sha256(repr((version("kinrec"), self, trainer.seed, epochs)).encode())
        graph = trainer.encoder.graph
        arrays = [*graph.rows, *validated_on]
        if (tokens := graph.tokens) is not None:
            arrays += [tokens.indptr, tokens.indices, tokens.data, np.array(tokens.shape)]
        for array in arrays:
            digest.update(array.data)
        return f"{self.name}-{digest.hexdigest()[:16]}"


def _curve(histories: dict[str, History]) -> list[dict[str, Any]]:
    return [
        {"phase": phase, "epoch": epoch + 1, "loss": loss}
        | ({f"ndcg@{_METRIC_K}": history.figures[epoch]} if history.figures else {})
        for phase, history in histories.items()
        for epoch, loss in enumerate(history.losses)
    ]
