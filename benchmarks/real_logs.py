"""The default model on shops' logs, beside a fair baseline for each thing that a shop asks."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

import kinrec
from benchmarks import logs, peers
from benchmarks.report import header, row
from kinrec.data.baskets import basket_log, halves
from kinrec.data.interactions import Interactions, merge
from kinrec.data.log import Log
from kinrec.data.split import Split, Targets, hold_out, latest_events, random_events
from kinrec.evaluation.metrics import list_metrics, measure
from kinrec.evaluation.reliability import for_test, reliability
from kinrec.runtime.run import Run
from kinrec.runtime.threads import row_blocks
from kinrec.scoring.ranking import Ranker

K = 20
NDCG = f"ndcg@{K}"
_POPULARITY_WINDOWS = 0.01, 0.03, 0.1, 0.3


def run(options: Namespace) -> None:
    header("Task", "kinrec", "Baseline", "Its NDCG@20", "Ratio", "Remarks")
    for task in later_windows, repeats, baskets, purchases, new_items:
        task(options.data)


def later_windows(data: Path) -> None:
    for name, log in (
        ("online-retail", logs.retail(data)),
        ("complete-journey", logs.journey(data)),
    ):
        ours, bare, als, popular, hits, left_out, settings = [], [], [], [], [], [], None
        # The peers' settings are searched once, on the latest tenth before the earliest window.
        for split in reversed(list(logs.windows(log))):
            ranker = fitted(split)
            ours.append(ndcg(ranker, split))
            hits.append(reliability(for_test(ranker, split), split, 0))
            plain = _named(logs.without_attributes(split.train.log))
            peer_split = _on(merge(plain), split)
            if settings is None:
                settings, window = peers.search(peer_split.train), _best_window(plain)
            model = peers.Implicit(peer_split.train, settings)
            als.append(model.per_user(peer_split.train, peer_split.targets)[NDCG].mean())
            popular.append(ndcg(fitted(peer_split, kinrec.Popular(window=window)), peer_split))
            plain_split = _on(
                merge(
                    logs.without_attributes(split.train.log).select(
                        np.ones(len(split.train.log), bool)
                    )
                ),
                split,
            )
            bare.append(ndcg(fitted(plain_split), plain_split))
            unknown = sum(count for why, count in split.left_out.items() if "unknown" in why)
            left_out.append(unknown / (unknown + len(split.targets.items)))
        remark = f"{np.mean(left_out):.0%} of new pairs have an unknown user or item"
        _row(f"{name}, three windows", ours, "time-aware ALS", als, remark)
        _row("", ours, "recent popularity", popular, _calibration(hits))
        _row("", ours, "the default without attributes or titles", bare)


def repeats(data: Path, prepare: Callable[[Log], Log] = lambda log: log) -> None:
    ours, own, hits = [], [], []
    for split in logs.windows(prepare(replace(logs.journey(data), repeats=True))):
        ranker, histories = fitted(split), split.train.histories
        ours.append(ndcg(ranker, split))
        hits.append(reliability(for_test(ranker, split), split, 0))
        order = np.lexsort(
            (histories.ages, -histories.visits * split.train.positive, histories.entry_rows)
        )
        lists = np.full((len(split.targets), K), -1)
        for place, user in enumerate(split.targets.users):
            best = histories.items[order[histories.offsets[user] : histories.offsets[user + 1]][:K]]
            lists[place, : len(best)] = best
        own.append(_score(lists, split.train, split.targets))
    _row(
        "complete-journey, `--repeats`",
        ours,
        "each household's most frequent",
        own,
        _calibration(hits),
    )


def baskets(data: Path, prepare: Callable[[Log], Log] = lambda log: log) -> None:
    """The latest tenth of the orders, each completed from a random half of its items."""

    def completion(log: Log) -> tuple[Log, Callable[[Ranker, Interactions], float]]:
        held = latest_events(log, 0.1)
        later = basket_log(log.select(held))

        def quality(ranker: Ranker, train: Interactions) -> float:
            given, targets = halves(later, train.log.item_ids, train.warm_items, seed=1)
            return measure(replace(ranker, histories=given), train, targets, K).means[NDCG]

        return log.select(~held), quality

    def knn(log: Log, model: kinrec.ItemKNN) -> tuple[Ranker, Interactions]:
        train = merge(basket_log(log))
        return model.build(train, Run(), check=False).ranker, train

    train, quality = completion(prepare(logs.retail(data)))
    earlier, validation = completion(train)
    grid = [
        kinrec.ItemKNN(neighbours=n, shrinkage=s)
        for n, s in product((3, 5, 10, 20, 50, 200), (0, 20, 100))
    ]
    best = max(grid, key=lambda model: validation(*knn(earlier, model)))
    ours = quality(kinrec.fit(train).baskets, merge(train))
    remark = f"{best.neighbours} neighbours, shrinkage {best.shrinkage:g}"
    _row(
        "online-retail, completing baskets",
        [ours],
        "tuned item kNN",
        [quality(*knn(train, best))],
        remark,
    )


def purchases(data: Path, prepare: Callable[[Log], Log] = lambda log: log) -> None:
    """A random fifth of each user's pairs is held out whole, and its purchases are to be found."""
    log = prepare(logs.rocket(data))
    ours, alone, alike = [], [], []
    for seed in range(3):
        split = hold_out(log, random_events(merge(log), 0.2, seed))
        train = split.train
        untyped = replace(train.log, types=None, type_names=(), goal=None)
        bought = untyped.select(train.log.goal_events).renumbered(
            untyped.user_ids, untyped.item_ids
        )
        ours.append(ndcg(fitted(split), split))
        alike.append(ndcg(fitted(replace(split, train=merge(untyped))), split))
        # It too is spared the items that a user only viewed, which are no targets here.
        ranker = fitted(replace(split, train=merge(bought)))
        lists = ranker.rank_users(split.targets.users, 10 * K).items
        seen = Targets(np.arange(train.num_users), *train.histories[:2]).select(
            np.isin(np.arange(train.num_users), split.targets.users)
        )
        unseen = np.argsort(seen.hits(lists), axis=1, kind="stable")[:, :K]
        alone.append(_score(np.take_along_axis(lists, unseen, axis=1), train, split.targets))
    _row("retailrocket purchases, three splits", ours, "the default on purchases alone", alone)
    _row("", ours, "the default on all events alike", alike)


