"""The two calls that take any source of events: fit and evaluate."""

from __future__ import annotations

from os import PathLike
from typing import Any

from kinrec.comparison import Evaluation, Models, compare
from kinrec.models import Method, as_model
from kinrec.reading import read
from kinrec.recommender import Recommender
from kinrec.runtime.run import Run


def fit(
    log: Any,
    model: Method | str = "filterbank",
    *,
    task: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    check: bool = True,
    device: str = "cpu",
    checkpoint: str | PathLike[str] | None = None,
) -> Recommender:
    """Learn a recommender from all of a log.

    Args:
        log: A `Log`, or anything that `kinrec.read` takes without options.
        model: A model's name, or its settings, such as `kinrec.ALS(width=64)`.
        task: "ranking" or "rating". By default it is ranking, unless the model only rates.
        seed: The same log, model and seed give the same lists, on any number of threads.
        threads: By default, all the cores that the process may use.
        check: Put holdout figures into the result's `summary["holdout"]`. For the classical
            models this costs a second fit; the others have a holdout anyway.
        device: Where a neural model trains: "cpu" or "cuda".
        checkpoint: A folder in which a neural model saves its state, and from which it resumes.
    """
    settings = as_model(model, task=task)
    return settings.fit(
        read(log, threads=threads),
        seed=seed,
        threads=threads,
        check=check,
        device=device,
        checkpoint=checkpoint,
    )


def evaluate(
    log: Any,
    models: Models = "filterbank",
    *,
    test: Any = None,
    k: int = 20,
    rerank: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "cpu",
) -> Evaluation:
    """Fit models on a part of a log and score their lists on the rest, beside `popular`.

    Args:
        log: A `Log`, or anything that `kinrec.read` takes without options.
        models: Names or settings, or a dict of them under labels of your own.
        test: The events to find. Without it they are the latest tenth of the log or, where it has
            no times, a random fifth of each user's pairs.
        k: The length of the lists.
        rerank: Score the `k` least popular of this many best items.
    """
    test_log = None if test is None else read(test, threads=threads)
    return compare(
        read(log, threads=threads), models, test_log, k, rerank, Run(seed, device), threads
    )
