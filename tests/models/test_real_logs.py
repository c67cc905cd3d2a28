"""What a shop's log holds beyond who took what: attributes, repeats, event types and orders."""

from dataclasses import replace

import numpy as np
import pytest

import kinrec
from kinrec.data.interactions import merge
from kinrec.data.log import ANONYMOUS
from kinrec.data.split import hold_out, latest_events
from kinrec.data.tokens import item_tokens
from kinrec.graphs.attributes import attribute_graph
from kinrec.kernels import channels
from logs import NUM_TASTES, attributes, dense, log_of, make_log, planted_log, random_log

LOG = planted_log()
NEW_ITEMS = [f"{taste}-new" for taste in range(NUM_TASTES)]
DESCRIBED = replace(
    LOG,
    item_attributes=attributes({item: item[0] for item in LOG.item_ids.tolist() + NEW_ITEMS}),
    user_attributes=attributes({str(user): str(user % NUM_TASTES) for user in range(366)}),
)


@pytest.fixture(scope="module")
def described():
    return kinrec.fit(DESCRIBED)


def test_a_new_item_goes_to_those_who_like_its_look_alikes_and_says_why(described):
    table = described.recommend(range(12), k=1, only=NEW_ITEMS, explain=True)
    assert table["item"] == NEW_ITEMS * 2
    assert [reason[0] for reason in table["because_1"]] == [item[0] for item in NEW_ITEMS * 2]
    assert "2-new" in described.recommend(2, k=15)["item"]


def test_a_new_item_has_similar_items_and_is_a_history(described):
    for table in described.similar("4-new", k=5), described.recommend(history="4-new", k=5):
        assert {item[0] for item in table["item"]} == {"4"}
        assert set(table["source"]) == {"attributes"}


@pytest.mark.parametrize("model", ["filterbank", "als"])
def test_a_new_user_gets_a_list_from_their_attributes(model, tmp_path):
    kinrec.fit(DESCRIBED, model).save(tmp_path / "model.kinrec")
    table = kinrec.load(tmp_path / "model.kinrec").recommend([361, 365, "stranger"], k=4)
    assert [item[0] for item in table["item"][:8]] == list("11115555")
    assert table["source"] == ["attributes"] * 8 + ["popular"] * 4
    assert table.unknown_users == ("stranger",)


def test_a_history_keeps_the_users_attributes(described):
    one, other = (described.recommend(user, k=30, history="0-1")["score"] for user in (361, 362))
    assert one != other


def test_only_the_goals_quantities_are_netted():
    log = log_of("u,a,0 u,b,1 u,b,1 u,b,-1 v,a,1 v,b,1 v,c,1", "count", repeats=True)
    log = replace(
        log, types=np.array([1, 1, 0, 0, 0, 0, 0], "u1"), type_names=("buy", "view"), goal="buy"
    )
    assert sorted(kinrec.fit(log, "itemknn").recommend("u")["item"]) == ["a", "c"]


def test_a_later_title_shows_but_is_not_learned_from(tmp_path):
    rows = ["u,a,1,red cup", "u,b,1,red pot", "v,c,1,blue hat", *["v,a,9,blue hat"] * 2]
    (tmp_path / "log.csv").write_text("\n".join(["user,item,time,title", *rows]))
    log = kinrec.read(tmp_path / "log.csv")
    tokens = item_tokens(log)
    assert log.titles[0] == "blue hat"
    assert (tokens @ tokens.T).toarray()[0] == pytest.approx([1, 1, 0])


def test_attributes_that_say_nothing_change_little():
    rng = np.random.default_rng(0)
    items, users = (
        attributes({name: str(rng.integers(8)) for name in names})
        for names in (LOG.item_ids.tolist(), [*LOG.user_ids.tolist(), "new"])
    )
    noisy = replace(LOG, item_attributes=items, user_attributes=users)
    plain, noised = (
        sum(kinrec.evaluate(log, seed=seed).models["filterbank"]["ndcg@20"] for seed in range(3))
        for log in (LOG, noisy)
    )
    assert noised > 0.96 * plain
    assert set(kinrec.fit(noisy).recommend("new")["source"]) == {"popular"}


