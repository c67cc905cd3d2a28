import csv
import io
import json

import numpy as np
import pytest
from pyarrow import parquet

from kinrec import Table
from kinrec.tables import writers

PLAIN = ["007", "-5", "@ann", 'a,"b"', "two\nlines", "电影", "100%s"]
FORMULAS = ["=1+1", " =A1", "+cmd|' /C calc'!A0", "@SUM(A1)", "-2+3"]


def table_of(items):
    return Table({"item": items, "score": np.full(len(items), 0.5, np.float32)})


STREAM = [table_of(PLAIN), table_of([]), table_of(FORMULAS)]


def test_csv_keeps_ordinary_ids_exact_and_defuses_formulas():
    file = io.BytesIO()
    assert writers.write_csv(STREAM, file) == len(FORMULAS)
    rows = list(csv.DictReader(io.StringIO(file.getvalue().decode(), newline="")))
    assert [row["item"] for row in rows] == PLAIN + [f"'{text}" for text in FORMULAS]


@pytest.mark.parametrize(
    ("write", "parse"),
    [
        (writers.write_json, json.loads),
        (writers.write_json_lines, lambda data: list(map(json.loads, data.splitlines()))),
        (writers.write_parquet, lambda data: parquet.read_table(io.BytesIO(data)).to_pylist()),
    ],
)
@pytest.mark.parametrize("stream", [STREAM, [table_of([])]])
def test_other_formats_are_exact(write, parse, stream):
    file = io.BytesIO()
    write(stream, file)
    assert parse(file.getvalue()) == list(Table.joined(stream))


def test_text_cannot_steer_a_terminal_or_a_page():
    table = table_of(["\x1b[2J<script>"])
    assert "\\x1b[2J" in repr(table)
    assert "&lt;script&gt;" in table._repr_html_()


def test_a_long_table_shows_its_start():
    assert repr(table_of(["a"] * 100)).endswith("... and 60 more rows")


def test_frames_keep_ids_as_text():
    assert table_of(PLAIN).to_pandas()["item"].tolist() == PLAIN
    assert table_of(PLAIN).to_polars()["item"].to_list() == PLAIN
