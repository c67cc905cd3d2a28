"""Graph models and neighbour sampling, against the distributions that they promise."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

import kinrec
from kinrec.data.interactions import merge
from kinrec.graphs.bipartite import Bipartite
from kinrec.graphs.copying import nearest
from logs import attributes, make_log, random_log

LOG = random_log(25, 40, 220)
MATRIX = merge(LOG).matrix().toarray()
DEGREES, SHARED = MATRIX.sum(1), MATRIX @ MATRIX.T
JACCARD = SHARED / (DEGREES[:, None] + DEGREES - SHARED)


def donor_shares(model, draws=1500):
    """How often each user's row was that of each other, whose rows are all distinct."""
    sampler, counts = model.fit(LOG), np.zeros_like(SHARED)
    for seed in range(draws):
        copies = (sampler.draw(seed).toarray()[:, None] == MATRIX).all(axis=2)
        assert (copies.sum(axis=1) == 1).all()
        counts += copies
    return counts / draws


def test_jaccard_donors_follow_equation_15():
    shares = donor_shares(kinrec.NodeCopying(probability=1))
    np.testing.assert_allclose(shares, JACCARD / JACCARD.sum(1, keepdims=True), atol=0.04)
    assert not shares[JACCARD == 0].any()


def test_top_donors_are_uniform_among_the_nearest_others():
    shares = donor_shares(kinrec.NodeCopying(donors="top", probability=1))
    others = JACCARD * ~np.eye(len(JACCARD), dtype=bool)
    for user, row in enumerate(others):
        count = int(min(DEGREES[user], 10, np.count_nonzero(row)))
        expected = np.zeros(len(row))
        expected[np.argsort(-row, kind="stable")[:count]] = 1 / count
        np.testing.assert_allclose(shares[user], expected, atol=0.05)


def test_uniform_donors_and_the_copy_probability():
    shares = donor_shares(kinrec.NodeCopying(donors="uniform", probability=0.6))
    np.testing.assert_allclose(shares, 0.6 / 25 + 0.4 * np.eye(25), atol=0.05)


def test_the_degree_preserving_graph_keeps_degrees_and_spreads_items_evenly():
    sampler = kinrec.DegreePreserving().fit(csr_array(MATRIX))
    graphs = np.array([sampler.draw(seed).toarray() for seed in range(200)])
    assert graphs.max() == 1
    assert (graphs.sum(axis=2) == DEGREES).all()
    np.testing.assert_allclose(graphs.mean(axis=(0, 1)), MATRIX.mean(), atol=0.03)


def test_rows_and_columns_are_the_logs_ids_whatever_else_has_attributes():
    extra = attributes({"0-": "new"})
    sampler = kinrec.NodeCopying().fit(replace(LOG, item_attributes=extra, user_attributes=extra))
    np.testing.assert_array_equal(sampler.observed.toarray(), MATRIX)


def test_nearest_rows_by_distance():
    distances = np.where(SHARED > 0, DEGREES[:, None] + DEGREES - 2 * SHARED, np.inf)
    np.fill_diagonal(distances, np.inf)
    expected = np.argsort(distances, kind="stable")[:, :10]
    expected[np.isinf(np.sort(distances)[:, :10])] = -1
    np.testing.assert_array_equal(nearest(csr_array(MATRIX), euclidean=True), expected)


@pytest.mark.parametrize("donors", ["jaccard", "top"])
def test_copying_copes_with_an_item_that_everyone_has(donors):
    users = np.arange(100_000)
    log = make_log([*users, *users], ["hub"] * len(users) + list(users // 2))
    sampler = kinrec.NodeCopying(donors=donors).fit(log)
    assert sampler.draw().nnz == sampler.observed.nnz


GRAPH = Bipartite(csr_array(MATRIX))
NODES = np.arange(GRAPH.num_nodes)
ADJACENCY = np.block([[0 * SHARED, MATRIX], [MATRIX.T, 0 * MATRIX.T @ MATRIX]])


def as_matrix(edges, num_sources=GRAPH.num_nodes):
    matrix = np.zeros((edges.targets.max() + 1, num_sources))
    np.add.at(matrix, (edges.targets, edges.sources), edges.weights)
    return matrix


@pytest.mark.parametrize("fanout", [0, 3, 20])
def test_sampled_means_are_unbiased_and_repeat_no_neighbour_early(fanout):
    rng = np.random.default_rng(0)
    draws = [GRAPH.sample(NODES, fanout, rng) for _ in range(1000)]
    means = np.mean([as_matrix(edges) for edges in draws], axis=0)
    np.testing.assert_allclose(means, ADJACENCY / ADJACENCY.sum(1, keepdims=True), atol=0.02)
    distinct = (as_matrix(draws[0]) > 0).sum(axis=1)
    np.testing.assert_array_equal(distinct, np.minimum(GRAPH.degrees, fanout or 1000))


@pytest.mark.parametrize(("degree", "fanout", "orders"), [(5, 3, 60), (4, 0, 24)])
def test_every_subset_and_order_of_neighbours_is_as_likely(degree, fanout, orders):
    graph = Bipartite(csr_array(np.ones((1, degree))))
    edges = graph.sample(np.zeros(30_000, int), fanout, np.random.default_rng(0))
    _, counts = np.unique(edges.sources.reshape(30_000, -1), axis=0, return_counts=True)
    np.testing.assert_allclose(counts, np.full(orders, 30_000 / orders), rtol=0.2)


def test_uniqueness_walks_on_from_each_node_once():
    rng = np.random.default_rng(0)
    for unique in (True, False):
        first, second = GRAPH.sample_hops(NODES[:20], (3, 2), unique, rng)
        np.testing.assert_array_equal(second.own[first.own], NODES[:20])
        assert ADJACENCY[first.edges.targets, second.own[first.edges.sources]].all()
        assert ADJACENCY[second.own[second.edges.targets], second.edges.sources].all()
        assert len(second.own) == (len(set(second.own)) if unique else 20 + len(first.edges))
