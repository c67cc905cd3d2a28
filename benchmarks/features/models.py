"""Fits, lists and what else a model answers, through the API."""

import copy
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import surprise
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import kinrec
from benchmarks import peers
from benchmarks.features.inputs import NUM_ASKED, Case, Input
from benchmarks.peers import K
from kinrec.data.interactions import merge

_EXPLAINED = 10
# It leaves some 3,500 items of either log. On all 9,742, NumPy's inverse takes half a minute.
_EASE_MIN_COUNT = 5


def fits(own: Input) -> Iterator[Case]:
    """The classical models are fitted once, as their peers are, and so without probabilities."""
    pairs, fitted = own.pairs, own.fitted
    matrix, everyone = peers.as_implicit(pairs.matrix()), np.arange(pairs.num_users)

    common = kinrec.read(own.csv, min_count=_EASE_MIN_COUNT)

    def neighbours() -> Callable:
        model = CosineRecommender(kinrec.ItemKNN().neighbours)
        with warnings.catch_warnings(action="ignore"):  # It warns of its own conversion.
            model.fit(matrix, show_progress=False)
        return partial(model.recommend, everyone, matrix.astype(float), N=K)

    def ease() -> Callable:
        matrix = peers.as_implicit(merge(common).matrix())
        gram = (matrix.T @ matrix).toarray()
        gram.flat[:: len(gram) + 1] += 500
        weights = np.linalg.inv(gram)
        weights /= -weights.diagonal().copy()
        return lambda: _top(matrix @ weights, matrix)

    def popular() -> Callable:
        counts = np.bincount(matrix.indices, minlength=pairs.num_items).astype(np.float32)
        return lambda: _top(np.tile(counts, (pairs.num_users, 1)), matrix)

    def als(*trials: peers.Settings) -> Callable:
        for settings in trials:
            fitted["implicit"] = peers.Implicit(pairs, settings)
        return partial(fitted["implicit"].lists, everyone)

    for name, log, peer, fit in (
        ("popular", own.log, "NumPy", popular),
        ("itemknn", own.log, "implicit", neighbours),
        ("ease", common, "NumPy", ease),
        ("als", own.log, "implicit", partial(als, peers.Settings())),
        ("filterbank", own.log, "implicit, three settings", partial(als, *peers.THREE_POINTS)),
    ):
        ours = own.keeping(name, partial(kinrec.fit, log, name, check=name == "filterbank"))
        yield Case(f"Fit `{name}`", peer, ours, own.keeping("lists", fit))
        lists = partial(_all_lists, fitted[name])
        yield Case(f"All lists of `{name}`", peer.partition(",")[0], lists, fitted["lists"])


def requests(own: Input) -> Iterator[Case]:
    """The default model. The peer is handed indices and ready rows."""
    model, peer = own.fitted["filterbank"], own.fitted["implicit"]
    names, rows = model.user_ids.take(own.users), [peer.matrix[user] for user in own.users]
    asked = list(zip(own.users.tolist(), rows, strict=True))
    (column,) = (each for each in model.catalogue.columns.values() if each.kind == "list")
    offsets, entries = column.rows
    genres = [each.tolist() for each in np.split(entries, offsets[1:-1])]
    wanted = np.flatnonzero([0 in each for each in genres])

    def case(feature: str, ask: Callable, count: int = NUM_ASKED, **options: object) -> Case:
        def theirs() -> None:
            with threadpool_limits(1, "blas"):
                for user, row in asked[:count]:
                    ask(user, row)

        def ours() -> list:
            return [model.recommend(name, K, **options) for name in names[:count]]

        return Case(feature, "implicit", ours, theirs, count)

    def capped(user: int, row: csr_matrix) -> list[int]:
        counts, kept = Counter(), []
        for item in peer.model.recommend(user, row, N=len(genres))[0].tolist():
            if all(counts[genre] < 5 for genre in genres[item]):
                counts.update(genres[item])
                kept.append(item)
                if len(kept) == K:
                    break
        return kept

    def explained(user: int, row: csr_matrix) -> None:
        weights = None
        for item in peer.model.recommend(user, row, N=K)[0]:
            weights = peer.model.explain(user, peer.matrix, item, weights, N=3)[2]

    ask = partial(peer.model.recommend, N=K)
    yield case("A request", ask)
    excluded = model.item_ids.take(own.items)
    yield case("A request with `exclude`", partial(ask, filter_items=own.items), exclude=excluded)
    condition = f"{column.name}={column.values[0]}"
    yield case("A request with `where`", partial(ask, items=wanted), where=condition)
    yield case("A request with `at_most`", capped, at_most={column.name: 5})
    yield case("A request with reasons", explained, _EXPLAINED, explain=True)
    yield Case(
        "Similar items",
        "implicit",
        lambda: [model.similar(item, K) for item in excluded],
        lambda: [peer.model.similar_items(item, N=K) for item in own.items.tolist()],
        NUM_ASKED,
    )


