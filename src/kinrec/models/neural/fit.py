"""The fit of a neural model: stop early on a holdout, then train afresh on everything."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, replace
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.data.split import Targets
from kinrec.evaluation.holdout import Check, Holdout, holdouts
from kinrec.evaluation.metrics import measure
from kinrec.models.base import Learned
from kinrec.models.neural.nodes import all_shifts, all_vectors, trained_nodes
from kinrec.models.neural.serving import full_scorer, joined_shifts, stored_scorer
from kinrec.runtime.run import Run
from kinrec.runtime.threads import CLUSTER, Portable, map_blocks
from kinrec.scoring.base import Scorer
from kinrec.scoring.simple import NoScorer
from kinrec.scoring.vectors import Shifts, Tower

if TYPE_CHECKING:
    from torch import Tensor

    from kinrec.models.neural.model import NeuralModel
    from kinrec.neural.trainer import History, Trainer, Validation

_VALIDATION_USERS = 4000
_MIN_VALIDATION_USERS = 20
_UNVALIDATED_EPOCHS = 30
_METRIC_K = 20


class _Member(NamedTuple):
    """What is left of one trained encoder."""

    vectors: np.ndarray
    shifts: Shifts | None
    tower: Tower | None
    history: History


def fit(model: NeuralModel, interactions: Interactions, run: Run) -> Learned:
    if run.checkpoint is not None:  # A cluster's workers have another working folder.
        run = replace(run, checkpoint=run.checkpoint.absolute())
    holdout = next(holdouts(interactions, run.seed), None) if model.patience else None
    epochs, seconds = model.epochs, 60 * model.minutes / model.num_members or math.inf
    histories, check = {}, None
    if holdout is not None and len(holdout.tuning) >= _MIN_VALIDATION_USERS:
        share = model.num_members / (model.num_members + 1)
        validated = partial(stop_early, model, holdout, run)
        ((histories["validation"], check),) = _apart(model, validated, [seconds * share], run)
        # The refit takes about as long as the epochs that it repeats.
        epochs, seconds = histories["validation"].best_epochs, math.inf
        notes = [f"Validation chose {epochs} epochs, and the model was refitted on everything."]
    elif model.patience:
        epochs = min(epochs, _UNVALIDATED_EPOCHS)
        notes = [f"Too few users could be held out to stop early, so it ran {epochs} epochs."]
    else:
        notes = ["It was trained on everything, without validation."]

    train_member = partial(_member, model, interactions, run, epochs, seconds)
    vectors, shifts, tower, histories["final"] = _joined(
        list(_apart(model, train_member, range(model.num_members), run))
    )
    vectors = all_vectors(interactions, vectors, model.features)
    shifts = None if shifts is None else all_shifts(interactions, shifts)
    scorer = full_scorer(interactions, vectors, tower, shifts, run.seed)

    if capped := any(history.capped for history in histories.values()):
        notes.append(f"The limit of {model.minutes:g} minutes ended training.")
    training = {"capped": capped, "curve": _curve(histories)}
    return Learned(scorer, model.chosen_settings(interactions), tuple(notes), check, training)


def stop_early(
    model: NeuralModel, holdout: Holdout, run: Run, seconds: float
) -> tuple[History, Check | None]:
    """Train on a holdout's training part, and return how it went and the holdout's figures."""
    train, targets = holdout.train, holdout.tuning.sample(_VALIDATION_USERS, run.seed)
    trainer = _trained(model, train, targets, run, model.epochs, seconds)
    vectors, tower, history = trainer.finish(), trainer.encoder.tower(), trainer.history
    del trainer
    scorer = stored_scorer(train, all_vectors(train, vectors, model.features), tower)
    return history, holdout.check(model.name, model.ranker(scorer, train, run.seed))


def _apart(
    model: NeuralModel, work: Callable[[Any], Any], tasks: Iterable[Any], run: Run
) -> Iterator[Any]:
    """On a cluster, each of several members trains on one worker, and a lone one on all."""
    if model.num_members == 1:
        return map(work, tasks)
    return map_blocks(Portable(work, needs_gpu=run.device != "cpu"), tasks, threads=1)


def _member(
    model: NeuralModel, train: Interactions, run: Run, epochs: int, seconds: float, member: int
) -> _Member:
    trainer = _trained(model, train, None, run, epochs, seconds, member)
    vectors = trainer.finish()
    return _Member(vectors, trainer.shifts(vectors), trainer.encoder.tower(), trainer.history)


def _joined(members: list[_Member]) -> _Member:
    """One whose scores are the mean of theirs, with the last one's losses."""
    if len(members) == 1:
        return members[0]
    vectors = np.hstack([member.vectors for member in members])
    vectors /= len(members) ** 0.5
    shifts = [member.shifts for member in members if member.shifts is not None]
    history = replace(members[-1].history, capped=any(each.history.capped for each in members))
    return _Member(vectors, joined_shifts(shifts) if shifts else None, None, history)


