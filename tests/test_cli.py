import csv
import io
import json
import os
import signal
import subprocess
import sys

import pytest
from pyarrow import parquet

import kinrec
from commands import run
from logs import SAMPLE


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "shop.kinrec"
    kinrec.fit(SAMPLE).save(path)
    return path


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_fit_says_what_it_took_and_how_good_the_model_is(model, tmp_path):
    status, out, err = run("fit", SAMPLE, "-o", tmp_path / "m.kinrec")
    assert (status, out) == (0, "")
    for fact in ("user: customer_id", "repeats of a pair", "filterbank  recall@20", "popular  "):
        assert fact in err
    assert (tmp_path / "m.kinrec").read_bytes() == model.read_bytes()


def test_recommend_gives_the_lists_of_the_api_in_every_format(model, tmp_path):
    expected = kinrec.load(model).recommend(["C001", "nobody"], k=3)
    asked = "recommend", model, "--user", "C001", "--user", "nobody", "-k", "3"
    _, out, err = run(*asked)
    assert out.startswith("user,rank,item,score,source,probability,title\n")
    assert [row["item"] for row in rows(out)] == expected["item"]
    assert "Unknown users, who get popular items: 'nobody'" in err
    assert [row["source"] for row in json.loads(run(*asked, "--format", "json").out)] == [
        *["personal"] * 3,
        *["popular"] * 3,
    ]
    assert run(*asked, "--format", "table").out == f"{expected}\n"
    assert run(*asked, "-o", tmp_path / "lists.parquet").out == ""
    assert parquet.read_table(tmp_path / "lists.parquet").to_pylist() == list(expected)


def test_history_all_rules_and_similar(model):
    _, out, err = run("recommend", model, "--history", "COF-01", "--history", "x", "-k", "3")
    assert [row["title"].split()[0] for row in rows(out)] == ["Coffee"] * 3
    assert "Unknown items, which are ignored: 'x'" in err
    everyone = rows(run("recommend", model, "--all", "-k", "2", "--exclude", "COF-01").out)
    assert len(everyone) == 2 * 800
    assert "COF-01" not in {row["item"] for row in everyone}
    assert rows(run("similar", model, "GAR-02").out)[0]["item"].startswith("GAR")


def test_evaluate_gives_json_and_takes_settings_for_one_model():
    models = "--model", "als", "--model", "itemknn", "--set", "als.width=8"
    figures = json.loads(run("evaluate", SAMPLE, *models, "-k", "5", "--format", "json").out)
    expected = kinrec.evaluate(SAMPLE, [kinrec.ALS(width=8), "itemknn"], k=5)
    assert figures["models"] == expected.models


def test_a_high_effort_is_for_the_default_model_alone(tmp_path):
    path = tmp_path / "m.kinrec"
    assert run("fit", SAMPLE, "-o", path, "--effort", "high", "--set", "width=8")[0] == 0
    assert kinrec.load(path).summary["settings"]["effort"] == "high"
    status, _, err = run("evaluate", SAMPLE, "--model", "als", "--effort", "high")
    assert (status, "with the model filterbank" in err) == (2, True)


def test_evaluate_takes_a_test_file(tmp_path):
    (tmp_path / "train.csv").write_text("user,item\nu,a\nv,a\nv,b\nw,c\n")
    (tmp_path / "test.csv").write_text("user,item\nu,b\nx,b\n")
    _, out, err = run(
        "evaluate", tmp_path / "train.csv", "--test", tmp_path / "test.csv", "-k", "1"
    )
    assert rows(out)[0]["recall@1"] == "1"
    assert "1 test pairs: a user unknown in training" in err


