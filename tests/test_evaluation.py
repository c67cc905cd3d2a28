import json

import numpy as np
import pytest
from scipy import stats

import kinrec
from kinrec.data.interactions import merge
from kinrec.data.split import pair_with
from kinrec.evaluation.metrics import list_metrics
from logs import log_of, planted_log, random_log


def metrics_of(ranked, relevant, k):
    train = merge(log_of("u,s v,a v,b v,c v,d w,a x,a x,b"))
    targets = pair_with(train, log_of(" ".join(f"u,{item}" for item in relevant))).targets
    items = train.log.item_ids.find(list(ranked))[None]
    return {name: v[0] for name, v in list_metrics(items, train, targets, slice(None), k).items()}


def test_one_relevant_item_ranked_first():
    metrics = metrics_of("abcd", "a", k=10)
    assert (metrics["precision"], metrics["recall"], metrics["ndcg"]) == (0.1, 1, 1)


def test_more_relevant_items_than_places():
    metrics = metrics_of("ab", "abc", k=2)
    assert (metrics["ndcg"], metrics["recall"]) == (1, 2 / 3)


def test_serendipity_and_novelty_by_hand():
    metrics = metrics_of("bca", "bca", k=3)
    assert metrics["serendipity"] == pytest.approx(((1 - 2 / 8) + (1 / 2 - 1 / 8) + 0) / 3)
    assert metrics["novelty"] == pytest.approx(np.log2([4 / 2, 4 / 1, 4 / 3]).mean())


@pytest.mark.filterwarnings("ignore:unsafe cast")
def test_the_usual_metrics_agree_with_ranx_for_each_user():
    import ranx

    train, test = random_log(40, 60, 500, seed=1), random_log(40, 60, 400, seed=2)
    result = kinrec.evaluate(train, "itemknn", test=test, k=7)
    targets = pair_with(merge(train), test).targets
    relevant = np.split(targets.items, targets.offsets[1:-1])
    qrels = {
        user: dict.fromkeys(train.item_ids.take(items), 1)
        for user, items in zip(result.users, relevant, strict=True)
    }
    lists = {user: {} for user in result.users}
    table = kinrec.fit(train, "itemknn").recommend(result.users, k=7)
    for row in table:
        lists[row["user"]][row["item"]] = 1 / row["rank"]
    run = ranx.Run(lists)
    names = [f"{name}@7" for name in ("recall", "ndcg", "precision", "map", "mrr", "hit_rate")]
    ranx.evaluate(ranx.Qrels(qrels), run, names)
    for name in names:
        expected = [run.scores[name][user] for user in result.users]
        np.testing.assert_allclose(result.per_user["itemknn"][name], expected)
    assert result.models["itemknn"]["coverage@7"] == len(set(table["item"])) / len(train.item_ids)


@pytest.mark.parametrize(("timed", "method"), [(False, "random"), (True, "time")])
def test_the_split_follows_the_log_and_popular_is_always_there(timed, method):
    result = kinrec.evaluate(planted_log(timed=timed), ["itemknn"])
    assert result.split["method"] == method
    assert list(result.models) == ["itemknn", "popular"]
    assert result.models["itemknn"]["recall@20"] > 3 * result.models["popular"]["recall@20"]
    assert json.loads(json.dumps(result.to_dict()))["models"] == result.models
    assert result.to_pandas().loc["itemknn", "ndcg@20"] == result.models["itemknn"]["ndcg@20"]


def test_two_settings_of_one_model_keep_separate_rows():
    result = kinrec.evaluate(planted_log(), [kinrec.ItemKNN(neighbours=1), "itemknn"])
    assert len({figures["ndcg@20"] for figures in result.models.values()}) == 3


def test_wilcoxon_and_gains_by_degree_follow_from_the_users_values():
    log = random_log(200, 80, 3000)
    result = kinrec.evaluate(log, {"one": "itemknn", "same": "itemknn"})
    own, popular = (result.per_user[name]["recall@20"] for name in ("one", "popular"))
    expected = stats.wilcoxon(own, popular).pvalue
    assert result.wilcoxon("one", "popular", "recall") == pytest.approx(expected)
    assert result.wilcoxon("one", "same") == 1
    group = (result.degrees >= 10) & (result.degrees < 20)
    rows = {(row["against"], row["degree"]): row for row in result.gains_by_degree("one")}
    assert rows["popular", "10-19"]["users"] == group.sum()
    gain = own[group].mean() / popular[group].mean() - 1
    assert rows["popular", "10-19"]["gain"] == pytest.approx(gain)


def test_reranking_trades_accuracy_for_novelty():
    plain, reranked = (
        kinrec.evaluate(planted_log(), "itemknn", k=5, rerank=depth).models["itemknn"]
        for depth in (None, 30)
    )
    assert reranked["novelty@5"] > plain["novelty@5"]
    assert reranked["recall@5"] < plain["recall@5"]


def test_a_test_log_reads_zero_as_the_training_log_does():
    train = log_of("a,x,0 b,y,0 b,x,0 c,z,10 c,x,1", "rating", zero_is_unrated=True)
    result = kinrec.evaluate(train, "popular", test=log_of("a,y,0 a,z,9 b,z,5", "rating"))
    assert (result.split["pairs"], result.split["left_out"]) == (2, {"no positive": 1})


def test_nothing_to_evaluate_on_is_explained():
    with pytest.raises(kinrec.KinrecError, match="1: a user unknown in training"):
        kinrec.evaluate(log_of("u,a u,b"), test=log_of("v,a"))
