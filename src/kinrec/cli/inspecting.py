"""The command `inspect`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import kinrec
from kinrec.cli import describe
from kinrec.cli.options import Format, OutputFormat, Threads, reads_a_log
from kinrec.cli.output import print_json, write_tables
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
