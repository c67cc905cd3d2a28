import mmap
import os
import struct

import numpy as np
import pytest

import kinrec
from kinrec import modelfile
from logs import log_of


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.kinrec"
    kinrec.fit(log_of("u,a u,b v,a v,c"), kinrec.FilterBank(width=2)).save(path)
    return path


def test_arrays_are_memory_mapped_and_aligned(path):
    weights = kinrec.load(path).ranker.scorer.bank.graph.weights
    assert isinstance(weights.base.base.obj, mmap.mmap)
    assert weights.ctypes.data % 64 == 0


def test_a_later_format_is_refused(path):
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, 8, modelfile.FORMAT_VERSION + 1)
    path.write_bytes(content)
    with pytest.raises(kinrec.KinrecError, match=r"from a later kinrec.*Upgrade"):
        kinrec.load(path)


def test_a_file_cut_anywhere_is_refused(path):
    content = path.read_bytes()
    for length in [1, 8, 31, 32, *range(33, len(content), 97), len(content) - 1]:
        path.write_bytes(content[:length])
        with pytest.raises(kinrec.KinrecError, match="cut short"):
            kinrec.load(path)


def test_a_changed_byte_anywhere_is_refused(path):
    content = path.read_bytes()
    rng = np.random.default_rng(0)
    for position in [*range(32), *rng.integers(len(content), size=200)]:
        damaged = bytearray(content)
        damaged[position] ^= int(rng.integers(1, 256))
        path.write_bytes(damaged)
        with pytest.raises(kinrec.KinrecError):
            kinrec.load(path)


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"user,item\n", "not a kinrec")])
def test_other_files_are_refused(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(kinrec.KinrecError, match=cause):
        kinrec.load(path)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space"), kinrec.KinrecError)],
)
def test_an_interrupted_save_leaves_the_old_file_and_nothing_else(path, monkeypatch, fault, raised):
    def fail(descriptor):
        raise fault

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        kinrec.fit(log_of("x,y"), "popular").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_loaded_model_outlives_its_file_being_replaced(path):
    path.chmod(0o600)
    loaded = kinrec.load(path)
    kinrec.fit(log_of("x,y"), "popular").save(path)
    assert loaded.recommend("u")["item"] == ["c"]
    assert kinrec.load(path).items == ["y"]
    assert path.stat().st_mode & 0o777 == 0o600
