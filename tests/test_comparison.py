import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import kinrec
from commands import run
from kinrec.comparison.parts import parts
from kinrec.evaluation.analyses import Estimate, holm
from kinrec.models import Model
from logs import SAMPLE, log_of, make_log, planted_log, planted_ratings, random_log

TRAIN, TEST = log_of("u,a v,a w,a x,a x,b x,c x,d"), log_of("u,b v,c w,d")


@pytest.fixture
def no_fitting(monkeypatch):
    return lambda: monkeypatch.setattr(Model, "build", lambda *_, **__: pytest.fail("It fitted."))


def written(tmp_path, text, name="lists.csv"):
    (tmp_path / name).write_text(text.replace(" ", "\n") + "\n")
    return tmp_path / name


def test_holm_by_hand():
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03, 0.9]), [0.09, 0.04, 0.09, 0.9])


def test_differences_agree_with_scipy():
    result = kinrec.evaluate(planted_log(), {"one": "itemknn", "same": "itemknn"})
    tie, row, _ = result.differences()
    own, popular = (result.per_user[name]["ndcg@20"] for name in ("one", "popular"))
    interval = stats.ttest_rel(own, popular).confidence_interval()
    assert (row["low"], row["high"]) == pytest.approx(interval)
    assert row["p_holm"] / stats.wilcoxon(own, popular).pvalue == pytest.approx(3)
    assert (row["verdict"], tie["verdict"], tie["p_holm"]) == ("better", "unclear", 1)
    assert result.is_worse("popular", "one")
    assert not result.is_worse("one", "popular")


def test_no_model_is_better_where_ranks_and_means_disagree():
    gains = np.repeat([0.9, -0.01], [100, 900])
    values = {"a": {"ndcg@20": 0.05 + gains}, "b": {"ndcg@20": np.full(1000, 0.05)}}
    result = kinrec.evaluate(TRAIN, "popular", test=TEST)
    (row,) = replace(result, models=dict.fromkeys("ab"), per_user=values).differences()
    assert row["p_holm"] < 0.05
    assert row["low"] > 0
    assert row["verdict"] == "unclear"


def test_the_interval_of_rmse_agrees_with_resampling_users():
    rng = np.random.default_rng(0)
    errors, counts = rng.gamma(9, 0.1, 500), rng.integers(1, 40, 500)
    draws = rng.integers(500, size=(2000, 500))
    resampled = np.sqrt(np.average(errors[draws] ** 2, axis=1, weights=counts[draws]))
    expected = np.quantile(resampled, [0.025, 0.975])
    assert Estimate.of("rmse", errors, counts).interval() == pytest.approx(expected, abs=0.003)


def test_windows_follow_each_other_and_keep_equal_times_together():
    log = random_log(50, 50, 3000, timed=True)
    windows = list(parts(log, "ranking", None, 0, 3))
    sizes = [len(each.train) for each in windows] + [len(log)]
    assert np.diff(sizes).tolist() == [len(each.test) for each in windows]
    assert sizes == pytest.approx([2100, 2400, 2700, 3000], abs=40)
    assert all(each.train.times.max() < each.test.times.min() for each in windows)


def test_a_user_in_several_windows_counts_once():
    result = kinrec.evaluate(planted_log(timed=True), "itemknn", windows=3)
    values = {}
    for window in result.windows:
        for user, value in zip(window.users, window.per_user["itemknn"]["ndcg@20"], strict=True):
            values.setdefault(user, []).append(value)
    assert len(result.users) == len(values) < sum(len(each.users) for each in result.windows)
    means = [np.mean(values[user]) for user in result.users]
    np.testing.assert_allclose(result.per_user["itemknn"]["ndcg@20"], means)
    assert result.models["itemknn"]["ndcg@20"] == pytest.approx(np.mean(means))
    assert len(json.loads(json.dumps(result.to_dict(), allow_nan=False))["windows"]) == 3


