"""Recall@20 and NDCG@20 on each public split, with default settings, beside a tuned peer."""

from argparse import Namespace

import numpy as np

from benchmarks import datasets, peers
from benchmarks.report import header, row, timed
from kinrec.data.split import Split
from kinrec.evaluation.metrics import measure
from kinrec.models import WITHOUT_TORCH, FilterBank, Model

METRICS = f"recall@{peers.K}", f"ndcg@{peers.K}"
# ease takes minutes and gigabytes beyond this.
MAX_EASE_ITEMS = 10_000


def run(options: Namespace) -> None:
    header("Split", "Model", "Recall@20", "NDCG@20", "NDCG over the peer's", "Fit, s")
    FilterBank(effort="high").fit(datasets.load(options.data, "beauty").train.log)  # Compile.
    for name in options.split or datasets.NAMES:
        _run_split(name, datasets.load(options.data, name), options.repeats)


def _run_split(name: str, split: Split, num_seeds: int) -> None:
    seconds, peer = timed(lambda: peers.Implicit(split.train, peers.search(split.train)))
    peer_figures = figures(peer.per_user(split.train, split.targets))

    def show(label: str, recall: float, ndcg: float, seconds: float) -> None:
        ratio = ndcg / peer_figures[1]
        row(name, label, f"{recall:.4f}", f"{ndcg:.4f}", f"{ratio:.2f}", f"{seconds:.1f}")

    models = {"filterbank, high effort": FilterBank(effort="high")}
    for label, model in (models | {model.name: model() for model in WITHOUT_TORCH}).items():
        if label != "ease" or split.train.num_items <= MAX_EASE_ITEMS:
            seeds = range(num_seeds if isinstance(model, FilterBank) else 1)
            show(label, *np.mean([_score(model, split, seed) for seed in seeds], axis=0))
    show("implicit ALS, tuned", *peer_figures, seconds)


def _score(model: Model, split: Split, seed: int) -> list[float]:
    seconds, fitted = timed(lambda: model.fit(split.train.log, seed=seed, check=False))
    per_user = measure(fitted.ranker, split.train, split.targets, peers.K).per_user
    return [*figures(per_user), seconds]


def figures(per_user: dict[str, np.ndarray]) -> list[float]:
    return [float(per_user[metric].mean()) for metric in METRICS]