def new_items(data: Path, prepare: Callable[[Log], Log] = lambda log: log, seed: int = 0) -> None:
    """A random tenth of the items lose all their events, and are ranked among themselves."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    for name, whole in (("ML-100k", logs.movies(data)), ("complete-journey", logs.journey(data))):
        log = prepare(whole)
        held = np.random.default_rng(seed).random(len(log.item_ids)) < 0.1
        split = hold_out(log, held[log.items])
        train = split.train
        allowed = np.zeros(train.num_items + 1, bool)
        allowed[train.log.item_ids.find(log.item_ids.take(np.flatnonzero(held)))] = True
        allowed, targets = allowed[:-1], split.reachable
        ours = measure(fitted(split), train, targets, K, allowed=allowed).means[NDCG]

        words = _attribute_words(train.log)
        vectors = TfidfVectorizer(analyzer=list).fit_transform(words)
        profiles, items = train.matrix()[targets.users] @ vectors, np.flatnonzero(allowed)
        lists = [
            items[np.argsort(-(profiles[rows] @ vectors[items].T).toarray(), axis=1)[:, :K]]
            for rows in row_blocks(len(targets), 256)
        ]
        _row(
            f"{name}, items held out whole",
            [ours],
            "TF-IDF cosine",
            [_score(np.vstack(lists), train, targets)],
        )


def fitted(split: Split, model: kinrec.FilterBank | kinrec.Popular | None = None) -> Ranker:
    return (model or kinrec.FilterBank()).build(split.train, Run(), check=False).ranker


def ndcg(ranker: Ranker, split: Split) -> float:
    return measure(ranker, split.train, split.targets, K).means[NDCG]


def _named(log: Log) -> Log:
    return log.select(log.users < log.num_named_users)


def _on(train: Interactions, split: Split) -> Split:
    """The same targets, in the numbers of another training part. An item it lacks stays a miss."""
    log, targets = split.train.log, split.targets
    users = train.log.user_ids.find(log.user_ids.take(targets.users))
    items = train.log.item_ids.find(log.item_ids.take(targets.items))
    items = np.where(items < 0, train.num_items + np.arange(len(items)), items)
    rows = np.repeat(np.arange(len(users)), targets.counts)
    return Split(train, Targets(users, targets.offsets, items[np.lexsort((items, rows))]), {})


def _best_window(log: Log) -> float:
    split = hold_out(log, latest_events(log, 0.1))
    return max(
        _POPULARITY_WINDOWS,
        key=lambda each: ndcg(fitted(split, kinrec.Popular(window=each)), split),
    )


def _attribute_words(log: Log) -> list[list[str]]:
    words: list[list[str]] = [[] for _ in range(len(log.item_ids))]
    for column in log.item_attributes.columns_for(log.item_ids):
        if column.kind == "number":
            deciles = np.searchsorted(
                np.nanquantile(column.numbers, np.arange(1, 10) / 10), column.numbers
            )
            values = [[decile] for decile in deciles]
        else:
            values = np.split(column.rows.entries, column.rows.offsets[1:-1])
        for own, more in zip(words, values, strict=True):
            own += [f"{column.name}={value}" for value in more]
    return words


def _score(lists: np.ndarray, train: Interactions, targets: Targets) -> float:
    return list_metrics(lists, train, targets, slice(None), K)["ndcg"].mean()


def _calibration(found: list[dict]) -> str:
    overall = ", ".join(f"{each['predicted'] / each['actual']:.2f}" for each in found)
    top = ", ".join(
        f"{each['tenths']['predicted'][-1] / each['tenths']['actual'][-1]:.2f}" for each in found
    )
    return f"predicted over actual hits {overall}; in the top tenth {top}"


def _row(task: str, ours: list, baseline: str, theirs: list, remark: str = "") -> None:
    own, other = np.mean(ours), np.mean(theirs)
    row(task, f"{own:.4f}", baseline, f"{other:.4f}", f"{own / other:.2f}", remark)
