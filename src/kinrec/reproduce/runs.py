"""Fitting each model of a reproduction once, and keeping its lists."""

from __future__ import annotations

import json
import shutil
import time
import zlib
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from kinrec.data.split import Split
from kinrec.evaluation.metrics import list_metrics, measure
from kinrec.models.neural.model import NeuralModel
from kinrec.runtime.files import replace_atomically
from kinrec.runtime.run import Run
from kinrec.scoring.ranking import Ranker, least_popular
from kinrec.scoring.vectors import FoldInScorer

K = 20
LIST_LENGTH = 30


@dataclass(frozen=True, eq=False)
class Result:
    """One fit's lists for the test users, from which every table and figure follows.

    Attributes:
        facts: Its seconds, epochs, whether the limit ended it, and the NDCG of its fold-in.
    """

    split: Split
    lists: np.ndarray
    facts: dict[str, Any]

    def per_user(self, k: int = K, rerank: int | None = None) -> dict[str, np.ndarray]:
        train, lists = self.split.train, self.lists[:, : rerank or k]
        lists = np.take_along_axis(lists, least_popular(lists, train.item_degrees, k), axis=1)
        return list_metrics(lists, train, self.split.targets, slice(None), k)


def result_of(model: NeuralModel, split: Split, seed: int, device: str, folder: Path) -> Result:
    """Fit the model, unless `folder` has the lists of these settings, seed and data already.

    Another time limit matters only to a run that the earlier one ended.
    """
    digest = zlib.crc32(f"{version('kinrec')} {replace(model, minutes=0)}".encode())
    for array in (*split.train.histories[:2], split.targets.users, split.targets.items):
        digest = zlib.crc32(array.data, digest)
    path = folder / f"{model.name}-seed{seed}-{digest:08x}.npz"
    result = _saved(path, split) if path.exists() else None
    if result is None or (result.facts["capped"] and result.facts["minutes"] != model.minutes):
        checkpoints = path.with_suffix("")
        lists, facts = _fit(model, split, Run(seed, device, checkpoints))
        with replace_atomically(path) as file:
            np.savez_compressed(file, lists=lists, facts=json.dumps(facts))
        shutil.rmtree(checkpoints)
        result = Result(split, lists, facts)
    return result


def _saved(path: Path, split: Split) -> Result:
    with np.load(path) as saved:
        return Result(split, saved["lists"], json.loads(str(saved["facts"])))


def _fit(model: NeuralModel, split: Split, run: Run) -> tuple[np.ndarray, dict[str, Any]]:
    train, targets, started = split.train, split.targets, time.monotonic()
    learned = model.learn(train, run)
    seconds = time.monotonic() - started
    assert learned.training is not None
    assert isinstance(learned.scorer, FoldInScorer)
    blocks = Ranker.of(learned.scorer, train).stream(targets.users, LIST_LENGTH)
    folded_in = Ranker.of(FoldInScorer(learned.scorer.factors, learned.scorer.prior), train)
    return np.concatenate([ranking.items for _, ranking in blocks]), {
        "settings": repr(model),
        "loss": model.loss,
        "minutes": model.minutes,
        "seconds": seconds,
        "epochs": learned.training["curve"][-1]["epoch"],
        "capped": learned.training["capped"],
        "fold_in_ndcg": measure(folded_in, train, targets, K).means[f"ndcg@{K}"],
    }
