"""The two calls that take any source of events: fit and evaluate."""

from __future__ import annotations

from typing import Any

from kinrec.comparison import Evaluation, Models, compare
from kinrec.models import Model, as_model
from kinrec.reading import read
from kinrec.recommender import Recommender


def fit(
    log: Any,
    model: Model | str = "filterbank",
    *,
    seed: int = 0,
    threads: int | None = None,
    check: bool = True,
) -> Recommender:
    """Learn a recommender from all of a log.

    Args:
        log: A `Log`, or anything that `kinrec.read` takes without options.
        model: A model's name, or its settings, such as `kinrec.ALS(width=64)`.
        seed: The same log, model and seed give the same lists, on any number of threads.
        threads: By default, all the cores that the process may use.
        check: Put holdout figures into the result's `summary["holdout"]`. This costs a second
            fit for every model but filterbank, which has a holdout anyway.
    """
    settings = as_model(model)
    return settings.fit(read(log, threads=threads), seed=seed, threads=threads, check=check)


def evaluate(
    log: Any,
    models: Models = "filterbank",
    *,
    test: Any = None,
    k: int = 20,
    seed: int = 0,
    threads: int | None = None,
) -> Evaluation:
    """Fit models on a part of a log and score their lists on the rest, beside `popular`.

    Args:
        log: A `Log`, or anything that `kinrec.read` takes without options.
        models: Names or settings, or a dict of them under labels of your own.
        test: The events to find. Without it they are the latest tenth of the log or, where it has
            no times, a random fifth of each user's pairs.
        k: The length of the lists.
    """
    test_log = None if test is None else read(test, threads=threads)
    return compare(read(log, threads=threads), models, test_log, k, seed, threads)
