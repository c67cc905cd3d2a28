import inspect
from pathlib import Path

import pytest
from typer import Typer

from kinrec.cli.options import reads_a_log
from kinrec.errors import KinrecError
from kinrec.reading import read


def keywords(arguments):
    app = Typer()

    @app.command()
    @reads_a_log
    def command(reading):
        found.update(reading)

    found = {}
    app(arguments.split(), standalone_mode=False)
    return found


def test_flags_become_keywords_of_read():
    found = keywords(
        "--items a.csv --users b.csv --attribute a=b=none --attribute 4=category --goal buy"
        " --context-column hour --context-column shop --repeats"
    )
    assert found == {
        "items": Path("a.csv"),
        "users": Path("b.csv"),
        "attribute_kinds": {"a=b": "none", "4": "category"},
        "goal": "buy",
        "context_columns": ["hour", "shop"],
        "repeats": True,
    }
    assert found.keys() < inspect.signature(read).parameters.keys()
    assert keywords("") == {}


def test_an_attribute_without_a_kind_is_refused():
    with pytest.raises(KinrecError, match="COLUMN=KIND"):
        keywords("--attribute price")
