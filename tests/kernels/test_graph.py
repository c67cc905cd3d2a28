import numpy as np
import pytest

from kinrec.data.interactions import merge
from kinrec.graphs import items, sparse
from logs import dense, make_log, random_log


@pytest.mark.parametrize("kept", [5, 100])
def test_the_graph_keeps_the_largest_entries_of_its_dense_formula(kept):
    interactions = merge(random_log(80, 300, 1500, counted=True))
    matrix = interactions.matrix().toarray().astype(float)
    by_user, by_item = np.maximum(matrix.sum(1), 1), np.maximum(matrix.sum(0), 1)
    expected = by_item[:, None] ** -0.5 * (matrix.T * by_user**-0.5 @ matrix) * by_item**-0.3
    walks = (matrix.T / by_user @ matrix) / by_item[:, None]
    np.fill_diagonal(expected, 0)

    graph = items.item_graph(interactions.matrix(), kept, (0.5, 0.5, 0.3), seed=0)

    weights = dense(graph)
    edges = weights > 0
    np.testing.assert_allclose(weights[edges], expected[edges], rtol=1e-5)
    np.testing.assert_allclose(dense(graph, "walks")[edges], walks[edges], rtol=1e-5)
    np.testing.assert_allclose(np.sort(weights)[:, -kept:], np.sort(expected)[:, -kept:], rtol=1e-5)
    assert edges.sum(axis=1).max() == kept


def test_work_is_bounded_around_heavy_users_and_hub_items():
    heavy = make_log([0] * 5000 + list(range(1000)), list(range(5000)) + [0] * 1000)
    donors = items.donors(merge(heavy).matrix(), seed=0)
    assert np.diff(donors.items_of.offsets).max() == items.MAX_ITEMS_OF_USER
    assert np.diff(donors.users_of.offsets).max() == sparse.MAX_ROWS_OF_HUB
