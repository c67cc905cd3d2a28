import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from kinrec.errors import KinrecError
from kinrec.reading import read, read_attributes

PRODUCTS = """code,name,tags,price,maker_id,launched,sale,shop,link
1,"Mug, Red",gift|home,2.50,7,2021-01-02,true,x,https://example.com/1
2,Tea,home,10,7,2021-03-04,false,x,https://example.com/2
3,Red pot,,,8,,true,x,https://example.com/3
42,,eco|gift,1.25,,1970-01-02,false,x,https://example.com/4
"""
EXPECTED = {
    "launched": ("number", [1609545600, 1614816000, None, 86400]),
    "maker_id": ("category", [["7"], ["7"], ["8"], []]),
    "name": ("text", [["mug", "red"], ["tea"], ["pot", "red"], []]),
    "price": ("number", [2.5, 10, None, 1.25]),
    "sale": ("category", [["true"], ["false"], ["true"], ["false"]]),
    "tags": ("list", [["gift", "home"], ["home"], [], ["eco", "gift"]]),
}
LOG = "user,item,title\nu,1,Old mug\nv,1,Old mug\nu,42,Spoon\nv,42,Spoon\nu,2,Tea\nu,9,Jar\n"


def contents(columns):
    def cells(column):
        if column.kind == "number":
            return [None if np.isnan(number) else number for number in column.numbers]
        rows = np.split(column.rows.entries, column.rows.offsets[1:-1])
        return [column.values.take(row) for row in rows]

    return {column.name: (column.kind, cells(column)) for column in columns}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table").write_bytes(text.encode())
        return tmp_path / "table"

    return save


def typed_frame():
    frame = pd.read_csv(io.StringIO(PRODUCTS), parse_dates=["launched"], dtype={"code": float})
    return frame.assign(tags=frame["tags"].str.split("|"))


def polars_frame():
    frame = pl.read_csv(PRODUCTS.encode(), try_parse_dates=True)
    return frame.with_columns(pl.col("tags").str.split("|"))


def write_sheet(path):
    pytest.importorskip("openpyxl")
    with path.open("wb") as file:
        pd.read_csv(io.StringIO(PRODUCTS), parse_dates=["launched"]).to_excel(file, index=False)


WRITERS = {
    "csv": lambda path: path.write_text(PRODUCTS),
    "reversed, with decimal commas": lambda path: (
        typed_frame().astype({"code": int})[::-1].to_csv(path, sep=";", decimal=",", index=False)
    ),
    "row numbers and NULL": lambda path: (
        typed_frame().astype({"code": int}).to_csv(path, sep="\t", na_rep="NULL")
    ),
    "units and a total": lambda path: path.write_text(
        PRODUCTS.replace("\n", "\n,,,EUR,,,,,\n", 1) + "Total,,,13.75,,,,,\n"
    ),
    "ids with a point": lambda path: typed_frame().to_csv(path, index=False),
    "parquet": lambda path: polars_frame().write_parquet(path),
    "json": lambda path: polars_frame().write_ndjson(path),
    "xlsx": write_sheet,
}


@pytest.mark.parametrize("form", [*WRITERS, typed_frame, polars_frame])
def test_every_format_gives_the_same_attributes(form, tmp_path):
    source = form() if callable(form) else tmp_path / "table"
    if not callable(form):
        WRITERS[form](source)
    table = read_attributes(source, "item")
    assert table.ids.tolist() == ["1", "2", "3", "42"]
    assert table.titles.tolist() == ["Mug, Red", "Tea", "Red pot", ""]
    assert list(contents(table.columns).items()) == list(EXPECTED.items())


@pytest.mark.parametrize("mark", [",", ";", "\t", "::"])
def test_without_a_header_the_first_text_is_the_title(saved, mark):
    text = "1,Toy Story,A|B|C|D|E,student,02139\n2,Big Fish,A|B,ID,94043\n3,Up,C,student,94043\n"
    table = read_attributes(saved(text.replace(",", mark)), "user")
    assert table.titles.tolist() == ["Toy Story", "Big Fish", "Up"]
    assert [column.kind for column in table.columns] == ["text", "list", "category", "category"]


def test_repeats_missing_values_and_dropped_columns_are_noted(saved):
    text = "size,id,serial\nx,NA,a1\nN/A,b,a2\n5,,a3\n7,NA,a4\n9,c,a5\n"
    table = read_attributes(saved(text), "user")
    assert table.ids.tolist() == ["NA", "b", "c"]
    assert contents(table.columns) == {"size": ("number", [7, None, 9])}
    assert table.notes[1:] == (
        "Rows without an id, which were left out: 1.",
        "Rows that a later row with the same id replaced: 1.",
        "Column serial was dropped, as nearly every row has its own code.",
        "Column size is a number, missing in 1 of the rows.",
    )


