"""No test binds to or contacts any address but 127.0.0.1."""

import socket
import sys

import pytest

from commands import run
from kinrec.server import running

QUESTION = {"user": "7"}


@pytest.fixture(autouse=True)
def _no_key(monkeypatch):
    monkeypatch.delenv("KINREC_API_KEY", raising=False)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example", "0"])
def test_another_address_is_refused_without_a_key(host, key, monkeypatch):
    def pretend_to_listen(*_):
        sys.exit(99)

    monkeypatch.setattr(running, "_listen", pretend_to_listen)
    status, _, err = run("serve", "any.kinrec", "--host", host)
    assert (status, "KINREC_API_KEY" in err) == (2, True)
    monkeypatch.setenv("KINREC_API_KEY", key)
    assert run("serve", "any.kinrec", "--host", host).status == 99


def test_a_bad_start_gives_one_message(model_file, tmp_path, monkeypatch):
    def refusal(path, *options):
        status, _, err = run("serve", path, "--port", 0, *options)
        assert (status, err.count("\n")) == (2, 1)
        return err

    (short := tmp_path / "short").write_text("secret\n")
    assert "16 or more" in refusal(model_file("odd"), "--api-key-file", short)
    assert "Cannot open" in refusal(model_file("odd"), "--api-key-file", tmp_path / "gone")
    assert f"{short} is not a kinrec model" in refusal(short)
    assert "There is no file" in refusal(tmp_path / "gone")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in refusal(model_file("odd"), "--port", taken.getsockname()[1])
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "kinrec[serve]" in refusal(model_file("odd"))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:8000", "origin": "http://localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"host": "shop.example"}, 403),
        ({"host": "127.0.0.1.shop.example:8000"}, 403),
        ({"host": "localhost@shop.example"}, 403),
        ({"origin": "https://shop.example"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_without_a_key_only_loopback_names_are_answered(client, headers, status):
    assert client("odd").post("/recommend", json=QUESTION, headers=headers).status_code == status
    assert client("odd").get("/", headers=headers).status_code == status


def test_a_key_guards_all_that_tells_of_users_or_items(in_process, model_file, key):
    http, _ = in_process(model_file("odd"), key)
    operations = http.get("/openapi.json").json()["paths"]
    assert http.get("/health").status_code == http.get("/").status_code == 200
    del operations["/health"]
    for path, (method,) in operations.items():
        assert operations[path][method]["security"]
        for given in "", f"Bearer {key[:-1]}", f"Bearer {key}x", f"Basic {key}":
            assert http.request(method, path, headers={"authorization": given}).status_code == 401
    headers = {"authorization": f"bearer {key}", "host": "shop.example"}
    assert http.post("/recommend", json=QUESTION, headers=headers).status_code == 200
