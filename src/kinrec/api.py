"""The two calls that take any source of events: fit and evaluate."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from os import PathLike
from typing import Any

from kinrec.comparison.parts import Part, parts
from kinrec.comparison.plan import Models, chosen_metric, labelled_models
from kinrec.comparison.ranking import compare_lists
from kinrec.comparison.rating import compare_ratings
from kinrec.comparison.results import Evaluation
from kinrec.comparison.windows import pooled
from kinrec.errors import KinrecError
from kinrec.models import Method, as_model
from kinrec.reading import read, spelled_as
from kinrec.recommending.recommender import Recommender
from kinrec.runtime.cluster import use_cluster
from kinrec.runtime.run import Run
from kinrec.runtime.threads import use_threads
from kinrec.scoring.ranking import check_lengths


def fit(
    log: Any,
    model: Method | str = "filterbank",
    *,
    task: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    check: bool = True,
    horizon: str | timedelta | None = None,
    device: str = "cpu",
    checkpoint: str | PathLike[str] | None = None,
    ray: str | None = None,
) -> Recommender:
    """Learn a recommender from all of a log.

    Args:
        log: A `Log`, or anything that `kinrec.read` takes without options.
        model: A model's name, or its settings, such as `kinrec.ALS(width=64)`.
        task: "ranking" or "rating". By default it is ranking, unless the model only rates.
        seed: The same log, model and seed give the same lists, on any number of threads.
        threads: By default, all the cores that the process may use.
        check: Learn probabilities, and put holdout figures into the result's `summary`. For the
            classical models this costs a second fit; the others have a holdout anyway.
        horizon: The period that probabilities refer to, such as "30d". By default the holdout's.
        device: Where a neural model trains: "cpu" or "cuda".
        checkpoint: A folder in which a neural model saves its state, and from which it resumes.
        ray: The HOST:PORT of a Ray cluster that shares the work. See docs/cluster.md.
    """
    settings = as_model(model, task=task)
    with use_cluster(ray):
        return settings.fit(
            read(log, threads=threads),
            seed=seed,
            threads=threads,
            check=check,
            horizon=horizon,
            device=device,
            checkpoint=checkpoint,
        )


def evaluate(
    log: Any,
    models: Models = "filterbank",
    *,
    task: str | None = None,
    test: Any = None,
    split: str | None = None,
    windows: int | None = None,
    lists: Mapping[str, Any] | None = None,
    metric: str | None = None,
    k: int = 20,
    rerank: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "cpu",
) -> Evaluation:
    """Fit models on a part of a log and score them on the rest, beside `popular` or `bias`.

    Args:
        log: A `Log`, or anything that `kinrec.read` takes without options.
        models: Names or settings, or a dict of them under labels of your own. In a dict, a fitted
            `Recommender` may take part too, unless it has seen the test events.
        task: "ranking" or "rating". By default it is ranking, unless the first model only rates.
        test: The events to find, or the ratings to predict. Without it the log is split.
        split: "time" tests on the latest tenth, and "random" on a share of each user's pairs: a
            fifth for lists, a tenth for ratings. By default only lists are split by time.
        windows: Test on each of this many last tenths by time, after training on all before it.
        lists: Under each label, a file or table of another system's lists or predicted ratings.
        metric: The one that comparisons go by: by default "ndcg", or "rmse" for ratings.
        k: The length of the lists.
        rerank: Score the `k` least popular of this many best items.
    """
    labelled, task = labelled_models(models, task, lists)
    run, metric = Run(seed, device), chosen_metric(metric, task)
    check_lengths(k, rerank)
    if test is not None and (split, windows) != (None, None):
        raise KinrecError("Give either a test file or a way to split the log.")
    if lists and windows not in (None, 1):
        raise KinrecError("A file of lists belongs to one training part. Leave out --windows.")
    with use_threads(threads):
        events = read(log)
        with spelled_as(events):
            later = None if test is None else read(test, time_format=events.reading.date_order)
        given = [] if later is None else [Part(events, later, {"method": "given"})]
        results = [
            compare_ratings(part, labelled, run)
            if task == "rating"
            else compare_lists(part, labelled, k, rerank, run)
            for part in given or parts(events, task, split, seed, windows)
        ]
    return pooled([replace(each, metric=metric) for each in results])
