"""A million mixed requests while the model file is replaced: failures, and the server's memory."""

import shutil
import tempfile
import threading
from argparse import Namespace
from itertools import cycle
from pathlib import Path

import numpy as np

import kinrec
from benchmarks import datasets
from benchmarks.report import header, row
from benchmarks.serving_load import answers, request, running

NUM_REQUESTS = 1_000_000
MAX_SECONDS = 1800
CONNECTIONS = 16
SWAP_SECONDS = 3
NUM_ROWS = 10
_SAMPLE_EVERY = 200


def run(options: Namespace) -> None:
    for name in options.split or ["cds"]:
        log = datasets.load(options.data, name).train.log
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, "whole.kinrec"), Path(folder, "half.kinrec")]
            kinrec.fit(log).save(files[0])
            kinrec.fit(log.select(log.items % 2 == 0)).save(files[1])
            soak(files, Path(folder, "served.kinrec"), NUM_REQUESTS)


def soak(files: list[Path], served: Path, count: int) -> None:
    requests, stopped = _mixed_requests(kinrec.load(files[0])), threading.Event()

    def swap() -> None:
        """Every third file is copied over the served one in place; the others are renamed."""
        for file, in_place in zip(cycle(files[::-1]), cycle([False, False, True])):
            if stopped.wait(SWAP_SECONDS):
                return
            shutil.copyfile(file, served if in_place else served.with_suffix(".new")).replace(
                served
            )

    shutil.copyfile(files[0], served)
    header("Requests", "Failed", "Swaps", "p99", "Memory, median", "Memory, peak", "Open files")
    with running("kinrec", "serve", served, "--port", 0) as server:
        threading.Thread(target=swap, daemon=True).start()
        failed, latencies, memory = 0, [], []
        stream = answers(server.port, requests, CONNECTIONS, count, MAX_SECONDS)
        number = 0
        try:
            for number, answer in enumerate(stream, 1):
                failed += answer.status != 200 or b'"score"' not in answer.body
                latencies.append(answer.seconds)
                if number % _SAMPLE_EVERY == 0:
                    memory.append(server.process.memory_info().rss / 1e6)
                if number % (count // NUM_ROWS) == 0:
                    swaps = server.log.read_text("utf-8").count("Serving model") - 1
                    p99 = f"{1000 * np.percentile(latencies, 99):.1f} ms"
                    sizes = f"{np.median(memory):.0f} MB", f"{max(memory):.0f} MB"
                    row(
                        f"{number:,}",
                        str(failed),
                        str(swaps),
                        p99,
                        *sizes,
                        str(server.process.num_fds()),
                    )
                    latencies, memory = [], []
        finally:
            stopped.set()
    if number < count:
        print(f"\nStopped after {MAX_SECONDS} s, at {number:,} requests with {failed} failed.")


def _mixed_requests(model: kinrec.Recommender) -> list[bytes]:
    rng, users, items = np.random.default_rng(0), model.users, model.items
    requests = []
    for number in range(20_000):
        user = users[rng.integers(len(users))]
        some = [items[at] for at in rng.integers(len(items), size=3)]
        path, question = {
            0: ("/recommend", {"history": some}),
            1: ("/recommend", {"user": user, "history": some, "explain": True}),
            2: ("/recommend", {"user": user, "exclude": some, "rerank": 30}),
            3: ("/recommend", {"user": f"unknown {number}"}),
            4: ("/similar", {"item": items[2 * rng.integers(len(items) // 2)]}),  # In both models.
        }.get(number % 25, ("/recommend", {"user": user}))
        if number % 1000 == 999:
            path, question = "/recommend/batch", {"users": users[number % len(users) :][:50]}
        requests.append(request(path, question))
    return requests
