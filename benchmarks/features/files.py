"""Each format that is read or written, beside pandas."""

import os
import pickle
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array

import kinrec
from benchmarks.features.inputs import Case, Input
from benchmarks.peers import K
from kinrec.tables.writers import write_file

_SHEET_ROWS = 20_000


def reading(own: Input) -> Iterator[Case]:
    """Both sides end with ids that are numbered."""
    frame, relation = own.frame, duckdb.from_df(own.frame)

    def case(kind: str, source: object, read: Callable, small_only: bool = False) -> Case:
        def theirs() -> list:
            table = read(source)
            return [pd.factorize(table.iloc[:, column], sort=True) for column in (0, 1)]

        return Case(f"Read {kind}", "pandas", partial(kinrec.read, source), theirs, 1, small_only)

    yield case("CSV", own.csv, pd.read_csv)
    relation.write_csv(str(path := own.folder / "ratings.tsv.gz"), sep="\t")
    yield case("TSV in gzip", path, partial(pd.read_csv, sep="\t"))
    (path := own.folder / "ratings.dat").write_bytes(
        own.csv.read_bytes().partition(b"\n")[2].replace(b",", b"::")
    )
    yield case("`::`", path, lambda path: pd.read_csv(path, sep=":", header=None).iloc[:, ::2])
    frame.to_json(path := own.folder / "ratings.jsonl", orient="records", lines=True)
    yield case("JSON Lines", path, partial(pd.read_json, lines=True))
    frame.to_parquet(path := own.folder / "ratings.parquet")
    yield case("Parquet", path, pd.read_parquet)
    frame[:_SHEET_ROWS].to_excel(path := own.folder / "ratings.xlsx", index=False)
    yield case(f"xlsx, {_SHEET_ROWS:,} rows", path, partial(pd.read_excel, engine="calamine"), True)
    lists = frame.groupby("userId")["movieId"].agg(lambda items: " ".join(map(str, items)))
    (path := own.folder / "lists.txt").write_text(
        "".join(f"{user} {items}\n" for user, items in lists.items())
    )
    yield case("an adjacency list", path, _read_lists)
    yield case("a data frame", frame, lambda frame: frame)
    matrix = csr_array((frame["rating"], (frame["userId"], frame["movieId"])))
    yield case(
        "a SciPy matrix", matrix, lambda it: pd.DataFrame(np.transpose(coo_array(it).coords))
    )


def writing(own: Input) -> Iterator[Case]:
    model = own.fitted["filterbank"]
    tables = list(model.recommend_all(K))
    table = kinrec.Table.joined(tables)
    frame = table.to_pandas()
    for kind, suffix, write in (
        ("CSV", "csv", partial(frame.to_csv, index=False)),
        ("JSON Lines", "jsonl", partial(frame.to_json, orient="records", lines=True)),
        ("Parquet", "parquet", frame.to_parquet),
    ):
        path = own.folder / f"lists.{suffix}"
        ours, theirs = partial(write_file, tables, path), partial(_durably, write, path)
        yield Case(f"Write all lists as {kind}", "pandas", ours, theirs)
    yield Case("Show all lists as text", "pandas", table.to_text, frame.to_string)

    path, pickled = own.folder / "saved.kinrec", own.folder / "model.pickle"
    dump = partial(_durably, lambda path: path.write_bytes(pickle.dumps(model, 5)), pickled)
    yield Case("Save the default model", "pickle", partial(model.save, path), dump)
    yield Case(
        "Load it", "pickle", partial(kinrec.load, path), lambda: pickle.loads(pickled.read_bytes())
    )


def _read_lists(path: Path) -> pd.DataFrame:
    lines = map(str.split, path.read_text().splitlines())
    return pd.DataFrame([(user, item) for user, *items in lines for item in items])


def _durably(write: Callable[[Path], object], path: Path) -> None:
    """kinrec waits for the disk, so the peer does too."""
    write(path)
    with path.open("r+b") as file:
        os.fsync(file.fileno())
