"""Every model through its whole life on degenerate logs: sound answers, or a clear refusal.

For a long search, give pytest --hypothesis-profile=long, and set NUMBA_BOUNDSCHECK=1 and an empty
NUMBA_CACHE_DIR, so that a kernel that leaves an array raises an error.
"""

import json
from contextlib import contextmanager
from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given, reject, seed, settings
from odd_logs import SHAPES, OddLog, odd_logs

import kinrec
from kinrec.models import TASKS
from logs import attributes, log_of, make_log, seen_by

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")

NOTHING_TO_LEARN = "no positive pair", "has no ratings", "beyond the limit"
HASTY = {"epochs": 1, "width": 4, "samples": 2}
EVERY_MODEL = [
    model(**{each.name: HASTY[each.name] for each in fields(model) if each.name in HASTY})
    for models in TASKS.values()
    for model in models.values()
]
EVERY_MODEL.append(kinrec.FilterBank(effort="high", width=4))
DEFAULTS = [model for model in EVERY_MODEL if model.name == "filterbank"]


@contextmanager
def refusable(*causes):
    """The block may end in an error that names one of these causes, and in no other."""
    try:
        yield
    except kinrec.KinrecError as error:
        if not any(cause in str(error) for cause in causes):
            raise


def barred_items(log, user):
    """What a user took, where only the goal counts if there is one."""
    taken = (log.users == log.user_ids.find([user])[0]) & (not log.repeats)
    if log.goal:
        taken &= log.goal_events
        if log.value_kind == "count":
            taken &= ~(log.values < 0)
    return set(log.item_ids.take(log.items[taken]))


def check_numbers(model, table):
    for name, column in table.columns.items():
        assert isinstance(column, list) or np.isfinite(column).all(), name
    if "probability" in table.columns:
        assert all(0 <= chance <= 1 for chance in table["probability"])
    if "rating" in table.columns:
        low, high = model.summary["log"]["scale"]
        assert all(low <= rating <= high for rating in table["rating"])


def check_list(model, table, barred=frozenset()):
    check_numbers(model, table)
    assert len(set(table["item"])) == len(table)
    assert not barred & set(table["item"])


def all_lists(model):
    return kinrec.Table.joined(list(model.recommend_all(3, explain=True)))


def check_answers(model):
    json.dumps(model.summary, allow_nan=False)
    log, items = model.log, model.items
    users, ends = [*model.users[:2], *model.users[2:][-1:], "stranger"], [items[0], items[-1]]
    check_numbers(model, all_lists(model))
    for user in users:
        barred = barred_items(log, user)
        whole = model.recommend(user, len(items), explain=True)
        check_list(model, whole, barred)
        assert set(whole["item"]) >= set(items) - seen_by(log, user)
        check_list(model, model.recommend(user, history=ends, exclude=items[:1]), barred)
        check_list(model, model.recommend(user, 1, rerank=3, only=ends), barred)
        with refusable("no drawn graphs"):
            check_list(model, model.recommend(user, explore=1, spread=True, explain=True), barred)
        with refusable("needs a log with times"):
            check_list(model, model.recommend(user, sold_within="1h"), barred)
        with refusable("no attribute", "is a number"):
            check_list(model, model.recommend(user, at_most={"colour": 1}), barred)
    for item in ends:
        barred = set() if log.repeats else {item}
        for basket in True, False:
            check_list(model, model.recommend(history=item, basket=basket, explain=True), barred)
        with refusable("no drawn graphs"):
            check_list(model, model.recommend(history=item, explore=0, spread=True), barred)
        check_list(model, model.similar(item), {item})
        with refusable("no orders"):
            check_list(model, model.similar(item, together=True), {item})
    if model.summary["task"] == "rating":
        low, high = model.summary["log"]["scale"]
        pairs = [(user, item) for user in users for item in [*ends, "unheard of"]]
        for history in None, {ends[0]: high, ends[1]: low}:
            table = model.predict(pairs, history=history)
            check_numbers(model, table)
            assert all(low <= r["low"] <= r["rating"] <= r["high"] <= high for r in table)
        check_list(model, model.recommend(history=history), set(ends))