def ratings(own: Input) -> Iterator[Case]:
    """Part `ratings` times the default's fit, against peers of like accuracy."""
    frame = own.frame[["userId", "movieId", "rating"]]

    def fit(algorithm: surprise.AlgoBase) -> surprise.AlgoBase:
        data = surprise.Dataset.load_from_df(frame, surprise.Reader(rating_scale=(0.5, 5)))
        return algorithm.fit(data.build_full_trainset())

    baseline = partial(fit, surprise.BaselineOnly(verbose=False))
    yield Case("Fit `bias`", "Surprise", partial(kinrec.fit, own.log, "bias"), baseline)

    model = own.fitted["rating"] = kinrec.fit(own.log, task="rating")
    peer = own.fitted["svd"] = fit(surprise.SVD(random_state=0))
    pairs = own.questions.to_numpy().tolist()
    yield Case(
        "Predict a tenth as many ratings",
        "Surprise SVD",
        partial(model.predict, own.questions),
        lambda: [peer.predict(*pair) for pair in pairs],
    )
    names, items = model.user_ids.take(own.users[:_EXPLAINED]), frame["movieId"].unique().tolist()

    def lists(explain: bool = False) -> list:
        return [model.recommend(name, K, explain=explain) for name in names]

    def peer_lists() -> list:
        return [sorted(peer.predict(int(name), item).est for item in items)[-K:] for name in names]

    yield Case("A list by rating", "Surprise SVD", lists, peer_lists, _EXPLAINED)
    yield Case("The same with reasons", "without", partial(lists, True), lists, _EXPLAINED)


def updating(own: Input) -> Iterator[Case]:
    model, peer = own.fitted["filterbank"], own.fitted["implicit"]

    def theirs() -> None:
        users, items = (
            ids.find(own.later[name].astype(str).tolist())
            for ids, name in ((model.user_ids, "userId"), (model.item_ids, "movieId"))
        )
        added = csr_matrix((np.ones(len(users), np.float32), (users, items)), peer.matrix.shape)
        matrix, users, items = peer.matrix + added, np.unique(users), np.unique(items)
        new = copy.deepcopy(peer.model)
        with threadpool_limits(1, "blas"):
            new.partial_fit_users(users, matrix[users])
            new.partial_fit_items(items, matrix.T.tocsr()[items])

    yield Case("Update with 1% more", "implicit", partial(kinrec.update, model, own.later), theirs)


def evaluation(own: Input) -> Iterator[Case]:
    import ranx

    train, test = (part.to_pandas() for part in kinrec.split(own.log, split="random"))
    lists = kinrec.Table.joined(list(kinrec.fit(train, "itemknn").recommend_all(K))).to_pandas()
    measures = [f"{name}@{K}" for name in ("ndcg", "recall", "map", "mrr")]

    def as_dict(frame: pd.DataFrame) -> dict:
        return {
            user: dict(zip(rows["item"], rows["score"], strict=True))
            for user, rows in frame.groupby("user")
        }

    def theirs() -> dict:
        qrels, run = ranx.Qrels(as_dict(test.assign(score=1))), ranx.Run(as_dict(lists))
        with warnings.catch_warnings(action="ignore"):  # Its kernels warn as they compile.
            return ranx.evaluate(qrels, run, measures, make_comparable=True)

    ours = partial(kinrec.evaluate, train, "popular", test=test, lists={"itemknn": lists})
    yield Case("Evaluate a table of lists", "ranx", ours, theirs)
    evaluate = partial(kinrec.evaluate, own.log, ["itemknn", "als"])
    report = partial(evaluate().report, own.folder / "report.html")
    yield Case("Write the report", "its evaluation", report, evaluate)


def _all_lists(model: kinrec.Recommender) -> int:
    return sum(map(len, model.recommend_all(K)))


def _top(scores: np.ndarray, seen: csr_matrix) -> np.ndarray:
    scores[seen.nonzero()] = -np.inf
    best = np.argpartition(-scores, K, axis=1)[:, :K]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
