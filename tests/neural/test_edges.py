"""The fused operations against their plain twins, and those against dense formulas."""

import numpy as np
import pytest
import torch

from kinrec.graphs.bipartite import Edges
from kinrec.neural import edges as ops
from kinrec.neural.dense import NO_DROPOUT, blocks_of, blockwise, draw_masks, dropped, matmul, tanh
from kinrec.runtime.threads import use_threads

RNG = np.random.default_rng(0)
SIZE, WIDTH, NUM_EDGES = 300, 70, 9000
# The last targets get no edge, and target 0 only edges of weight 0.
TARGETS = RNG.integers(SIZE - 5, size=NUM_EDGES)
EDGES = Edges.between(
    RNG.integers(SIZE, size=NUM_EDGES), TARGETS, RNG.integers(3, size=NUM_EDGES) * (TARGETS > 0)
)
SYMMETRIC = Edges.joined([EDGES, Edges(EDGES.targets, EDGES.sources, EDGES.weights)]).scaled(0.02)
MASKS = draw_masks(0.3, NUM_EDGES, WIDTH, RNG)
INPUTS = RNG.normal(size=(SIZE, WIDTH)), RNG.normal(size=(SIZE, WIDTH)), RNG.normal(size=NUM_EDGES)


def dense_layer(x, y, w):
    shared = y[:WIDTH] / 8
    many = ops.gather(x, EDGES.sources)
    return blockwise(
        lambda rows, x: tanh(matmul(x, shared)), [many], [shared], WIDTH, blocks_of(many, 1500)
    )


OPERATIONS = {
    "sums": lambda x, y, w: ops.edge_sums(x, EDGES, SIZE),
    "weighted sums": lambda x, y, w: ops.edge_sums(x, EDGES, SIZE, w, MASKS),
    "dots": lambda x, y, w: ops.edge_dots(x, y, EDGES, MASKS),
    "dots within": lambda x, y, w: ops.edge_dots(x, x, EDGES),
    "masked dots within": lambda x, y, w: ops.edge_dots(x, x, EDGES, MASKS),
    "softmax": lambda x, y, w: ops.edge_softmax(40 * w, EDGES, SIZE),
    "power series": lambda x, y, w: ops.power_series(x, SYMMETRIC, 3),
    "blockwise": dense_layer,
}


def values_and_gradients(operation, dtype):
    inputs = [torch.tensor(array, dtype=dtype, requires_grad=True) for array in INPUTS]
    result = operation(*inputs)
    probe = torch.tensor(np.random.default_rng(1).normal(size=result.shape), dtype=dtype)
    gradients = torch.autograd.grad(result, inputs, probe, materialize_grads=True)
    return [each.detach().numpy() for each in (result, *gradients)]


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_fused_operation_matches_its_twin_on_any_number_of_threads(name):
    exact = values_and_gradients(OPERATIONS[name], torch.float64)
    with use_threads(1):
        serial = values_and_gradients(OPERATIONS[name], torch.float32)
    with use_threads(3):
        parallel = values_and_gradients(OPERATIONS[name], torch.float32)
    for ours, threaded, expected in zip(serial, parallel, exact, strict=True):
        np.testing.assert_allclose(ours, expected, atol=2e-5 * np.abs(expected).max())
        np.testing.assert_array_equal(ours, threaded)


def test_the_twins_are_their_dense_formulas():
    x, y, logits = map(torch.tensor, INPUTS)
    matrix = np.zeros((SIZE, SIZE))
    np.add.at(matrix, (EDGES.targets, EDGES.sources), EDGES.weights)
    np.testing.assert_allclose(ops.edge_sums(x, EDGES, SIZE), matrix @ INPUTS[0], atol=1e-9)
    dots = (INPUTS[1] @ INPUTS[0].T)[EDGES.targets, EDGES.sources]
    np.testing.assert_allclose(ops.edge_dots(x, y, EDGES), dots, atol=1e-9)
    shares = EDGES.weights * np.exp(INPUTS[2])
    shares /= np.maximum(np.bincount(EDGES.targets, shares), 1e-30)[EDGES.targets]
    np.testing.assert_allclose(ops.edge_softmax(logits, EDGES, SIZE), shares, atol=1e-9)


def test_dropout_keeps_the_mean_and_differs_between_rows():
    ones = torch.ones(NUM_EDGES, WIDTH)
    masks = dropped(ones, MASKS)
    assert (masks == 0).float().mean() == pytest.approx(0.3, abs=0.03)
    assert masks.mean() == pytest.approx(1, abs=0.04)
    assert len(masks.unique(dim=0)) > 3000
    assert dropped(ones, NO_DROPOUT) is ones
