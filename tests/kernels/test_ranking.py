import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kinrec.kernels.rows import Histories
from kinrec.scoring.ranking import Popularity, Ranker, Rules
from kinrec.scoring.simple import DenseScorer


@given(st.integers(2, 400), st.integers(1, 450), st.integers(1, 50), st.integers(0, 999))
def test_top_k_is_a_stable_sort_of_eligible_items_then_popular_ones(size, k, levels, seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(-levels, levels, size).astype(np.float32) + np.float32(0.5)
    scores[rng.random(size) < 0.3] = -np.inf
    allowed, popular = rng.random(size) < 0.8, rng.permutation(size).astype(np.int32)
    seen = [0, *rng.integers(size, size=3).tolist()]
    weights = np.zeros((size, size), np.float32)
    weights[0] = scores
    histories = Histories.of([seen])
    kin = np.roll(np.arange(size, dtype=np.int32), 1)
    popularity = Popularity(popular, np.ones(size, "f4"))
    ranker = Ranker(DenseScorer(weights), histories, popularity, kin, np.ones(size, int))

    ranking = ranker.rank(histories, k, Rules(allowed))

    eligible = [item for item in range(size) if allowed[item] and item not in seen]
    scored = sorted((i for i in eligible if scores[i] > -np.inf), key=lambda i: -scores[i])
    expected = (scored + [i for i in popular if i in eligible and i not in scored])[:k]
    assert [item for item in ranking.items[0] if item >= 0] == expected
    assert ranking.num_personal[0] == min(k, len(scored))
    np.testing.assert_array_equal(ranking.scores[0, : len(scored[:k])], scores[scored[:k]])
