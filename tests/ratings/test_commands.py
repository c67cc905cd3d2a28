import csv
import io
import json

import pytest

import kinrec
from commands import run
from logs import ROOT, SAMPLE, log_of

RATINGS, PAIRS = (ROOT / "examples" / f"generated_{name}.csv" for name in ("ratings", "pairs"))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("ratings") / "stars.kinrec"
    status, _, err = run("fit", RATINGS, "--task", "rating", "-o", path)
    assert status == 0
    assert "rmse" in err
    return path


def rows(out):
    return list(csv.DictReader(io.StringIO(out)))


def test_predict_answers_each_pair_as_the_api_does(model):
    status, out, err = run("predict", model, PAIRS)
    expected = kinrec.load(model).predict(PAIRS)
    assert status == 0
    assert list(rows(out)[0]) == ["user", "item", "rating", "source", "low", "high"]
    assert [float(row["rating"]) for row in rows(out)] == pytest.approx(expected["rating"])
    assert "Unknown users, who get a fallback" in err


def test_a_history_file_and_history_flags_give_a_new_user_predictions(model, tmp_path):
    (tmp_path / "new.csv").write_text("user,item,rating\nme,COF-01,5\nme,COF-02,5\nme,GAR-01,1\n")
    (tmp_path / "pairs.csv").write_text("user,item\nme,COF-03\nme,GAR-03\n")
    out = run("predict", model, tmp_path / "pairs.csv", "--history", tmp_path / "new.csv").out
    coffee, garden = rows(out)
    assert float(coffee["rating"]) > float(garden["rating"])
    flags = [f"--history={text}" for text in ("COF-01", "COF-02=5", "GAR-01=1")]
    (listed,) = rows(run("recommend", model, *flags, "--only", "COF-03", "--explain").out)
    assert float(listed["rating"]) == pytest.approx(float(coffee["rating"]), abs=1e-3)
    assert listed["because_1"] in ("COF-01", "COF-02", "GAR-01")


def test_evaluate_gives_errors_beside_the_biases():
    figures = json.loads(run("evaluate", RATINGS, "--task", "rating", "--format", "json").out)[
        "models"
    ]
    assert figures["filterbank"]["rmse"] < figures["bias"]["rmse"]
    assert 0.7 < figures["filterbank"]["covered"] < 0.9


def test_errors_are_their_formulas_and_unknown_ids_count():
    train = log_of("u,a,1 u,b,3 v,a,3 v,b,1", "rating")
    result = kinrec.evaluate(train, "bias", test=log_of("w,a,5 u,c,1 u,a,1", "rating"))
    assert result.models["bias"]["rmse"] == pytest.approx(5**0.5)
    assert result.models["bias"]["mae"] == pytest.approx(2)
    assert result.split["fallbacks"] == 2
    assert result.split["left_out"] == {"already seen in training": 1}


def test_a_bad_rating_is_refused_with_its_line_and_an_empty_one_is_counted(tmp_path):
    path, fit = tmp_path / "log.csv", ["--task", "rating", "--model", "bias", "-o", tmp_path / "m"]
    path.write_text("user,item,rating\nu,a,4\nu,b,\nv,a,good\nv,b,2\n")
    status, _, err = run("fit", path, *fit)
    assert (status, "line 4" in err) == (2, True)
    path.write_text("user,item,rating\nu,a,4\nu,b,\nv,a,3\nv,b,2\n")
    status, _, err = run("fit", path, *fit)
    assert (status, "no value in rating: 1" in err, "3, from 2 to 4" in err) == (0, True, True)


def test_zeros_are_ratings_when_asked_however_many(tmp_path):
    (tmp_path / "log.csv").write_text("user,item,rating\nu,a,0\nu,b,0\nu,c,0\nv,a,4\nv,b,2\n")
    assert kinrec.fit(tmp_path / "log.csv", "bias").summary["log"]["ratings"] == 2
    log = kinrec.read(tmp_path / "log.csv", zero="rating")
    assert kinrec.fit(log, "bias").summary["log"]["scale"] == [0, 4]
    recommender = kinrec.fit(log, "bias")
    from_file = recommender.predict([("u", "a")], history=tmp_path / "log.csv")
    assert list(from_file) == list(recommender.predict([("u", "a")]))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["predict", "{model}", "{pairs}", "-o", "{pairs}"], "is an input too"),
        (["recommend", "{model}", "--history", "COF-01=9"], "from 1 to 5"),
        (["recommend", "{model}", "--history", "COF-01=good"], "no number"),
        (["recommend", "{model}", "--user", "C001", "--explore"], "no drawn graphs"),
        (
            ["fit", RATINGS, "--task", "rating", "--model", "als", "-o", "{new}"],
            "for the task ranking",
        ),
        (["fit", RATINGS, "--task", "stars", "-o", "{new}"], "ranking or rating"),
        (["fit", SAMPLE, "--task", "rating", "-o", "{new}"], "are counts"),
        (
            ["fit", SAMPLE, "--task", "rating", "--value-column", "none", "-o", "{new}"],
            "no ratings",
        ),
    ],
)
def test_a_mistake_gets_one_message(model, tmp_path, arguments, cause):
    paths = {"model": model, "pairs": tmp_path / "pairs.csv", "new": tmp_path / "new.kinrec"}
    paths["pairs"].write_bytes(PAIRS.read_bytes())
    status, _, err = run(*(str(each).format(**paths) for each in arguments))
    assert (status, cause in err) == (2, True)