def test_inspect_describes_a_log_and_its_model_alike(model):
    of_log, of_model = (
        json.loads(run("inspect", p, "--format", "json").out) for p in (SAMPLE, model)
    )
    assert of_log["log"] == of_model["log"]
    assert of_model["model"] == "filterbank"
    assert "800 users" in run("inspect", model).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit missing.csv -o out.kinrec", "missing.csv"),
        ("fit empty.csv -o out.kinrec", "empty"),
        ("fit log.csv -o out.kinrec --user-column shopper", "shopper"),
        ("fit log.csv -o out.kinrec --model svd", "Choose from"),
        ("fit log.csv -o out.kinrec --set width=wide", "whole number"),
        ("fit log.csv -o out.kinrec --set depth=3", "Its settings are"),
        ("fit log.csv -o out.kinrec --set width", "KEY=VALUE"),
        ("fit log.csv -o out.kinrec --threads 0", "threads is 0"),
        ("fit log.csv -o nowhere/out.kinrec", "no folder"),
        ("fit log.csv -o log.csv", "not a model"),
        ("fit log.csv -o out.kinrec --device tpu", "give cpu, cuda"),
        ("fit MODEL -o out.kinrec", "is a model"),
        ("inspect MODEL --curve out.png", "no loss curve"),
        ("reproduce bgcf --data . -o out", "no folder amazon-beauty-bgcf"),
        ("recommend MODEL --all --rerank 3", "at least k"),
        ("recommend log.csv --user u", "not a kinrec model"),
        ("recommend MODEL", "--user, --history or both"),
        ("recommend MODEL --all -k 0 -o out.csv", "k is 0"),
        ("recommend MODEL --all -o out.txt", ".parquet"),
        ("similar MODEL nothing", "no item 'nothing'"),
    ],
)
def test_bad_input_gives_one_message_and_no_file(arguments, cause, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"empty.csv": "", "log.csv": "user,item\nu,a\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    status, out, err = run(*(model if word == "MODEL" else word for word in arguments.split()))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_lists_do_not_overwrite_the_log(model, tmp_path):
    log = tmp_path / SAMPLE.name
    log.write_text("the only copy")
    assert run("recommend", model, "--all", "-o", log).status == 2
    assert log.read_text() == "the only copy"


def test_evaluate_shows_gains_by_degree_and_the_wilcoxon_test():
    _, out, err = run("evaluate", SAMPLE, "--model", "itemknn", "-k", "5", "--by-degree")
    assert "itemknn against popular on ndcg: p = " in err
    assert out.splitlines()[1].startswith("popular,0-4,")
    assert float(rows(out)[0]["gain"]) > 1


def test_ids_print_as_utf8_under_the_c_locale(tmp_path):
    (tmp_path / "log.csv").write_text("user,item\nu,电影\ncafé,b\n", encoding="utf-8")
    kinrec.fit(tmp_path / "log.csv", "popular").save(tmp_path / "m")
    command = [sys.executable, "-m", "kinrec", "recommend", tmp_path / "m", "--user", "café"]
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    out = subprocess.check_output([*command, "--format", "table"], env=ascii_only).decode()
    assert out.splitlines()[1].split()[:3] == ["café", "1", "电影"]


def test_ctrl_c_during_a_fit_leaves_the_old_model(model, tmp_path):
    target = tmp_path / "m.kinrec"
    target.write_bytes(model.read_bytes())
    slow = "--model", "als", "--set", "sweeps=1000", "--set", "width=1024"
    command = [sys.executable, "-m", "kinrec", "fit", SAMPLE, "-o", target, *slow]

    def heed_ctrl_c():  # A shell starts background jobs with it ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as fit:
        next(line for line in fit.stderr if line.startswith("Pairs"))
        fit.send_signal(signal.SIGINT)
        assert "Traceback" not in fit.stderr.read()
    assert fit.returncode == 130
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_bytes() == model.read_bytes()


def test_help_and_serving_import_only_what_they_need(model):
    script = f"""
import sys, kinrec.cli
assert not {{"numpy", "numba"}} & set(sys.modules)
kinrec.load({str(model)!r}).recommend("C001")
assert not {{"duckdb", "torch", "pandas", "pyarrow"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
