from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from kinrec.errors import KinrecError
from kinrec.reading import read, read_pairs


def test_every_row_is_a_pair_in_its_place(tmp_path, pairs):
    path = tmp_path / "pairs.csv"
    path.write_text("item,rating,user\nb,?,2\nb,?,2\n,,\na,,\n,5,1\n,5,\nitem,rating,user\n")
    found = read_pairs(path)
    assert pairs(found) == [("2", "b"), ("2", "b"), ("", "a"), ("1", ""), ("", "")]
    assert "Empty rows that were skipped: 1." in found.notes
    assert found.times is None


def test_a_test_file_without_a_header_gives_its_times(tmp_path, pairs):
    path = tmp_path / "u1.test"
    path.write_text("1\t6\t?\t887431973\n1\t10\t3\t875693118\n")
    found = read_pairs(path)
    assert pairs(found) == [("1", "6"), ("1", "10")]
    assert found.times.tolist() == [887431973, 875693118]


def test_units_and_totals_are_no_pairs(tmp_path, pairs):
    path = tmp_path / "pairs.csv"
    path.write_text("user,item\n-,\n17850.0,a\nTotal,1\n")
    assert pairs(read_pairs(path)) == [("17850", "a")]


def test_lists_frames_and_logs_agree(pairs):
    rows = [(42.0, "b", 1609459200), (7, "a", None)]
    frame = pd.DataFrame(rows, columns=["user", "item", "time"])
    for source in (rows, frame, read(frame), read_pairs(rows)):
        found = read_pairs(source)
        assert pairs(found) == [("42", "b"), ("7", "a")]
        np.testing.assert_equal(found.times, [1609459200, np.nan])
    assert pairs(read_pairs([(None, "nan"), (np.nan, 1)])) == [("", "nan"), ("", "1")]
    assert pairs(read_pairs([])) == []


@pytest.mark.parametrize(
    "time",
    [datetime(2021, 1, 1), date(2021, 1, 1), "2021-01-01T01:00+01:00", "1 Jan 2021", 1609459200000],
)
def test_a_listed_time_is_read_like_a_files(time):
    assert read_pairs([(1, 2, time)]).times.tolist() == [1609459200]


def test_a_plain_list_needs_no_database(monkeypatch):
    monkeypatch.delattr("duckdb.connect")
    assert len(read_pairs([(1, 2, "2021-01-01"), (1, 3, 1609459200), (1, 4)]).users) == 3


@pytest.mark.parametrize("rows", [[(1, 2), "ab"], [(1, 2), (1,)], [(1, 2), (1, 2, "soon")]])
def test_a_bad_entry_is_refused_with_its_place(rows):
    with pytest.raises(KinrecError, match="entry 2"):
        read_pairs(rows)
