"""The commands. They reach the library through `kinrec`, which imports it only on use."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import kinrec
from kinrec.cli import describe
from kinrec.cli.options import (
    Device,
    Exclude,
    Format,
    ItemId,
    Length,
    LogPath,
    ModelPath,
    Only,
    OutputFormat,
    OutputPath,
    Rerank,
    Seed,
    Settings,
    Threads,
    id_option,
    reads_a_log,
)
from kinrec.cli.output import note, print_json, write_tables
from kinrec.errors import KinrecError

if TYPE_CHECKING:
    from kinrec.models import Model

_MODEL_NAMES = (
    "filterbank, als, ease, itemknn, popular; with PyTorch also bgcf, base, bpr, neumf, gcmc,"
    " pinsage, pinsage-lstm, ngcf, lightgcn"
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"kinrec {kinrec.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Recommendations from an interaction log. Repeat a flag to give several values."""


@app.command()
@reads_a_log
def fit(
    log: LogPath,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    model: Annotated[str, Option(metavar="NAME", help=f"{_MODEL_NAMES}.")] = "filterbank",
    settings: Settings = None,
    device: Device = "cpu",
    checkpoint: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where a neural model saves and resumes.")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Learn a model from a log, check it, and save it."""
    from kinrec.modelfile import is_model_file
    from kinrec.runtime.files import check_writable
    from kinrec.runtime.run import Run

    started = time.monotonic()
    (chosen,) = _models([model], settings or [])
    Run(seed, device)  # Refuses an impossible one before the log is read.
    check_writable(output)
    if output.exists() and output.stat().st_size and not is_model_file(output):
        raise KinrecError(f"{output} exists and is not a model. Choose another name after -o.")
    if is_model_file(log):
        raise KinrecError(f"{log} is a model. Give the log to learn from.")
    events = kinrec.read(log, threads=threads, **reading)
    note(*describe.as_lines(describe.log_facts(_profile(events))))
    recommender = chosen.fit(
        events, seed=seed, threads=threads, device=device, checkpoint=checkpoint
    )
    recommender.save(output)
    saved = (
        f"{output}, {output.stat().st_size / 1e6:,.1f} MB, in {time.monotonic() - started:.1f} s"
    )
    note(*describe.as_lines([*describe.model_facts(recommender.summary), ("Saved", saved)]))


@app.command()
def recommend(
    model: ModelPath,
    user: Annotated[list[str] | None, id_option("ID", "A user of the log.")] = None,
    history: Annotated[list[str] | None, id_option("ITEM", "An item that a new user took.")] = None,
    everyone: Annotated[bool, Option("--all", help="Every user of the log.")] = False,
    k: Length = 10,
    exclude: Exclude = None,
    only: Only = None,
    rerank: Rerank = None,
    output: OutputPath = None,
    output_format: OutputFormat = None,
    threads: Threads = None,
) -> None:
    """List the best unseen items for users or a history."""
    if [bool(user), bool(history), everyone].count(True) != 1:
        raise KinrecError("Say who the lists are for with one of --user, --history and --all.")
    recommender = _load(model, output)
    rules: dict[str, Any] = {
        "exclude": exclude or None,
        "only": only or None,
        "rerank": rerank,
        "threads": threads,
    }
    if everyone:
        write_tables(recommender.recommend_all(k, **rules), output, output_format)
    else:
        table = recommender.recommend(user or None, k, history=history or None, **rules)
        write_tables([table], output, output_format)


@app.command()
def similar(
    model: ModelPath,
    item: ItemId,
    k: Length = 10,
    exclude: Exclude = None,
    only: Only = None,
    output: OutputPath = None,
    output_format: OutputFormat = None,
) -> None:
    """List the items most like one item."""
    table = _load(model, output).similar(item, k, exclude=exclude or None, only=only or None)
    write_tables([table], output, output_format)


@app.command()
@reads_a_log
def evaluate(
    log: LogPath,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="The events to find; else the log is split.")
    ] = None,
    model: Annotated[list[str] | None, Option(metavar="NAME", help=f"{_MODEL_NAMES}.")] = None,
    settings: Settings = None,
    k: Length = 20,
    rerank: Rerank = None,
    by_degree: Annotated[
        bool, Option("--by-degree", help="Show the first model's gains by users' degree.")
    ] = False,
    device: Device = "cpu",
    output_format: OutputFormat = None,
    seed: Seed = 0,
    threads: Threads = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Compare models on held-out events, beside popular."""
    models = _models(model or ["filterbank"], settings or [])
    events, test_events = kinrec.read(log, threads=threads, **reading), None
    note(*describe.as_lines(describe.log_facts(_profile(events))))
    if test is not None:
        # These two shape the training part, and the test part follows it.
        parsing = {key: reading[key] for key in reading.keys() - {"min_count", "positive_from"}}
        test_events = kinrec.read(test, threads=threads, **parsing)
        note(*describe.as_lines(describe.reading_facts(asdict(test_events.reading))))
    result = kinrec.evaluate(
        events,
        models,
        test=test_events,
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
    if by_degree:
        write_tables([result.gains_by_degree(models[0].name)], None, output_format)
    elif output_format is Format.json:
        print_json(result.to_dict())
    else:
        write_tables([result.table()], None, output_format)


@app.command()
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
    from kinrec.modelfile import is_model_file
    from kinrec.tables.plots import plot_curve

    if is_model_file(path):
        summary = kinrec.load(path).summary
        facts = describe.log_facts(summary["log"]) + describe.model_facts(summary)
    else:
        summary = {"log": _profile(kinrec.read(path, threads=threads, **reading))}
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


@app.command()
def reproduce(
    paper: Annotated[str, Argument(metavar="bgcf", help="The paper to reproduce.")],
    data: Annotated[Path, Option(metavar="FOLDER", help="Holds a folder for each data set.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="For runs and report.")
    ],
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

    if paper != "bgcf":
        raise KinrecError(f"There is no paper {paper!r} to reproduce. Choose bgcf.")
    note(f"Wrote {reproduce_bgcf(data, output, dataset, minutes, device, threads, note)}")


def _load(model: Path, output: Path | None) -> "kinrec.Recommender":
    recommender = kinrec.load(model)
    if (
        output is not None
        and output.exists()
        and output.name == recommender.summary["log"]["source"]
    ):
        raise KinrecError(f"{output} is named as the model's log. Choose another name after -o.")
    return recommender


def _profile(log: "kinrec.Log") -> dict[str, Any]:
    from kinrec.data.interactions import merge
    from kinrec.data.profile import profile

    return profile(merge(log))


def _models(names: list[str], assignments: list[str]) -> "list[Model]":
    """Build the named models. KEY=VALUE is for every one of them, MODEL.KEY=VALUE for one."""
    from kinrec.models import as_model

    settings: dict[str, dict[str, str]] = {name.lower(): {} for name in names}
    for assignment in assignments:
        target, equals, value = assignment.partition("=")
        owner, _, key = target.strip().lower().rpartition(".")
        if not equals:
            raise KinrecError(f"--set {assignment} has no value; write --set KEY=VALUE.")
        if owner and owner not in settings:
            raise KinrecError(f"--set {assignment} is for a model not asked for; add --model.")
        for name in [owner] if owner else settings:
            settings[name][key] = value
    return [as_model(name, own) for name, own in settings.items()]
