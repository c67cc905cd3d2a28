"""Sets of keys and of ids, against the plain ways."""

import numpy as np
import pytest

from kinrec.data.ids import Ids
from kinrec.data.keys import among, numbered


@pytest.mark.parametrize("size", [0, 1, 1000])
@pytest.mark.parametrize("bits", [3, 40, 54, 55, 62])
def test_keys_are_numbered_and_found_as_by_numpy(size, bits):
    rng = np.random.default_rng(bits)
    keys = rng.choice(rng.integers(2**bits, size=300), size)
    for ours, theirs in zip(numbered(keys), np.unique(keys, return_inverse=True), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    others = np.sort(keys[:50])
    np.testing.assert_array_equal(among(keys, others), np.isin(keys, others))


@pytest.mark.parametrize("others", [[], ["x"], ["a", "é"], ["", "0", "b", "z", "é"]])
def test_ids_are_matched_alike_in_both_ways(others):
    own = ["a", "b", "é"]
    expected = [own.index(each) if each in own else -1 for each in others]
    assert Ids.of(own).find(others).tolist() == expected
    assert Ids.of(own).places(Ids.of(others)).tolist() == expected
    assert Ids.of(own).union(Ids.of(others)).tolist() == sorted({*own, *others})


def test_a_few_of_many_ids_are_found_by_search():
    ids = Ids.of(f"{number:06}" for number in range(70_000))
    found = ids.find(["000000", "069999", "", "0000005", "1"])
    assert found.tolist() == [0, 69_999, -1, -1, -1]
    assert ids.take(found[:2]) == ["000000", "069999"]