def reloaded(model, folder):
    model.save(folder / "model.kinrec")
    loaded = kinrec.load(folder / "model.kinrec")
    assert list(all_lists(loaded)) == list(all_lists(model))
    return loaded


def check_life(model, odd, log, folder):
    fitted = None
    with refusable(*NOTHING_TO_LEARN):
        fitted = kinrec.fit(log, model, threads=1)
    if fitted is None:
        return
    loaded = reloaded(fitted, folder)
    check_answers(loaded)
    if model.task == "rating":
        return
    strangers = {
        f"{role}s": odd.attributes(choice, role, "unknown")
        for role, choice in [("item", odd.item_attribute), ("user", odd.user_attribute)]
    }
    with refusable("no positive pair", "the model knows", "the model's log has"):
        later = odd.events(later=True)
        loaded = reloaded(kinrec.update(loaded, later, threads=1, **strangers), folder)
        check_answers(loaded)
    for forgotten in loaded.users[:1], loaded.users[1:]:
        with refusable("No positive pair"):
            smaller = kinrec.update(loaded, forget=forgotten, threads=1)
            assert not set(forgotten) & set(smaller.users)
            check_answers(reloaded(smaller, folder))


def check_evaluation(model, log):
    with refusable(*NOTHING_TO_LEARN, "nothing to evaluate"):
        evaluation = kinrec.evaluate(log, model, k=3, threads=1)
        for figures in evaluation.models.values():
            assert np.isfinite(list(figures.values())).all()
        json.dumps(evaluation.to_dict(), allow_nan=False)


def name_of(model):
    return f"{model.task}-{model.name}"


@pytest.mark.parametrize("model", EVERY_MODEL, ids=name_of)
def test_any_odd_log_gives_sound_answers_or_a_clear_error(model, tmp_path):
    @seed(EVERY_MODEL.index(model))  # Few examples go further if each model has its own.
    @settings(max_examples=settings().max_examples // 16)
    @given(odd_logs(sizes=[2, 1, 3, 8, 30, 260], rated=model.task == "rating"))
    def check(odd):
        log = None
        with refusable("no row has both", "No id in", "needs values"):
            log = odd.read()
        if log is None:
            reject()
        check_life(model, odd, log, tmp_path)
        check_evaluation(model, log)

    check()


@pytest.mark.parametrize("model", DEFAULTS, ids=name_of)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_default_models_learn_from_every_shape(model, shape):
    log = OddLog(shape, size=1 if shape == "one pair" else 5, times="equal", values="equal").read()
    check_answers(kinrec.fit(log, model))


def test_look_alikes_that_come_only_with_an_update_serve_a_new_items_history():
    fitted = kinrec.fit(log_of("u,a u,b v,b v,c"), DEFAULTS[0])
    table = attributes({"a": "red", "b": "blue", "c": "blue", "new": "red"})
    answer = kinrec.update(fitted, items=table).recommend(history="new", k=1)
    assert (answer["item"], answer["source"]) == (["a"], ["attributes"])


def test_the_reported_scale_is_that_of_the_ratings_that_stand():
    fitted = kinrec.fit(log_of("u,a,5,1 u,a,4,2 v,a,2,1 v,b,3,1", "rating"), "bias")
    assert fitted.summary["log"]["scale"] == [2, 4]
    check_answers(fitted)


@pytest.mark.parametrize("values", ["huge", "tiny", "far apart", "close"])
@pytest.mark.parametrize("model", DEFAULTS, ids=name_of)
def test_ratings_and_attributes_of_any_size_are_learned_from(model, values):
    check_answers(kinrec.fit(OddLog(values=values, item_attribute="extreme numbers").read(), model))


@pytest.mark.parametrize("users", [3, 7, 30])
def test_one_huge_rating_for_all_is_predicted(users):
    log = make_log(range(users), np.arange(users) % 3, None, [1e29] * users, "rating")
    assert kinrec.fit(log, "bias").predict([(0, 1)])["rating"] == [1e29]


@pytest.mark.parametrize("kind", ["count", "rating"])
def test_values_that_cannot_be_summed_are_refused(kind):
    with pytest.raises(kinrec.KinrecError, match="beyond the limit"):
        kinrec.fit(OddLog(values="largest", value_kind=kind).read())
