import numpy as np
import pytest

from kinrec.data.ids import Ids, as_id
from kinrec.data.interactions import merge
from kinrec.data.profile import profile
from logs import log_of


def positives(log):
    interactions = merge(log)
    return log.item_ids.take(interactions.histories.items[interactions.positive])


def test_repeats_become_one_pair_and_are_counted():
    facts = profile(merge(log_of("u,a u,a u,b v,a")))
    assert (facts["pairs"], facts["merged_events"]) == (3, 1)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("u,a,1 u,b,-1", ["a"]),
        ("u,a,12 u,a,-2", ["a"]),
        ("u,a,2 u,a,-2 u,b,1", ["b"]),
        ("u,a,0.1 u,a,0.2 u,a,-0.3 u,b,1", ["b"]),
        ("u,a,nan", ["a"]),
    ],
)
def test_a_pair_is_positive_if_its_counts_net_above_zero(events, expected):
    assert positives(log_of(events, "count")) == expected


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("u,a,5,2 u,a,2,1 u,b,2,2 u,b,5,1 u,c,1,1", ["a"]),
        ("u,a,2 u,a,5 u,b,5 u,b,2 u,c,1", ["a"]),
        ("u,a,2 u,a,2 u,b,5 u,c,1", ["b"]),
        ("u,a,1 u,a,nan u,b,nan u,c,5 u,d,3", ["b", "c", "d"]),
    ],
)
def test_the_newest_rating_stands_and_the_midpoint_divides(events, expected):
    assert positives(log_of(events, "rating")) == expected


def test_positive_from_moves_the_threshold():
    assert positives(log_of("u,a,1 u,b,3 u,c,5", "rating", positive_from=4)) == ["c"]


def test_ages_are_shares_of_later_events_and_recencies_count_visits():
    interactions = merge(log_of("u,a,1,10 u,b,1,20 u,c,1,20 u,a,1,30 v,a,1,nan"))
    np.testing.assert_allclose(interactions.histories.ages, [0, 0.2, 0.2, 0.8])
    np.testing.assert_allclose(interactions.first_ages, [0.6, 0.2, 0.2, 0.8])
    assert interactions.histories.recencies.tolist() == [0, 1, 1, 0]


def test_one_time_for_all_events_is_no_time():
    assert merge(log_of("u,a,1,7 v,b,1,7")).first_ages is None


def test_ids_are_found_alike_one_by_one_and_in_bulk():
    texts = sorted({f"{number}é电" for number in range(3000)} | {"007", "7", "nan"})
    ids = Ids.of(texts)
    asked = ["007", "7", "07", "2999é电", "", "zz"]
    expected = [texts.index(text) if text in texts else -1 for text in asked]
    assert ids.find(asked).tolist() == expected
    assert ids.find(asked * 10).tolist() == expected * 10


def test_numbers_are_spelled_as_ids():
    assert [as_id(value) for value in (42, 42.0, np.int64(42), "42")] == ["42"] * 4
