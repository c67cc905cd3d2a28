"""The neural models' speed: against plain PyTorch, PyG and implicit."""

from argparse import Namespace
from collections.abc import Callable

import numpy as np
import torch
from implicit.cpu.bpr import BayesianPersonalizedRanking
from threadpoolctl import threadpool_limits

import kinrec
from benchmarks import datasets, peers
from benchmarks.plain_bgcf import PlainTrainer
from benchmarks.report import header, race, row, timed
from kinrec.data.interactions import Interactions
from kinrec.data.split import NO_TARGETS, Split, hold_out, random_events
from kinrec.evaluation.holdout import Holdout
from kinrec.evaluation.metrics import list_metrics, measure
from kinrec.graphs.bipartite import Bipartite
from kinrec.models.neural.fit import stop_early
from kinrec.runtime.run import Run
from kinrec.runtime.threads import available_threads

LIGHTGCN_BATCH = 8192
# implicit's rate and regularisation.
BPR_GRID = [(0.01, 0.01), (0.05, 0.01), (0.1, 0.01), (0.05, 0.003), (0.1, 0.03)]
# Validation is noisy, so kinrec trains until it is this far ahead.
MARGIN = 1.05
NDCG = f"ndcg@{peers.K}"


def run(options: Namespace) -> None:
    torch.set_num_threads(available_threads())
    header("Split", "Work", "kinrec", "Peer", "Ratio")
    _race_bgcf(datasets.load(options.data, "beauty").train, options.repeats)
    cds = datasets.load(options.data, "cds")
    _race_lightgcn(cds.train, options.repeats)
    _race_bpr(cds)


def _race_bgcf(train: Interactions, repeats: int) -> None:
    ours = kinrec.BGCF(recipe="released").trainer(train, Run())
    plain = PlainTrainer(ours.encoder.graph, ours.encoder.sampled_graph)
    ours.run_epoch()
    work = "A released BGCF epoch, against plain PyTorch"
    plain_epoch = race("beauty", work, repeats, ours.run_epoch, plain.run_epoch).peer_seconds
    kinrec.fit(train.log, kinrec.BGCF(epochs=1))  # Compile, or load the kernels.
    seconds, _ = timed(lambda: kinrec.fit(train.log, "bgcf"))
    whole = 680 * plain_epoch
    work = "The default bgcf fit, against 680 such epochs"
    row("beauty", work, f"{seconds:.0f} s", f"{whole:.0f} s", f"{whole / seconds:.0f}")


def _race_lightgcn(train: Interactions, repeats: int) -> None:
    model = kinrec.LightGCN(loss="bpr", negatives=1, l2=1e-4, batch=LIGHTGCN_BATCH)
    ours = model.trainer(train, Run())
    ours.run_epoch()
    work = "A LightGCN epoch, against PyG with a CSR graph"
    race("cds", work, repeats, ours.run_epoch, _pyg_epoch(ours.encoder.graph))


def _pyg_epoch(graph: Bipartite) -> Callable[[], None]:
    from torch_geometric.nn import LightGCN
    from torch_geometric.utils import to_torch_csr_tensor

    edges = graph.edges.normalised()
    index = torch.from_numpy(np.stack([edges.targets, edges.sources]).astype(np.int64))
    # Normalised once here, which spares PyG doing so in every layer of every step.
    adjacency = to_torch_csr_tensor(index, torch.from_numpy(edges.weights), graph.num_nodes)
    model = LightGCN(graph.num_nodes, 64, num_layers=3, normalize=False)
    optimiser = torch.optim.Adam(model.parameters(), 1e-3, fused=True)

    def epoch() -> None:
        batches = torch.randperm(graph.num_pairs).split(LIGHTGCN_BATCH)
        for pairs in batches[: graph.num_pairs // LIGHTGCN_BATCH]:
            positives = index[:, pairs]
            others = torch.randint(graph.num_users, graph.num_nodes, [len(pairs)])
            labelled = torch.cat([positives, torch.stack([positives[0], others])], 1)
            scores = model(adjacency, labelled).chunk(2)
            optimiser.zero_grad()
            model.recommendation_loss(*scores, node_id=labelled.unique()).backward()
            optimiser.step()

    return epoch


def _race_bpr(split: Split) -> None:
    """implicit is tuned on a holdout, where kinrec finds the epochs that match it; both refit."""
    holdout = hold_out(split.train.log, random_events(split.train, 0.1, seed=0))
    holdout = Split(holdout.train, holdout.targets.sample(peers.SEARCH_USERS, seed=0), {})
    goal, point = max((_implicit_bpr(holdout, *point)[1], point) for point in BPR_GRID)
    history, _ = stop_early(kinrec.BPR(), _as_holdout(holdout), Run(), seconds=np.inf)
    reached = (epoch for epoch, figure in enumerate(history.figures, 1) if figure >= MARGIN * goal)
    model = kinrec.BPR(epochs=next(reached, history.best_epochs), patience=0)

    seconds, fitted = timed(lambda: kinrec.fit(split.train.log, model))
    ours = measure(fitted.ranker, split.train, split.targets, peers.K).means[NDCG]
    peer_seconds, theirs = _implicit_bpr(split, *point)
    work = f"A BPR fit of {model.epochs} epochs, against implicit's 100"
    row("cds", work, f"{seconds:.2f} s", f"{peer_seconds:.2f} s", f"{peer_seconds / seconds:.1f}")
    row("cds", "NDCG@20 of those", f"{ours:.4f}", f"{theirs:.4f}", f"{ours / theirs:.2f}")


def _as_holdout(split: Split) -> Holdout:
    return Holdout(split, split.train.histories, split.targets, NO_TARGETS, by_time=False)


def _implicit_bpr(split: Split, rate: float, regularisation: float) -> tuple[float, float]:
    matrix, users = peers.as_implicit(split.train.matrix()), split.targets.users
    with threadpool_limits(1, "blas"):
        model = BayesianPersonalizedRanking(
            64, rate, regularisation, num_threads=available_threads(), random_state=0
        )
        seconds, _ = timed(lambda: model.fit(matrix, show_progress=False))
        lists = model.recommend(users, matrix[users], N=peers.K)[0]
    metrics = list_metrics(lists, split.train, split.targets, slice(None), peers.K)
    return seconds, float(metrics["ndcg"].mean())
