"""The command `generate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kinrec
from kinrec.cli.options import Seed
from kinrec.cli.output import note


def generate(
    shape: Annotated[
        str, Argument(metavar="paper|long", help="An app store, or a long catalogue.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="For three CSV files.")
    ],
    scale: Annotated[float, Option(metavar="X", help="Multiplies users, items and events.")] = 1,
    seed: Seed = 0,
) -> None:
    """Make up a realistic log with attributes, to try kinrec at scale."""
    tables = kinrec.generate(shape, scale, seed)
    tables.write(output)
    note(f"Wrote {len(tables.events):,} events, with items.csv and users.csv, to {output}")
