"""The command as whole processes, and requests over HTTP."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.features.inputs import NUM_ASKED, Case, Input
from benchmarks.peers import K
from benchmarks.serving_load import Server, answers, request, running

_MAX_SECONDS = 60
_PREDICT = """
import pickle, sys, pandas as pd
model, pairs = pickle.load(open(sys.argv[1], "rb")), pd.read_csv(sys.argv[2])
pairs["rating"] = [model.predict(*pair).est for pair in pairs.to_numpy().tolist()]
pairs.to_csv(sys.stdout)
"""
_INSPECT = (
    "import sys, pandas as pd; print(pd.read_csv(sys.argv[1]).agg(['nunique', 'min', 'max']))"
)


def commands(own: Input) -> Iterator[Case]:
    folder, model, peer = own.folder, own.saved("filterbank"), own.folder / "peer.pickle"
    command = partial(_python, "-m", "kinrec")
    script = partial(_python, Path(__file__).with_name("script.py"))
    fit = partial(command, "fit", own.csv, "--model", "als", "-o", folder / "new.kinrec")
    peer_fit, label = script("fit", own.csv, peer), "a script with implicit"

    def first_run() -> None:
        with TemporaryDirectory() as cache:
            fit(environment={"NUMBA_CACHE_DIR": cache})()

    yield Case(
        "`inspect`",
        "one with pandas",
        command("inspect", own.csv),
        _python("-c", _INSPECT, own.csv),
    )
    yield Case("`fit --model als`", label, fit(), peer_fit)
    yield Case("The same after an install", label, first_run, peer_fit, small_only=True)
    for feature, ours, theirs in (
        ("recommend --user", ("recommend", model, "--user", 1), ("user", peer, 1)),
        ("similar", ("similar", model, 1), ("similar", peer, 1)),
        (
            "recommend --all",
            ("recommend", model, "--all", "-o", folder / "all.csv"),
            ("all", peer, folder / "all.csv"),
        ),
    ):
        yield Case(f"`{feature}`", label, command(*ours, "-k", K), script(*theirs))

    own.later.to_csv(later := folder / "later.csv", index=False)
    update = command("update", model, later, "-o", folder / "new.kinrec")
    yield Case("`update`", "that script's fit", update, peer_fit)
    own.questions.to_csv(pairs := folder / "pairs.csv", index=False)
    (svd := folder / "svd.pickle").write_bytes(pickle.dumps(own.fitted["svd"]))
    predict = command("predict", own.saved("rating"), pairs)
    yield Case("`predict`", "a script with Surprise", predict, _python("-c", _PREDICT, svd, pairs))


def serving(own: Input) -> Iterator[Case]:
    """Part `serving` has a peer for plain requests. This shows what HTTP adds to each call."""
    model, rater = own.fitted["filterbank"], own.fitted["rating"]
    users, items = model.user_ids.take(own.users), model.item_ids.take(own.items)

    def case(server: Server, route: str, questions: list[dict], call: Callable) -> Case:
        requests = [request(route, question) for question in questions]

        def ours() -> None:
            got = answers(server.port, requests, 1, len(requests), _MAX_SECONDS)
            assert [each.status for each in got] == [200] * len(requests)

        def theirs() -> list:
            return [call(**question) for question in questions]

        return Case(f"`POST {route}`", "the API", ours, theirs, len(requests))

    def recommend(user: str, **options: object) -> object:
        return model.recommend(user, **options)

    def predict(pairs: list[dict]) -> object:
        return rater.predict([(pair["user"], pair["item"]) for pair in pairs])

    with running("kinrec", "serve", own.saved("filterbank"), "--port", 0) as server:
        questions = [{"user": user, "k": K, "explain": True, "exclude": items} for user in users]
        explained = case(server, "/recommend", questions, recommend)
        yield explained._replace(feature="`POST /recommend`, with reasons and `exclude`")
        batch = case(server, "/recommend/batch", [{"users": users, "k": K}], model.recommend)
        yield batch._replace(feature=f"{batch.feature}, {NUM_ASKED} users")
        yield case(server, "/similar", [{"item": item, "k": K} for item in items], model.similar)
    with running("kinrec", "serve", own.saved("rating"), "--port", 0) as server:
        pairs = [[{"user": user, "item": item} for item in items[:K]] for user in users]
        yield case(server, "/predict", [{"pairs": each} for each in pairs], predict)


def _python(*arguments: object, environment: dict[str, str] | None = None) -> Callable[[], object]:
    line, variables = [sys.executable, *map(str, arguments)], os.environ | (environment or {})
    return partial(subprocess.run, line, env=variables, check=True, capture_output=True)
