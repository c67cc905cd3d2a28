"""What attributes add to a fit's time, and reasons to a request's."""

from argparse import Namespace

import numpy as np

import kinrec
from benchmarks import datasets, logs
from benchmarks.report import header, row, timed

_REQUESTS = 1000


def run(options: Namespace) -> None:
    header("Log", "Work", "Without", "With", "Ratio")
    kinrec.fit(logs.movies(options.data))  # Compile, or load the kernels.
    for name, log in (
        ("ML-100k", logs.movies(options.data)),
        ("complete-journey", logs.journey(options.data)),
    ):
        bare = timed(lambda log=log: kinrec.fit(logs.without_attributes(log)))[0]
        seconds, model = timed(lambda log=log: kinrec.fit(log))
        row(
            name,
            "A fit, and attributes",
            f"{bare:.1f} s",
            f"{seconds:.1f} s",
            f"{seconds / bare:.1f}",
        )
        _requests(name, model)
    _requests("CDs", kinrec.fit(datasets.load(options.data, "cds").train.log))


def _requests(name: str, model: kinrec.Recommender) -> None:
    users = np.random.default_rng(0).choice(model.users, _REQUESTS).tolist()
    model.recommend(users[0], explain=True)
    plain, explained = (
        timed(lambda explain=explain: [model.recommend(user, explain=explain) for user in users])[0]
        for explain in (False, True)
    )
    row(
        name,
        "A request, and `--explain`",
        f"{plain:.2f} ms",
        f"{explained:.2f} ms",
        f"{explained / plain:.1f}",
    )
