"""Every user's top 20 as Parquet files: two Ray workers of one core each, against two threads."""

import sys
import tempfile
from argparse import Namespace
from itertools import count
from pathlib import Path
from statistics import median

import kinrec
from benchmarks import datasets
from benchmarks.isolation import NO_NAMESPACE, run_isolated, two_nodes
from benchmarks.report import header, row, timed

K = 20


def run(options: Namespace) -> None:
    arguments = options.data, options.repeats, *(options.split or ["cds"])
    status = run_isolated("-m", "benchmarks.cluster", *map(str, arguments))
    if status is None:
        print(f"Skipped: {NO_NAMESPACE}.")
    elif status:
        sys.exit(status)


def race(name: str, model: kinrec.Recommender, address: str, repeats: int) -> None:
    """A process's first job joins the cluster, starts workers and sends them the model."""
    import ray

    ray.shutdown()
    next(model.recommend_all(K, threads=1))  # Compiles, so that neither side is timed doing so.
    with tempfile.TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(number)) for number in count())

        def seconds(**where: object) -> float:
            return timed(lambda: model.write_all(next(folders), K, **where))[0]

        first, *later = [(seconds(threads=2), seconds(ray=address)) for _ in range(1 + repeats)]
    for work, (threads, workers) in (
        ("First job", first),
        ("Later jobs", map(median, zip(*later, strict=True))),
    ):
        row(name, work, f"{threads:.2f} s", f"{workers:.2f} s", f"{threads / workers:.0%}")


def main(data: str, repeats: str, *names: str) -> None:
    header("Split", "Top 20 for all users", "Two threads", "Two Ray workers", "Throughput")
    with two_nodes() as address:
        for name in names:
            race(name, kinrec.fit(datasets.load(Path(data), name).train.log), address, int(repeats))
        large = kinrec.fit(kinrec.generate("paper", 0.5).events)
        race("half the paper's shape", large, address, repeats=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
