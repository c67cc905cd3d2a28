"""What every model promises."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import kinrec
from kinrec.data.interactions import merge
from kinrec.models import MODELS, NEURAL
from logs import NUM_TASTES, log_of, make_log, planted_log, random_log, seen_by

LOG = planted_log()
BRIEF = {"width": 16, "epochs": 12, "patience": 0, "learning_rate": 0.03}


@pytest.fixture(scope="module", params=[*MODELS, "high effort"])
def model(request):
    if request.param not in MODELS:
        return kinrec.FilterBank(effort="high", width=48)
    model = MODELS[request.param]
    return model(**BRIEF) if model in NEURAL else model()


@pytest.fixture(scope="module")
def hasty(model):
    """For promises that hold however badly a model is trained."""
    return replace(model, epochs=1, width=4) if type(model) in NEURAL else model


@pytest.fixture(scope="module")
def fitted(model):
    return kinrec.fit(LOG, model, check=False)


@pytest.fixture(scope="module")
def personal(fitted):
    if fitted.summary["model"] == "popular":
        pytest.skip("popular is the same for everyone")
    return fitted


def everything(recommender, k=10, **options):
    return list(kinrec.Table.joined(list(recommender.recommend_all(k, **options))))


def test_it_recovers_planted_tastes(personal):
    rows = everything(personal, k=5)
    own = [int(row["user"]) % NUM_TASTES == int(row["item"][0]) for row in rows]
    assert np.mean(own) > 0.9
    assert {row["source"] for row in rows} == {"personal"}


def test_a_new_history_gets_its_taste_and_unknown_items_are_reported(personal):
    table = personal.recommend(history=["2-1", "2-5", "2-7", "nonsense"], k=5)
    assert {item[0] for item in table["item"]} == {"2"}
    assert not {"2-1", "2-5", "2-7"} & set(table["item"])
    assert table.unknown_items == ("nonsense",)


def test_similar_items_share_a_taste(personal):
    table = personal.similar("3-4", k=5)
    assert {item[0] for item in table["item"]} == {"3"}
    assert "3-4" not in table["item"]
    assert set(table["source"]) == {"similar"}


def test_lists_are_ranked_and_hold_no_seen_or_repeated_item(fitted):
    table = fitted.recommend([7], k=1000)
    assert sorted(table["item"]) == sorted(set(fitted.items) - seen_by(LOG, 7))
    assert table["rank"] == list(range(1, len(table) + 1))
    scores = [row["score"] for row in table if row["source"] == table["source"][0]]
    assert scores == sorted(scores, reverse=True)


def test_an_unknown_user_or_history_gets_a_marked_fallback(fitted):
    table = fitted.recommend(["stranger", 7], k=3)
    assert table["source"][:3] == ["popular"] * 3
    assert table.unknown_users == ("stranger",)
    assert fitted.recommend(history=["nonsense"], k=3)["item"] == table["item"][:3]
    assert fitted.recommend(history=[], k=3)["item"] == table["item"][:3]


def test_one_user_a_batch_and_the_stream_agree(fitted):
    streamed = everything(fitted)
    assert list(fitted.recommend(fitted.users)) == streamed
    alone = fitted.recommend(42)
    assert alone["item"] == [row["item"] for row in streamed if row["user"] == "42"]
    assert list(alone) == list(fitted.recommend(["42"])) == list(fitted.recommend([42.0]))
    assert len(fitted.recommend([])) == 0


def test_rules_apply_before_the_cut(fitted):
    best = fitted.recommend(0, k=5)["item"]
    assert fitted.recommend(0, k=3, exclude=best[:2])["item"] == best[2:]
    worst = fitted.recommend(0, k=1000)["item"][-3:]
    assert fitted.recommend(0, k=3, only=worst)["item"] == worst
    assert len(fitted.recommend(0, only=[])) == 0


def test_a_saved_model_gives_the_same_lists(fitted, tmp_path):
    fitted.save(tmp_path / "model.kinrec")
    loaded = kinrec.load(tmp_path / "model.kinrec")
    assert everything(loaded) == everything(fitted)
    assert list(loaded.similar("1-1")) == list(fitted.similar("1-1"))
    assert loaded.summary == fitted.summary


def test_a_used_model_can_be_sent_to_another_process(fitted):
    expected = everything(fitted)
    assert everything(pickle.loads(pickle.dumps(fitted))) == expected


def test_reranking_keeps_the_least_popular_of_the_best_in_their_order(fitted):
    degrees = dict(zip(fitted.items, merge(LOG).item_degrees, strict=True))
    best = fitted.recommend(0, k=12)["item"]
    kept = sorted(best, key=degrees.get)[:5]
    assert fitted.recommend(0, k=5, rerank=12)["item"] == [item for item in best if item in kept]


def test_requests_from_several_threads_do_not_mix(fitted):
    expected = [list(fitted.recommend(user)) for user in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert [list(table) for table in pool.map(fitted.recommend, range(200))] == expected


def test_neither_threads_nor_row_order_change_the_lists(hasty):
    log = random_log(1100, 600, 6000, timed=True)
    order = np.random.default_rng(0).permutation(len(log))
    shuffled = replace(log, users=log.users[order], items=log.items[order], times=log.times[order])
    one = everything(kinrec.fit(log, hasty, threads=1, check=False), threads=1)
    three = everything(kinrec.fit(shuffled, hasty, threads=3, check=False), threads=3)
    if hasty.name == "ease":  # LAPACK rounds differently on more threads.
        assert [row["score"] for row in one] == pytest.approx([r["score"] for r in three], abs=1e-5)
    else:
        assert one == three


def test_a_short_catalogue_gives_a_short_list(hasty):
    recommender = kinrec.fit(log_of("u,a u,b u,c v,a v,d w,e"), hasty)
    assert sorted(recommender.recommend("u", k=10)["item"]) == ["d", "e"]


def test_a_returned_item_is_seen_but_no_positive(hasty):
    recommender = kinrec.fit(log_of("u,a,1 u,b,-1 v,a,1 v,b,1 v,c,1 w,a,-1", "count"), hasty)
    assert recommender.recommend("u")["item"] == ["c"]
    assert recommender.recommend("w")["source"] == ["popular"] * 2


def test_a_history_that_nobody_shares_gets_the_fallback(hasty):
    recommender = kinrec.fit(log_of("u,a u,b v,c v,d w,d w,e x,f"), hasty)
    assert set(recommender.recommend(["u", "x"])["source"]) == {"popular"}
    assert set(recommender.similar("f")["source"]) == {"popular"}


def test_a_holdout_without_positives_is_no_error(hasty):
    log = log_of("a,x,-1,1 b,y,-1,2 a,y,1,3", "count")
    assert kinrec.fit(log, hasty).recommend("b")["item"] == ["x"]


def test_odd_ids_keep_their_spelling(hasty, tmp_path):
    items = ["007", "07", "7", "nan", "NA", "null", "电影"]
    kinrec.fit(make_log(["u"] * 7 + ["v"], [*items, "7"]), hasty).save(tmp_path / "m")
    assert sorted(kinrec.load(tmp_path / "m").recommend("stranger")["item"]) == sorted(items)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_seen_items_stay_out_for_any_sparse_layout(hasty, layout):
    matrix = sparse.coo_array(np.array([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1]]))
    recommender = kinrec.fit(matrix.asformat(layout), hasty, check=False)
    assert sorted(recommender.recommend(0)["item"]) == ["2", "3"]


def test_one_user_and_a_dense_log(hasty):
    assert len(kinrec.fit(log_of("u,a u,b"), hasty).recommend("u")) == 0
    users, items = np.nonzero(~np.eye(40, dtype=bool))
    assert kinrec.fit(make_log(users, items), hasty).recommend(3)["item"] == ["3"]


EVENTS = st.tuples(
    st.integers(0, 4), st.integers(0, 5), st.sampled_from([0, 1, 2, np.nan]), st.integers(-1, 5)
)


@settings(max_examples=15)
@given(st.lists(EVENTS, min_size=1, max_size=14), st.sampled_from([None, "count", "rating"]))
def test_any_tiny_log_gives_whole_finite_lists_or_a_clear_error(hasty, events, kind):
    users, items, times, values = zip(*events, strict=True)
    log = make_log(users, items, times, values if kind else None, kind)
    if not merge(log).num_positives:
        with pytest.raises(kinrec.KinrecError, match="no positive pair"):
            kinrec.fit(log, hasty)
        return
    recommender = kinrec.fit(log, hasty)
    for user in recommender.users:
        table = recommender.recommend(user)
        assert sorted(table["item"]) == sorted(set(recommender.items) - seen_by(log, user))
        assert np.isfinite(table["score"]).all()
    assert np.isfinite(recommender.similar(items[0])["score"]).all()
