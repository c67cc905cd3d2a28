import numpy as np
import pytest

import kinrec
from commands import run


@pytest.fixture(scope="module")
def tables():
    return kinrec.generate((4000, 600, 40_000))


def test_it_has_its_shape_heavy_tails_and_drift(tables):
    log = kinrec.read(tables.events)
    assert (len(log.user_ids), len(log.item_ids), len(log)) == (4000, 600, 40_000)
    for counts in np.bincount(log.users), np.bincount(log.items):
        assert counts.max() > 20 * np.median(counts)
    early, middle, late = (
        np.bincount(log.items[at : at + 8000], minlength=600) for at in (0, 8000, 32_000)
    )
    assert np.abs(early - late).sum() > 1.2 * np.abs(early - middle).sum()


def test_its_tastes_and_attributes_can_be_learned(tables):
    result = kinrec.evaluate(kinrec.read(tables.events, items=tables.items, users=tables.users))
    for group in "warm users", "cold users":
        own, popular = (result.groups[name][group]["ndcg@20"] for name in ("filterbank", "popular"))
        assert own > 1.03 * popular


def test_the_command_repeats_itself_and_replaces_nothing(tmp_path):
    for folder, seed in ("a", 0), ("b", 0), ("c", 1):
        assert (
            run(
                "generate", "paper", "--scale", 0.001, "--seed", seed, "-o", tmp_path / folder
            ).status
            == 0
        )
    a, b, c = ((tmp_path / folder / "events.csv").read_bytes() for folder in "abc")
    assert a == b != c
    assert run("generate", "paper", "--scale", 0.002, "-o", tmp_path / "a").status == 2
    assert (tmp_path / "a" / "events.csv").read_bytes() == a
    assert run("generate", "wide", "-o", tmp_path / "d").status == 2


@pytest.mark.parametrize("shape", [1000, (10, 10), ("a", "b", "c"), (-5, 10, 100)])
def test_what_is_no_shape_is_refused(shape):
    with pytest.raises(kinrec.KinrecError, match="three counts"):
        kinrec.generate(shape)
