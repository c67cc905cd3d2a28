import csv
import io
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kinrec
from commands import run
from logs import attributes, log_of, planted_log

LOG = planted_log()
ITEMS = LOG.item_ids.tolist()
PRICES = {item: int(item[2:]) for item in ITEMS if item != "0-0"}
TABLE = attributes({item: f"Taste {item[0]}" for item in ITEMS}, price=PRICES)


@pytest.fixture(scope="module", params=["filterbank", "als"])
def shop(request):
    return kinrec.fit(replace(LOG, item_attributes=TABLE), request.param)


@pytest.mark.parametrize(
    ("where", "holds"),
    [
        ("kind=taste 3", lambda item: item[0] == "3"),
        ("KIND = Taste 1|Taste 2", lambda item: item[0] in "12"),
        ("kind!=Taste 0", lambda item: item[0] != "0"),
        (["price<=2", "kind=Taste 0"], lambda item: item in ("0-1", "0-2")),
        ("price=3|4", lambda item: PRICES.get(item) in (3, 4)),
        ("price!=3", lambda item: PRICES.get(item) != 3),
    ],
)
def test_a_condition_filters_before_the_cut(shop, where, holds):
    everything = shop.recommend(1, k=200)["item"]
    assert shop.recommend(1, k=30, where=where)["item"] == list(filter(holds, everything))[:30]


@given(user=st.integers(0, 359), k=st.integers(1, 30), limit=st.integers(1, 4))
def test_a_cap_keeps_the_best_items_that_fit(shop, user, k, limit):
    counts, expected = Counter(), []
    for item in shop.recommend(user, k=200, exclude="2-2")["item"]:
        counts[item[0]] += 1
        expected += [item] * (counts[item[0]] <= limit)
    assert shop.recommend(user, k, at_most={"kind": limit}, exclude="2-2")["item"] == expected[:k]


def test_candidates_are_all_put_in_order(shop):
    order = shop.recommend(1, k=200)["item"]
    chosen = order[::7]
    assert shop.recommend(1, candidates=chosen[::-1])["item"] == chosen
    assert shop.recommend(1, candidates=[*chosen, "what"], only=chosen[1:3])["item"] == chosen[1:3]


def test_a_history_adds_to_the_stored_one(shop):
    stored = LOG.item_ids.take(LOG.items[LOG.users == LOG.user_ids.find(["1"])[0]])
    added = [f"4-{number}" for number in range(10)]
    table = shop.recommend(1, k=20, history=added)
    assert not {*stored, *added} & {*table["item"]}
    assert {item[0] for item in table["item"]} == {"1", "4"}
    assert shop.recommend([2, 1], k=20, history=added)["item"][20:] == table["item"]


def test_standing_rules_hold_everywhere_and_survive_saving(shop, tmp_path):
    best = shop.recommend(1)["item"][0]
    shop.with_rules(exclude=best, where="price>4", at_most={"kind": 2}).save(tmp_path / "m")
    loaded = kinrec.load(tmp_path / "m")
    for table in loaded.recommend(1), loaded.recommend("who"), loaded.similar("1-1"):
        assert len(table) == 10
        assert all(PRICES[item] > 4 and item != best for item in table["item"])
        assert max(Counter(item[0] for item in table["item"]).values()) == 2
    assert len(loaded.recommend(1, only=best)) == 0
    assert loaded.with_rules().recommend(1)["item"][0] == best


def test_items_unsold_for_long_can_be_left_out():
    log = log_of("u,a,1,0 v,a,1,0 v,b,1,0 w,b,-1,900000 w,c,1,800000 v,c,1,1", "count")
    recommender = kinrec.fit(log, "popular")
    assert recommender.recommend("u", sold_within="2d")["item"] == ["c"]
    assert len(recommender.recommend("u", sold_within="11 days")) == 2


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"where": "colour=red"}, "no attribute 'colour'"),
        ({"where": "kind=tea"}, "No item has kind 'tea'"),
        ({"where": "kind<3"}, "no number"),
        ({"where": "price<cheap"}, "needs a number"),
        ({"where": "price"}, "no condition"),
        ({"at_most": {"price": 1}}, "takes a category"),
        ({"at_most": {"kind": 0}}, "count from 1"),
        ({"sold_within": "9d"}, "needs a log with times"),
        ({"exlude": "a"}, "no option 'exlude'"),
    ],
)
def test_a_rule_that_cannot_hold_is_refused(shop, rules, cause):
    with pytest.raises(kinrec.KinrecError, match=cause):
        shop.recommend(1, **rules)


def test_the_command_takes_the_same_rules(shop, tmp_path):
    shop.save(tmp_path / "m")
    flags = "--where", "price>4", "--at-most", "kind=3", "--rerank", 15, "--exclude", "1-7"
    out = run("recommend", tmp_path / "m", "--user", 1, *flags).out
    expected = shop.recommend(1, where="price>4", at_most={"kind": 3}, rerank=15, exclude="1-7")
    assert [row["item"] for row in csv.DictReader(io.StringIO(out))] == expected["item"]


def test_an_unknown_candidate_is_reported_under_another_rule(shop):
    table = shop.recommend(
        history="1-1", candidates=["1-2", "1-3", "nonsense"], only=["1-3", "2-2"]
    )
    assert (table["item"], list(table.unknown_items)) == (["1-3"], ["nonsense"])
