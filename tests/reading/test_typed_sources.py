import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from kinrec.errors import KinrecError
from kinrec.reading import read

FRAME = pd.DataFrame(
    {
        "CustomerID": [42.0, np.nan, 7.0],
        "StockCode": ["007", "a", "NA"],
        "Quantity": [2, 1, -1],
        "InvoiceDate": pd.to_datetime(["2021-01-29 07:01", "2021-01-30 00:00", None]),
    }
)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def frame_as_workbook():
    FRAME.to_excel(content := io.BytesIO(), index=False, startrow=2, startcol=1)
    return content.getvalue()


SOURCES = {
    "pandas": lambda: FRAME,
    "pandas index": lambda: FRAME.set_index("CustomerID"),
    "pandas objects": lambda: FRAME.astype(object),
    "pandas categories": lambda: FRAME.astype("category"),
    "polars": lambda: pl.from_pandas(FRAME, nan_to_null=False),
    "polars lazy": lambda: pl.from_pandas(FRAME).lazy(),
    "arrow": lambda: pa.table(FRAME),
    "arrow stream": lambda: pa.table(FRAME).to_reader(),
    "parquet": FRAME.to_parquet,
    "json lines": lambda: FRAME.to_json(orient="records", lines=True, date_format="iso"),
    "json array": lambda: FRAME.to_json(orient="records", date_format="iso"),
    "xlsx": frame_as_workbook,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_same_log(read_file, pairs, kind):
    source = SOURCES[kind]()
    log = read_file(source) if isinstance(source, str | bytes) else read(source)
    assert pairs(log) == [("42", "007"), ("7", "NA")]
    assert (log.values.tolist(), log.value_kind) == ([2, -1], "count")
    np.testing.assert_array_equal(log.times, [1611903660, np.nan])
    assert (log.reading.rows, log.reading.left_out) == (3, {"no user": 1})
    assert (log.users.dtype, log.items.dtype) == (np.int32, np.int32)


def test_a_number_and_its_text_are_one_id():
    log = read(pd.DataFrame({"user": [42, 42.0, "42", 4.5], "item": 2**63 - 1}))
    assert log.user_ids.tolist() == ["4.5", "42"]
    assert log.item_ids.tolist() == ["9223372036854775807"]


def test_a_log_is_returned_as_is():
    log = read(FRAME)
    assert read(log) is log


def test_polars_and_files_import_no_pandas(tmp_path):
    FRAME.to_parquet(tmp_path / "log")
    code = (
        "import sys, polars; from kinrec.reading import read\n"
        "print(len(read(sys.argv[1])), len(read(polars.read_parquet(sys.argv[1]))))\n"
        "print('pandas' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "log"], text=True)
    assert output.split() == ["2", "2", "False"]


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_sparse_matrices(pairs, form, kind):
    log = read(getattr(sparse, f"{form}_{kind}")(np.array([[0, 30, 1], [0, 0, 0], [2, 0, 0]])))
    assert dict(zip(pairs(log), log.values, strict=True)) == {
        ("0", "1"): 30,
        ("0", "2"): 1,
        ("2", "0"): 2,
    }


def test_the_sheet_with_a_log_is_found_and_two_need_a_choice(read_file, pairs):
    first, second = ([["user", "item"], [1, item]] for item in "ab")
    assert pairs(read_file(workbook(notes=[["Read me"]], sales=first))) == [("1", "a")]
    with pytest.raises(KinrecError, match=r"'spring', 'fall'.*--sheet"):
        read_file(workbook(spring=first, fall=second))
    assert pairs(read_file(workbook(spring=first, fall=second), sheet="FALL")) == [("1", "b")]


def test_a_csv_file_that_excel_kept_in_one_column(read_file, pairs):
    assert pairs(read_file(workbook(sales=[["user,item"], ["1,a"]]))) == [("1", "a")]


def test_a_point_in_a_cell_of_text_may_mark_thousands(read_file):
    header = ["user", "item", "qty"]
    assert read_file(workbook(sales=[header, [1, 2, 1.234]])).values.tolist() == [1.234]
    with pytest.raises(KinrecError, match="--decimal"):
        read_file(workbook(sales=[header, [1, 2, "1.234"]]))


def test_json_by_columns_is_refused(read_file):
    with pytest.raises(KinrecError, match="an object for each row"):
        read_file(FRAME.to_json(date_format="iso"))


def test_a_bad_cell_is_placed_by_the_sheets_row_number(read_file):
    with pytest.raises(KinrecError, match="line 4: 'many'"):
        read_file(workbook(sales=[[], [], ["user", "item", "qty"], [1, 2, "many"]]))


@pytest.mark.parametrize("kind", ["parquet", "json lines", "xlsx"])
def test_cut_off_files_are_refused(read_file, kind):
    with pytest.raises(KinrecError, match=r"cut.off"):
        read_file(SOURCES[kind]()[:-20])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([("u", "a")], "not a kind of log"),
        (FRAME.iloc[:0], "no rows"),
        (pl.DataFrame({"user": [1], "item": [[1, 2]]}), "holds lists"),
        (sparse.csr_array([[0, np.inf]]), r"entry \(0, 1\): 'inf'"),
    ],
)
def test_bad_tables_are_refused(source, message):
    with pytest.raises(KinrecError, match=message):
        read(source)