def test_the_attribute_graph_and_its_channels_are_their_formulas():
    log, rng = random_log(40, 30, 300), np.random.default_rng(0)
    names = log.item_ids.tolist()
    prices = dict(zip(names[1:], rng.random(len(names)), strict=False))
    log = replace(
        log,
        item_attributes=attributes({name: str(rng.integers(4)) for name in names}, price=prices),
    )
    tokens = item_tokens(log)
    cosines = (tokens @ tokens.T).toarray()
    np.testing.assert_allclose(cosines.diagonal(), 1, rtol=1e-5)
    np.fill_diagonal(cosines, 0)
    np.testing.assert_allclose(
        dense(attribute_graph(tokens, 30, np.zeros(len(names)), 0)), cosines, atol=2e-3
    )

    scorer, x = kinrec.fit(log).ranker.scorer, merge(log).matrix().toarray()
    rare = tokens.toarray() / np.sqrt((tokens > 0).sum(axis=0))
    expect_channels(
        scorer, log, {channels.ALIKE: x @ cosines**4, channels.PROFILE: x @ rare @ tokens.T}
    )


def expect_channels(scorer, log, formulas):
    columns, features = scorer.describe(merge(log).histories)
    for channel, formula in formulas.items():
        values = np.take_along_axis(formula, columns, axis=1) * (columns >= 0)
        shares = np.exp(features[:, scorer.bank.channels.tolist().index(channel)])
        expected = values / np.maximum(values.max(axis=1, keepdims=True), 1e-9)
        assert expected.any()
        np.testing.assert_allclose(shares - channels.CHANNEL_FLOOR, expected, atol=1e-2)


def test_the_channels_of_types_and_repeats_are_their_formulas():
    log = random_log(40, 30, 600, timed=True)
    types = np.random.default_rng(0).integers(2, size=len(log)).astype("u1")
    log = replace(log, types=types, type_names=("buy", "view"), goal="buy", repeats=True)
    scorer, views, visits = kinrec.fit(log).ranker.scorer, *np.zeros((2, 40, len(log.item_ids)))
    views[log.users[types == 1], log.items[types == 1]] = 1
    for user, item, _ in set(
        zip(log.users[types == 0], log.items[types == 0], log.times[types == 0], strict=True)
    ):
        visits[user, item] += 1
    formulas = {
        channels.TYPE_FILTERS + 1: views @ dense(scorer.bank.graph),
        channels.OWN_TYPES + 1: views,
        channels.OWN_VISITS: visits,
    }
    expect_channels(scorer, log, formulas)


def habits():
    """Each user buys one item of their own every week, and a random one too."""
    rng = np.random.default_rng(0)
    users, weeks = np.divmod(np.arange(200 * 20), 20)
    items = np.concatenate([users % 50, rng.integers(50, 300, len(users))])
    return make_log(np.tile(users, 2), items, np.tile(weeks * 604_800 + users, 2))


@pytest.mark.parametrize("model", ["filterbank", "als", "ease", "itemknn", "popular"])
def test_seen_items_are_eligible_with_repeats_and_only_then(model):
    log = log_of("u,a,1 u,b,1 u,c,-1 v,a,1 v,b,1 v,c,1 v,d,1", "count")
    assert kinrec.fit(log, model).recommend("u")["item"] == ["d"]
    assert sorted(kinrec.fit(replace(log, repeats=True), model).recommend("u")["item"]) == list(
        "abd"
    )


def test_a_habit_comes_first_with_a_high_probability_and_itself_as_the_reason():
    recommender = kinrec.fit(replace(habits(), repeats=True))
    assert recommender.summary["log"]["repeat_share"] == pytest.approx(0.49, abs=0.02)
    table = recommender.recommend(range(50), k=1, explain=True)
    assert table["item"] == table["because_1"] == list(map(str, range(50)))
    assert min(table["probability"]) > 0.8