def _trained(
    model: NeuralModel,
    train: Interactions,
    targets: Targets | None,
    run: Run,
    epochs: int,
    seconds: float,
    member: int = 0,
) -> Trainer:
    """With `targets`, it is validated on them after each epoch."""
    from kinrec.neural.checkpoints import Checkpoint

    prepare = partial(_prepared, model, train, targets, member)
    validated_on = () if targets is None else (*train.histories[:2], *astuple(targets))
    identity = partial(_identity, model, epochs, validated_on)
    if (cluster := CLUSTER.get()) is not None:
        from kinrec.neural.ranks import trained_on_ranks

        return trained_on_ranks(cluster, prepare, identity, run, epochs, seconds)
    trainer, validate = prepare(run)
    trainer.run(epochs, seconds, Checkpoint(run.checkpoint, identity(trainer)), validate)
    return trainer


def _prepared(
    model: NeuralModel, train: Interactions, targets: Targets | None, member: int, run: Run
) -> tuple[Trainer, Validation | None]:
    from kinrec.neural.dense import is_fused
    from kinrec.neural.shortlists import DeviceScorer

    trainer = model.trainer(train, run, member)
    if targets is None:
        return trainer, None
    unscored, encoder = model.ranker(NoScorer(), train, run.seed), trainer.encoder

    # No new item is a target here, so they need no vectors of their own yet.
    def scorer(vectors: Tensor) -> Scorer:
        if not is_fused(vectors):
            return DeviceScorer.of(vectors, *trained_nodes(train), encoder.tower())
        return stored_scorer(train, all_vectors(train, vectors.numpy(), False), encoder.tower())

    def validate(vectors: Tensor) -> float:
        ranker = replace(unscored, scorer=scorer(vectors))
        return measure(ranker, train, targets, _METRIC_K).means[f"ndcg@{_METRIC_K}"]

    return trainer, validate


def _identity(
    model: NeuralModel, epochs: int, validated_on: tuple[np.ndarray, ...], trainer: Trainer
) -> str:
    """The name of a checkpoint: a digest of all that its weights depend on."""
    digest = hashlib.sha256(repr((version("kinrec"), model, trainer.seed, epochs)).encode())
    graph = trainer.encoder.graph
    arrays = [*graph.rows, *validated_on]
    if (tokens := graph.tokens) is not None:
        arrays += [tokens.indptr, tokens.indices, tokens.data, np.array(tokens.shape)]
    for array in arrays:
        digest.update(array.data)
    return f"{model.name}-{digest.hexdigest()[:16]}"


def _curve(histories: dict[str, History]) -> list[dict[str, Any]]:
    return [
        {"phase": phase, "epoch": epoch + 1, "loss": loss}
        | ({f"ndcg@{_METRIC_K}": history.figures[epoch]} if history.figures else {})
        for phase, history in histories.items()
        for epoch, loss in enumerate(history.losses)
    ]
