"""Updates that are killed, and updates at the same time."""

import subprocess
import sys

import kinrec
from logs import make_log, planted_log

# It stops in the middle of writing, until a line comes, and it may not import PyTorch.
_PAUSING = """
import os, sys
from kinrec.cli import main
sys.modules["torch"] = None
def pause(_):
    print("writing", flush=True)
    sys.stdin.readline()
os.fsync = pause
main()
"""
_ANNOUNCING = """
import filelock
from kinrec.cli import main
acquire = filelock.FileLock.acquire
def announce(lock, **options):
    if not options:
        print("waiting", flush=True)
    return acquire(lock, **options)
filelock.FileLock.acquire = announce
main()
"""


def start(code, model, user):
    log = model.with_name(f"{user}.csv")
    log.write_text(f"user,item\n{user},0-0\n")
    line = [sys.executable, "-c", code, "update", model, log]
    return subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_two_at_once_lose_nothing(tmp_path):
    model = tmp_path / "m"
    kinrec.fit(planted_log(), kinrec.BPR(width=4, epochs=1, patience=0)).save(model)
    with start(_PAUSING, model, "first") as first:
        assert first.stdout.readline() == "writing\n"
        with start(_ANNOUNCING, model, "second") as second:
            try:
                assert second.stdout.readline() == "waiting\n"
            finally:
                first.communicate("\n")
    assert (first.returncode, second.returncode) == (0, 0)
    assert {"first", "second"} <= set(kinrec.load(model).users)


def test_a_killed_update_leaves_the_old_model_and_no_growing_litter(tmp_path):
    model = tmp_path / "m"
    kinrec.fit(planted_log(), "popular", check=False).save(model)
    before = model.read_bytes()
    for user in "first", "second":
        with start(_PAUSING, model, user) as process:
            assert process.stdout.readline() == "writing\n"
            process.kill()
        assert model.read_bytes() == before
        assert len(list(tmp_path.glob(".*.part"))) == 1
    assert "third" in kinrec.update(model, make_log(["third"], ["0-0"])).users
    assert not list(tmp_path.glob(".*.part"))
