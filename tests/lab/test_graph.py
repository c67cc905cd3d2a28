"""The correlation graph and the bank of shifts against their dense formulas."""

import tracemalloc

import numpy as np
import pytest
from scipy.sparse import csr_array

from kinrec import KinrecError
from kinrec.graphs import correlation
from kinrec.graphs.correlation import correlation_graph
from kinrec.graphs.shifts import LowRankShift, shift_bank


def random_ratings(num_users, num_items, share, seed=0):
    """Dense ratings from 0 to 5 with NaN for none, and the sparse matrix of them."""
    rng = np.random.default_rng(seed)
    rated = rng.random((num_users, num_items)) < share
    table = np.where(rated, rng.integers(6, size=rated.shape), np.nan)
    table[rated[:, 0], 0] = 3
    table[:, 1] = np.nan
    places = np.nonzero(~np.isnan(table))
    return table, csr_array((table[places], places), shape=table.shape)


def dense_weights(table):
    weights = np.zeros((table.shape[1],) * 2)
    for one, other in np.ndindex(weights.shape):
        x, y = table[:, one], table[:, other]
        both = ~np.isnan(x + y)
        if one != other and both.any() and (scale := np.nanstd(x) * np.nanstd(y)):
            weights[one, other] = np.cov(x[both], y[both], bias=True)[0, 1] / scale
    return weights


@pytest.mark.parametrize("neighbours", [3, 100])
def test_the_graph_is_the_dense_formula(neighbours, monkeypatch):
    monkeypatch.setattr(correlation, "_BLOCK_PAIRS", 50)
    table, matrix = random_ratings(40, 16, 0.4)
    weights = dense_weights(table).clip(min=0)
    weights *= np.argsort(np.argsort(-weights, axis=1), axis=1) < neighbours
    expected = weights / np.abs(np.linalg.eigvals(weights)).max()
    assert correlation_graph(matrix, neighbours).toarray() == pytest.approx(expected, abs=1e-6)


def test_a_large_graph_has_a_spectral_radius_of_one():
    graph = correlation_graph(random_ratings(60, 300, 0.2)[1], 10)
    assert np.abs(np.linalg.eigvals(graph.toarray())).max() == pytest.approx(1, abs=1e-4)


def test_ratings_that_never_vary_give_no_edges():
    assert correlation_graph(csr_array(np.full((7, 300), 0.1))).nnz == 0


def test_memory_grows_with_the_edges_and_not_with_all_pairs():
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(10_000), 10)
    items = users // 2 * 10 + np.tile(np.arange(10), 10_000)
    matrix = csr_array((rng.integers(1, 6, len(users)), (users, items)))
    tracemalloc.start()
    graph = correlation_graph(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert graph.shape == (50_000, 50_000)
    assert graph.nnz > 50_000
    assert peak < 100e6


@pytest.mark.parametrize("ratings", [np.ones((3, 3)), csr_array([[np.nan, 1.0]])])
def test_dense_or_missing_ratings_are_refused(ratings):
    with pytest.raises(KinrecError, match="sparse matrix of finite"):
        correlation_graph(ratings)


def test_the_banks_first_graph_is_the_shrunk_correlation():
    table, matrix = random_ratings(40, 12, 0.5)
    matrix.data -= 2.5
    x, mask = np.nan_to_num(table - 2.5), 1.0 * ~np.isnan(table)
    squares, counts = (x**2).T @ mask, mask.T @ mask
    expected = x.T @ x / np.sqrt(squares * squares.T + 1e-9) * counts / (counts + 100)
    np.fill_diagonal(expected, 0)
    expected /= np.average(np.abs(expected).sum(axis=1), weights=mask.sum(axis=0))
    found = shift_bank(matrix, 12, 0, seed=0)[0].matrix().toarray()
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("num_asked", [250, 2000])
@pytest.mark.parametrize("count", [1, 3])
def test_hops_are_powers_of_each_shift(num_asked, count):
    matrix = random_ratings(30, 200, 0.03)[1].astype(np.float32)
    rng = np.random.default_rng(0)
    rows, items = rng.integers(30, size=num_asked), rng.integers(200, size=num_asked)
    for shift in shift_bank(matrix, 3, 4, seed=0):
        low_rank = isinstance(shift, LowRankShift)
        dense = shift.vectors @ shift.vectors.T if low_rank else shift.matrix().toarray()
        powers = (np.linalg.matrix_power(dense, k + 1) for k in range(count))
        expected = [(power @ matrix.T)[items, rows] for power in powers]
        found = np.array(list(shift.hops(matrix, count, rows, items)))
        assert found == pytest.approx(np.array(expected), rel=1e-3, abs=1e-4)
