from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import kinrec
from kinrec.data.interactions import merge
from kinrec.models import NEURAL
from kinrec.neural.losses import batch_loss
from kinrec.runtime.run import Run
from logs import ITEMS_PER_TASTE, NUM_TASTES, planted_log

PLAIN = planted_log()
SHORT = {"width": 8, "epochs": 3, "patience": 0}


def described(num_new=4, num_kinds=NUM_TASTES):
    """An item's kind is its taste. Items "taste-new…" and the user "visitor" have no events."""
    names = [*range(ITEMS_PER_TASTE), *(f"new{number}" for number in range(num_new))]
    rows = [(f"{t}-{name}", f"kind{t % num_kinds}") for t in range(NUM_TASTES) for name in names]
    people = [(user, f"town{int(user) % 7}") for user in PLAIN.user_ids.tolist()]
    people += [("0-visitor", "town1")] * bool(num_new)
    return kinrec.read(
        PLAIN,
        items=pd.DataFrame(rows, columns=["item", "kind"]),
        users=pd.DataFrame(people, columns=["user", "town"]),
    )


LOG = described()
NEW = [item for item in merge(LOG).log.item_ids.tolist() if "new" in item]
USERS = [str(user) for user in range(60)]


def share_of_own_taste(table):
    pairs = zip(table["user"], table["item"], strict=True)
    return np.mean([int(user) % NUM_TASTES == int(item[0]) for user, item in pairs])


@pytest.fixture(scope="module")
def fitted():
    return kinrec.fit(LOG, kinrec.BGCF(width=8, epochs=12))


@pytest.mark.parametrize("kind", NEURAL)
def test_every_model_learns_from_tokens_and_offers_new_items_by_them(kind):
    model = kind(width=16, epochs=8, patience=0)
    trainer = model.trainer(merge(LOG), Run())
    batch_loss(trainer.encoder, next(trainer.batches.epoch(0)), trainer.schedule).backward()
    assert trainer.encoder.token_embeddings.grad.any(dim=1).all()
    assert share_of_own_taste(kinrec.fit(LOG, model).recommend(USERS, 2, only=NEW)) > 0.8


def test_an_input_is_the_embedding_plus_its_tokens():
    train = merge(described(num_new=0))
    encoder = kinrec.BPR(width=4).trainer(train, Run()).encoder
    tokens = encoder.token_embeddings.detach().normal_(generator=torch.Generator()).numpy()
    of_users, of_items = np.split(tokens, [train.user_tokens.shape[1]])
    sums = np.vstack([train.user_tokens @ of_users, train.item_tokens @ of_items])
    added = (encoder.node_inputs() - encoder.embeddings).detach()
    np.testing.assert_allclose(added, 0.1 * sums, atol=1e-6)


@pytest.mark.parametrize("asked", [{"users": USERS}, {"history": ["2-1", "2-2"]}])
@pytest.mark.parametrize("model", [kinrec.BGCF(donors="uniform", **SHORT), kinrec.BPR(**SHORT)])
def test_new_items_and_users_change_nothing_for_the_others(model, asked):
    warm = PLAIN.item_ids.tolist()
    tables = [
        kinrec.fit(log, replace(model, features=False)).recommend(**asked, only=warm)
        for log in (PLAIN, LOG)
    ]
    if "users" in asked:
        assert tables[0]["item"] == tables[1]["item"]
        np.testing.assert_allclose(tables[0]["score"], tables[1]["score"], atol=1e-4)
    else:  # The fold-in is tuned on whole lists, which may hold new items.
        assert len({*tables[0]["item"]} & {*tables[1]["item"]}) >= 8


def test_new_items_reach_the_lists_of_those_who_like_their_kind_alone(fitted):
    table = fitted.recommend(USERS, 10)
    new = np.isin(table["item"], NEW)
    assert 0.05 < new.mean() < 0.45
    listed = {name: np.array(table[name])[new] for name in ("user", "item")}
    assert share_of_own_taste(listed) > 0.95


def test_many_new_items_whose_attributes_say_little_do_not_flood_lists():
    table = kinrec.fit(described(200, num_kinds=2), kinrec.BGCF(**SHORT)).recommend(USERS)
    assert np.mean(["new" in item for item in table["item"]]) < 0.05


def test_a_history_of_new_items_gets_a_list_with_reasons(fitted):
    table = fitted.recommend(history=["3-new0"], explain=True, spread=True)
    assert {item[0] for item in table["item"]} == {"3"}
    assert {*table["source"]} == {"attributes"}
    assert {*table["because_1"]} == {"3-new0"}
    assert np.isfinite(table["spread"]).all()


def test_without_features_such_a_history_still_gets_its_look_alikes():
    table = kinrec.fit(LOG, kinrec.BPR(features=False, **SHORT)).recommend(history=["3-new0"])
    assert {(row["item"][0], row["source"]) for row in table} == {("3", "attributes")}


def test_an_item_of_anonymous_orders_alone_is_no_negative():
    users, items = PLAIN.user_ids.take(PLAIN.users), PLAIN.item_ids.take(PLAIN.items)
    rows = [(user, item, f"order{user}") for user, item in zip(users, items, strict=True)]
    rows += [(None, item, "guest") for item in ("0-1", "0-2", "0-rare")]
    log = kinrec.read(pd.DataFrame(rows, columns=["user", "item", "order"]), order_column="order")
    train = merge(log)
    assert (train.num_users, train.num_items) == (361, 121)
    assert kinrec.BPR().trainer(train, Run()).encoder.graph.matrix.shape == (360, 120)
    table = kinrec.fit(log, kinrec.BGCF(**SHORT)).recommend("0", only=["0-rare"], spread=True)
    assert table["item"] == ["0-rare"]


def test_other_attributes_do_not_resume_from_a_checkpoint(tmp_path):
    for log in LOG, described(num_kinds=2):
        kinrec.fit(log, kinrec.BPR(**SHORT), checkpoint=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2
