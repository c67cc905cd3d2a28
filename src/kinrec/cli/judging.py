"""The commands that say what a log holds and how good a model is."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import kinrec
from kinrec.cli import describe
from kinrec.cli.options import (
    Device,
    Format,
    Length,
    LogPath,
    OutputFormat,
    Rerank,
    Seed,
    Settings,
    Threads,
    reads_a_log,
)
from kinrec.cli.output import note, print_json, write_tables
from kinrec.errors import KinrecError

if TYPE_CHECKING:
    pass

from kinrec.cli.options import MODEL_NAMES, Task, chosen_models
from kinrec.cli.output import read_log

# These shape the training part, and the test part follows it.
_TRAINING_ONLY = {
    "min_count",
    "positive_from",
    "items",
    "users",
    "attribute_kinds",
    "context_columns",
    "goal",
    "repeats",
}


@reads_a_log
def evaluate(
    log: LogPath,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="The events to find; else the log is split.")
    ] = None,
    model: Annotated[list[str] | None, Option(metavar="NAME", help=f"{MODEL_NAMES}.")] = None,
    task: Task = None,
    split: Annotated[
        str | None, Option(metavar="time|random", help="How to split; lists by time if possible.")
    ] = None,
    settings: Settings = None,
    k: Length = 20,
    rerank: Rerank = None,
    by_degree: Annotated[
        bool, Option("--by-degree", help="Show the first model's gains by users' degree.")
    ] = False,
    by_group: Annotated[
        bool, Option("--by-group", help="Show warm and cold users, cold items and LogLoss.")
    ] = False,
    calibration: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the probabilities' calibration: .png, .svg.")
    ] = None,
    device: Device = "cpu",
    output_format: OutputFormat = None,
    seed: Seed = 0,
    threads: Threads = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Compare models on held-out events, beside a baseline."""
    models = chosen_models(model or ["filterbank"], settings or [], task)
    if calibration is not None:
        from kinrec.tables.plots import check_plot

        check_plot(calibration)
    events, test_events = read_log(log, models[0].task, threads, reading), None
    if test is not None:
        parsing = {key: reading[key] for key in reading.keys() - _TRAINING_ONLY}
        test_events = kinrec.read(test, threads=threads, **parsing)
        note(*describe.as_lines(describe.reading_facts(asdict(test_events.reading))))
    result = kinrec.evaluate(
        events,
        models,
        test=test_events,
        split=split,
        k=k,
        rerank=rerank,
        seed=seed,
        threads=threads,
        device=device,
    )
    note(
        *describe.as_lines(
            describe.split_facts(result.split) + describe.wilcoxon_facts(result.lead())
        )
    )
    note(*describe.as_lines(describe.calibration_facts(result.calibration)))
    if calibration is not None:
        result.plot_calibration(calibration)
    if by_group:
        write_tables([result.by_group()], None, output_format)
    elif by_degree:
        write_tables([result.gains_by_degree(models[0].name)], None, output_format)
    elif output_format is Format.json:
        print_json(result.to_dict())
    else:
        write_tables([result.table()], None, output_format)


@reads_a_log
def inspect(
    path: Annotated[Path, Argument(metavar="LOG_OR_MODEL", help="A log or a model file.")],
    curve: Annotated[
        Path | None, Option(metavar="FILE", help="Draw a neural model's loss curve: .png, .svg.")
    ] = None,
    output_format: OutputFormat = None,
    threads: Threads = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Say what a log or a model file holds."""
    from kinrec.data.interactions import merge
    from kinrec.data.profile import profile
    from kinrec.modelfile import is_model_file
    from kinrec.tables.plots import plot_curve

    if is_model_file(path):
        summary = kinrec.load(path).summary
        facts = describe.log_facts(summary["log"], summary["task"]) + describe.model_facts(summary)
    else:
        summary = {"log": profile(merge(kinrec.read(path, threads=threads, **reading)))}
        facts = describe.log_facts(summary["log"])
    if curve is not None:
        if not summary.get("training"):
            raise KinrecError(f"{path} has no loss curve, as only a neural model does.")
        plot_curve(summary["training"]["curve"], curve)
    if output_format is Format.json:
        print_json(summary)
    else:
        headings, texts = map(list, zip(*facts, strict=True))
        write_tables([kinrec.Table({"fact": headings, "value": texts})], None, output_format)


def reproduce(
    paper: Annotated[str, Argument(metavar="bgcf|lab", help="What to reproduce.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="For runs and report.")
    ],
    data: Annotated[
        Path | None, Option(metavar="FOLDER", help="The data sets. The lab can download its own.")
    ] = None,
    dataset: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="beauty, cds or movies; by default all found."),
    ] = None,
    minutes: Annotated[float, Option(metavar="N", help="The limit for each run.")] = 20,
    device: Device = "cpu",
    threads: Threads = None,
) -> None:
    """Rebuild a paper's tables and figures. Run it again to go on where it stopped."""
    from kinrec.reproduce.bgcf import reproduce_bgcf

    if paper == "lab":
        from kinrec.reproduce.lab import reproduce_lab

        note(f"Wrote {reproduce_lab(data, output, device, threads, note)}")
        return
    if paper != "bgcf":
        raise KinrecError(f"There is no paper {paper!r} to reproduce. Choose bgcf or lab.")
    if data is None:
        raise KinrecError("Give the folder of the paper's splits in --data.")
    note(f"Wrote {reproduce_bgcf(data, output, dataset, minutes, device, threads, note)}")
