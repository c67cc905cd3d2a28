"""The commands that ask a model file."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import kinrec
from kinrec.cli.options import (
    Column,
    ItemId,
    Length,
    ModelPath,
    OutputFormat,
    OutputPath,
    Ray,
    Threads,
    id_option,
    takes_rules,
)
from kinrec.cli.output import note, write_tables
from kinrec.errors import KinrecError


@takes_rules
def recommend(
    model: ModelPath,
    user: Annotated[list[str] | None, id_option("ID", "A user of the log.")] = None,
    history: Annotated[
        list[str] | None, id_option("ITEM", "An item taken just now, or ITEM=RATING.")
    ] = None,
    everyone: Annotated[bool, Option("--all", help="Every user; -o may name a folder.")] = False,
    k: Annotated[
        int | None, Option("-k", metavar="N", help="The length of each list; by default 10.")
    ] = None,
    basket: Annotated[bool, Option(help="With orders, take --history alone as a basket.")] = True,
    candidate: Annotated[list[str] | None, id_option("ITEM", "An item to put in order.")] = None,
    explain: Annotated[bool, Option("--explain", help="Name the items that count most.")] = False,
    spread: Annotated[bool, Option("--spread", help="Add each score's uncertainty.")] = False,
    explore: Annotated[bool, Option("--explore", help="Rank under one drawn graph.")] = False,
    seed: Annotated[int | None, Option(metavar="N", help="The graph that --explore takes.")] = None,
    output: OutputPath = None,
    output_format: OutputFormat = None,
    threads: Threads = None,
    ray: Ray = None,
    *,
    rules: dict[str, Any],
) -> None:
    """List the best items for users or a history."""
    if everyone == bool(user or history) or (everyone and candidate):
        raise KinrecError(
            "Say who the lists are for with --user, --history or both, or with --all."
        )
    # Ray reports a lost node on standard output, where it would end up among the lists.
    if ray is not None and (output is None or not everyone):
        raise KinrecError("--ray is for writing all lists. Give --all and -o, or leave it out.")
    recommender = _load(model, output)
    drawn = seed if explore and seed is not None else explore
    options: dict[str, Any] = {"explain": explain, "spread": spread, "explore": drawn, **rules}
    options["threads"] = threads
    if everyone:
        options |= {"k": 10 if k is None else k, "ray": ray}
        if output is not None and (output.is_dir() or not output.suffix):
            if output_format is not None:
                raise KinrecError("A folder after -o holds Parquet files, so leave out --format.")
            unknown = recommender.write_all(output, **options)
            note(*(f"The rules name an item that the model lacks: {item!r}" for item in unknown))
        else:
            write_tables(recommender.recommend_all(**options), output, output_format)
    else:
        taken = _as_history(recommender, history) if history else None
        options |= {"history": taken, "basket": basket, "candidates": candidate or None}
        write_tables([recommender.recommend(user or None, k, **options)], output, output_format)


@takes_rules
def similar(
    model: ModelPath,
    item: ItemId,
    k: Length = 10,
    together: Annotated[bool, Option("--together", help="Those bought together with it.")] = False,
    output: OutputPath = None,
    output_format: OutputFormat = None,
    *,
    rules: dict[str, Any],
) -> None:
    """List the items most like one item."""
    table = _load(model, output).similar(item, k, together=together, **rules)
    write_tables([table], output, output_format)


def predict(
    model: ModelPath,
    pairs: Annotated[Path, Argument(metavar="PAIRS", help="A user and an item in each row.")],
    history: Annotated[
        Path | None, Option(metavar="FILE", help="Ratings that the model has not seen.")
    ] = None,
    user_column: Column = None,
    item_column: Column = None,
    time_column: Column = None,
    time_format: Annotated[str | None, Option(metavar="FORMAT", help="As for a log.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="As for a log.")] = None,
    sheet: Annotated[str | None, Option("--sheet", metavar="SHEET", help="As for a log.")] = None,
    output: OutputPath = None,
    output_format: OutputFormat = None,
    threads: Threads = None,
) -> None:
    """Predict the rating of each pair, with an 80% interval."""
    from kinrec.data.log import Reading
    from kinrec.reading import spelled_as

    recommender = _load(model, output)
    inputs = [path for path in (pairs, history) if path is not None and path.exists()]
    if output is not None and output.exists() and any(map(output.samefile, inputs)):
        raise KinrecError(f"{output} is an input too. Choose another name after -o.")
    fitted = Reading(time_format=recommender.summary["log"]["time_format"])
    time_format = time_format or fitted.date_order
    parsing: dict[str, Any] = {"time_format": time_format, "encoding": encoding, "threads": threads}
    columns: dict[str, Any] = {
        "user_column": user_column,
        "item_column": item_column,
        "time_column": time_column,
    }
    with spelled_as(recommender.log):
        asked = kinrec.read_pairs(pairs, sheet=sheet, **columns, **parsing)
        ratings = None if history is None else kinrec.read(history, **parsing)
    note(*asked.notes)
    table = recommender.predict(asked, history=ratings, threads=threads)
    write_tables([table], output, output_format)


def _as_history(recommender: "kinrec.Recommender", texts: list[str]) -> Any:
    """For a rating model, ITEM=RATING is a rating, and an item alone has the top one."""
    if recommender.summary["task"] != "rating":
        return texts
    ratings = {}
    for text, index in zip(texts, recommender.item_ids.find(texts), strict=True):
        item, equals, rating = text.rpartition("=")
        if index >= 0 or not equals:
            item, rating = text, recommender.summary["log"]["scale"][1]
        try:
            ratings[item] = float(rating)
        except ValueError:
            raise KinrecError(f"--history {text} has no number after =.") from None
    return ratings


def _load(model: Path, output: Path | None) -> "kinrec.Recommender":
    recommender = kinrec.load(model)
    if (
        output is not None
        and output.exists()
        and output.name == recommender.summary["log"]["source"]
    ):
        raise KinrecError(f"{output} is named as the model's log. Choose another name after -o.")
    return recommender
