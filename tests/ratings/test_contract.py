"""What every rating model promises."""

from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kinrec
from kinrec.models import RATING_MODELS
from logs import log_of, make_log, planted_ratings

TRAIN, PAIRS, TRUTHS = planted_ratings()


@pytest.fixture(scope="module", params=RATING_MODELS)
def model(request):
    return RATING_MODELS[request.param]()


@pytest.fixture(scope="module")
def hasty(model):
    """For promises that hold however badly a model is trained."""
    brief = {"epochs": 1, "samples": 2}
    return replace(model, **{f.name: brief[f.name] for f in fields(model) if f.name in brief})


@pytest.fixture(scope="module")
def fitted(model):
    return kinrec.fit(TRAIN, model)


@pytest.fixture(scope="module")
def personal(fitted):
    if fitted.summary["model"] == "bias":
        pytest.skip("bias knows no tastes")
    return fitted


def rmse(table):
    return np.sqrt(np.mean((np.array(table["rating"]) - TRUTHS) ** 2))


def test_it_beats_the_biases_on_planted_tastes(personal):
    assert rmse(personal.predict(PAIRS)) < 0.8 * rmse(kinrec.fit(TRAIN, "bias").predict(PAIRS))


def test_predictions_come_in_order_within_the_scale_and_their_intervals(fitted):
    table = fitted.predict(PAIRS)
    assert list(zip(table["user"], table["item"], strict=True)) == PAIRS
    assert all(1 <= row["low"] <= row["rating"] <= row["high"] <= 5 for row in table)
    assert 0.72 < np.mean((table["low"] <= TRUTHS) & (table["high"] >= TRUTHS)) < 0.88
    assert fitted.predict(PAIRS[5:6])["rating"] == pytest.approx(table["rating"][5:6], abs=1e-4)


def test_unknown_ids_get_marked_fallbacks(fitted):
    table = fitted.predict([("who", "0-1"), ("0", "what"), ("who", "what"), ("0", "0-1")])
    assert table["source"] == ["unknown user", "unknown item", "unknown user and item", "personal"]
    assert (table.unknown_users, table.unknown_items) == (("who",), ("what",))
    assert table["rating"][2] == pytest.approx(TRAIN.values.mean())


def test_a_new_users_ratings_give_their_taste(personal):
    history = {f"{taste}-{n}": 5 if taste == 1 else 2 for taste in range(3) for n in range(5)}
    table = personal.predict([("new", "1-9"), ("new", "2-9")], history=history)
    assert table["rating"][0] > table["rating"][1] + 0.7
    assert set(table["source"]) == {"personal"}
    assert {item[0] for item in personal.recommend(history=history, k=3)["item"]} == {"1"}


def test_a_known_user_is_predicted_as_a_new_one_with_their_ratings(fitted):
    own = TRAIN.select(TRAIN.users == 0)
    history = dict(zip(own.item_ids.take(own.items), own.values, strict=True))
    known, new = fitted.predict([("0", "1-3")]), fitted.predict([("x", "1-3")], history=history)
    assert known["rating"] == pytest.approx(new["rating"], abs=1e-4)


def test_an_item_with_two_top_ratings_does_not_lead_the_lists(model):
    log = make_log(
        [*TRAIN.user_ids.take(TRAIN.users), 0, 1],
        [*TRAIN.item_ids.take(TRAIN.items), "rare", "rare"],
        values=[*TRAIN.values, 5, 5],
        value_kind="rating",
    )
    recommender = kinrec.fit(log, model)
    assert "rare" not in recommender.recommend([*range(2, 60), "who"], k=1)["item"]


def test_a_saved_model_predicts_and_lists_the_same(fitted, tmp_path):
    fitted.save(tmp_path / "model.kinrec")
    loaded = kinrec.load(tmp_path / "model.kinrec")
    assert list(loaded.predict(PAIRS)) == list(fitted.predict(PAIRS))
    assert list(loaded.recommend([3, 4])) == list(fitted.recommend([3, 4]))
    assert list(loaded.similar("1-1")) == list(fitted.similar("1-1"))


def test_neither_the_scale_nor_the_threads_matter(hasty):
    stars = kinrec.fit(TRAIN, hasty, threads=1).predict(PAIRS)["rating"]
    shifted = kinrec.fit(replace(TRAIN, values=32 * TRAIN.values - 200), hasty, threads=3)
    assert (np.array(shifted.predict(PAIRS)["rating"]) + 200) / 32 == pytest.approx(stars, abs=0.01)


def test_zero_is_a_rating_and_the_newest_of_two_stands(hasty):
    log = log_of("u,a,0,1 u,b,0,1 v,a,5,3 v,a,2,2 v,b,4,1 v,c,3,1 w,c,5,1 w,a,nan,1", "rating")
    recommender = kinrec.fit(log, hasty)
    predictor = recommender.ranker.scorer
    stored = predictor.scale.natural(predictor.rated.values)
    assert stored == pytest.approx([0, 0, 5, 4, 3, 5], abs=1e-5)


EVENTS = st.tuples(st.integers(0, 4), st.integers(0, 5), st.integers(0, 2), st.integers(-1, 5))


@settings(max_examples=10)
@given(st.lists(EVENTS, min_size=1, max_size=14))
def test_any_tiny_log_gives_finite_predictions_within_its_scale(hasty, events):
    users, items, times, values = zip(*events, strict=True)
    recommender = kinrec.fit(make_log(users, items, times, values, "rating"), hasty)
    table = recommender.predict([(user, item) for user in range(6) for item in range(7)])
    assert all(min(values) <= r["low"] <= r["rating"] <= r["high"] <= max(values) for r in table)
    assert np.isfinite(recommender.recommend(users[0])["score"]).all()


def test_reasons_in_a_batch_are_those_of_single_requests(personal):
    users = ["3", "who", "0", "7"]
    singles = [personal.recommend(user, 4, explain=True)["because_1"] for user in users]
    assert any(singles[0])
    assert not any(singles[1])
    together = personal.recommend(users, 4, explain=True)["because_1"]
    assert together == [reason for own in singles for reason in own]
