"""The layers against their dense formulas, and the properties that hold for any weights."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import block_diag, csr_array

from kinrec import KinrecError, lab
from kinrec.neural.devices import seeded

FORMS = {
    "array": lambda shift: shift,
    "scipy": csr_array,
    "tensor": torch.from_numpy,
    "sparse tensor": lambda shift: torch.from_numpy(shift).to_sparse(),
}
SEEDS = st.integers(0, 1000)
TAPS = st.lists(st.integers(1, 4), min_size=1, max_size=3)


def random_shift(size, share, seed=0):
    rng = np.random.default_rng(seed)
    shift = rng.normal(size=(size, size)) * (rng.random((size, size)) < share)
    return shift / (np.linalg.norm(shift, 2) or 1)


def dense_filter(shift, coefficients, signals, bias):
    powers = [np.linalg.matrix_power(shift, k) for k in range(len(coefficients))]
    return np.einsum("kmn,...nf,kfg->...mg", powers, signals, coefficients) + bias


def network(taps, seed, size=12):
    with seeded(seed):
        return lab.GNN(taps, [2, *[3] * len(taps)]).double(), torch.randn(4, size, 2).double()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("batch", "share"), [((), 0.3), ((3,), 0.015), ((2, 3), 0.3)])
def test_the_filter_is_the_dense_formula(form, batch, share):
    rng, shift = np.random.default_rng(0), random_shift(60, share)
    arrays = rng.normal(size=(4, 2, 5)), rng.normal(size=(*batch, 60, 2)), rng.normal(size=5)
    found = lab.graph_filter(FORMS[form](shift), *map(torch.from_numpy, arrays))
    assert found.numpy() == pytest.approx(dense_filter(shift, *arrays))


def test_the_gnn_is_the_dense_formula():
    (model, signals), shift = network([3, 2], 0), random_shift(12, 0.3)
    *layers, readout, bias = (weights.detach().numpy() for weights in model.parameters())
    states = signals.numpy()
    for coefficients, layer_bias in zip(layers[::2], layers[1::2], strict=True):
        states = np.maximum(dense_filter(shift, coefficients, states, layer_bias), 0)
    assert model(signals, shift).detach().numpy() == pytest.approx(states @ readout.T + bias)


@pytest.mark.parametrize("form", FORMS)
def test_single_nodes_have_the_loss_and_gradients_of_the_whole_graph(form):
    (model, signals), shift = network([2, 3], 1, size=60), FORMS[form](random_shift(60, 0.015))
    nodes, ratings = torch.tensor([3, 0, 3, 59]), torch.arange(4.0)
    whole = lab.masked_squared_loss(model(signals, shift), ratings, nodes)
    single = ((model(signals, shift, nodes)[:, 0] - ratings) ** 2).mean()
    torch.testing.assert_close(whole, single)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, list(model.parameters())) for loss in (whole, single))
    )


def test_the_loss_reads_one_node_of_each_signal():
    predictions = torch.tensor([[9.0, 4, 9], [1, 9, 9]])
    assert lab.masked_squared_loss(predictions, torch.tensor([5, 4]), torch.tensor([1, 0])) == 5


@settings(max_examples=20)
@given(TAPS, SEEDS)
def test_relabelling_the_nodes_relabels_the_output(taps, seed):
    (model, signals), shift = network(taps, seed), random_shift(12, 0.3, seed)
    order = np.random.default_rng(seed).permutation(12)
    relabelled = model(signals[:, order], shift[order][:, order])
    torch.testing.assert_close(relabelled, model(signals, shift)[:, order])


@settings(max_examples=20)
@given(st.integers(1, 5), st.integers(0, 9), st.integers(0, 9), SEEDS)
def test_changed_edges_move_the_output_within_the_lipschitz_bound(taps, added, removed, seed):
    (model, signals), shift = network([taps], seed), random_shift(12, 0.4, seed)
    changed = lab.perturbed(csr_array(shift), added, removed, seed).toarray()
    radius, distance = (np.linalg.norm(each, 2) for each in (changed, changed - shift))
    norms = torch.linalg.matrix_norm(model.layers[0].coefficients, 2).tolist()
    slope = sum(k * max(radius, 1) ** (k - 1) * norm for k, norm in enumerate(norms))
    bound = distance * slope * signals.norm() * model.readout.weight.norm()
    assert (model(signals, changed) - model(signals, shift)).norm() <= bound + 1e-12


@settings(max_examples=20)
@given(TAPS, SEEDS)
def test_a_graph_gives_the_same_output_as_a_part_of_a_larger_one(taps, seed):
    model, signals = network(taps, seed, size=30)
    small = random_shift(12, 0.3, seed)
    large = block_diag([small, random_shift(18, 0.3)], "csr")
    torch.testing.assert_close(model(signals, large)[:, :12], model(signals[:, :12], small))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: lab.GNN([5, 5], [1, 64]), "features for the input and each layer"),
        (lambda: lab.GraphFilter(0), "whole numbers from 1"),
        (lambda: lab.GraphFilter(2)(torch.zeros(4, 1), np.eye(5)), "do not suit"),
        (lambda: lab.GraphFilter(2)(torch.zeros(5, 1), np.ones((4, 5))), "do not suit"),
        (lambda: lab.masked_squared_loss(torch.ones(1, 3, 2), *torch.ones(2, 1)), "one rating"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(call, words):
    with pytest.raises(KinrecError, match=words):
        call()