def test_rating_windows_pool_all_ratings():
    log = planted_ratings()[0]
    log = replace(log, times=np.random.default_rng(0).random(len(log)))
    result = kinrec.evaluate(log, {"stiff": kinrec.Bias(user_shrinkage=1e5)}, windows=2)
    squares = sum(w.models["bias"]["rmse"] ** 2 * w.split["pairs"] for w in result.windows)
    assert result.models["bias"]["rmse"] == pytest.approx((squares / result.split["pairs"]) ** 0.5)
    gap = result.models["bias"]["rmse"] - result.models["stiff"]["rmse"]
    assert result.differences()["difference"] == [pytest.approx(-abs(gap))]


def test_faults_in_a_file_of_lists_are_counted(tmp_path):
    path = written(tmp_path, "user,item u,a u,new u,c u,c u,b v,c stranger,a")
    result = kinrec.evaluate(TRAIN, [], test=TEST, lists={"theirs": path}, k=2)
    assert result.per_user["theirs"]["mrr@2"].tolist() == [0.5, 1, 0]
    assert result.outside["theirs"] == {
        "users without a list, scored as 0": 1,
        "items unknown in training, dropped": 1,
        "items repeated in a list, dropped": 1,
        "items already seen in training, dropped": 1,
        "lists shorter than 2, not filled": 1,
        "users who are not tested, ignored": 1,
    }


@pytest.mark.parametrize(
    "text",
    [
        "user,item,rank u,b,10 u,c,9",
        "userId;movieId;Score u;b;-2 u;c;-1",
        "user,item,score,rank u,b,9,2 u,c,1,1",
        "user,item,score u,b, u,c,0",
    ],
)
def test_lists_go_by_rank_or_score(tmp_path, text):
    result = kinrec.evaluate(TRAIN, [], test=TEST, lists={"theirs": written(tmp_path, text)})
    assert result.per_user["theirs"]["mrr@20"][0] == 0.5


@pytest.mark.parametrize(
    ("text", "cause"), [("1,7,1 1,8,2", "a rank or a score"), ("user,item 1,7", "Spell the ids")]
)
def test_unusable_lists_are_refused_before_fitting(tmp_path, no_fitting, text, cause):
    no_fitting()
    with pytest.raises(kinrec.KinrecError, match=cause):
        kinrec.evaluate(TRAIN, test=TEST, lists={"theirs": written(tmp_path, text)})


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_model_scores_the_same_fitted_saved_and_as_lists(tmp_path, suffix):
    train, lists, saved = (tmp_path / name for name in (f"t.{suffix}", f"l.{suffix}", "m.kinrec"))
    assert run("split", SAMPLE, "--train", train).status == 0
    run("fit", train, "--model", "itemknn", "-o", saved)
    run("recommend", saved, "--all", "-k", 20, "-o", lists)
    others = "--lists", f"file={lists}", "--model-file", f"old={saved}"
    out = run("evaluate", SAMPLE, "--model", "itemknn", *others, "--format", "json").out
    found = json.loads(out, parse_constant=pytest.fail)
    for label in "file", "old":
        assert found["models"][label] == pytest.approx(found["models"]["itemknn"])
        ours, theirs = (found["groups"][name]["warm users"] for name in ("itemknn", label))
        assert theirs["ndcg@20"] == pytest.approx(ours["ndcg@20"])


def test_the_exported_parts_read_back_as_they_were(tmp_path):
    rows = [
        f"{f'u{n % 3}' * (n % 4 > 0)},i{n % 7},{1e9 + n + 0.25},o{n // 2},{n - 1}"
        for n in range(40)
    ]
    log = kinrec.read(written(tmp_path, " ".join(["user,item,time,order,quantity", *rows])))
    part, back = next(parts(log, "ranking", None, 0)), kinrec.read(kinrec.split(log)[0].to_arrow())
    for name in "items", "times", "values":
        np.testing.assert_array_equal(getattr(back, name), getattr(part.train, name))
    assert (back.num_named_users, len(back.user_ids)) == (3, len(part.train.user_ids))


