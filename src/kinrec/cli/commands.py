"""The commands. They reach the library through `kinrec`, which imports it only on use."""

from typing import Annotated

import typer
from typer import Option

import kinrec
from kinrec.cli.asking import predict, recommend, similar
from kinrec.cli.comparing import evaluate, split
from kinrec.cli.fitting import fit
from kinrec.cli.generating import generate
from kinrec.cli.inspecting import inspect
from kinrec.cli.reproducing import reproduce
from kinrec.cli.serving import serve
from kinrec.cli.tuning import tune
from kinrec.cli.updating import update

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


for command in (
    fit,
    recommend,
    similar,
    predict,
    evaluate,
    split,
    tune,
    inspect,
    update,
    serve,
    reproduce,
    generate,
):
    app.command()(command)
