"""The command `tune`."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import kinrec
from kinrec.cli import describe
from kinrec.cli.comparing import Metric, SplitMethod
from kinrec.cli.options import (
    MODEL_NAMES,
    Device,
    Format,
    Length,
    LogPath,
    OutputFormat,
    Seed,
    Settings,
    Task,
    Threads,
    chosen_models,
    reads_a_log,
)
from kinrec.cli.output import check_model_output, note, print_json, read_log, write_tables

_INSTANT = 1e-6


@reads_a_log
def tune(
    log: LogPath,
    model: Annotated[str, Option(metavar="NAME", help=f"{MODEL_NAMES}.")] = "filterbank",
    minutes: Annotated[float, Option(metavar="N", help="The budget of the search.")] = 5,
    trials: Annotated[int | None, Option(metavar="N", help="The most trials to run.")] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="MODEL", help="Then fit on the whole log, and save."),
    ] = None,
    task: Task = None,
    settings: Settings = None,
    method: SplitMethod = None,
    metric: Metric = None,
    k: Length = 20,
    device: Device = "cpu",
    output_format: OutputFormat = None,
    seed: Seed = 0,
    threads: Threads = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Search a model's settings on a holdout. Those given in --set stay fixed."""
    started = time.monotonic()
    from kinrec.runtime.locking import locked
    from kinrec.tuning.search import MAX_TRIALS, check_budget

    (chosen,) = chosen_models([model], settings or [], task)
    trials = MAX_TRIALS if trials is None else trials
    check_budget(minutes, trials)
    if output is not None:
        check_model_output(output)
    fixed = [each.partition("=")[0].strip().lower().rpartition(".")[2] for each in settings or []]
    events = read_log(log, chosen.task, threads, reading)
    left = max(minutes - (time.monotonic() - started) / 60, _INSTANT)
    shared: dict[str, Any] = {"seed": seed, "threads": threads, "device": device}
    result = kinrec.tune(
        events,
        chosen,
        minutes=left,
        trials=trials,
        fixed=fixed,
        split=method,
        metric=metric,
        k=k,
        **shared,
    )
    if output_format is Format.json:
        print_json(result.to_dict())
    else:
        write_tables([result.trials], None, output_format)
    split = result.split
    holdout = (
        f"{describe.split_method(split)}, in evaluate's training part;"
        f" the search saw {split['search_users']:,} users"
    )
    facts = [("Holdout", holdout), ("Result", result.verdict), ("Use", result.flags)]
    note(*describe.as_lines(facts))
    if output is not None:
        fitted = result.model.fit(events, **shared)
        with locked(output):  # An update under way would put the old model back.
            fitted.save(output)
        note(*describe.as_lines([("Saved", f"{output}, fitted on the whole log")]))
