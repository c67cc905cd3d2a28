"""The commands that say what a log or a model holds, and that reproduce the papers."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import kinrec
from kinrec.cli import describe
from kinrec.cli.options import Device, Format, OutputFormat, Threads, reads_a_log
from kinrec.cli.output import note, print_json, write_tables
from kinrec.errors import KinrecError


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
