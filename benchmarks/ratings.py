"""The rating models on MovieLens, beside Surprise's SVD++ and myFM."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pyarrow.parquet import write_table

import kinrec
from benchmarks import rating_peers
from benchmarks.command import measured
from benchmarks.report import header, race, row, timed
from kinrec.data.log import Log
from kinrec.data.ratings import Ratings, rated_pairs, ratings_of

_SPLIT_SEED = 2027


def run(options: Namespace) -> None:
    header("Split", "Model", "RMSE", "MAE", "Covered", "Fit, s")
    folder = options.data / "ml-100k"
    kinrec.fit(folder / "u1.test", task="rating")  # Compile, or load the kernels.
    for fold in "u1", "u2", "u3", "u4", "u5":
        full, test = _fold(folder, fold)
        alone = replace(full, times=None, item_attributes=None, user_attributes=None)
        _ours(
            fold,
            alone,
            test,
            ["filterbank", "gnn", "graph-filter", "gcmc"][: 4 if fold == "u1" else 2],
        )
        _ours(f"{fold}, with times and attributes", full, test, ["filterbank"])
        if fold == "u1":
            _peer(fold, "Surprise SVD++", rating_peers.svdpp, alone, test)
            _peer(fold, "myFM", lambda train: rating_peers.myfm_probit(train, False), alone, test)
            name = f"{fold}, with times and attributes"
            _peer(name, "myFM", lambda train: rating_peers.myfm_probit(train, True), full, test)
            first = alone
    log = kinrec.read(options.data / "ml-1m" / "ratings.csv.gz")
    held = np.random.default_rng(_SPLIT_SEED).permutation(len(log)) % 10 == 0
    _ours("ML-1M, 90/10", log.select(~held), log.select(held), ["filterbank"])

    print(f"\nA fit on 50,000 items: {_peak_gigabytes():.1f} GB at the peak.\n")
    header("Split", "Work", "kinrec", "SVD++", "Ratio")
    ratings = _ratings(first)
    fits = lambda: kinrec.fit(first, task="rating"), lambda: rating_peers.svdpp(ratings)
    race("u1", "The default's fit", options.repeats, *fits)


def _peak_gigabytes() -> float:
    """The command's, on a million generated events with a rating each."""
    events = kinrec.generate((20_000, 50_000, 1_000_000)).events
    stars = np.random.default_rng(0).integers(1, 6, len(events))
    with TemporaryDirectory() as folder:
        write_table(events.append_column("rating", [stars]), path := Path(folder, "log.parquet"))
        return measured(("fit", path, "--task", "rating", "-o", Path(folder, "model")))[1] / 1e9


def _fold(folder: Path, fold: str) -> tuple[Log, Log]:
    train = kinrec.read(folder / f"{fold}.base", items=folder / "u.item", users=folder / "u.user")
    return train, kinrec.read(folder / f"{fold}.test")


def _ratings(log: Log) -> Ratings:
    return ratings_of(rated_pairs(log))


def _ours(split: str, train: Log, test: Log, models: list[str]) -> None:
    result = kinrec.evaluate(train, models, task="rating", test=test)
    for name, figures in result.models.items():
        if name != "bias" or train.times is None:
            errors = f"{figures['rmse']:.4f}", f"{figures['mae']:.4f}", f"{figures['covered']:.1%}"
            row(split, name, *errors, f"{result.fit_seconds[name]:.1f}")


def _peer(split: str, name: str, fit: Callable, log: Log, test: Log) -> None:
    """A film unknown in training gets the prediction of kinrec's bias model."""
    train = _ratings(log)
    seconds, predict = timed(lambda: fit(train))
    users = train.log.user_ids.find(test.user_ids.tolist())[test.users]
    items = train.log.item_ids.find(test.item_ids.tolist())[test.items]
    known = (users >= 0) & (items >= 0)
    predictions = np.array(kinrec.fit(log, "bias").predict(test)["rating"])
    predictions[known] = predict(users[known], items[known], test.times[known])
    errors = predictions - test.values
    figures = f"{np.sqrt(np.mean(errors**2)):.4f}", f"{np.abs(errors).mean():.4f}"
    row(split, name, *figures, "", f"{seconds:.1f}")
