import re
from dataclasses import replace

import numpy as np
import pytest

import kinrec
from commands import run
from kinrec.data.interactions import merge
from kinrec.data.split import random_events
from kinrec.reproduce import bgcf, runs
from kinrec.reproduce.bgcf_report import edge_shares
from kinrec.reproduce.splits import published_split
from logs import planted_log


@pytest.fixture
def data(tmp_path):
    log, folder = planted_log(60), tmp_path / "data" / "amazon-beauty-bgcf"
    folder.mkdir(parents=True)
    held = random_events(merge(log), 0.2, seed=0)
    for name, part in (("train.txt", log.select(~held)), ("test.txt", log.select(held))):
        lines = (
            " ".join([user, *part.item_ids.take(part.items[part.users == row])])
            for row, user in enumerate(part.user_ids.tolist())
        )
        (folder / name).write_text("\n".join(lines))
    return folder.parent


def test_one_command_writes_every_table_and_figure_and_resumes(data, tmp_path, monkeypatch):
    planned = bgcf.planned_runs

    def brief(name, minutes):
        return [
            (label, replace(m, width=4, epochs=1), seed)
            for label, m, seed in planned(name, minutes)
        ]

    monkeypatch.setattr(bgcf, "planned_runs", brief)
    out = tmp_path / "out"
    assert run("reproduce", "bgcf", "--data", data, "-o", out).status == 0
    report = (out / "report.md").read_text("utf-8")
    assert re.findall(r"## (\w+ \d)", report) == [f"Table {n}" for n in "1234"] + [
        "Figure 3",
        "Figure 4",
    ]
    assert "| Beauty | 60 (7,068) |" in report
    assert re.search(r"\| Beauty \| bgcf \| softmax \| 0\.\d{4} \(0\.1534\) \|", report)
    assert all((out / f"figure-{n}.png").read_bytes().startswith(b"\x89PNG") for n in "34")

    fit, refits = runs._fit, []
    monkeypatch.setattr(
        runs, "_fit", lambda model, *rest: refits.append(model) or fit(model, *rest)
    )
    next((out / "runs").glob("ngcf-*")).unlink()
    assert run("reproduce", "bgcf", "--data", data, "-o", out).status == 0
    assert [model.name for model in refits] == ["ngcf"]


def test_a_test_item_that_training_lacks_stays_a_target(tmp_path):
    (tmp_path / "train.txt").write_text("0 1 2\n1 2 3\n")
    (tmp_path / "test.txt").write_text("0 3 9\n1\n")
    split = published_split(tmp_path)
    assert split.targets.counts.tolist() == [2]
    assert split.targets.hits(np.array([[0, 1, 2]])).tolist() == [[False, False, True]]
    # Each user can only copy the other: of those four edges two are in training, one in test.
    shares = edge_shares(kinrec.NodeCopying(donors="top", probability=1), split)
    np.testing.assert_allclose(shares, [0.25, 0.5, 0.25])
