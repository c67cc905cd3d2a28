"""The commands `evaluate` and `split`."""

from collections.abc import Collection, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

import kinrec
from kinrec.cli import describe
from kinrec.cli.options import (
    MODEL_NAMES,
    Device,
    Effort,
    Format,
    Length,
    LogPath,
    OutputFormat,
    Rerank,
    Seed,
    Settings,
    Task,
    Threads,
    chosen_models,
    reads_a_log,
)
from kinrec.cli.output import note, print_json, read_log, write_tables
from kinrec.errors import KinrecError

WORSE = 3

SplitMethod = Annotated[
    str | None,
    Option("--split", metavar="time|random", help="How to split; lists by time if possible."),
]
Metric = Annotated[
    str | None, Option(metavar="NAME", help="What to go by: by default ndcg, or rmse for ratings.")
]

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
    model_file: Annotated[
        list[str] | None, Option(metavar="NAME=FILE", help="A saved model, scored as it is.")
    ] = None,
    lists: Annotated[
        list[str] | None, Option(metavar="NAME=FILE", help="Another system's lists or ratings.")
    ] = None,
    task: Task = None,
    method: SplitMethod = None,
    windows: Annotated[
        int | None, Option(metavar="N", help="Test on each of the last N tenths by time.")
    ] = None,
    effort: Effort = None,
    settings: Settings = None,
    k: Length = 20,
    rerank: Rerank = None,
    metric: Metric = None,
    fail_if_worse: Annotated[
        list[str] | None,
        Option(metavar="NEW:OLD", help=f"Exit with {WORSE} if NEW is significantly worse."),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page to decide by.")
    ] = None,
    differences: Annotated[
        bool, Option("--differences", help="Show every pair's interval and test.")
    ] = False,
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
    from kinrec.comparison.plan import labelled_models, task_of
    from kinrec.reading import spelled_as
    from kinrec.report.page import check_report
    from kinrec.tables.plots import check_plot

    if differences + by_degree + by_group > 1:
        raise KinrecError("Give one of --differences, --by-degree and --by-group, or --report.")
    if calibration is not None:
        check_plot(calibration)
    if report is not None:
        check_report(report)
    files, sources = _named("--model-file", model_file), _named("--lists", lists)
    saved = {label: kinrec.load(path) for label, path in files.items()}
    task = task or next(map(task_of, saved.values()), None)
    names = model or ["filterbank"] * (len(saved) + len(sources) < 2)
    if (settings or effort) and not names:
        raise KinrecError("--set and --effort are for a model to fit. Add --model.")
    fitted = {
        own.name: own
        for own in (chosen_models(names, settings or [], task, effort) if names else [])
    }
    if twice := fitted.keys() & saved.keys():
        raise KinrecError(f"The label {min(twice)} is given twice. Choose another.")
    labels, task = labelled_models(fitted | saved, task, sources)
    gates = [_gate(text, labels) for text in fail_if_worse or []]
    if task == "rating" and (by_group or calibration):
        raise KinrecError("--by-group and --calibration are for lists. Leave them out.")

    events, test_events = read_log(log, task, threads, reading), None
    if test is not None:
        parsing = {key: reading[key] for key in reading.keys() - _TRAINING_ONLY}
        parsing.setdefault("time_format", events.reading.date_order)
        with spelled_as(events):
            test_events = kinrec.read(test, threads=threads, **parsing)
        note(*describe.as_lines(describe.reading_facts(asdict(test_events.reading))))
    result = kinrec.evaluate(
        events,
        fitted | saved,
        task=task,
        test=test_events,
        split=method,
        windows=windows,
        lists=sources,
        metric=metric,
        k=k,
        rerank=rerank,
        seed=seed,
        threads=threads,
        device=device,
    )
    facts = describe.split_facts(result.split) + describe.outside_facts(result.outside)
    facts += describe.wilcoxon_facts(list(result.differences()))
    note(*describe.as_lines(facts + describe.calibration_facts(result.calibration)))
    if by_group:
        write_tables([result.by_group()], None, output_format)
    elif by_degree:
        write_tables([result.gains_by_degree(next(iter(labels)))], None, output_format)
    elif differences:
        write_tables([result.differences()], None, output_format)
    elif output_format is Format.json:
        print_json(result.to_dict())
    else:
        write_tables([result.table()], None, output_format)
    if report is not None:
        result.report(report)
        note(*describe.as_lines([("Report", str(report))]))
    if calibration is not None:
        result.plot_calibration(calibration)
    failed = {gate: result.is_worse(*gate) for gate in gates}
    note(*describe.as_lines(describe.gate_facts(failed)))
    if any(failed.values()):
        raise Exit(WORSE)


@reads_a_log
def split(
    log: LogPath,
    train: Annotated[Path, Option(metavar="FILE", help="For the training part: .csv, .parquet.")],
    test: Annotated[Path | None, Option(metavar="FILE", help="For the test part.")] = None,
    task: Task = None,
    method: SplitMethod = None,
    seed: Seed = 0,
    threads: Threads = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Write the parts that evaluate cuts a log into, to fit another system on."""
    from kinrec.tables.writers import check_output

    paths, task = [train] if test is None else [train, test], task or "ranking"
    for path in paths:
        check_output(path)
    if len({path.resolve() for path in (log, *paths)}) <= len(paths):
        raise KinrecError("The log, --train and --test must be different files.")
    tables = kinrec.split(read_log(log, task, threads, reading), task=task, split=method, seed=seed)
    for path, table in zip(paths, tables, strict=False):
        write_tables([table], path, None)
        note(*describe.as_lines([("Saved", f"{path}, {len(table):,} events")]))


def _named(flag: str, assignments: Iterable[str] | None) -> dict[str, str]:
    named: dict[str, str] = {}
    for assignment in assignments or ():
        label, _, path = assignment.partition("=")
        if not label or not path:
            raise KinrecError(f"{flag} is {assignment!r}; give NAME=FILE, with a name of your own.")
        if label in named:
            raise KinrecError(f"The label {label} is given twice. Choose another.")
        named[label] = path
    return named


def _gate(text: str, labels: Collection[str]) -> tuple[str, str]:
    pairs = {f"{new}:{old}": (new, old) for new in labels for old in labels if new != old}
    if text not in pairs:
        raise KinrecError(f"--fail-if-worse is {text!r}; give NEW:OLD, two of {', '.join(labels)}.")
    return pairs[text]
