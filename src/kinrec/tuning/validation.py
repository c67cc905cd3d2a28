"""The holdout that trials are scored on. Half of its users are kept from the search."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from kinrec.comparison.parts import parts
from kinrec.comparison.ranking import split_of
from kinrec.comparison.rating import RatingTest
from kinrec.data.interactions import merge
from kinrec.data.log import Log
from kinrec.data.split import Split, pair_with
from kinrec.errors import KinrecError
from kinrec.evaluation.analyses import Estimate
from kinrec.evaluation.metrics import measure
from kinrec.runtime.run import Run
from kinrec.runtime.threads import use_threads

_MIN_USERS = 20
_FEW_USERS = 100
_MAX_USERS = 20_000


@dataclass(frozen=True, eq=False)
class Validation:
    """A holdout of the part that `evaluate` trains on, so its test events decide nothing.

    Attributes:
        method: How it was cut, as `Evaluation.split` says it.
        searched: Marks the users whose values the search may see.
    """

    test: Split | RatingTest
    method: dict[str, Any]
    searched: np.ndarray
    metric: str
    k: int
    run: Run
    threads: int | None

    @classmethod
    def of(
        cls,
        log: Log,
        task: str,
        split: str | None,
        metric: str,
        k: int,
        run: Run,
        threads: int | None,
    ) -> Validation:
        log = next(parts(log, task, split, run.seed)).train
        part = next(parts(log, task, split, run.seed))
        test: Split | RatingTest
        if task == "rating":
            test = RatingTest.of(part)
            size = len(test.counts)
        else:
            # Where few users ever come back, as on a ratings site, the latest tenth says little.
            if split is None and len(pair_with(merge(part.train), part.test).targets) < _FEW_USERS:
                part = next(parts(log, task, "random", run.seed))
            whole = split_of(part)
            test = Split(whole.train, whole.targets.sample(_MAX_USERS, run.seed), {})
            size = len(test.targets)
        if size < _MIN_USERS:
            raise KinrecError(
                f"Tuning needs {_MIN_USERS} users in the holdout, and this log gives {size}. Keep"
                " the defaults, or give a longer log."
            )
        searched = np.random.default_rng([run.seed, size]).permutation(size) % 2 == 0
        return cls(test, part.method, searched, metric, k, run, threads)

    def score(self, model: Any) -> tuple[np.ndarray, dict[str, float]]:
        """Each user's value, and the settings that the model chose for itself."""
        test = self.test
        with use_threads(self.threads):
            ranker, learned, _ = model.build(test.train, self.run, check=False)
            if isinstance(test, RatingTest):
                values = test.per_user(test.learned_answers(model, learned).columns[0])[self.metric]
            else:
                measures = measure(ranker, test.train, test.targets, self.k)
                values = measures.per_user[f"{self.metric}@{self.k}"]
        if not np.isfinite(values).all():
            raise KinrecError("Its predictions are not finite.")
        return values, learned.chosen

    def estimate(self, values: np.ndarray, searched: bool) -> Estimate:
        own = self.searched == searched
        weights = self.test.counts[own] if isinstance(self.test, RatingTest) else None
        return Estimate.of(self.metric, values[own], weights)
