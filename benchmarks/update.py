"""An update with 1% new events, against a fit on everything: its time and its lists."""

import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa

import kinrec
from benchmarks import datasets
from benchmarks.report import header, row, timed
from kinrec.data.interactions import merge
from kinrec.data.split import Targets, latest_events, pair_with
from kinrec.evaluation.metrics import ndcg

_SHARE = 0.01
_K = 20


def run(options: Namespace) -> None:
    header("Split", "Measure", "Before", "Update", "Fit", "Ratio")
    for name in "cds", "retail":
        if not options.split or name in options.split:
            with TemporaryDirectory() as folder:
                _compare(name, options.data, Path(folder), options.repeats)


def _compare(name: str, data: Path, folder: Path, repeats: int) -> None:
    whole, first, later, test = (folder / f"{part}.csv" for part in ("all", "a", "b", "test"))
    if name == "cds":
        test = data / datasets.FOLDERS[name] / "test.txt"
        log = kinrec.read(test.with_name("train.txt"))
        table = pa.table(
            {"user": log.user_ids.take(log.users), "item": log.item_ids.take(log.items)}
        )
        new = np.random.default_rng(0).random(len(log)) < _SHARE
    else:
        # The whole export, with its orders, titles and returns, up to the split's test period.
        source, log = data / datasets.RETAIL_LOG, kinrec.read(data / datasets.RETAIL_LOG)
        table = duckdb.read_csv(str(source), all_varchar=True).to_arrow_table()
        late = log.times >= datasets.RETAIL_TEST_START
        _write(table.filter(late), test)
        table, new = table.filter(~late), latest_events(log.select(~late), _SHARE)
    for path, rows in (whole, table), (first, table.filter(~new)), (later, table.filter(new)):
        _write(rows, path)
    before, old, output = kinrec.fit(first), folder / "old.kinrec", folder / "new.kinrec"
    before.save(old)

    def race(label: str, update: Callable, fit: Callable) -> list:
        update()  # Kernels are compiled and loaded.
        runs = [(timed(update), timed(fit)) for _ in range(repeats)]
        ours, theirs = (median(run[0] for run in each) for each in zip(*runs, strict=True))
        row(name, label, "", f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f} times")
        return [result for _, result in runs[-1]]

    def command(*arguments: object) -> Callable:
        line = [sys.executable, "-m", "kinrec", *map(str, arguments), "-o", str(output)]
        return lambda: subprocess.run(line, check=True, capture_output=True)

    updated, fitted = race("API", lambda: kinrec.update(before, later), lambda: kinrec.fit(whole))
    race("Command", command("update", old, later), command("fit", whole))

    # All three are asked about the same users, and have to find the same items.
    split = pair_with(merge(fitted.log), kinrec.read(test))
    figures = [_ndcg(model, fitted, split.targets) for model in (before, updated, fitted)]
    row(name, f"NDCG@{_K}", *(f"{each:.4f}" for each in figures), f"{figures[1] / figures[2]:.3f}")


def _ndcg(model: kinrec.Recommender, fitted: kinrec.Recommender, targets: Targets) -> float:
    users = model.user_ids.find(fitted.user_ids.take(targets.users))
    places, total = np.append(fitted.item_ids.find(model.items), -1), 0.0
    for rows, ranking in model.ranker.stream(users, _K):
        total += ndcg(targets.hits(places[ranking.items], rows), targets.counts[rows]).sum()
    return total / len(targets)


def _write(table: pa.Table, path: Path) -> None:
    duckdb.from_arrow(table).write_csv(str(path))
