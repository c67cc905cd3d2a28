"""The command `reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kinrec.cli.options import Device, Threads
from kinrec.cli.output import note
from kinrec.errors import KinrecError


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
    if paper == "lab":
        from kinrec.reproduce.lab import reproduce_lab

        report = reproduce_lab(data, output, device, threads, note)
    elif paper == "bgcf":
        from kinrec.reproduce.bgcf import reproduce_bgcf

        if data is None:
            raise KinrecError("Give the folder of the paper's splits in --data.")
        report = reproduce_bgcf(data, output, dataset, minutes, device, threads, note)
    else:
        raise KinrecError(f"There is no paper {paper!r} to reproduce. Choose bgcf or lab.")
    note(f"Wrote {report}")
