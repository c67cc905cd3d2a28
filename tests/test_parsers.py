"""Whatever is typed after a flag is understood, or refused with a message."""

import json
import operator
from contextlib import suppress
from dataclasses import fields
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import kinrec
from commands import run
from kinrec.cli.options import chosen_models
from kinrec.data.periods import format_period, seconds_of
from kinrec.models import TASKS
from kinrec.tuning.space import as_text
from logs import attributes, log_of, planted_log

FEW = settings(max_examples=settings().max_examples // 6)
KINDS = {"a": "Tea", "b": "tea", "c": "x|y", "d": "a=b", "e": "<3", "f": "Größe"}
PRICES = {"a": -1.5, "b": 0, "c": 2, "d": 1e21}
COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "=": "eq", "==": "eq", "!=": "ne"}
NUMBERS = ["0", "1", "2", "-1", ".5", "1e999", "nan", "٣", "²", "1_0", "9" * 5000, "0" * 400]
MARKS = [*"=<>!|,.:-+ \t\n\0'\"%{", "\udcff"]


def typed(*words):
    """Texts that are close to what a parser takes."""
    pieces = st.sampled_from(words) | st.sampled_from(NUMBERS) | st.sampled_from(MARKS)
    return st.lists(pieces | st.text(max_size=2), max_size=5).map("".join)


def assignments(*names):
    parts = st.sampled_from(names), st.sampled_from(["=", *COMPARISONS]), typed("tea", "2026-02-30")
    return st.tuples(*parts).map("".join) | typed(*names)


@pytest.fixture(scope="module")
def shop():
    events = " ".join(f"u,{item},1,{time}" for time, item in enumerate(KINDS))
    return kinrec.fit(log_of(events, item_attributes=attributes(KINDS, price=PRICES)), "popular")


@pytest.fixture(scope="module")
def files(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    shop.save(folder / "ranking")
    kinrec.fit(log_of("u,a,1 u,b,5 v,a,3 v,c,2", "rating"), "bias").save(folder / "rating")
    return folder


def meeting(shop, condition):
    return {*shop.recommend("stranger", where=condition)["item"]}


@given(assignments("kind", "price"))
def test_a_condition_and_its_negation_divide_the_items_or_are_refused(shop, text):
    with suppress(kinrec.KinrecError):
        found = meeting(shop, text)
        if text.startswith(("kind==", "price==")):
            assert meeting(shop, text.replace("==", "!=", 1)) == KINDS.keys() - found


@given(
    st.sampled_from(list(COMPARISONS)),
    st.sampled_from(list(PRICES.values())) | st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from(["", " ", "\t "]),
)
def test_a_condition_on_a_number_means_what_python_means(shop, sign, number, gap):
    holds = getattr(operator, COMPARISONS[sign])
    expected = {item for item in KINDS if holds(PRICES.get(item, np.nan), number)}
    assert meeting(shop, gap.join(["", "Price", sign, repr(number), ""])) == expected


@pytest.mark.parametrize("kind", KINDS.values())
def test_every_value_can_be_named_in_any_case(shop, kind):
    expected = {item for item, own in KINDS.items() if own.lower() == kind.lower()}
    assert meeting(shop, f"kind={kind.upper()}") == expected
    assert meeting(shop, f"kind != {kind}") == KINDS.keys() - expected


@given(typed("d", "w", "h", "min", "s", " days", "30"))
@example("0." + "0" * 320 + "1s")
def test_a_period_is_a_usable_length_or_is_refused(text):
    with suppress(kinrec.KinrecError):
        assert 1e-9 <= seconds_of(text, "horizon") < 1e30


@given(st.integers(1, 10**10))
def test_a_period_that_is_shown_can_be_typed(seconds):
    assert seconds_of(format_period(seconds), "horizon") == pytest.approx(seconds, rel=0.03)


@pytest.mark.parametrize("period", ["3 seconds", "3S", "0.05 min", timedelta(seconds=3.4)])
def test_spellings_of_a_period_agree(shop, period):
    assert {*shop.recommend("stranger", sold_within=period)["item"]} == {*"cdef"}


@pytest.mark.parametrize("period", [timedelta.max, timedelta(microseconds=1)])
def test_any_positive_timedelta_is_a_period(shop, period):
    assert "f" in shop.recommend("stranger", sold_within=period)["item"]


@pytest.mark.parametrize("horizon", ["0.000000001s", "9" * 15 + "w"])
def test_the_longest_and_shortest_horizons_give_probabilities(horizon):
    model = kinrec.fit(planted_log(timed=True), "itemknn", horizon=horizon)
    assert all(0 <= chance <= 1 for chance in model.recommend([1, "stranger"])["probability"])


@pytest.mark.parametrize(
    ("task", "model"), [(task, model) for task, own in TASKS.items() for model in own.values()]
)
@FEW
@given(data=st.data())
def test_a_setting_is_refused_or_can_be_typed_again_as_it_is_shown(task, model, data):
    names = [each.name for each in fields(model)]
    text = data.draw(assignments(*names, f"{model.name}.{names[0]}"))
    try:
        (chosen,) = chosen_models([model.name], [text], task)
    except kinrec.KinrecError:
        (chosen,) = chosen_models([model.name], [], task)
    values = {name: value for name, value in vars(chosen).items() if value is not None}
    json.dumps(values, allow_nan=False)
    shown = [f"{name} = {as_text(value)}" for name, value in values.items()]
    assert chosen_models([model.name], shown, task) == [chosen]


@pytest.mark.parametrize(
    ("task", "flag", "texts"),
    [
        ("ranking", "--where", assignments("kind", "price")),
        ("ranking", "--at-most", assignments("kind", "price")),
        ("ranking", "--sold-within", typed("d", "30")),
        ("ranking", "--rerank", typed("30")),
        ("ranking", "--exclude", typed("a")),
        ("rating", "--history", assignments("a", "what")),
    ],
)
@FEW
@given(data=st.data())
def test_the_command_answers_or_exits_with_a_message(files, task, flag, texts, data):
    status, out, err = run("recommend", files / task, "--user", "v", f"{flag}={data.draw(texts)}")
    assert (status, out[:9]) == (0, "user,rank") or (status == 2 and "Error: " in err)


def test_a_count_too_long_for_python_is_refused(files):
    outcome = run("recommend", files / "ranking", "--all", "--at-most", "kind=" + "9" * 5000)
    assert (outcome.status, "ATTRIBUTE=N" in outcome.err) == (2, True)


def test_rules_given_as_numpy_numbers_can_be_saved(shop, tmp_path):
    shop.with_rules(rerank=np.int64(20), at_most={"kind": np.int8(2)}).save(tmp_path / "m")
    assert kinrec.load(tmp_path / "m").summary["rules"] == {"rerank": 20, "at_most": {"kind": 2}}