def test_the_worth_of_each_event_type_is_learned_and_a_viewed_item_may_be_bought():
    """What a user puts in the cart they soon buy; what they view says nothing."""
    rng = np.random.default_rng(0)
    users, wanted, starts = np.arange(1500), rng.integers(60, size=1500), rng.random(1500) * 100
    items = np.concatenate([wanted, wanted, *rng.integers(60, size=(3, 1500))])
    times = np.concatenate([starts, starts + 15, starts, starts, starts])
    types = np.repeat([1, 0, 2, 2, 2], 1500).astype("u1")
    log = make_log(
        np.tile(users, 5), items, times, types=types, type_names=("buy", "cart", "view"), goal="buy"
    )
    result = kinrec.evaluate(log.select(times < 100), k=1)
    assert result.models["filterbank"]["recall@1"] > 0.9
    assert result.split["left_out"]["no buy"] > 0


def orders_log(anonymous):
    """Items 2n and 2n + 1 are bought together, by users who otherwise buy at random."""
    rng = np.random.default_rng(0)
    orders = np.repeat(np.arange(1, 901), 2)
    items = np.repeat(2 * rng.integers(20, size=900), 2) + np.tile([0, 1], 900)
    users = [f"{ANONYMOUS}{order}" if order <= anonymous else order % 30 for order in orders]
    return make_log(users, items, orders * 100.0, orders=orders.astype("u8"))


@pytest.mark.parametrize("anonymous", [0, 300, 900])
def test_orders_give_bought_together_and_complete_a_basket(anonymous):
    recommender = kinrec.fit(orders_log(anonymous))
    assert len(recommender.users) == (30 if anonymous < 900 else 0)
    assert sum(map(len, recommender.recommend_all(1))) <= len(recommender.users)
    together = recommender.similar(6, k=1, together=True)
    assert (together["item"], together["source"]) == (["7"], ["together"])
    completed = recommender.recommend(history=[6], k=2)
    assert completed["item"][0] == "7"
    assert completed["probability"][0] > 0.3 > 0.05 > completed["probability"][1]


def test_anonymous_orders_feed_the_graph_but_not_popularity():
    events = f"u,a v,b w,b x,b x,c {ANONYMOUS}1,a {ANONYMOUS}1,d {ANONYMOUS}2,a {ANONYMOUS}2,d"
    recommender = kinrec.fit(log_of(events), "itemknn")
    assert recommender.recommend("u", k=1)["item"] == ["d"]
    assert recommender.recommend("stranger", k=1)["item"] == ["b"]
    assert recommender.recommend("stranger", k=1, rerank=4)["item"] == ["d"]


def test_no_event_or_context_from_after_the_split_reaches_training():
    log = replace(
        random_log(60, 40, 900, timed=True),
        item_attributes=attributes({"0": "a", "1": "a", "2": "b"}),
    )
    held, rng = latest_events(log, 0.1), np.random.default_rng(0)

    def trained(seed):
        devices = np.where(
            held, np.random.default_rng(seed).integers(2, size=len(log)), log.users % 2
        )
        (device,) = attributes({f"{at:04}": str(each) for at, each in enumerate(devices)}).columns
        items = np.where(held, rng.permutation(log.items), log.items)
        train = hold_out(replace(log, items=items, context=(device,)), held).train
        assert train.user_tokens is not None
        return list(kinrec.fit(train.log).recommend(range(60)))

    assert trained(1) == trained(2)


def test_groups_tell_warm_from_cold():
    rng = np.random.default_rng(0)
    times = LOG.users + 20 * rng.random(len(LOG)) ** 4  # Users arrive one by one.
    times[LOG.items < 3] = 500
    result = kinrec.evaluate(replace(DESCRIBED, times=times), k=10)
    own, popular = result.groups["filterbank"], result.groups["popular"]
    assert list(own) == ["all users", "warm users", "cold users", "cold items"]
    assert own["all users"]["users"] == own["warm users"]["users"] + own["cold users"]["users"]
    assert own["cold users"]["ndcg@10"] > 2 * popular["cold users"]["ndcg@10"]
    assert own["cold users"]["logloss"] < popular["cold users"]["logloss"]
    assert len(result.by_group()) == 8
