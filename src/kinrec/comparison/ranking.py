"""Comparing ranking models."""

from __future__ import annotations

import time
from collections.abc import Mapping

import numpy as np

from kinrec.comparison.plan import held_events
from kinrec.comparison.results import Evaluation
from kinrec.data.interactions import merge
from kinrec.data.log import Log
from kinrec.data.profile import profile
from kinrec.data.split import hold_out, pair_with
from kinrec.errors import KinrecError
from kinrec.evaluation.cold_start import for_test, group_figures, reliability
from kinrec.evaluation.metrics import measure
from kinrec.models import Model
from kinrec.models.base import require_positives
from kinrec.runtime.progress import stage
from kinrec.runtime.run import Run

_REMEDIES = {
    "given": "Give a test file with the log's ids and other pairs.",
    "time": "Give a longer log, or --time-column none for a random split.",
    "random": "Give a longer log.",
}


def compare_lists(
    log: Log,
    models: Mapping[str, Model],
    test: Log | None,
    how: str | None,
    k: int,
    rerank: int | None,
    run: Run,
) -> Evaluation:
    if test is None:
        held, method = held_events(log, how, "ranking", run.seed)
        split = hold_out(log, held)
    else:
        split, method = pair_with(merge(log), test), {"method": "given"}
    train, targets = split.train, split.targets
    require_positives(train)
    if not len(targets):
        reasons = "; ".join(f"{count:,}: {why}" for why, count in split.left_out.items())
        raise KinrecError(
            f"There is nothing to evaluate on: no held-out pair is a new positive of a known"
            f" user and item ({reasons or 'none was held out'}). {_REMEDIES[method['method']]}"
        )
    measures, fit_seconds, groups, calibration = {}, {}, {}, {}
    for label, model in models.items():
        with stage(f"Evaluating {label}"):
            started = time.perf_counter()
            ranker = for_test(model.build(train, run, check=True).ranker, split)
            fit_seconds[label] = time.perf_counter() - started
            measures[label] = measure(ranker, train, targets, k, rerank)
            groups[label] = group_figures(ranker, split, k, run.seed)
            calibration[label] = reliability(ranker, split, run.seed)
            del ranker  # The next model may need the memory.
    sizes = {"users": len(targets), "pairs": len(targets.items), "left_out": split.left_out}
    return Evaluation(
        "ranking",
        {label: each.means for label, each in measures.items()},
        {label: each.per_user for label, each in measures.items()},
        train.log.user_ids.take(targets.users),
        np.diff(train.matrix().indptr)[targets.users],
        method | sizes,
        profile(train),
        fit_seconds,
        groups,
        calibration,
    )
