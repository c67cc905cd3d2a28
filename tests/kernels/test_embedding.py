"""The embedding's hand-written gradient and optimiser, against PyTorch's."""

import numpy as np
import pytest

from kinrec.data.interactions import merge
from kinrec.graphs import embedding
from kinrec.kernels.embedding import adam_step
from kinrec.runtime.threads import use_threads
from logs import planted_log, random_log

torch = pytest.importorskip("torch")


def test_the_gradient_is_that_of_the_sampled_softmax(monkeypatch):
    matrix, rng = merge(random_log(30, 20, 250)).matrix(), np.random.default_rng(0)
    free, hidden = rng.standard_normal((20, 8), np.float32), rng.random(matrix.nnz) < 0.3
    hidden[matrix.indptr[:-1]] = False
    graph = embedding.Smoothing(matrix)
    negatives = graph.negatives(rng)
    monkeypatch.setattr(graph, "negatives", lambda rng: negatives)

    pairs, targets = torch.tensor(matrix.toarray()), torch.zeros(matrix.shape)
    targets[pairs > 0] = torch.tensor(hidden, dtype=torch.float32)
    shift = pairs / (pairs.sum(1, keepdim=True) * pairs.sum(0)).sqrt()
    parameters, unit = torch.tensor(free, requires_grad=True), torch.nn.functional.normalize
    items = parameters + shift.T @ shift @ parameters
    cosines = unit(shift * (1 - targets) @ items) @ unit(items).T
    rivals = (cosines[:, negatives] / embedding.TEMPERATURE).logsumexp(1, keepdim=True)
    (targets * (embedding.TEMPERATURE * rivals - cosines)).sum().backward()
    np.testing.assert_allclose(graph.gradient(free, hidden, rng), parameters.grad, atol=1e-4)


def test_steps_are_those_of_adamw():
    rng = np.random.default_rng(0)
    ours, moments = rng.standard_normal((3, 4), np.float32), np.zeros((2, 3, 4), np.float32)
    theirs = torch.tensor(ours, requires_grad=True)
    optimiser = torch.optim.AdamW([theirs], lr=0.1, betas=(0.8, 0.99), weight_decay=0.3)
    for number in 1, 2, 3:
        theirs.grad = torch.tensor(rng.standard_normal((3, 4), np.float32))
        adam_step(number, 0.1, 0.3, theirs.grad.numpy(), *moments, ours)
        optimiser.step()
    np.testing.assert_allclose(ours, theirs.detach(), atol=1e-5)


def test_it_groups_planted_tastes_alike_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(embedding, "_BLOCK_USERS", 50)
    pairs, found = merge(planted_log()), []
    for threads in 1, 3:
        with use_threads(threads):
            found.append(embedding.train_embedding(pairs.matrix(), seed=0))
    np.testing.assert_array_equal(found[0].vectors, found[1].vectors)
    vectors = found[0].vectors * found[0].scales[:, None]
    tastes = np.array([item[0] for item in pairs.log.item_ids.tolist()])
    cosines, same = vectors @ vectors.T, tastes[:, None] == tastes
    assert cosines[same].mean() > cosines[~same].mean() + 0.3
