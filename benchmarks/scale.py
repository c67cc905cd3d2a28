"""Generated logs from a CSV file to a model and to all lists, at full size and at a tenth."""

from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import kinrec
from benchmarks import datasets, peers
from benchmarks.command import measured
from benchmarks.report import header, row, timed
from kinrec.data.split import hold_out, latest_events
from kinrec.evaluation.metrics import measure
from kinrec.runtime.threads import available_threads, row_blocks

_REQUESTS = 3000
_SCORED_USERS = 20_000
_PEER_BLOCK = 20_000


def run(options: Namespace) -> None:
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        _commands(scratch)
        print()
        _against_implicit(scratch / "paper-1" / "events.csv")
        _requests(options.data, scratch / "long-1" / "model.kinrec")


def _commands(scratch: Path) -> None:
    header("Shape", "Command", "A tenth: s", "GB", "Whole: s", "GB", "Growth of time", "of memory")
    _phases("paper", 0.01, scratch)  # Compile, or load the kernels.
    for shape in "paper", "long":
        tenth, whole = (_phases(shape, scale, scratch) for scale in (0.1, 1))
        for name, (small, large) in ((name, (tenth[name], whole[name])) for name in whole):
            sizes = (f"{size:.1f}" for each in (small, large) for size in (each[0], each[1] / 1e9))
            row(shape, name, *sizes, *(f"{large[at] / small[at]:.1f}" for at in (0, 1)))


def _phases(shape: str, scale: float, scratch: Path) -> dict[str, tuple[float, int]]:
    folder = scratch / f"{shape}-{scale:g}"
    events, model = folder / "events.csv", folder / "model.kinrec"
    measured(("generate", shape, "--scale", scale, "-o", folder))
    commands = {
        "`inspect`, which reads and merges": ("inspect", events),
        "`fit`, with reading and saving": ("fit", events, "-o", model),
        "`recommend --all` to Parquet": (
            "recommend",
            model,
            "--all",
            "-k20",
            "-o",
            folder / "lists.parquet",
        ),
    }
    return {name: measured(arguments) for name, arguments in commands.items()}


def _against_implicit(events: Path) -> None:
    """Both fit the first nine tenths and list for everyone. Only kinrec maps ids on its time."""
    header("Shape", "Work", "kinrec", "implicit", "Ratio")
    log = kinrec.read(events)
    held = latest_events(log, 0.1)
    split = hold_out(log, held)
    train, targets = split.train, split.targets.sample(_SCORED_USERS, seed=0)
    fit, model = timed(lambda: kinrec.fit(train.log))
    lists = timed(lambda: sum(map(len, model.recommend_all(peers.K))))[0]
    peer_fit, peer = timed(
        lambda: peers.Implicit(train, peers.Settings(decay=0.3, trend_power=0.1))
    )
    everyone, some = np.arange(train.num_users), np.arange(_PEER_BLOCK)
    blas = min(
        (1, available_threads()), key=lambda count: timed(lambda: peer.lists(some, count))[0]
    )
    blocks = row_blocks(len(everyone), _PEER_BLOCK)
    peer_lists = timed(lambda: [peer.lists(everyone[rows], blas) for rows in blocks])[0]
    for work, ours, theirs in (
        ("Fit", fit, peer_fit),
        ("Top 20 for all users", lists, peer_lists),
        ("Both", fit + lists, peer_fit + peer_lists),
    ):
        row("paper", work, f"{ours:.1f} s", f"{theirs:.1f} s", f"{theirs / ours:.1f}")
    ours = measure(model.ranker, train, targets, peers.K).means[f"ndcg@{peers.K}"]
    theirs = peer.per_user(train, targets)[f"ndcg@{peers.K}"].mean()
    row(
        "paper", "NDCG@20 on the last tenth", f"{ours:.4f}", f"{theirs:.4f}", f"{ours / theirs:.2f}"
    )


def _requests(data: Path, long_model: Path) -> None:
    def seconds(model: kinrec.Recommender) -> float:
        rows = np.random.default_rng(0).integers(len(model.user_ids), size=_REQUESTS)
        names = model.user_ids.take(rows)
        return np.median(
            [timed(lambda name=name: model.recommend(name, peers.K))[0] for name in names]
        )

    long, cds = (
        seconds(kinrec.load(long_model)),
        seconds(kinrec.fit(datasets.load(data, "cds").train.log)),
    )
    print(
        f"\nMedian request: {1e3 * long:.2f} ms on the long catalogue, {1e3 * cds:.2f} ms on CDs."
    )
