"""Comparing ranking models."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from kinrec.comparison.contestants import Entry, file_entry, fitted_entry, saved_entry
from kinrec.comparison.details import SAMPLE_LENGTH, Details, sample_of, sampled_rows, titles_of
from kinrec.comparison.outside import amiss
from kinrec.comparison.parts import Part, without_overlap
from kinrec.comparison.results import Evaluation
from kinrec.data.interactions import Interactions, merge
from kinrec.data.profile import profile
from kinrec.data.split import Split, Targets, pair_with
from kinrec.errors import KinrecError
from kinrec.evaluation.cold_start import group_figures
from kinrec.evaluation.metrics import Measures, list_metrics, measure
from kinrec.evaluation.reliability import reliability
from kinrec.models import Model
from kinrec.models.base import require_positives
from kinrec.models.neural.model import NeuralModel
from kinrec.recommending.recommender import Recommender
from kinrec.runtime.progress import stage
from kinrec.runtime.run import Run
from kinrec.scoring.ranking import least_popular

_REMEDIES = {
    "given": "Give a test file with the log's ids and other pairs.",
    "time": "Give a longer log, or --time-column none for a random split.",
    "random": "Give a longer log.",
}
# Accuracy against novelty comes from one deep list for each of a few users, and so costs little.
_TRADE_OFF_USERS = 1000
_TRADE_OFF_DEPTHS = 1, 1.25, 1.5, 2, 3, 5
_TRADE_OFF_MAX_K = 200


def split_of(part: Part) -> Split:
    split = pair_with(merge(part.train), part.test)
    require_positives(split.train)
    if not len(split.targets):
        reasons = "; ".join(f"{count:,}: {why}" for why, count in split.left_out.items())
        where = f" from {part.method['from']}" if "from" in part.method else ""
        raise KinrecError(
            f"There is nothing to evaluate on{where}: no held-out pair is a new positive of a known"
            f" user and item ({reasons or 'none was held out'}). {_REMEDIES[part.method['method']]}"
        )
    return split


def compare_lists(
    part: Part, models: Mapping[str, Any], k: int, rerank: int | None, run: Run
) -> Evaluation:
    part, shared = without_overlap(part)
    split = split_of(part)
    train, targets = split.train, split.targets
    # Whatever can be refused is, before anything is fitted.
    for model in models.values():
        if isinstance(model, NeuralModel):
            model.require_device(run.device)
    given = {
        label: saved_entry(label, model, part, split, k, rerank)
        if isinstance(model, Recommender)
        else file_entry(label, model, split, k)
        for label, model in models.items()
        if not isinstance(model, Model)
    }
    users, degrees = train.log.user_ids.take(targets.users), np.diff(train.matrix().indptr)
    shown = {
        users[row]: train.log.item_ids.take(targets.items[slice(*targets.offsets[row : row + 2])])
        for row in sampled_rows(degrees[targets.users], run.seed)
    }
    measures, fit_seconds, groups, calibration, outside, details = {}, {}, {}, {}, {}, {}
    for label, model in models.items():
        with stage(f"Evaluating {label}"):
            entry = given.get(label) or fitted_entry(model, split, k, rerank, run)
            ranker, fit_seconds[label] = entry.ranker, entry.fit_seconds
            if ranker is None or label in given:
                measures[label], outside[label] = _measure_given(entry, split, k, rerank)
            else:
                measures[label] = measure(ranker, train, targets, k, rerank)
            if ranker is not None:
                groups[label] = group_figures(ranker, split, k, run.seed)
            calibration[label] = None if ranker is None else reliability(ranker, split, run.seed)
            details[label] = Details(
                entry.origin,
                [_shown_list(entry, train, user, later) for user, later in shown.items()],
                entry.training["curve"] if entry.training else None,
                _trade_off(entry, train, targets.sample(_TRADE_OFF_USERS, run.seed), k),
            )
            del entry, ranker  # The next model may need the memory.
    layout = next(iter(groups.values()))
    for label in given.keys() - groups.keys():
        groups[label] = _warm_only(given[label], layout, split, k)
    left_out = amiss({"only events that training has too": shared}) | split.left_out
    sizes = {"users": len(targets), "pairs": len(targets.items), "left_out": left_out}
    return Evaluation(
        "ranking",
        {label: each.means for label, each in measures.items()},
        {label: each.per_user for label, each in measures.items()},
        users,
        degrees[targets.users],
        part.method | sizes,
        profile(train),
        fit_seconds,
        {label: groups[label] for label in models},
        calibration,
        outside=outside,
        details=details,
        samples=tuple(sample_of(train, user, later) for user, later in shown.items()),
    )


def _measure(lists: np.ndarray, train: Interactions, targets: Targets, k: int) -> Measures:
    """Lists that are longer than `k` are re-ranked."""
    if lists.shape[1] > k:
        places = least_popular(lists, train.item_degrees, k)
        lists = np.take_along_axis(lists, places, axis=1)
    found = list_metrics(lists, train, targets, slice(None), k)
    per_user = {f"{name}@{k}": values for name, values in found.items()}
    coverage = {f"coverage@{k}": len(np.unique(lists[lists >= 0])) / train.num_items}
    return Measures(
        per_user, {name: float(own.mean()) for name, own in per_user.items()} | coverage
    )


def _measure_given(
    entry: Entry, split: Split, k: int, rerank: int | None
) -> tuple[Measures, dict[str, int]]:
    lists, counts = entry.lists(split.targets.users, rerank or k)
    lengths = (lists >= 0).sum(axis=1)
    short = {f"lists shorter than {k}, not filled": int(np.sum((lengths > 0) & (lengths < k)))}
    return _measure(lists, split.train, split.targets, k), amiss(counts | short | entry.left_out)


def _warm_only(
    entry: Entry, layout: dict[str, dict[str, float]], split: Split, k: int
) -> dict[str, dict[str, float]]:
    """The groups of `layout`, for a contestant that can be asked only for known users' lists."""
    groups = {
        group: dict.fromkeys(figures, np.nan) | {"users": figures["users"]}
        for group, figures in layout.items()
    }
    warm, figures = split.reachable, groups["warm users"]
    means = _measure(entry.lists(warm.users, k)[0], split.train, warm, k).means
    figures |= {name: means[name] for name in figures.keys() & means.keys()}
    return groups if "cold users" in groups else groups | {"all users": figures}


def _trade_off(
    entry: Entry, train: Interactions, targets: Targets, k: int
) -> dict[int, dict[str, float]] | None:
    if k > _TRADE_OFF_MAX_K:
        return None
    depths = sorted({round(k * factor) for factor in _TRADE_OFF_DEPTHS})
    lists = entry.lists(targets.users, depths[-1])[0]
    longest = max((lists >= 0).sum(axis=1).max(), k)
    return {
        depth: _measure(lists[:, :depth], train, targets, k).means
        for depth in depths
        if depth <= longest
    }


def _shown_list(
    entry: Entry, train: Interactions, user: str, later: list[str]
) -> list[dict[str, Any]]:
    rows = []
    for row in islice(entry.explained(user), SAMPLE_LENGTH):
        reasons = [item for name, item in row.items() if name.startswith("because_") and item]
        title, *because = titles_of(train.log, [row["item"], *reasons])
        found = {"hit": row["item"] in later, "probability": row.get("probability")}
        rows.append({"title": title, "because": because, **found})
    return rows
