"""Each encoder and loss against a formula written without kinrec's layers."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import leaky_relu, normalize, softplus

import kinrec
from benchmarks.plain_bgcf import Neighbours, PlainBGCF, summed_loss
from kinrec.data.interactions import merge
from kinrec.models import NEURAL
from kinrec.models.neural.serving import stored_scorer
from kinrec.neural.dense import dropped
from kinrec.neural.losses import batch_loss
from kinrec.runtime.run import Run
from kinrec.scoring.base import NO_RULE
from logs import random_log

# Some users and items have no positive, and some more neighbours than a fan-out.
TRAIN = merge(random_log(90, 120, 900, counted=True))
NODES = np.arange(TRAIN.num_users + TRAIN.num_items)
WIDTH = 6


def prepared(model):
    trainer = replace(model, width=WIDTH).trainer(TRAIN, Run())
    generator = torch.Generator().manual_seed(0)
    for weight in trainer.encoder.parameters():
        weight.detach().normal_(std=0.5, generator=generator)
    return trainer.encoder, next(trainer.batches.epoch(0))


def adjacency(graph):
    matrix = torch.zeros(graph.num_nodes, graph.num_nodes)
    matrix[graph.edges.targets.astype(int), graph.edges.sources.astype(int)] = 1
    return matrix


def row_mean(matrix):
    return matrix / matrix.sum(1, keepdim=True).clamp(min=1)


def smoothed(matrix, embeddings, hops):
    scale = matrix.sum(1).clamp(min=1e-9) ** -0.5
    normalised = scale[:, None] * matrix * scale
    return sum(normalised.matrix_power(k) for k in range(hops + 1)) @ embeddings / (hops + 1)


def assert_encodes(encoder, expected):
    vectors = encoder.eval().encode_all(np.random.default_rng(0))
    np.testing.assert_allclose(vectors, expected.detach(), atol=2e-5)


def test_released_bgcf_matches_the_plain_version_in_loss_and_gradients():
    model = kinrec.BGCF(recipe="released")
    encoder, batch = prepared(model)
    sample, size = batch.sample, len(batch.nodes)
    masks = dropped(torch.ones(len(sample.attended), WIDTH), sample.attention_masks)

    def padded(edges, edge_masks, fanout):
        neighbours, repeated = torch.full((size, fanout), -1), torch.ones(size, fanout, WIDTH)
        walks = np.repeat(np.arange(len(edges)), np.rint(edges.weights * fanout).astype(int))
        rows = np.unique(edges.targets).astype(int)
        neighbours[rows] = torch.tensor(edges.sources[walks].astype(int)).view(-1, fanout)
        repeated[rows] = edge_masks[walks].view(-1, fanout, WIDTH)
        return neighbours, repeated

    observed, observed_masks = padded(sample.observed, masks, 40)
    copied, copied_masks = padded(sample.sampled, masks[len(sample.observed) :], 20)
    mean_mask = dropped(torch.ones(size, WIDTH), sample.mean_masks)
    drawn = Neighbours(observed, copied, mean_mask, torch.cat([observed_masks, copied_masks], 1))
    plain, maps = PlainBGCF(TRAIN.num_users, TRAIN.num_items, WIDTH), encoder.maps
    plain.embeddings, plain.copied = encoder.embeddings, maps["sampled_users"]
    for side, name in enumerate(["users", "items"]):
        plain.observed[side], plain.attended[side] = (
            maps[f"observed_{name}"],
            maps[f"attended_{name}"],
        )
    places = (torch.tensor(a.astype(int)) for a in (batch.users, batch.items, batch.negatives))

    expected = summed_loss(plain(torch.tensor(batch.nodes), drawn), *places) / len(batch.users)
    loss = batch_loss(encoder, batch, model)

    torch.testing.assert_close(loss, expected)
    weights = list(encoder.parameters())
    assert len(weights) == 6
    gradients = (torch.autograd.grad(each, weights) for each in (loss, expected))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


def test_the_paper_recipe_is_equations_16_to_19_and_serves_equation_11():
    encoder, _ = prepared(kinrec.BGCF(recipe="paper", graphs=3))
    e, maps = encoder.embeddings, encoder.maps

    def joint(graph):
        sampled = adjacency(graph)
        attention = sampled * (e @ e.T).exp()
        attention = attention / attention.sum(1, keepdim=True).clamp(min=1e-20)
        observed = (row_mean(adjacency(encoder.graph)) @ e @ maps["observed_users"]).tanh()
        mean = row_mean(sampled) @ e @ maps["sampled_users"]
        return torch.cat([observed, mean, attention @ e @ maps["attended_users"]], 1).tanh()

    assert_encodes(encoder, joint(encoder.sampled_graph))
    served = encoder.served_vectors(np.random.default_rng(0), hurried=False)
    scores = sum(joint(graph) @ joint(graph).T for graph in encoder.graphs) / 3
    np.testing.assert_allclose(served @ served.T, scores.detach(), atol=1e-4)


def test_tuned_base_smooths_its_embeddings_and_anchors_its_map():
    model = kinrec.Base(observed_fanout=0)
    encoder, _ = prepared(model)
    e = smoothed(adjacency(encoder.graph), encoder.embeddings, model.hops)
    near, parts = row_mean(adjacency(encoder.graph)) @ e, []
    for side, rows in (("users", TRAIN.num_users > NODES), ("items", TRAIN.num_users <= NODES)):
        learned = torch.cat([e, near], 1) @ encoder.maps[f"observed_{side}"]
        parts.append((model.anchoring * (e + near) + (1 - model.anchoring) * learned)[rows])
    assert_encodes(encoder, torch.cat([torch.cat(parts).tanh().tanh(), e], 1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("recipe", ["tuned", "released", "paper"])
def test_cutting_a_large_table_down_changes_no_gradient(recipe, dtype, monkeypatch):
    model = kinrec.BGCF(recipe=recipe, temperature=0.5, batch=10)
    trainer, results = replace(model, width=WIDTH).trainer(TRAIN, Run()), []
    encoder, batch = trainer.encoder.to(dtype), next(trainer.batches.epoch(0))
    for large in 10**6, 0:
        monkeypatch.setattr("kinrec.neural.encoders.bgcf._LARGE_GRAPH", large)
        loss = batch_loss(encoder, batch, model)
        results.append([loss, *torch.autograd.grad(loss, list(encoder.parameters()))])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("copying", [0, 0.5])
def test_lightgcn(copying):
    encoder, _ = prepared(kinrec.LightGCN(copying=copying))
    sampled = [adjacency(graph) for graph in encoder.graphs or []]
    matrix = adjacency(encoder.graph) + copying * sum(sampled) / max(len(sampled), 1)
    assert_encodes(encoder, smoothed(matrix, encoder.embeddings, 3))


def test_ngcf():
    encoder, _ = prepared(kinrec.NGCF())
    mean = row_mean(adjacency(encoder.graph) + torch.eye(len(NODES)))
    state, outputs = encoder.embeddings, [encoder.embeddings]
    for w1, b1, w2, b2 in encoder.layers:
        near = mean @ state
        state = leaky_relu(near @ w1 + b1, 0.2) + leaky_relu(near * state @ w2 + b2, 0.2)
        outputs.append(normalize(state))
    assert_encodes(encoder, torch.cat(outputs, 1))


def test_gcmc():
    encoder, _ = prepared(kinrec.GCMC())
    near = row_mean(adjacency(encoder.graph) + torch.eye(len(NODES))) @ encoder.embeddings
    state = leaky_relu(near @ encoder.convolution + encoder.convolution_bias, 0.2)
    assert_encodes(encoder, state @ encoder.dense + encoder.dense_bias)


@pytest.mark.parametrize("unique", [True, False])
def test_pinsage_on_whole_neighbourhoods(unique):
    encoder, _ = prepared(kinrec.PinSage(fanouts=(0, 0), unique=unique))
    mean, e = row_mean(adjacency(encoder.graph)), encoder.embeddings

    def layer(depth, x):
        return torch.cat([x @ encoder.own_maps[depth], mean @ x @ encoder.near_maps[depth]], 1)

    assert_encodes(encoder, normalize(layer(0, layer(1, e).relu())))


def test_pinsage_lstm_reads_each_nodes_neighbours_in_the_order_drawn():
    encoder, _ = prepared(kinrec.PinSageLSTM(fanouts=(4,)))
    ((edges, _),) = encoder.sample(NODES, np.random.default_rng(0))
    e, near = encoder.embeddings, torch.zeros(len(NODES), WIDTH)
    for node in np.unique(edges.targets):
        near[node] = encoder.lstms[0](e[edges.sources[edges.targets == node].astype(int)])[0][-1]
    joined = torch.cat([e @ encoder.own_maps[0], near @ encoder.near_maps[0]], 1)
    assert_encodes(encoder, normalize(joined))


def test_neumf_serves_the_scores_of_its_tower():
    encoder, _ = prepared(kinrec.NeuMF())
    users, items = encoder.embeddings.tensor_split([TRAIN.num_users])
    b1, w2, b2, w3, b3, w4, b4 = encoder.layers
    joined = torch.cat([users[3, WIDTH:].expand(len(items), -1), items[:, WIDTH:]], 1)
    state = (joined @ torch.cat(list(encoder.inputs)) + b1).relu()
    deep = ((state @ w2 + b2).relu() @ w3 + b3).relu() @ w4 + b4
    expected = items[:, :WIDTH] @ users[3, :WIDTH] + deep[:, 0]
    scorer = stored_scorer(
        TRAIN, encoder.encode_all(np.random.default_rng(0)).numpy(), encoder.tower()
    )
    scores = scorer.score_users(np.array([3]), TRAIN.histories, 1, NO_RULE).values[0]
    np.testing.assert_allclose(scores, expected.detach(), atol=1e-4)


@pytest.mark.parametrize("loss", ["bpr", "softmax", "logistic"])
def test_a_loss_is_its_formula(loss):
    model = kinrec.BPR(loss=loss, negatives=7, temperature=0.5, l2=0.2, smoothing=0.1)
    encoder, batch = prepared(model)
    z = encoder.embeddings[batch.nodes]
    users, items, negatives, partners = (
        z[rows.astype(int)] for rows in (batch.users, batch.items, batch.negatives, batch.partners)
    )
    penalty = 0.1 * sum(each.square().sum() for each in (users, items, negatives))
    penalty += 2 * 0.1 * (torch.cat([users, items]) - partners).square().sum()
    if loss == "softmax":
        users, items, negatives = map(normalize, (users, items, negatives))
    own, others = 2 * (users * items).sum(1, keepdim=True), 2 * (users[:, None] * negatives).sum(2)
    if loss == "softmax":
        size = len(negatives)
        blocks = np.arange(size) // np.ceil(size / np.ceil(size / 7))
        others = others.masked_fill(torch.tensor(blocks[batch.users, None] != blocks), -torch.inf)
    fit = {
        "bpr": softplus(others - own).sum(),
        "softmax": -torch.cat([own, others], 1).log_softmax(1)[:, 0].sum(),
        "logistic": -own.sigmoid().log().sum() - (1 - others.sigmoid()).log().sum(),
    }[loss]
    torch.testing.assert_close(batch_loss(encoder, batch, model), (fit + penalty) / len(users))


@pytest.mark.parametrize("loss", ["bpr", "softmax"])
@pytest.mark.parametrize("kind", NEURAL)
def test_the_path_for_other_devices_gives_the_same_loss_and_gradients(kind, loss):
    model = kind(loss=loss, temperature=0.5)
    encoder, batch = prepared(model)
    results = []
    for dtype in (torch.float32, torch.float64):
        value = batch_loss(encoder.to(dtype), batch, model)
        gradients = torch.autograd.grad(value, list(encoder.parameters()))
        results.append([each.float() for each in (value, *gradients)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)
    # A tensor left on the CPU would raise here, as it would beside one on a GPU.
    assert batch_loss(encoder.to("meta"), batch, model).is_meta
