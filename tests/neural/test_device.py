"""What runs under --device cuda. Doubles on the CPU take that path, and so does the meta device."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from scipy.stats import chi2_contingency
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

import kinrec
from kinrec.data.interactions import merge
from kinrec.graphs.bipartite import Bipartite, Edges
from kinrec.models import NEURAL
from kinrec.models.neural.nodes import all_vectors, trained_nodes
from kinrec.models.neural.serving import stored_scorer
from kinrec.neural.batches import Batch
from kinrec.neural.dense import draw_masks, dropped, serial_torch
from kinrec.neural.encoders.base import Encoder
from kinrec.neural.losses import batch_loss
from kinrec.neural.sampling import beside, negatives_for, partners_for
from kinrec.neural.shortlists import DeviceScorer
from kinrec.neural.trainer import Trainer
from kinrec.runtime.run import Run
from kinrec.scoring.ranking import Ranker
from logs import attributes, planted_log, random_log

# The users have no item, one, three, five and all six.
ROWS = ["000000", "001000", "100101", "110111", "111111"]
GRAPH = Bipartite(csr_array(np.array([list(row) for row in ROWS], np.float32)))
NODES = np.arange(GRAPH.num_nodes)
TRAIN = merge(random_log(90, 120, 900, counted=True))
MODELS = [
    *(kind(loss=loss, temperature=0.5) for kind in NEURAL for loss in ("bpr", "softmax")),
    kinrec.BGCF(recipe="released", observed=False),
    kinrec.Base(recipe="paper"),
    kinrec.PinSage(unique=False, temperature=0.5),
]


def assert_alike(fused, twin):
    """The two samples have the same outcomes, about as often."""
    outcomes, codes = np.unique([*fused, *twin], return_inverse=True)
    table = [np.bincount(part, minlength=len(outcomes)) for part in np.split(codes, [len(fused)])]
    assert np.min(table) > 0
    assert chi2_contingency(table).pvalue > 1e-3


@pytest.mark.parametrize("fanout", [0, 2, 4])
def test_neighbours_come_in_the_kernels_sets_orders_and_shares(fanout):
    @serial_torch()
    def draws(nodes):
        rng = np.random.default_rng(0)
        return [beside(GRAPH, nodes).sample(nodes, fanout, rng) for _ in range(500)]

    fused, twin = draws(NODES), draws(torch.tensor(NODES))
    np.testing.assert_array_equal(twin[0].targets, fused[0].targets)
    np.testing.assert_allclose(twin[0].weights, fused[0].weights)
    for node in NODES[1:]:
        own = fused[0].targets == node
        lists = [[np.asarray(edges.sources)[own] for edges in each] for each in (fused, twin)]
        assert all(len(set(drawn)) == len(drawn) for drawn in lists[1])
        assert_alike(*([str(drawn[:2].tolist()) for drawn in each] for each in lists))


def test_negatives_and_partners_are_drawn_as_on_the_host():
    rng, users = np.random.default_rng(0), np.arange(4, dtype=np.uint32)
    twin = negatives_for(GRAPH, torch.arange(5), 900, rng).numpy()
    for fused, own in zip(negatives_for(GRAPH, users, 900, rng)[:3], twin, strict=False):
        assert_alike(fused, own)
    assert set(twin[3]) == {GRAPH.num_users + 2}
    assert set(twin[4]) <= set(NODES[GRAPH.num_users :])
    nearest, nodes = np.array([[1, 2, -1], [-1, -1, -1], [0, 1, 3]]), np.tile([0, 1, 2], 500)
    twin = partners_for(torch.tensor(nearest), torch.tensor(nodes), rng).numpy()
    assert_alike(4 * nodes + partners_for(nearest, nodes, rng), 4 * nodes + twin)


def test_masks_drawn_on_the_device_keep_the_rate_and_the_mean():
    masks = draw_masks(0.3, 2000, 16, np.random.default_rng(0), torch.arange(1))
    factors = dropped(torch.ones(2000, 16), masks)
    assert (factors == 0).float().mean() == pytest.approx(0.3, abs=0.03)
    assert factors.mean() == pytest.approx(1, abs=0.04)


def test_the_samplers_and_the_top_read_no_value_on_the_host():
    rng, nodes = np.random.default_rng(0), torch.arange(5, device="meta")
    edges = beside(GRAPH, nodes).walks(nodes, 2, 7, rng)
    vectors, flags = torch.empty(11, 4, device="meta"), (np.ones(5, bool), np.ones(6, bool))
    results = [
        *(edges.sources, edges.targets, edges.weights),
        negatives_for(GRAPH, nodes, 3, rng),
        partners_for(nodes.new_empty(5, 10), nodes, rng),
        *draw_masks(0.3, 7, 4, rng, nodes),
        *DeviceScorer.of(vectors, *flags, None).top(np.arange(2), 3),
    ]
    assert all(result.is_meta for result in results)


def on_host(value):
    if isinstance(value, Edges):
        return Edges.between(*map(np.asarray, (value.sources, value.targets, value.weights)))
    return value.numpy() if isinstance(value, torch.Tensor) else value


class Uploads(TorchDispatchMode):
    """Counts the numbers that enter PyTorch from the host."""

    count = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        if operation is torch.ops.aten.lift_fresh.default:
            self.count += result.numel()
        return result


@pytest.mark.parametrize("model", MODELS, ids=lambda model: f"{model.name}-{model.loss}")
def test_a_step_stays_in_tensors_and_has_the_fused_loss(model, monkeypatch):
    trainer = replace(model, width=6).trainer(TRAIN, Run())
    encoder, batches = trainer.encoder.double(), trainer.batches.epoch(0)
    trainer.backward(next(batches))  # The first step moves the graphs.
    with monkeypatch.context() as patch, Uploads() as uploads:
        for download in "numpy", "__array__", "cpu":
            patch.setattr(torch.Tensor, download, None)
        loss = trainer.backward(batch := next(batches))
    assert uploads.count == 0
    host = Batch(**tree_map(on_host, vars(batch)))
    fused = batch_loss(encoder.float(), host, trainer.schedule)
    assert loss.item() == pytest.approx(fused.item(), rel=1e-4)


@pytest.mark.parametrize("kind", [kinrec.BPR, kinrec.NeuMF])
def test_shortlists_from_the_device_give_the_same_lists(kind):
    log = random_log(90, 120, 900)
    train = merge(replace(log, item_attributes=attributes({"new": "a", "1": "a"})).widened())
    encoder = kind(width=6).trainer(train, Run()).encoder
    vectors, tower = 100 * encoder.encode_all(np.random.default_rng(0)), encoder.tower()
    scorers = (
        stored_scorer(train, all_vectors(train, vectors.numpy(), False), tower),
        DeviceScorer.of(vectors.double(), *trained_nodes(train), tower),
    )
    fused, twin = (Ranker.of(each, train).rank_users(np.arange(90), 60) for each in scorers)
    np.testing.assert_array_equal(twin.items, fused.items)
    assert train.log.item_ids.find(["new"]) in twin.items


def test_a_whole_fit_on_that_path_learns(monkeypatch):
    finish = Trainer.finish
    monkeypatch.setattr(Encoder, "to", lambda encoder, device: encoder.double())
    monkeypatch.setattr(Trainer, "finish", lambda trainer: finish(trainer).astype("f4"))
    summary = kinrec.fit(planted_log(), kinrec.BGCF(width=8, epochs=6)).summary
    assert max(point.get("ndcg@20", 0) for point in summary["training"]["curve"]) > 0.25