@pytest.mark.parametrize(
    ("extra", "leak"),
    [("u,b,1,10", "1 of the 1 test pairs"), ("v,c,1,11", "test period"), ("u,b,1,0", None)],
)
def test_a_saved_model_may_not_have_seen_the_test(extra, leak):
    events = "u,a,1,1 u,b,1,2 v,a,1,3"
    train, test = log_of(events, repeats=True), log_of("u,b,1,10")
    old = {"old": kinrec.fit(log_of(f"{events} {extra}", repeats=True), "popular")}
    if leak is None:
        assert kinrec.evaluate(train, old, test=test).models["old"]["recall@20"] == 1
    else:
        with pytest.raises(kinrec.KinrecError, match=leak):
            kinrec.evaluate(train, old, test=test)


def test_a_model_of_the_whole_log_is_refused_before_fitting(no_fitting):
    log = planted_log()
    old = kinrec.fit(log, "popular")
    no_fitting()
    with pytest.raises(kinrec.KinrecError, match="old was fitted on"):
        kinrec.evaluate(log, {"new": "als", "old": old})


def test_saved_rating_models_and_files_of_predictions():
    log, pairs, truths = planted_ratings()
    test = make_log(*zip(*pairs, strict=True), values=truths, value_kind="rating")
    old = kinrec.fit(log, "bias")
    files = {"all": old.predict(pairs), "most": old.predict(pairs[7:])}
    result = kinrec.evaluate(log, {"old": old}, test=test, lists=files)
    for label in "old", "all":
        assert result.models[label]["rmse"] == pytest.approx(result.models["bias"]["rmse"])
    assert result.outside["most"] == {"pairs without a prediction, given the mean rating": 7}


@pytest.mark.parametrize(
    ("gate", "status"), [("popular:itemknn", 3), ("itemknn:popular", 0), ("itemknn:other", 2)]
)
def test_the_gate_has_its_own_status(gate, status):
    outcome = run("evaluate", SAMPLE, "--model", "itemknn", "--fail-if-worse", gate)
    assert (outcome.status, "ndcg@20" in outcome.out) == (status, status != 2)


def test_for_ratings_the_larger_error_is_worse():
    log, pairs, truths = planted_ratings()
    test = make_log(*zip(*pairs, strict=True), values=truths, value_kind="rating")
    users, items = map(list, zip(*pairs, strict=True))
    exact = kinrec.Table({"user": users, "item": items, "prediction": truths})
    result = kinrec.evaluate(log, "bias", test=test, lists={"exact": exact})
    assert (result.is_worse("bias", "exact"), result.is_worse("exact", "bias")) == (True, False)


def test_an_overlapping_test_file_counts_as_its_later_events():
    lines = [f"u{time % 7},i{time % 5 + time // 20},1,{time}" for time in range(60)]
    train = log_of(" ".join(lines[:45]), "count", repeats=True)
    later, overlapping = (
        kinrec.evaluate(train, "itemknn", test=log_of(" ".join(lines[start:]), "count"), k=2)
        for start in (45, 30)
    )
    assert overlapping.models == later.models
    pairs = [line.rsplit(",", 2)[0] for line in lines]
    gone = set(pairs[30:45]) - set(pairs[45:])
    assert overlapping.split["left_out"]["only events that training has too"] == len(gone)
    with pytest.raises(kinrec.KinrecError, match="Every test event"):
        kinrec.evaluate(train, "itemknn", test=train)


def test_a_smaller_error_is_a_gain():
    result = kinrec.evaluate(planted_ratings()[0], "bias", task="rating")
    errors = result.per_user["bias"]["rmse"]
    result = replace(
        result,
        models=dict.fromkeys(["half", "bias"]),
        per_user=result.per_user | {"half": {"rmse": errors / 2}},
    )
    np.testing.assert_allclose(result.gains_by_degree("half")["gain"], 0.5)


def test_a_split_in_csv_keeps_every_digit_of_its_values(tmp_path):
    log, train = tmp_path / "log.csv", tmp_path / "train.csv"
    log.write_text("user,item,quantity\n" + "".join(f"u,i{n},12345678.5\n" for n in range(9)))
    assert run("split", log, "--train", train)[0] == 0
    assert set(kinrec.read(train).values) == {12345678.5}
