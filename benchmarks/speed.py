"""kinrec against implicit's ALS at width 256, in one process, taking turns."""

from argparse import Namespace
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

import kinrec
from benchmarks import datasets, peers
from benchmarks.report import header, race, row
from kinrec.data.split import Split
from kinrec.evaluation.metrics import measure
from kinrec.runtime.threads import available_threads

NUM_REQUESTS = 1000
NDCG = f"ndcg@{peers.K}"


def run(options: Namespace) -> None:
    header("Split", "Work", "kinrec", "implicit", "Ratio")
    kinrec.fit(datasets.load(options.data, "beauty").train.log)  # Compile, or load the kernels.
    for name in options.split or ["cds"]:
        _Race(name, datasets.load(options.data, name), options.repeats).run()


class _Race:
    def __init__(self, name: str, split: Split, repeats: int) -> None:
        self.name, self.train, self.targets = name, split.train, split.targets
        self.repeats = repeats

    def run(self) -> None:
        train = self.train

        def tuned_peer() -> tuple[peers.Settings, peers.Implicit]:
            settings = peers.search(train)
            return settings, peers.Implicit(train, settings)

        model, (settings, peer) = self.race(
            "Default fit, against search and refit", lambda: kinrec.fit(train.log), tuned_peer
        )
        als, _ = self.race(
            "als, against 15 sweeps",
            lambda: kinrec.fit(train.log, "als", check=False),
            lambda: peers.Implicit(train, settings),
        )
        ours = measure(als.ranker, train, self.targets, peers.K).means[NDCG]
        theirs = peer.per_user(train, self.targets)[NDCG].mean()
        row(self.name, "NDCG@20 of those", f"{ours:.4f}", f"{theirs:.4f}", f"{ours / theirs:.2f}")

        # The peer gets whichever number of BLAS threads serves it better.
        budgets = sorted({1, available_threads()})
        everyone = np.arange(train.num_users)
        self.race(
            "Top 20 for all users",
            lambda: sum(map(len, model.recommend_all(peers.K))),
            *(lambda blas=blas: peer.lists(everyone, blas) for blas in budgets),
        )
        self.race_requests(model, peer, budgets)

    def race_requests(
        self, model: kinrec.Recommender, peer: peers.Implicit, budgets: list[int]
    ) -> None:
        users = np.random.default_rng(0).integers(self.train.num_users, size=NUM_REQUESTS)
        # The peer is handed indices and ready rows; kinrec looks ids up on its own time.
        requests = [(int(user), peer.matrix[user]) for user in users]
        names = model.user_ids.take(users)
        histories = [model.item_ids.take(items.indices) for _, items in requests]

        def ask_peer(blas: int, new: bool) -> None:
            with threadpool_limits(blas, "blas"):
                for user, items in requests:
                    peer.model.recommend(user, items, N=peers.K, recalculate_user=new)

        self.race(
            f"{NUM_REQUESTS:,} requests for a known user",
            lambda: [model.recommend([name], peers.K) for name in names],
            *(lambda blas=blas: ask_peer(blas, new=False) for blas in budgets),
        )
        self.race(
            f"{NUM_REQUESTS:,} requests for a new user",
            lambda: [model.recommend(history=items, k=peers.K) for items in histories],
            *(lambda blas=blas: ask_peer(blas, new=True) for blas in budgets),
        )

    def race(self, work: str, ours: Callable, *peer_variants: Callable) -> tuple:
        return race(self.name, work, self.repeats, ours, *peer_variants)[:2]
