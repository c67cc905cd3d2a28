"""Swaps, workers, and slow requests beside quick ones."""

import asyncio
import json
import os
import re
import shutil
import sys
import threading
import weakref

import httpx
import pytest

import kinrec
from benchmarks.serving_load import answers, request
from kinrec.recommending.recommender import Recommender
from kinrec.server.folder import private_folder
from kinrec.server.front import MAX_WAITING
from kinrec.server.questions import Pace

QUESTION = {"user": "5", "k": 20}


def rename_over(source, target):
    shutil.copyfile(source, target.with_suffix(".new")).replace(target)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the processes' memory maps")
def test_two_workers_share_a_model_and_swap_it_under_load(
    model_file, serving, tmp_path, eventually
):
    large, small = model_file("large"), model_file("small")
    lists = {each: kinrec.load(each).recommend("5", 20)["item"] for each in (large, small)}
    path, temporary = shutil.copyfile(large, tmp_path / "shop.kinrec"), tmp_path / "temporary"
    temporary.mkdir()
    steps = [(rename_over, small), (shutil.copyfile, large), (shutil.copyfile, small)]
    with serving(path, "--workers", 2, TMPDIR=str(temporary)) as (server, http):

        def mapped():
            processes = [server.process, *server.process.children()]
            maps = (each.memory_maps() for each in processes)
            return [part.path for each in maps for part in each if ".kinrec" in part.path]

        eventually(lambda: len(mapped()) == 3)
        total, versions, wanted = 0, {}, large
        for replace, wanted in steps:
            replace(wanted, path)
            for _ in range(1000):
                got = list(answers(server.port, [request("/recommend", QUESTION)], 8, 100, 30))
                total += len(got)
                assert {each.status for each in got} == {200}
                for answer in (json.loads(body) for body in {each.body for each in got}):
                    items = [entry["item"] for entry in answer["items"]]
                    assert items in lists.values()
                    assert versions.setdefault(answer["version"], items) == items
                if items == lists[wanted] and len({*mapped()}) == 1:
                    break
            else:
                pytest.fail("The new model was not taken up.")
        assert len(mapped()) == 3

        path.write_bytes(b"")
        eventually(lambda: http.get("/health").json()["status"] == "stale")
        assert "shop.kinrec is empty" in server.log.read_text()
        http.get("/no/such/path")
        metrics = http.get("/metrics").text
        assert f'kinrec_requests_total{{route="/recommend",status="200"}} {total}.0' in metrics
        assert f'kinrec_lists_total{{source="personal"}} {total}.0' in metrics
        assert "kinrec_model_stale 1.0" in metrics
        assert set(re.findall('route="(.*?)"', metrics)) == {"/recommend", "/health", "other"}
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: os.truncate(path, 1000), "shop.kinrec is cut short"),
        (lambda path: path.write_bytes(path.read_bytes()[:-500] + b"x" * 500), "checksum"),
        (lambda path: path.write_text("user,item\n"), "not a kinrec model"),
        (lambda path: path.unlink(), "There is no file shop.kinrec"),
    ],
)
def test_a_broken_file_leaves_the_old_model(in_process, model_file, tmp_path, caplog, spoil, cause):
    path = shutil.copyfile(model_file("large"), tmp_path / "shop.kinrec")
    http, watcher = in_process(path)
    before, old = (
        http.post("/recommend", json=QUESTION).json(),
        weakref.ref(watcher.served.recommender.log.items),
    )
    spoil(path)
    for _ in range(3):
        assert http.post("/recommend", json=QUESTION).json() == before
        watcher.poll()
    health = http.get("/health").json()
    assert (health["status"], health["version"]) == ("stale", before["version"])
    assert cause in health["problem"]
    assert caplog.text.count(cause) == 1

    rename_over(model_file("small"), path)
    for _ in range(3):
        watcher.poll()
    assert http.get("/health").json()["problem"] is None
    assert http.post("/recommend", json=QUESTION).json()["items"][0]["item"].startswith("small")
    assert old() is None


@pytest.mark.parametrize(
    ("path", "slow"),
    [
        ("/recommend/batch", {"users": ["held"]}),
        ("/recommend", {"user": "held", "spread": True}),
        ("/recommend", {"user": "held", "explore": 0}),
    ],
)
def test_slow_requests_hold_up_no_quick_one_and_their_queue_is_bounded(
    client, monkeypatch, path, slow
):
    app, release, recommend = client("shop").app, threading.Event(), Recommender.recommend

    def held_back(model, users, **options):
        assert users != ["held"] or release.wait(20)
        return recommend(model, users)

    async def ask():
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
            room = range(MAX_WAITING[Pace.SLOW] + 1)
            waiting = [asyncio.create_task(http.post(path, json=slow)) for _ in room]
            refused = await next(asyncio.as_completed(waiting))
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            for quick in {"user": "C001"}, {"user": "C001", "explain": True}:
                assert (await http.post("/recommend", json=quick)).status_code == 200
            assert sum(task.done() for task in waiting) == 1
            release.set()
            return [response.status_code for response in await asyncio.gather(*waiting)]

    monkeypatch.setattr(Recommender, "recommend", held_back)
    assert asyncio.run(ask()).count(200) == MAX_WAITING[Pace.SLOW]


def test_a_failure_is_logged_on_one_line(client, monkeypatch, caplog):
    def fail(model, users):
        raise RuntimeError(users[0])

    http = client("odd")
    monkeypatch.setattr(Recommender, "recommend", fail)
    assert http.post("/recommend", json={"user": "x\ny\x1b[31m"}).status_code == 500
    assert r"'x\ny\x1b[31m'" in caplog.messages[0]
    assert caplog.messages[0].isprintable()


@pytest.mark.skipif(sys.platform == "win32", reason="folders are not locked on Windows")
def test_a_killed_servers_folder_is_removed_and_a_live_ones_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "kinrec-serve-old").mkdir()
    (tmp_path / "kinrec-serve-old" / "copy.kinrec").touch()
    with private_folder() as first:
        (first / "copy.kinrec").touch()
        with private_folder() as second:
            assert set(tmp_path.iterdir()) == {first, second}