def test_a_stray_word_among_prices_is_missing_and_noted(saved):
    rows = "".join(f"{n},${n}.50\n" for n in range(10, 30))
    table = read_attributes(saved(f"id,price\n{rows}99,ask us\n"), "item")
    assert contents(table.columns)["price"][1][-2:] == [29.5, None]
    assert any("'ask us'" in note for note in table.notes)


def test_case_and_unicode_form_do_not_split_a_category(saved):
    text = "id,kind,title\n1,caf\xe9,A\u2122\n2,CAFE\u0301,1.0\n3,#REF!,NULL\n4,bar,b\n"
    table = read_attributes(saved(text), "item")
    assert contents(table.columns)["kind"][1] == [["caf\xe9"], ["caf\xe9"], [], ["bar"]]
    assert table.titles.tolist() == ["A\u2122", "1.0", "", "b"]


def test_half_a_character_in_a_list_stays_an_escape(saved):
    table = read_attributes(saved('id\ttags\n1\t["\\ud800"]\n2\t["a"]\n'), "item")
    assert contents(table.columns)["tags"][1] == [['"\\ud800"'], ["a"]]


def test_kinds_override(saved):
    kinds = {"Maker ID": "number", "tags": "category", "name": "none", "price": "text"}
    table = read_attributes(saved(PRODUCTS), "item", kinds=kinds)
    found = contents(table.columns)
    assert found["maker_id"] == ("number", [7, 7, 8, None])
    assert found["tags"][1][0] == ["gift|home"]
    assert (found["price"][0], "name" in found, table.titles[1]) == ("text", False, "Tea")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (PRODUCTS, {"kinds": {"colour": "text"}}, "'colour'.*name, tags"),
        (PRODUCTS, {"kinds": {"tags": "set"}}, "tags is 'set'"),
        (PRODUCTS, {"kinds": {"tags": "number"}}, "line 2.*is no number"),
        (PRODUCTS, {"id_column": "sku"}, "no column 'sku'.*id_column"),
        ("id;price\n1;1,234\n2;5\n", {}, "line 2.*--decimal"),
        ("id,born\n1,01/02/2000\n2,03/04/2001\n", {}, "line 2.*two dates"),
        ("id,a\n,1\n", {}, "no row has an id"),
    ],
)
def test_unclear_tables_are_refused(saved, text, options, message):
    with pytest.raises(KinrecError, match=message):
        read_attributes(saved(text), "item", **options)


def test_a_table_joins_a_log(read_file, saved):
    log = read_file(LOG, items=saved(PRODUCTS), attribute_kinds={"price": "none"})
    assert log.titles.tolist() == ["Mug, Red", "Tea", "Spoon", "Jar"]
    assert "price" not in contents(log.item_attributes.columns)
    assert [note[-3:] for note in log.reading.notes[-2:]] == [" 1.", " 1."]
    assert read(read_file(LOG), items=saved(PRODUCTS)).titles[0] == "Mug, Red"


def test_rare_items_do_not_come_back_as_new(read_file, saved):
    table = read_file(LOG, items=saved(PRODUCTS), min_count=2).item_attributes
    assert table.ids.tolist() == ["1", "3", "42"]
    assert table.titles.tolist() == ["Mug, Red", "Red pot", ""]
    assert contents(table.columns)["price"][1] == [2.5, None, 1.25]


def test_the_logs_own_name_for_ids_wins_and_no_shared_id_is_refused(read_file, saved):
    log = read_file(LOG, users=saved("id,user,age\n1,u,30\n2,w,40\n"))
    assert log.user_attributes.ids.tolist() == ["u", "w"]
    with pytest.raises(KinrecError, match=r"No id in --users.*'U'.*'u'"):
        read_file(LOG, users=saved("id,age\nU,30\n"))


def test_context_has_a_row_for_each_event(read_file):
    text = (
        "user,item,time,device,paid\nu,a,2021-01-01 23:10,app,1\n,a,2021-01-01,tv,2\n"
        "u,b,,NA,3\nv,b,2021-01-03 07:00,web,4.5\n"
    )
    assert read_file(text).context == ()
    log = read_file(text, context_columns=["device", "paid", "hour", "Weekday"])
    assert contents(log.context) == {
        "device": ("category", [["app"], [], ["web"]]),
        "paid": ("number", [1, 3, 4.5]),
        "hour": ("category", [["23"], [], ["07"]]),
        "weekday": ("category", [["Friday"], [], ["Sunday"]]),
    }
    with pytest.raises(KinrecError, match="hour needs times"):
        read_file(LOG, context_columns="hour")
    with pytest.raises(KinrecError, match=r"no column 'shop'.*--context-column"):
        read_file(LOG, context_columns=["shop"])
