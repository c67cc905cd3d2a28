"""The batches of one epoch, each drawn from a seed of its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinrec.graphs.copying import draw_among, nearest
from kinrec.kernels.sampling import draw_negatives
from kinrec.neural.encoders.base import Encoder
from kinrec.neural.schedule import Schedule
from kinrec.runtime.threads import map_blocks

_MIN_STEPS = 8


@dataclass(frozen=True)
class Batch:
    """Positives and negatives, as positions among the distinct `nodes` that a step encodes.

    Attributes:
        negatives: A row for each positive, or, for users to share, one for each user in `nodes`.
        partners: A near node for each of `users` and then of `items`, where smoothing is on.
        sample: What the encoder drew for `nodes`.
    """

    nodes: np.ndarray
    users: np.ndarray
    items: np.ndarray
    negatives: np.ndarray
    partners: np.ndarray
    sample: Any


class Batches:
    def __init__(self, encoder: Encoder, schedule: Schedule, seed: int) -> None:
        self._encoder, self._schedule, self._seed = encoder, schedule, seed
        graph = self._graph = encoder.graph
        self._users = graph.edges.targets[: graph.num_pairs]
        self.size = min(schedule.batch, max(graph.num_pairs // _MIN_STEPS, 1))
        if schedule.smoothing:
            items = nearest(graph.matrix.T.tocsr(), euclidean=True)
            items[items >= 0] += graph.num_users
            self._nearest = np.vstack([nearest(graph.matrix, euclidean=True), items])

    def epoch(self, number: int) -> Iterator[Batch]:
        """Full batches only: the few pairs that are left over differ from epoch to epoch."""
        order = self._shuffled(np.random.default_rng([self._seed, number]))

        def draw(step: int) -> Batch:
            pairs = np.sort(order[step * self.size :][: self.size])
            return self._draw(pairs, np.random.default_rng([self._seed, number, step + 1]))

        steps = range(len(order) // self.size)
        return map_blocks(draw, steps, ahead=2) if self._schedule.lookahead else map(draw, steps)

    def _shuffled(self, rng: np.random.Generator) -> np.ndarray:
        num_pairs, group = len(self._users), self._schedule.group
        if group == 1:
            return rng.permutation(num_pairs)
        by_user = np.argsort(
            self._users.astype(np.int64) << 32 | rng.integers(2**32, size=num_pairs)
        )
        ranks = np.arange(num_pairs) - self._graph.rows.offsets[self._users]
        groups = np.cumsum(ranks % group == 0) - 1
        return by_user[np.argsort(rng.permutation(groups[-1] + 1)[groups] * group + ranks % group)]

    def _draw(self, pairs: np.ndarray, rng: np.random.Generator) -> Batch:
        graph, schedule = self._graph, self._schedule
        users, items = self._users[pairs], graph.rows.entries[pairs]
        partners = users[:0]
        if schedule.smoothing:
            partners = draw_among(self._nearest, np.concatenate([users, items]), rng)
        if schedule.loss == "softmax" and self._encoder.scores_by_dot_product:
            count = len(graph.distinct(np.concatenate([users, partners[: len(users)]]))[0])
            negatives = rng.integers(graph.num_users, graph.num_nodes, count)
        else:
            negatives = np.empty((len(pairs), schedule.negatives), np.uint32)
            draw_negatives(graph.rows, users, graph.num_users, int(rng.integers(2**62)), negatives)

        parts = users, items, negatives.ravel(), partners
        nodes, places = graph.distinct(np.concatenate(parts, dtype=np.int64))
        users, items, flat, partners = np.split(places, np.cumsum(list(map(len, parts[:-1]))))
        sample = self._encoder.sample(nodes, rng)
        return Batch(nodes, users, items, flat.reshape(negatives.shape), partners, sample)
