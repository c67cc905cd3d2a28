"""Ranking metrics, for each user. docs/evaluation.md states the formulas."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.data.split import Targets
from kinrec.scoring.base import NO_RULE
from kinrec.scoring.ranking import Ranker, Rules


@dataclass(frozen=True, eq=False)
class Measures:
    """One model's figures.

    Attributes:
        per_user: For each metric, such as "ndcg@20", a value for each user with targets.
        means: Their means, and the coverage, which belongs to all lists together.
    """

    per_user: dict[str, np.ndarray]
    means: dict[str, float]


def measure(
    ranker: Ranker,
    train: Interactions,
    targets: Targets,
    k: int,
    rerank: int | None = None,
    allowed: np.ndarray | None = None,
) -> Measures:
    """Rank all `allowed` items for each user with targets, and score the top `k`."""
    listed = np.zeros(train.num_items, bool)
    blocks = []
    for rows, ranking in ranker.stream(
        targets.users, k, Rules(NO_RULE if allowed is None else allowed, rerank)
    ):
        listed[ranking.items[ranking.items >= 0]] = True
        blocks.append(list_metrics(ranking.items, train, targets, rows, k))
    per_user = {
        f"{name}@{k}": np.concatenate([block[name] for block in blocks]) for name in blocks[0]
    }
    means = {name: float(values.mean()) for name, values in per_user.items()}
    return Measures(per_user, means | {f"coverage@{k}": float(listed.mean())})


def list_metrics(
    items: np.ndarray, train: Interactions, targets: Targets, rows: slice, k: int
) -> dict[str, np.ndarray]:
    """The metrics of the lists `items`, padded with -1, of the users in `rows` of `targets`."""
    hits, num_targets = targets.hits(items, rows), targets.counts[rows]
    ranks = np.arange(1, items.shape[1] + 1)
    num_hits, listed = hits.sum(axis=1), items >= 0
    degrees = train.item_degrees[items].astype(float)
    surprise = (k - ranks) / max(k - 1, 1) - degrees / max(train.num_positives, 1)
    bits = np.log2(train.num_active_users / np.maximum(degrees, 1))
    return {
        "recall": num_hits / num_targets,
        "ndcg": ndcg(hits, num_targets),
        "precision": num_hits / k,
        "map": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / num_targets,
        "mrr": (hits / ranks).max(axis=1),
        "hit_rate": (num_hits > 0).astype(float),
        "serendipity": (hits * np.maximum(surprise, 0)).sum(axis=1) / k,
        "novelty": (listed * bits).sum(axis=1) / np.maximum(listed.sum(axis=1), 1),
    }


def ndcg(hits: np.ndarray, num_targets: np.ndarray) -> np.ndarray:
    gains = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    return (hits * gains).sum(axis=1) / gains.cumsum()[np.minimum(num_targets, len(gains)) - 1]
