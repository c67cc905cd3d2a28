"""The batches of one epoch, each drawn from a seed of its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinrec.graphs.copying import nearest
from kinrec.neural.encoders.base import Encoder
from kinrec.neural.indices import Indices, integers, library, pieces
from kinrec.neural.sampling import beside, negatives_for, partners_for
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

    nodes: Indices
    users: Indices
    items: Indices
    negatives: Indices
    partners: Indices
    sample: Any


class Batches:
    def __init__(self, encoder: Encoder, schedule: Schedule, seed: int) -> None:
        self._encoder, self._schedule, self._seed = encoder, schedule, seed
        graph = self._graph = encoder.graph
        self._users = graph.edges.targets[: graph.num_pairs]
        self.size = min(schedule.batch, max(graph.num_pairs // _MIN_STEPS, 1))
        self._nearest = np.empty((0, 0), np.int32)
        if schedule.smoothing:
            items = nearest(graph.matrix.T.tocsr(), euclidean=True)
            items[items >= 0] += graph.num_users
            self._nearest = np.vstack([nearest(graph.matrix, euclidean=True), items])

    def epoch(self, number: int, rank: int = 0, num_ranks: int = 1) -> Iterator[Batch]:
        """Full batches only: the few pairs that are left over differ from epoch to epoch.

        Several ranks each get their share of the positives that one would get.
        """
        order = self._shuffled(np.random.default_rng([self._seed, number]))
        steps, placed = range(len(order) // self.size), self._encoder.placed
        pairs = np.sort(order[: len(steps) * self.size].reshape(len(steps), self.size))
        users, items = placed(self._users[pairs]), placed(self._graph.rows.entries[pairs])
        near = placed(self._nearest)

        def draw(step: int) -> Batch:
            rng = np.random.default_rng([self._seed, number, step + 1])
            return self._draw(users[step], items[step], near, rng, rank, num_ranks)

        # A device runs behind the host anyway.
        if self._schedule.lookahead and isinstance(users, np.ndarray):
            return map_blocks(draw, steps, ahead=2)
        return map(draw, steps)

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

    def _draw(
        self,
        users: Indices,
        items: Indices,
        near: Indices,
        rng: np.random.Generator,
        rank: int,
        num_ranks: int,
    ) -> Batch:
        graph, schedule, arrays = beside(self._graph, users), self._schedule, library(users)
        share = slice(rank * self.size // num_ranks, (rank + 1) * self.size // num_ranks)
        own_rng = rng if num_ranks == 1 else rng.spawn(num_ranks)[rank]
        partners = users[:0]
        if schedule.smoothing:
            partners = partners_for(near, arrays.concatenate([users, items]), rng)
            partners = partners.reshape(2, -1)[:, share].ravel()
        if schedule.loss == "softmax" and self._encoder.scores_by_dot_product:
            own = arrays.concatenate([users[share], partners[: len(partners) // 2]])
            count = len(graph.distinct(own)[0])
            negatives = graph.num_users + integers(own_rng, graph.num_items, (count,), users)
        else:
            negatives = negatives_for(self._graph, users, schedule.negatives, rng)[share]

        parts = users[share], items[share], negatives.ravel(), partners
        nodes, places = graph.distinct(
            arrays.asarray(arrays.concatenate(parts), dtype=arrays.int64)
        )
        users, items, flat, partners = pieces(places, parts)
        sample = self._encoder.sample(nodes, own_rng)
        return Batch(nodes, users, items, flat.reshape(negatives.shape), partners, sample)
