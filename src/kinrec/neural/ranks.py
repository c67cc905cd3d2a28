"""Running the one trainer on every GPU or node of a cluster, through Ray Train."""

from __future__ import annotations

import io
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from kinrec.errors import KinrecError
from kinrec.neural.checkpoints import Checkpoint, read_state
from kinrec.neural.trainer import Trainer, Validation
from kinrec.runtime.cluster import RETRIES, Cluster, own_version, require_version
from kinrec.runtime.keeper import Keeper
from kinrec.runtime.progress import stage
from kinrec.runtime.run import Run, optional_package
from kinrec.runtime.threads import use_threads

_POLL_SECONDS = 0.5

# Makes the same trainer wherever it runs, and its validation if it has one.
Prepare = Callable[[Run], tuple[Trainer, Validation | None]]


def trained_on_ranks(
    cluster: Cluster,
    prepare: Prepare,
    identity: Callable[[Trainer], str],
    run: Run,
    epochs: int,
    seconds: float,
) -> Trainer:
    """A trainer on this process's CPU, in the state in which the ranks finished."""
    from ray import cloudpickle

    trainer, validate = prepare(replace(run, device="cpu"))
    with TemporaryDirectory(prefix="kinrec-", ignore_cleanup_errors=True) as scratch:
        checkpoint = Checkpoint(run.checkpoint or Path(scratch), identity(trainer))
        trainer.resume(checkpoint)
        if not trainer.is_finished(epochs, validate is not None):
            # As bytes, so that each rank has arrays of its own that it may write to.
            job = cloudpickle.dumps((prepare, run, epochs, seconds))
            scaling = scaling_for(cluster, run.device, trainer.batches.size)
            _train(cluster, job, scaling, checkpoint, scratch, epochs)
            trainer.resume(checkpoint)
    return trainer


def scaling_for(cluster: Cluster, device: str, batch_size: int) -> Any:
    """A rank for each GPU, or else for each node, with as many threads as the smallest has."""
    train = optional_package("ray.train", "Training on a cluster", install='"ray[train]"')
    if device != "cpu":
        return train.ScalingConfig(num_workers=min(cluster.num_gpus(), batch_size), use_gpu=True)
    cores = cluster.cores()
    return train.ScalingConfig(
        num_workers=min(len(cores), batch_size),
        resources_per_worker={"CPU": min(cores)},
        placement_strategy="SPREAD",
    )


def _train(
    cluster: Cluster, job: bytes, scaling: Any, checkpoint: Checkpoint, scratch: str, epochs: int
) -> None:
    import ray
    from ray.train import FailureConfig, RunConfig, TrainingFailedError
    from ray.train.torch import TorchTrainer

    assert checkpoint.path
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    keeper = ray.remote(num_cpus=0, label_selector=here)(Keeper).remote(checkpoint.path.resolve())
    try:
        with cluster.plain_errors(), stage("Training on the cluster", epochs) as advance:
            ranks = TorchTrainer(
                _run_rank,
                train_loop_config={
                    "cluster": cluster,
                    "version": own_version(),
                    "job": ray.put(job),
                    "keeper": keeper,
                    "interval": checkpoint.interval,
                    "threads": (scaling.resources_per_worker or {}).get("CPU"),
                },
                scaling_config=scaling,
                run_config=RunConfig(
                    storage_path=scratch,
                    failure_config=FailureConfig(
                        max_failures=RETRIES, controller_failure_limit=RETRIES
                    ),
                ),
            )
            outcome, shown, ended = _in_background(ranks.fit), 0, False
            while not ended:
                ended = bool(wait([outcome], _POLL_SECONDS).done)
                done = ray.get(keeper.epochs.remote())
                if done > shown:
                    advance(done - shown)
                    shown = done
            outcome.result()
    except TrainingFailedError as error:
        cause = next(iter(getattr(error, "worker_failures", {}).values()), None)
        raise cluster.failure(cause or getattr(error, "controller_failure", error)) from error
    finally:
        ray.kill(keeper)  # Ranks that still run end when they next turn to it.


def _in_background(work: Callable[[], Any]) -> Future[Any]:
    """On the main thread, Ray Train would turn Ctrl-C into an exit that looks like success."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def _run_rank(config: dict[str, Any]) -> None:
    import ray
    from ray.train.torch import get_device

    cluster, keeper = config["cluster"], config["keeper"]
    try:
        ray.get(keeper.epochs.remote())
    except ray.exceptions.RayError:  # A restart after a refusal, or with nobody waiting.
        return
    try:
        require_version(config["version"])
        with cluster.plain_errors(), use_threads(config["threads"]):
            prepare, run, epochs, seconds = ray.cloudpickle.loads(ray.get(config["job"]))
            trainer, validate = prepare(replace(run, device=str(get_device())))
            trainer.join_ranks()
            trainer.run(epochs, seconds, _KeptCheckpoint(keeper, config["interval"]), validate)
    except KinrecError as error:
        with suppress(ray.exceptions.RayActorError):
            ray.get(keeper.refuse.remote(str(error)))
        raise  # Or the other ranks would wait for this one.


class _KeptCheckpoint(Checkpoint):
    def __init__(self, keeper: Any, interval: float) -> None:
        super().__init__(None, "")
        self._keeper, self.interval = keeper, interval

    def load(self) -> dict[str, Any] | None:
        import ray

        content = ray.get(self._keeper.read.remote())
        return None if content is None else read_state(io.BytesIO(content))

    def save(self, state: dict[str, Any], finished: bool) -> None:
        import ray

        super().save(state, finished)
        ray.get(self._keeper.count.remote(len(state["history"]["losses"])))

    def _write(self, state: dict[str, Any]) -> None:
        import ray

        torch.save(state, file := io.BytesIO())
        ray.get(self._keeper.write.remote(file.getvalue()))
