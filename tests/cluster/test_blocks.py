"""Scoring and block work on two nodes. No module here imports Ray before the cluster is up."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np
import pyarrow.parquet as pq
import pytest

import kinrec
from commands import run
from faults import DyingScorer
from kinrec.runtime.cluster import Cluster, use_cluster
from kinrec.runtime.stored import Stored
from kinrec.runtime.threads import Portable, map_blocks
from logs import ROOT, SAMPLE, random_log
from manual import blocks


@pytest.fixture(scope="module")
def model():
    return kinrec.fit(random_log(9000, 300, 60_000), kinrec.ALS(width=8), check=False)


def lists(recommender, **options):
    return kinrec.Table.joined(list(recommender.recommend_all(**options))).to_arrow()


def test_both_nodes_work_on_one_read_only_copy(address):
    def look(shared, block):
        time.sleep(0.1)
        node = import_module("ray").get_runtime_context().get_node_id()
        return (
            block,
            node,
            (os.getpid(), id(shared)),
            shared.flags.owndata or shared.flags.writeable,
        )

    with use_cluster(address):
        work = Portable(look, np.arange(100_000))
    numbers, nodes, copies, private = zip(*map_blocks(work, range(48)), strict=True)
    assert numbers == tuple(range(48))
    assert len(set(nodes)) == 2
    assert len(set(copies)) == len(dict(copies))
    assert not any(private)


def test_a_model_is_sent_once_and_a_request_keeps_its_arrays_type(address):
    @dataclass(frozen=True, eq=False)
    class Model(Stored):
        weights: np.ndarray

        def look(self, allowed, block):
            # Numba would compile anew for an array that had turned read-only.
            return self.weights[0], allowed.tolist(), allowed.flags.writeable

        def __reduce__(self):
            sent.append(self.weights[0])
            return super().__reduce__()

    sent, first, second = [], Model(np.full(100_000, 1)), Model(np.full(100_000, 2))
    for model, allowed in (first, [True]), (first, []), (second, [False]), (first, [True]):
        with use_cluster(address):
            work = Portable(model.look, np.array(allowed, bool))
        assert list(map_blocks(work, range(9))) == [(model.weights[0], allowed, True)] * 9
    assert sent == [1, 2]

    import_module("ray").shutdown()
    with use_cluster(address):
        work = Portable(first.look, np.array([True]))
    assert list(map_blocks(work, range(2))) == [(1, [True], True)] * 2
    assert sent == [1, 2, 1]


def test_the_manuals_example_runs(address, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    (code,) = (code for language, code in blocks("docs/cluster.md") if not language)
    for line in code.replace("head:6379", address).splitlines():
        if line.startswith("kinrec "):
            status, _, err = run(*shlex.split(line)[1:])
            assert status == 0, err
    assert len(set(pq.read_table("lists")["user"].to_pylist())) == 800


def test_the_lists_are_those_of_one_process(address, model, tmp_path):
    model.save(tmp_path / "m")
    command = [sys.executable, "-m", "kinrec", "recommend", tmp_path / "m", "--all", "--explain"]
    command += ["--exclude", "0", "--ray", address, "-o", tmp_path / "lists"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == ""
    assert len(list((tmp_path / "lists").iterdir())) == 5
    assert pq.read_table(tmp_path / "lists") == lists(model, explain=True, exclude="0")
    assert lists(model, k=3, ray=address) == lists(model, k=3)


def test_a_killed_worker_loses_and_repeats_no_user(address, model, tmp_path):
    scorer = DyingScorer(model.ranker.scorer, tmp_path, user=3000)
    dying = replace(model, ranker=replace(model.ranker, scorer=scorer))
    dying.write_all(tmp_path / "lists", ray=address)
    assert (tmp_path / "killed").exists()
    assert pq.read_table(tmp_path / "lists") == lists(model)


def test_a_failing_worker_gives_one_message_and_no_folder(address, model, tmp_path):
    scorer = DyingScorer(model.ranker.scorer, tmp_path / "absent", user=8000)
    failing = replace(model, ranker=replace(model.ranker, scorer=scorer))
    with pytest.raises(kinrec.KinrecError, match=r"^The Ray cluster .* No such file .*disk\.$"):
        failing.write_all(tmp_path / "lists", ray=address)
    assert not list(tmp_path.iterdir())


def test_the_default_model_is_the_same_to_the_byte(address, tmp_path, monkeypatch):
    log = kinrec.read(SAMPLE, items=ROOT / "examples" / "generated_products.csv")
    sent, send = set(), Cluster.map

    def noting(cluster, work, blocks):
        sent.add(work.call.args[0] if isinstance(work.call.args[0], str) else "ALS")
        return send(cluster, work, blocks)

    monkeypatch.setattr(Cluster, "map", noting)
    for name, ray in ("here", None), ("there", address):
        kinrec.fit(log, ray=ray).save(tmp_path / name)
    assert {name.rpartition(":")[2] for name in sent} == {
        "ALS",
        "strongest_neighbours",
        "most_alike",
    }
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()


def test_a_closed_port_or_another_server_is_refused_at_once(model, tmp_path):
    model.save(tmp_path / "m")
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as other:
        closed.bind(("127.0.0.1", 0))
        threading.Thread(target=lambda: other.accept()[0].close(), daemon=True).start()
        for port, command in (
            (other, ["fit", SAMPLE]),
            (closed, ["recommend", tmp_path / "m", "--all"]),
        ):
            address, started = f"127.0.0.1:{port.getsockname()[1]}", time.monotonic()
            status, _, err = run(*command, "-o", tmp_path / "out", "--ray", address)
            assert time.monotonic() - started < 10
            assert (status, len(err.splitlines())) == (2, 1)
            assert f"No Ray cluster answers at {address}" in err
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
