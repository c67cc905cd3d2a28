"""Every user's list as a folder of Parquet files, and refusals that need no cluster."""

import sys
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest

import kinrec
from commands import run
from kinrec.tables.writers import write_folder
from logs import SAMPLE, random_log


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m"
    kinrec.fit(random_log(5000, 300, 30_000), kinrec.ALS(width=4), check=False).save(path)
    return path


@contextmanager
def full_disk():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_folder_holds_the_lists_of_one_file(path, tmp_path):
    (tmp_path / "empty.d").mkdir()
    for name in "one.parquet", "new", "empty.d":
        status, _, err = run("recommend", path, "--all", "--exclude", "x", "-o", tmp_path / name)
        assert (status, "'x'" in err) == (0, True)
        assert pq.read_table(tmp_path / name) == pq.read_table(tmp_path / "one.parquet")
    assert len(list((tmp_path / "new").iterdir())) == 3


def test_what_exists_is_neither_mixed_with_nor_lost(path, tmp_path):
    (own := tmp_path / "notes").write_text("mine")
    for output in tmp_path, own:
        status, _, err = run("recommend", path, "--all", "-o", output)
        assert (status, "no empty folder" in err) == (2, True)

    def overtaken():
        yield b"part"
        (tmp_path / "lists").mkdir()
        own.rename(tmp_path / "lists" / "notes")

    with pytest.raises(kinrec.KinrecError, match="Cannot write"):
        write_folder(overtaken(), tmp_path / "lists")
    assert [each.name for each in tmp_path.rglob("*")] == ["lists", "notes"]
    assert (tmp_path / "lists" / "notes").read_text() == "mine"


def test_a_full_disk_leaves_neither_lists_nor_a_checkpoint(path, tmp_path):
    model, log, network = kinrec.load(path), kinrec.read(SAMPLE), kinrec.BPR(epochs=1, patience=0)
    for work in (
        lambda folder: model.write_all(folder),
        lambda folder: kinrec.fit(log, network, checkpoint=folder),
    ):
        work(tmp_path / "roomy")  # Kernels write their caches now.
        with pytest.raises(kinrec.KinrecError, match="Free some space"), full_disk():
            work(tmp_path / "full")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["full", "roomy"]
    assert not list((tmp_path / "full").iterdir())


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("127.0.0.1:6379", 'pip install "ray[train]"'),
        ("auto", "HOST:PORT"),
        ("ray://head:10001", "HOST:PORT"),
        ("head:99999", "HOST:PORT"),
    ],
)
def test_a_missing_extra_or_a_bad_address_is_named(path, address, cause, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr("socket.create_connection", None)
    for command in ["fit", SAMPLE], ["recommend", path, "--all"]:
        status, _, err = run(*command, "-o", tmp_path / "out", "--ray", address)
        assert (status, len(err.splitlines())) == (2, 1)
        assert cause in err
    assert not list(tmp_path.iterdir())


def test_lists_from_a_cluster_never_share_standard_output_with_ray(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    status, out, err = run("recommend", path, "--all", "--ray", "127.0.0.1:6379")
    assert (status, out, "--all and -o" in err) == (2, "", True)
