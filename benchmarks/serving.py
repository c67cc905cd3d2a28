"""`kinrec serve` against implicit's ALS at width 256: one worker each, loaded in turn."""

import pickle
import tempfile
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import kinrec
from benchmarks import datasets, peers
from benchmarks.report import header, row, timed
from benchmarks.serving_load import Server, answers, request, running

CONNECTIONS = 1, 16
NUM_REQUESTS = 5000
MAX_SECONDS = 20


def run(options: Namespace) -> None:
    header("Split", "Connections", "Server", "Requests/s", "p50", "p99", "CPU", "kinrec's lead")
    for name in options.split or ["cds"]:
        train = datasets.load(options.data, name).train
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = Path(folder, "model.kinrec"), Path(folder, "peer.pickle")
            kinrec.fit(train.log).save(ours)
            peer = peers.Implicit(train, peers.Settings(), sweeps=3)  # More change no timing.
            ids = train.log.user_ids.tolist(), train.log.item_ids.tolist()
            theirs.write_bytes(pickle.dumps((peer.model, peer.matrix, *ids)))
            compare(name, ours, theirs, options.repeats)


def compare(name: str, ours: Path, theirs: Path, repeats: int) -> None:
    users = np.random.default_rng(0).choice(kinrec.load(ours).users, NUM_REQUESTS).tolist()
    requests = [request("/recommend", {"user": user, "k": peers.K}) for user in users]
    commands = {
        "kinrec": ("kinrec", "serve", ours, "--port", 0),
        "implicit, FastAPI route": ("benchmarks.serving_peer", theirs, "fastapi"),
        "implicit, bare ASGI": ("benchmarks.serving_peer", theirs, "bare"),
    }
    with ExitStack() as stack:
        servers = [stack.enter_context(running(*command)) for command in commands.values()]
        for server in servers:
            _measure(server, requests[:500], 1)
        for connections in CONNECTIONS:
            runs = [
                [_measure(each, requests, connections) for each in servers] for _ in range(repeats)
            ]
            medians = np.median(runs, axis=0)
            for label, (rate, *seconds) in zip(commands, medians, strict=True):
                times = (f"{1000 * each:.2f} ms" for each in seconds)
                lead = f"{medians[0, 0] / rate:.2f}"
                row(name, str(connections), label, f"{rate:,.0f}", *times, lead)


def _measure(server: Server, requests: list[bytes], connections: int) -> tuple[float, ...]:
    """Requests a second, the median and 99th percentile, and the server's CPU time for each."""
    before = sum(server.process.cpu_times()[:2])
    seconds, got = timed(
        lambda: list(answers(server.port, requests, connections, len(requests), MAX_SECONDS))
    )
    cpu = sum(server.process.cpu_times()[:2]) - before
    assert {(each.status, each.body.count(b'"score"')) for each in got} == {(200, peers.K)}
    latencies = np.percentile([each.seconds for each in got], [50, 99])
    return len(got) / seconds, *latencies, cpu / len(got)
