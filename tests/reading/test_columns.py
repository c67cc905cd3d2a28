from collections import Counter

import numpy as np
import pandas as pd
import pytest

from kinrec.errors import KinrecError
from kinrec.reading import read

SHOP = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,event
1,a,damaged,1,2021-01-01,2.5,u1,2
2,a,Mug,1,2021-01-02,2.5,u2,2
3,a,Mug,1,2021-01-03,2.5,u1,2
3,b,,1,2021-01-03,9,u1,2
"""


def test_usual_names_and_the_most_frequent_title(read_file):
    log = read_file(SHOP)
    assert log.reading.columns == {
        "user": "CustomerID",
        "item": "StockCode",
        "time": "InvoiceDate",
        "value": "Quantity",
        "title": "Description",
        "order": "InvoiceNo",
        "event": "event",
    }
    assert log.titles.tolist() == ["Mug", ""]


def test_options_take_a_name_a_position_or_none(read_file):
    log = read_file(SHOP, user_column="invoiceno", value_column="6", time_column="None")
    assert log.user_ids.tolist() == ["1", "2", "3"]
    assert (log.values.tolist(), log.times) == ([2.5, 2.5, 2.5, 9], None)
    assert "order" not in log.reading.columns


def test_names_with_quotes_are_only_names(read_file, pairs):
    log = read_file('o\'clock,"a""; --"\nx,y\n', user_column="o'clock", item_column='a"; --')
    assert pairs(log) == [("x", "y")]


@pytest.mark.parametrize("text", ["1,2,5,881250949\n", "1,2,1997-12-04 15:55:49,5\n"])
def test_without_a_header_a_value_and_a_time_come_in_either_order(read_file, text):
    log = read_file(text)
    assert (log.values.tolist(), log.times.tolist()) == ([5], [881250949])


def test_a_first_row_of_words_needs_names_or_positions(read_file, pairs):
    text = "ann,pear\nbo,fig\n"
    with pytest.raises(KinrecError, match="header or an event"):
        read_file(text)
    assert len(read_file(text, user_column=1, item_column=2)) == 2
    assert pairs(read_file(text, user_column="ann", item_column="pear")) == [("bo", "fig")]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("who,what\n1,2\n", {}, "columns are: who, what.*--user-column"),
        ("customer_id,account_id,item\n1,2,3\n", {}, "both fit as the user.*--user-column"),
        ("user,item,rating,quantity\n1,2,3,4\n", {}, "both fit as the value.*--value-column"),
        ("1433221332117,25,35\n", {}, "--user-column"),
        (SHOP, {"item_column": "sku"}, "no column 'sku'.*StockCode.*--item-column"),
        (SHOP, {"time_column": 9}, "no column 9"),
        (SHOP, {"user_column": 2, "item_column": "StockCode"}, "two roles"),
        (SHOP, {"positive_from": 3}, "--positive-from needs ratings"),
        (SHOP, {"value_kind": "stars"}, "--value-kind is 'stars'"),
        (SHOP, {"time_format": "soon"}, "--time-format is 'soon'"),
        (SHOP, {"time_format": "%Q"}, "is no pattern"),
        (SHOP, {"encoding": "morse"}, "--encoding"),
        (SHOP, {"min_count": 0}, "--min-count is 0"),
        (SHOP, {"min_count": 9}, "leaves no events"),
    ],
)
def test_unclear_columns_and_impossible_options_are_refused(read_file, text, options, message):
    with pytest.raises(KinrecError, match=message):
        read_file(text, **options)


def test_min_count_drops_until_nothing_is_rare(pairs):
    events = [(str(u), str(i)) for u, i in np.random.default_rng(0).integers(0, 60, (220, 2))]
    kept, rounds = events, 0
    while True:
        users, items = (Counter(ids) for ids in zip(*kept, strict=True))
        frequent = [(user, item) for user, item in kept if min(users[user], items[item]) >= 3]
        if frequent == kept:
            break
        kept, rounds = frequent, rounds + 1
    log = read(pd.DataFrame(events), min_count=3)
    assert rounds > 1
    assert pairs(log) == kept
    assert (log.reading.rows, log.reading.left_out) == (220, {"rare user or item": 220 - len(kept)})


def test_times_that_are_switched_off_are_not_taken_for_values(tmp_path):
    (path := tmp_path / "u.data").write_text("1\t7\t5\t874965758\n2\t8\t3\t876893171\n")
    log = read(path, time_column="none")
    assert (log.times, log.values.tolist()) == (None, [5, 3])
