"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from kinrec.errors import KinrecError

if TYPE_CHECKING:
    from kinrec.models import Method

MODEL_NAMES = (
    "filterbank, als, ease, itemknn, popular; with PyTorch also bgcf, base, bpr, neumf, gcmc,"
    " pinsage, pinsage-lstm, ngcf, lightgcn. For ratings: filterbank, bias; with PyTorch also"
    " graph-filter, gnn, gcmc"
)


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def _as_utf8(text: str) -> str:
    """Under the C locale Python leaves an argument's bytes undecoded, and ids are UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def id_option(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, parser=_as_utf8)


ItemId = Annotated[str, Argument(metavar="ITEM", help="An item of the log.", parser=_as_utf8)]
LogPath = Annotated[Path, Argument(metavar="LOG", help="CSV, TSV, Parquet, JSON Lines or xlsx.")]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A file from kinrec fit.")]
Length = Annotated[int, Option("-k", metavar="N", help="The length of each list.")]
Task = Annotated[
    str | None, Option(metavar="ranking|rating", help="Make lists, or predict ratings.")
]
Effort = Annotated[
    str | None,
    Option(metavar="normal|high", help="high: a better filterbank, in up to 10 times the time."),
]
Column = Annotated[str | None, Option(metavar="COLUMN", help="A name, or a position from 1.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Threads = Annotated[int | None, Option(metavar="N", help="By default, every core allowed.")]
Device = Annotated[str, Option(metavar="cpu|cuda", help="Where a neural model trains.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="A Ray cluster to run on: HOST:PORT.")]
Rerank = Annotated[
    int | None, Option(metavar="N", help="Keep the k least popular of the N best items.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="One of the model's settings.")
]
OutputFormat = Annotated[
    Format | None, Option("--format", help="By default, a table on a terminal and CSV in a pipe.")
]
OutputPath = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="A .csv, .parquet or .jsonl file.")
]

# The keywords of `kinrec.read`: their type, placeholder and help. A list's flag can be repeated.
_READING: dict[str, tuple[Any, str, str]] = {
    "user_column": (str, "COLUMN", "A name, or a position from 1."),
    "item_column": (str, "COLUMN", "A name, or a position from 1."),
    "time_column": (str, "COLUMN", "A name, a position, or none."),
    "value_column": (str, "COLUMN", "Counts or ratings: a name, a position, or none."),
    "title_column": (str, "COLUMN", "A name, a position, or none."),
    "order_column": (str, "COLUMN", "A name, a position, or none."),
    "event_column": (str, "COLUMN", "A name, a position, or none."),
    "context_columns": (list[str], "COLUMN", "A further column to use, or hour or weekday."),
    "items": (Path, "FILE", "A table of the items' attributes."),
    "users": (Path, "FILE", "A table of the users' attributes."),
    "attribute_kinds": (list[str], "COLUMN=KIND", "category, list, number, text or none."),
    "goal": (str, "TYPE", "The type of event to predict; by default, buying."),
    "repeats": (bool, "", "Also recommend what a user has taken before."),
    "value_kind": (str, "count|rating", "What the values are."),
    "positive_from": (float, "RATING", "The lowest positive rating; by default the midpoint."),
    "zero": (str, "rating|unrated", "What a rating of 0 is."),
    "min_count": (int, "N", "Keep users and items with at least N events."),
    "time_format": (str, "FORMAT", "day-first, month-first, s, ms, or a pattern like %d/%m/%Y."),
    "layout": (str, "table|adjacency", "How a text file is laid out."),
    "encoding": (str, "NAME", "A text file's encoding, such as cp1251."),
    "decimal": (str, "MARK", "The values' decimal mark."),
    "sheet": (str, "SHEET", "A workbook's sheet, by name or position."),
}
_SINGULAR_FLAGS = {"context_columns": "--context-column", "attribute_kinds": "--attribute"}


def _kinds_by_column(assignments: list[str]) -> dict[str, str]:
    parts = [_as_utf8(assignment).rpartition("=") for assignment in assignments]
    for column, _, kind in parts:
        if not column:
            raise KinrecError(f"--attribute is {kind!r}; give COLUMN=KIND, such as zip=category.")
    return {column: kind for column, _, kind in parts}


def reads_a_log(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reader's flags, and hand it those that were used as `reading`."""
    flags = {}
    for name, (kind, metavar, text) in _READING.items():
        flag = _SINGULAR_FLAGS.get(name, "--" + name.replace("_", "-"))
        flags[name] = Annotated[kind | None, Option(flag, metavar=metavar, help=text)]
    return _gathering(command, "reading", flags, {"attribute_kinds": _kinds_by_column})


def _gathering(
    command: Callable[..., None],
    keyword: str,
    flags: Mapping[str, Any],
    parsers: Mapping[str, Callable[[Any], Any]],
) -> Callable[..., None]:
    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in flags}
        used = {name: value for name, value in values.items() if value not in (None, [])}
        parsed = {name: parse(used[name]) for name, parse in parsers.items() if name in used}
        command(**arguments, **{keyword: used | parsed})

    own = [each for each in inspect.signature(command).parameters.values() if each.name != keyword]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in flags.items()
    ]
    vars(gathered)["__signature__"] = inspect.Signature(own + added)
    gathered.__annotations__ = {each.name: each.annotation for each in own + added}
    return gathered


def chosen_models(
    names: list[str], assignments: list[str], task: str | None, effort: str | None = None
) -> "list[Method]":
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
            settings[name][key] = value.strip()
    task = task or as_model(names[0]).task
    if effort is not None:
        if "filterbank" not in settings or task != "ranking":
            raise KinrecError("--effort is for ranking with the model filterbank. Leave it out.")
        settings["filterbank"]["effort"] = effort
    return [as_model(name, own, task) for name, own in settings.items()]


def _caps(assignments: list[str]) -> dict[str, int]:
    parts = [assignment.rpartition("=") for assignment in assignments]
    for column, _, count in parts:
        if not column or not count.strip().isdecimal() or len(count) > 20:
            raise KinrecError("--at-most takes ATTRIBUTE=N, such as brand=2.")
    return {column: int(count) for column, _, count in parts}


def takes_rules(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the rules' flags, and hand it those that were used as `rules`."""
    flags = {
        "exclude": Annotated[list[str] | None, id_option("ITEM", "An item to leave out.")],
        "only": Annotated[list[str] | None, id_option("ITEM", "An item to choose among.")],
        "where": Annotated[
            list[str] | None, id_option("CONDITION", "Such as brand=acme or price<9.")
        ],
        "at_most": Annotated[
            list[str] | None, id_option("ATTRIBUTE=N", "Items that may share a value.")
        ],
        "sold_within": Annotated[
            str | None, Option(metavar="PERIOD", help="Only items sold in, say, 90d.")
        ],
        "rerank": Rerank,
    }
    return _gathering(command, "rules", flags, {"at_most": _caps})
