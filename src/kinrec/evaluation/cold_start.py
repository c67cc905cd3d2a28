"""The BGCF paper's industrial protocol: figures for warm and cold users, and for cold items."""

from __future__ import annotations

import numpy as np

from kinrec.data.split import Split, Targets
from kinrec.evaluation.metrics import measure
from kinrec.evaluation.outcomes import outcomes
from kinrec.scoring.ranking import Ranker

_SAMPLED_USERS = 1000


def group_figures(ranker: Ranker, split: Split, k: int, seed: int) -> dict[str, dict[str, float]]:
    """Users, recall, NDCG and LogLoss for each group that has targets; NaN where there is none."""
    train, warm = split.train, split.reachable
    new = (~train.warm_items)[warm.items]

    def figures(targets: Targets, allowed: np.ndarray | None = None) -> dict[str, float]:
        means = measure(ranker, train, targets, k, allowed=allowed).means
        loss = np.nan
        if allowed is None and ranker.calibration is not None:
            losses, pairs = outcomes(
                ranker, targets.sample(_SAMPLED_USERS, seed), seed
            ).log_losses()
            loss = float(losses.sum() / pairs.sum())
        kept = {name: means[name] for name in (f"recall@{k}", f"ndcg@{k}")}
        return {"users": len(targets), **kept, "logloss": loss}

    groups = {
        name: figures(targets)
        for name, targets in (("warm users", warm), ("cold users", split.newcomers))
        if len(targets)
    }
    sizes = [each["users"] for each in groups.values()]
    everyone = {
        name: float(np.average([each[name] for each in groups.values()], weights=sizes))
        for name in groups["warm users"]
    }
    groups = {"all users": everyone | {"users": sum(sizes)}, **groups}
    if new.any():
        groups["cold items"] = figures(warm.where(new), ~train.warm_items)
    return groups
