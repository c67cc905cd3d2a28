"""The command `fit`."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kinrec.cli import describe
from kinrec.cli.options import (
    MODEL_NAMES,
    Device,
    Effort,
    LogPath,
    Ray,
    Seed,
    Settings,
    Task,
    Threads,
    chosen_models,
    reads_a_log,
    takes_rules,
)
from kinrec.cli.output import check_model_output, note, read_log
from kinrec.errors import KinrecError


@reads_a_log
@takes_rules
def fit(
    log: LogPath,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    model: Annotated[str, Option(metavar="NAME", help=f"{MODEL_NAMES}.")] = "filterbank",
    task: Task = None,
    effort: Effort = None,
    settings: Settings = None,
    horizon: Annotated[
        str | None, Option(metavar="PERIOD", help="What probabilities refer to, such as 30d.")
    ] = None,
    device: Device = "cpu",
    checkpoint: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where a neural model saves and resumes.")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    ray: Ray = None,
    *,
    reading: dict[str, Any],
    rules: dict[str, Any],
) -> None:
    """Learn a model from a log, check it, and save it with any standing rules."""
    from kinrec.modelfile import is_model_file
    from kinrec.models.neural.model import NeuralModel
    from kinrec.recommending.rules import Catalogue, as_json
    from kinrec.runtime.cluster import use_cluster
    from kinrec.runtime.locking import locked
    from kinrec.runtime.run import Run

    started = time.monotonic()
    (chosen,) = chosen_models([model], settings or [], task, effort)
    Run(seed, device)  # Refuses an impossible one before the log is read.
    check_model_output(output)
    if is_model_file(log):
        raise KinrecError(f"{log} is a model. Give the log to learn from.")
    with use_cluster(ray):  # A missing cluster or GPU is refused before the log is read, too.
        if isinstance(chosen, NeuralModel):
            chosen.require_device(device)
    events = read_log(log, chosen.task, threads, reading)
    # Rules that cannot hold are refused before the fit.
    unknown = Catalogue(events.widened()).check_standing(as_json(rules)) if rules else ()
    note(*(f"The rules name an item that the log lacks: {item!r}" for item in unknown))
    recommender = chosen.fit(
        events,
        seed=seed,
        threads=threads,
        horizon=horizon,
        device=device,
        checkpoint=checkpoint,
        ray=ray,
    ).with_rules(**rules)
    with locked(output):  # An update that is running would write its own model over this one.
        recommender.save(output)
    saved = (
        f"{output}, {output.stat().st_size / 1e6:,.1f} MB, in {time.monotonic() - started:.1f} s"
    )
    note(*describe.as_lines([*describe.model_facts(recommender.summary), ("Saved", saved)]))
