"""Every kind of scorer follows an update."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import kinrec
from kinrec.data.interactions import merge
from kinrec.graphs.items import BANK_EXPONENTS, item_graph
from logs import attributes, dense, log_of, make_log, planted_log, planted_ratings

MODELS = {
    "filterbank": kinrec.FilterBank(width=16),
    "high effort": kinrec.FilterBank(effort="high", width=40),
    "als": kinrec.ALS(width=8),
    "ease": kinrec.EASE(),
    "itemknn": kinrec.ItemKNN(),
    "bpr": kinrec.BPR(width=16, epochs=40, patience=0),
    "neumf": kinrec.NeuMF(width=16, epochs=20, patience=0),
}
HELD_ITEM = "2-7"
LOG = planted_log()
HELD = (np.array(LOG.item_ids.take(LOG.items)) == HELD_ITEM) | (LOG.users % 30 == 0)


@cache
def fitted(name):
    return kinrec.fit(LOG.select(~HELD), MODELS.get(name, name), check=False)


@cache
def updated(name):
    return kinrec.update(fitted(name), LOG.select(HELD))


def listed(model, user, k=8):
    return list(model.recommend(user, k).columns["item"])


def share_of(taste, items):
    return np.mean([item.startswith(f"{taste}-") for item in items])


@pytest.mark.parametrize("name", MODELS)
def test_new_users_get_their_taste(name):
    new = sorted(set(updated(name).users) - set(fitted(name).users))
    assert len(new) == 12
    assert np.mean([share_of(int(user) % 6, listed(updated(name), user)) for user in new]) > 0.8


@pytest.mark.parametrize("name", MODELS)
def test_a_new_item_goes_to_users_of_its_taste(name):
    model = updated(name)
    takers = set(LOG.user_ids.take(LOG.users[LOG.items == LOG.item_ids.find([HELD_ITEM])[0]]))
    given = {user: HELD_ITEM in listed(model, user, 12) for user in set(model.users) - takers}
    assert np.mean([has for user, has in given.items() if int(user) % 6 == 2]) > 0.7
    assert np.mean([has for user, has in given.items() if int(user) % 6 != 2]) < 0.1


@pytest.mark.parametrize("name", MODELS)
def test_a_known_users_events_turn_their_list(name):
    users = [user for user in fitted(name).users if int(user) % 6 == 1][:12]
    items = [f"4-{(7 * row + step) % 20}" for row in range(12) for step in range(9)]
    later = make_log(np.repeat(users, 9), items)
    model = kinrec.update(fitted(name), later)
    assert share_of(4, listed(fitted(name), users, 12)) < 0.05
    # The filter bank turns least: its readout has seen only histories half as long.
    assert share_of(4, listed(model, users, 12)) > 0.1


@pytest.mark.parametrize("name", [*MODELS, "popular"])
def test_known_events_change_nothing_and_the_file_serves_alike(name, tmp_path):
    updated(name).save(tmp_path / "m")
    again = kinrec.update(tmp_path / "m", LOG.select(HELD))
    assert again.summary["updates"]["last"]["skipped"] == HELD.sum()
    assert again.summary["updates"]["count"] == 1
    assert listed(again, again.users) == listed(updated(name), again.users)


@pytest.mark.parametrize("name", ["bpr", "neumf"])
def test_new_users_score_on_the_stored_scale(name):
    model = updated(name)
    new = sorted(set(model.users) - set(fitted(name).users))
    stored = fitted(name).recommend(fitted(name).users, 20).columns["score"]
    assert (
        abs(np.mean(model.recommend(new, 20).columns["score"]) - stored.mean()) < stored.std() / 2
    )


@pytest.mark.parametrize("name", ["als", "ease"])
def test_a_new_items_scores_are_near_a_fits(name):
    settings = {key: fitted(name).summary["settings"][key] for key in ["regularisation"]}
    refit = kinrec.fit(LOG, replace(MODELS[name], **settings), check=False)
    (item,) = LOG.item_ids.find([HELD_ITEM])
    ours, theirs = (
        model.ranker.scorer.score(refit.ranker.histories, 1, np.empty(0, bool)).values[:, item]
        for model in (updated(name), refit)
    )
    assert np.linalg.norm(ours - theirs) < 0.25 * np.linalg.norm(theirs)


def test_rebuilt_rows_are_a_fits_and_others_keep_their_edges():
    model, pairs = updated("filterbank"), merge(LOG)
    ours, theirs = (
        model.ranker.scorer.bank.graph,
        item_graph(pairs.matrix(), 256, BANK_EXPONENTS, 0),
    )
    (item,) = LOG.item_ids.find([HELD_ITEM])
    np.testing.assert_allclose(dense(ours)[item], dense(theirs)[item], rtol=1e-5)
    np.testing.assert_allclose(dense(ours)[:, item], dense(theirs)[:, item], rtol=1e-5)
    assert np.linalg.norm(dense(ours) - dense(theirs)) < 0.1 * np.linalg.norm(dense(theirs))


@pytest.mark.parametrize("name", [*MODELS, "popular"])
def test_forgetting_takes_out_the_user_and_their_own_item(name, tmp_path):
    later = make_log(["secret-user"] * 3, ["0-0", "3-3", "0-secret-item"])
    kinrec.update(fitted(name), later, output=tmp_path / "m")
    assert (tmp_path / "m").read_bytes().count(b"secret") == 2
    model = kinrec.update(tmp_path / "m", forget="secret-user")
    assert b"secret" not in (tmp_path / "m").read_bytes()
    assert (model.users, model.items) == (fitted(name).users, fitted(name).items)
    before, after = (listed(each, model.users) for each in (fitted(name), model))
    assert np.mean([a[0] == b[0] for a, b in zip(before, after, strict=True)]) > 0.97
    if name == "itemknn":
        edges = (dense(each.ranker.scorer.graph) > 0 for each in (fitted(name), model))
        np.testing.assert_array_equal(*edges)


def test_drawn_vectors_follow_their_users_and_items():
    old = kinrec.fit(LOG.select(~HELD), kinrec.BGCF(width=8, epochs=1, patience=0))
    new = kinrec.update(old, make_log(["0", "0"], ["0-0", "0-00"]), forget="1")
    before, after = (
        each.recommend("98", candidates=["3-1", "3-2", "5-1"], spread=True).columns["spread"]
        for each in (old, new)
    )
    assert before.min() > 0
    np.testing.assert_allclose(after, before, rtol=1e-3)
    assert len(new.ranker.scorer.drawn_vectors.users.codes) == len(new.users)
    assert len(new.recommend("0", explore=1)) == 10


def test_a_model_without_features_still_links_no_items_by_their_attributes():
    kinds = attributes({"a": "x", "b": "y", "c": "y", "alone": "x"})
    log = log_of("u,a u,b v,b v,c w,alone", item_attributes=kinds)
    old = kinrec.fit(log, kinrec.BPR(width=4, epochs=1, patience=0, features=False))
    with pytest.warns(UserWarning, match="grown"):
        new = kinrec.update(old, log_of("v,a"))
    assert new.recommend("w")["source"] == old.recommend("w")["source"] == ["popular"] * 3


def test_popularity_is_a_fits():
    refit = kinrec.fit(LOG, "popular", check=False)
    assert listed(updated("popular"), "nobody", 200) == listed(refit, "nobody", 200)


def test_much_growth_and_an_unknown_user_give_warnings():
    with pytest.warns(UserWarning, match="grown by 10[0-9]%"):
        kinrec.update(fitted("popular"), planted_log(seed=1))
    with pytest.warns(UserWarning, match="no user 'nobody'"):
        model = kinrec.update(fitted("popular"), forget="nobody")
    assert "nobody" not in str(model.summary)


def test_a_rating_model_takes_only_rules():
    log = planted_ratings()[0]
    model = kinrec.fit(log, "bias")
    with pytest.raises(kinrec.KinrecError, match="rating model takes only new rules"):
        kinrec.update(model, log)
    assert kinrec.update(model, exclude="0-0").summary["rules"] == {"exclude": ["0-0"]}


def test_an_item_first_taken_alone_gets_an_embedding_from_later_takers():
    model = kinrec.update(fitted("high effort"), log_of("newcomer,novelty"))
    model = kinrec.update(model, log_of("1,novelty 7,novelty"))
    assert model.ranker.scorer.bank.embedding.vectors[model.item_ids.find(["novelty"])].any()
