import hashlib

import numpy as np
import pandas as pd
import pytest

from kinrec.data.log import ANONYMOUS
from kinrec.errors import KinrecError
from kinrec.reading import read


def md5(text):
    return int(hashlib.md5(text.encode()).hexdigest()[:16], 16)


def typed(*types, **options):
    frame = pd.DataFrame({"user": "u", "item": "a", "action": list(types)})
    return read(frame, **options)


def test_an_order_stands_for_a_missing_user(read_file, pairs):
    log = read_file("order_id,user,item\né,u,a\n2,,a\n2,,b\n,,b\n,v,b\né,u,b\n3,,\n")
    basket = ANONYMOUS + "2"
    assert pairs(log) == [("u", "a"), (basket, "a"), (basket, "b"), ("v", "b"), ("u", "b")]
    assert log.orders.tolist() == [md5("é"), md5("2"), md5("2"), 0, md5("é")]
    assert log.reading.left_out == {"no user": 1, "no item": 1}
    assert log.reading.notes[-1].endswith("stands for one: 2.")


def test_sessions_need_no_user_column(read_file, pairs):
    text = "Export\nsession_id,item\n1,a\n1,b\nsession_id,item\n2,a\n2,b\n3,a\n"
    log = read_file(text, min_count=2)
    assert pairs(log) == [(ANONYMOUS + order, item) for order in "12" for item in "ab"]
    assert log.reading.columns == {"item": "item", "order": "session_id"}
    assert log.reading.left_out == {"repeated header": 1, "rare user or item": 1}
    assert read_file("session,order_id,item\n1,2,a\n").orders.tolist() == [md5("2")]
    with pytest.raises(KinrecError, match="--user-column"):
        read_file(text, order_column="none")


def test_orders_keep_their_rows_on_several_threads():
    orders = np.random.default_rng(0).integers(1, 4, 300_000)
    log = read(pd.DataFrame({"user": 1, "item": 1, "order_id": orders * 1.0}), threads=4)
    assert (log.orders == np.array([md5(text) for text in "0123"], np.uint64)[orders]).all()


def test_types_ignore_case_and_buying_is_the_goal():
    log = typed("View", " view ", "checkout", "PURCHASE", None)
    assert log.type_names == ("checkout", "other", "purchase", "view")
    assert (log.types.tolist(), log.goal) == ([3, 3, 0, 2, 1], "purchase")
    assert read(log, goal="View").goal == "view"
    assert typed("view", "like").goal is None
    assert typed("buy", "Buy").types is None


def test_rare_types_merge_but_not_the_goal():
    log = typed(*"abcdefghij", *"efghij", "buy")
    assert log.type_names == ("buy", *"efghij", "other")
    assert log.types[:5].tolist() == [7, 7, 7, 7, 1]


def test_a_column_that_is_only_called_action_is_not_used():
    names = ["buy", *map(str, range(300))]
    log = typed(*names)
    assert (log.types, log.goal, "event" in log.reading.columns) == (None, None, False)
    assert len(typed(*names, event_column="action").type_names) == 8


def test_an_impossible_goal_is_refused(read_file):
    with pytest.raises(KinrecError, match=r"'buy'.*--goal: view, like"):
        typed("view", "view", "like", goal="buy")
    with pytest.raises(KinrecError, match="--goal needs types"):
        read_file("user,item\n1,2\n", goal="buy")
    with pytest.raises(KinrecError, match="no event of the type 'buy'"):
        read_file("user,item,event\n1,2,view\n1,2,view\n1,3,buy\n", min_count=2)


def test_the_digest_tells_events_and_not_their_form(read_file):
    text = "user,item,qty,event,order\n1,a,2,buy,7\n2,b,,view,8\n"
    digest = read_file(text).reading.digest
    rows = [(2.0, "b", None, "View", 8), (1.0, "a", 2, "buy", 7)]
    assert read(pd.DataFrame(rows, columns=text.split()[0].split(","))).reading.digest == digest
    changes = [("1,a", "3,a"), (",2,", ",3,"), ("buy", "like"), (",7", ",9"), ("1,a", "1,c")]
    others = {read_file(text.replace(*change)).reading.digest for change in changes}
    assert len(others | {digest}) == 6
    assert read_file("user,item,date\n1,2,2021-01-01\n").reading.digest == ""
