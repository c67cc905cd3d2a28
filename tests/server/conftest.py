import os
import time
from contextlib import contextmanager
from functools import cache

import httpx
import pandas as pd
import pytest
from starlette.testclient import TestClient

import kinrec
from benchmarks.serving_load import running
from kinrec.server.app import create_app
from kinrec.server.watching import Publisher
from logs import ROOT, SAMPLE, make_log, random_log

KEY = "0123456789abcdef-test"
ODD_IDS = ["007", "07", "7", "nan", "null", "-5", "a b", "a/b?c#d", "电影", "=1+1", "x\ny\x1b[31m"]
ODD_IDS += ["<img src=x onerror=alert(1)>", "__proto__", "12345678901234567890123"]


def _shop():
    """The sample, where what a customer takes at one time is an order."""
    products = ROOT / "examples" / "generated_products.csv"
    header, *lines = SAMPLE.read_text().splitlines()
    rows = [line.split(",") for line in lines]
    table = dict(zip(header.split(","), map(list, zip(*rows, strict=True)), strict=True))
    table["order_id"] = [row[0] + row[1] for row in rows]

    return kinrec.fit(kinrec.read(pd.DataFrame(table), items=products))


def _odd():
    pairs = [
        (user, ODD_IDS[(at + step) % len(ODD_IDS)])
        for at, user in enumerate(ODD_IDS)
        for step in range(3)
    ]
    return kinrec.fit(make_log(*zip(*pairs, strict=True)), "itemknn")


def _sized(num_items, prefix):
    log = random_log(300, num_items, 30 * num_items)
    names = [prefix + item for item in log.item_ids.take(log.items)]
    return kinrec.fit(make_log(log.user_ids.take(log.users), names), "itemknn", check=False)


_MODELS = {
    "shop": _shop,
    "rating": lambda: kinrec.fit(ROOT / "examples" / "generated_ratings.csv", task="rating"),
    "odd": _odd,
    "large": lambda: _sized(1000, "large-"),
    "small": lambda: _sized(100, "small-"),
}


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    @cache
    def saved(name):
        path = tmp_path_factory.mktemp(name) / f"{name}.kinrec"
        _MODELS[name]().save(path)
        return path

    return saved


@pytest.fixture(scope="session")
def odd_ids():
    return ODD_IDS


@pytest.fixture(scope="session")
def key():
    return KEY


@pytest.fixture(scope="session")
def in_process(tmp_path_factory):
    """A client of the application, and its watcher, which looks only when it is polled."""

    def opened(path, key=None):
        watcher = Publisher(path, tmp_path_factory.mktemp("copies"))
        return TestClient(create_app(watcher, key), "http://127.0.0.1:8000"), watcher

    return opened


@pytest.fixture(scope="session")
def client(in_process, model_file):
    return cache(lambda name: in_process(model_file(name))[0])


@pytest.fixture(scope="session")
def serving():
    """The real command, on a free port of loopback."""

    @contextmanager
    def started(path, *options, **variables):
        env = {name: value for name, value in os.environ.items() if name != "KINREC_API_KEY"}
        with running("kinrec", "serve", path, "--port", 0, *options, env=env | variables) as server:
            url = f"http://127.0.0.1:{server.port}"
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
                yield server, http

    return started


@pytest.fixture(scope="session")
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return wait
