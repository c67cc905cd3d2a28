"""The default, untouched, on logs that it was not developed on, beside tuned peers."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from implicit.nearest_neighbours import BM25Recommender

import kinrec
from benchmarks import peers
from benchmarks.accuracy import MAX_EASE_ITEMS, figures
from benchmarks.report import header, row
from kinrec.data.interactions import merge
from kinrec.data.log import Log
from kinrec.data.split import Split, hold_out, random_events
from kinrec.evaluation.metrics import list_metrics, measure
from kinrec.models import Model

ALS = [
    peers.Settings(width, regularisation * confidence, confidence)
    for width, (regularisation, confidence) in product(
        (32, 128), ((3, 1), (15, 1), (60, 1), (3, 4), (10, 4), (30, 4), (1, 20), (5, 20), (1, 80))
    )
]
BM25 = list(product((20, 100, 400), (0.5, 5, 100), (0.3, 0.8)))
EASE = [kinrec.EASE(regularisation=value) for value in (10, 30, 100, 300, 1000, 3000)]


def logs(data: Path) -> Iterator[tuple[str, Log]]:
    for name, path in {
        "lastfm": "lastfm-hetrec/user_artists.dat",
        "book-crossing": "book-crossing/BX-Book-Ratings.excerpt.csv",
        "ml-latest-small": "ml-latest-small/ratings.csv",
        "ML-1M": "ml-1m/ratings.csv.gz",
    }.items():
        yield name, replace(kinrec.read(data / path), values=None, value_kind=None, times=None)


def run(options: Namespace) -> None:
    header("Log", "Model", "Recall@20", "NDCG@20", "The default's NDCG over it")
    for name, log in logs(options.data):
        splits = [_split(log, 0.2, seed) for seed in range(options.repeats)]
        ours = np.mean([_own(kinrec.FilterBank(), split) for split in splits], axis=0)
        row(name, "filterbank", *(f"{figure:.4f}" for figure in ours), "")
        rivals = [("implicit ALS", _als, ALS), ("implicit BM25", _bm25, BM25)]
        if splits[0].train.num_items <= MAX_EASE_ITEMS:
            rivals.append(("ease", _own, EASE))
        validation = _split(splits[0].train.log, 0.15, 0)
        for label, quality, grid in [*rivals, ("popular", _own, [kinrec.Popular()])]:
            best = max(grid, key=lambda settings: quality(settings, validation)[1])
            recall, ndcg = np.mean([quality(best, split) for split in splits], axis=0)
            row("", label, f"{recall:.4f}", f"{ndcg:.4f}", f"{ours[1] / ndcg:.2f}")


def _split(log: Log, share: float, seed: int) -> Split:
    return hold_out(log, random_events(merge(log), share, seed + 100))


def _own(model: Model, split: Split) -> list[float]:
    ranker = model.fit(split.train.log, check=False).ranker
    return figures(measure(ranker, split.train, split.targets, peers.K).per_user)


def _als(settings: peers.Settings, split: Split) -> list[float]:
    return figures(peers.Implicit(split.train, settings).per_user(split.train, split.targets))


def _bm25(settings: tuple[int, float, float], split: Split) -> list[float]:
    train = split.train
    matrix, users = peers.as_implicit(train.matrix()).astype(float), split.targets.users
    model = BM25Recommender(*settings)
    with warnings.catch_warnings(action="ignore"):  # It warns of a conversion of its own.
        model.fit(matrix, show_progress=False)
    lists = model.recommend(users, matrix[users], N=peers.K)[0]
    metrics = list_metrics(lists, train, split.targets, slice(None), peers.K)
    return [float(metrics[name].mean()) for name in ("recall", "ndcg")]
