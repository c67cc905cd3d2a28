import numpy as np
import pytest

import kinrec
from kinrec.errors import KinrecError

DAY = 1611878400  # 2021-01-29 in UTC
MORNING = DAY + 7 * 3600 + 60


@pytest.fixture
def read_column(read_file):
    def read_cells(name, cells, **options):
        rows = "".join(f"u;i;{cell}\n" for cell in cells)
        return read_file(f"user;item;{name}\n{rows}", **options)

    return read_cells


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("2021-01-29", DAY),
        ("2021-01-29T07:01:00.25Z", MORNING + 0.25),
        ("2021-01-29 12:31:00+05:30", MORNING),
        ("2021/1/29 02:01 -0500", MORNING),
        ("29.01.21 7:01", MORNING),
        ("1/29/2021 7:01 PM", MORNING + 12 * 3600),
        ("January 29th, 2021 12:00 am", DAY),
        ("29-Jan-21", DAY),
        ("Fri, 29 Jan 2021 07:01:00 GMT", MORNING),
        ("29JAN2021:07:01:00", MORNING),
        ("Fri Jan 29 07:01:00 +0000 2021", MORNING),
        ("Fri Jan 29 2021 08:01:00 GMT+0100 (CET)", MORNING),
        ("2021年1月29日 7:01", MORNING),
        ("20210129T070100Z", MORNING),
        ("44225,25", DAY + 6 * 3600),
        ("1,611,878,400", DAY),
        ("20210129", DAY),
        ("20210129070100", MORNING),
        ("44225.25", DAY + 6 * 3600),
        *((MORNING * 1000**power, MORNING) for power in range(4)),
    ],
)
def test_time_spellings(read_column, cell, seconds):
    assert read_column("time", [cell]).times.tolist() == [seconds]


def test_one_row_settles_the_order_for_the_column_and_a_blank_is_counted(read_column):
    log = read_column("date", ["05-10-2020 03:31", "29-01-2021 07:01", ""])
    np.testing.assert_array_equal(log.times, [1601868660, MORNING, np.nan])
    assert "Events with no time in date: 1." in log.reading.notes


@pytest.mark.parametrize(
    ("cell", "time_format", "days"),
    [
        ("01/02/1970", "day-first", 31),
        ("01/02/1970", "month-first", 1),
        ("01021970", "day-first", 31),
        ("1970 day 005", "%Y day %j", 4),
        ("86400000", "ms", 1),
    ],
)
def test_time_format(read_column, cell, time_format, days):
    assert read_column("time", [cell], time_format=time_format).times.tolist() == [days * 86400]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2020", "05/10/2020"], "line 3: '05/10/2020'.*two dates"),
        (["29/01/2021", "01/29/2021"], "not a time"),
        (["2021-01-29", "2021-02-30"], "line 3: '2021-02-30'"),
        (["2021-01-29 07:61"], "line 2"),
        ([DAY, DAY, "soon"], "line 4: 'soon'"),
        ([DAY, DAY, DAY * 1000], "line 4"),
        ([DAY * 1000, DAY * 1000, DAY], "line 4"),
    ],
)
def test_bad_times_are_refused(read_column, cells, message):
    with pytest.raises(KinrecError, match=f"{message}.*--time-format"):
        read_column("time", cells)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12", "-2", "", "1e2"], [12, -2, np.nan, 100]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2\u00a0000"], [1234.5, 2000]),
        (["\u22122", "(3)", "4-"], [-2, -3, -4]),
        (["2 pcs", "\uff11\uff12", "NA", "NULL", "#N/A"], [2, 12, np.nan, np.nan, np.nan]),
    ],
)
def test_number_spellings(read_column, cells, values):
    np.testing.assert_array_equal(read_column("quantity", cells).values, values)


@pytest.mark.parametrize(("cell", "thousands"), [("1,234", "."), ("1.234", ",")])
def test_a_mark_before_three_digits_needs_the_option(read_column, cell, thousands):
    with pytest.raises(KinrecError, match=r"line 3.*--decimal"):
        read_column("quantity", ["5", cell])
    assert read_column("quantity", ["5", cell], decimal=thousands).values.tolist() == [5, 1234]


@pytest.mark.parametrize(("price", "quantity"), [("2,50", 1234), ("2.50", 1.234)])
def test_another_column_settles_the_mark(read_file, price, quantity):
    assert read_file(f"user;item;qty;price\nu;a;1.234;{price}\n").values.tolist() == [quantity]


def test_a_time_of_day_beside_the_date_is_added(read_file):
    log = read_file("user,item,Date,Time\nu,a,29/01/2021,7:01 AM\nu,b,29/01/2021,\n")
    assert log.times.tolist() == [MORNING, DAY]
    assert read_file("user,item,date,time\nu,a,2021-01-29,12.5\n").times.tolist() == [DAY]


@pytest.mark.parametrize("cell", ["01/02/2021", "2021/2/1", "Feb 1, 2021", "20210201", 1612137600])
def test_a_logs_order_of_day_and_month_suits_any_related_file(read_column, cell):
    order = read_column("date", ["29/01/2021"]).reading.date_order
    assert read_column("date", [cell], time_format=order).times.tolist() == [DAY + 3 * 86400]


def test_a_test_file_follows_the_logs_order_of_day_and_month(tmp_path):
    log, test = tmp_path / "log", tmp_path / "test"
    log.write_text("user,item,date\n1,a,29/01/2021\n2,b,30/01/2021\n")
    test.write_text("user,item,date\n1,b,01/02/2021\n")
    assert kinrec.evaluate(log, "popular", test=test).split["pairs"] == 1


@pytest.mark.parametrize("cell", ["inf", "1e999", "about 3", "1_000"])
def test_a_value_that_is_no_number_is_refused_with_its_line(read_file, cell):
    with pytest.raises(KinrecError, match=f"line 7: '{cell}' in qty"):
        read_file(f'Title\nuser,item,qty\n\nu,"two\nlines",1\n,left out,x\nu,b,{cell}\n')


@pytest.mark.parametrize(
    ("name", "cells", "options", "kind"),
    [
        ("Stars", [1, 1, 80], {}, "rating"),
        ("play_count", [3, 4, 5], {}, "count"),
        ("value", [3, 4.5, 5], {}, "rating"),
        ("value", [1, 1, 2, 5], {}, "count"),
        ("weight", [3, 400], {}, "count"),
        ("value", [3, 400], {"positive_from": 50}, "rating"),
        ("rating", [3, 4], {"value_kind": "count"}, "count"),
    ],
)
def test_value_kind(read_column, name, cells, options, kind):
    log = read_column(name, cells, **options)
    assert (log.value_kind, log.positive_from) == (kind, options.get("positive_from"))
    assert f"are {kind}s" in log.reading.notes[0]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([0, 0, 0, 1, 10], [np.nan, np.nan, np.nan, 1, 10]),
        ([0, 3, 5], [0, 3, 5]),
        ([0, 0, 1], [0, 0, 1]),
        ([0, 0], [0, 0]),
    ],
)
def test_zero_is_no_rating_only_where_it_is_most_of_a_scale_from_one(read_column, cells, values):
    np.testing.assert_array_equal(read_column("rating", cells).ratings, values)
