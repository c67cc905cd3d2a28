"""Samples of users and pairs that stand for all, for learning and scoring probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinrec.data.split import Split, Targets
from kinrec.kernels.rows import Histories, offsets_of
from kinrec.runtime.threads import map_blocks, row_blocks
from kinrec.scoring.ranking import Ranker

TOP = 20
_SAMPLED_ITEMS = 96
_SAMPLED_TARGETS = 8
_BLOCK_USERS = 16
_IDLE_USERS = 500


class Census(NamedTuple):
    """A sample of users, with or without targets, and how many of `everyone` each stands for."""

    targets: Targets
    weights: np.ndarray
    everyone: np.ndarray

    @classmethod
    def of(
        cls,
        split: Split,
        histories: Histories,
        active: np.ndarray,
        seed: int,
        limit: int = _IDLE_USERS,
    ) -> Census:
        """The `active` ones among the split's reachable users, and some who took nothing."""
        every, are_baskets = split.reachable, histories is not split.train.histories
        warm = np.flatnonzero(np.diff(histories.offsets)) if are_baskets else split.train.customers
        idle = np.setdiff1d(warm, every.users)
        some, own = np.random.default_rng(seed).permutation(idle)[:limit], every.select(active)
        counts = np.append(own.counts, np.zeros(len(some), int))
        weights = [len(every.items) / max(len(own.items), 1), len(idle) / max(len(some), 1)]
        targets = Targets(np.append(own.users, some), offsets_of(counts), own.items)
        return cls(targets, np.repeat(weights, [len(own), len(some)]), warm)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Pairs that stand for every user and eligible item: all of each list's top, and samples.

    Attributes:
        rows: Each pair's position among the users.
        weights: How many of that user's pairs it stands for.
    """

    rows: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray
    personal: np.ndarray
    chances: np.ndarray
    taken: np.ndarray
    weights: np.ndarray

    def select(self, keep: np.ndarray) -> Outcomes:
        return Outcomes(*(column[keep] for column in vars(self).values()))

    def log_losses(self) -> tuple[np.ndarray, np.ndarray]:
        """For each user, the summed cross-entropy and the number of pairs that it is over."""
        likelihoods = np.where(self.taken, self.chances, 1 - self.chances.astype(float))
        losses = np.bincount(self.rows, -self.weights * np.log(likelihoods))
        return losses, np.bincount(self.rows, self.weights)


def outcomes(ranker: Ranker, targets: Targets, seed: int) -> Outcomes:
    num_items = len(ranker.popularity.items)

    def sample(rows: slice) -> list[np.ndarray]:
        users, rng = targets.users[rows], np.random.default_rng([seed, rows.start])
        histories, counts = ranker.histories.take(users), targets.counts[rows]
        top = ranker.rank(histories, TOP, users=users)
        sampled, allowed = np.zeros(num_items, bool), np.zeros(num_items, bool)
        sampled[rng.choice(num_items, min(_SAMPLED_ITEMS, num_items), replace=False)] = True
        own = np.split(targets.items[targets.offsets[rows.start] :], np.cumsum(counts))[:-1]
        picked = [np.sort(rng.permutation(items)[:_SAMPLED_TARGETS]) for items in own]
        some = Targets(
            users, offsets_of(np.minimum(counts, _SAMPLED_TARGETS)), np.concatenate(picked)
        )
        allowed[some.items] = True
        rest = ranker.rank_all(histories, allowed | sampled, users)
        listed = Targets(
            users,
            offsets_of((top.items >= 0).sum(axis=1)),
            np.sort(top.items)[np.sort(top.items) >= 0],
        )
        rest_weights = ~listed.hits(rest.items) * np.where(
            targets.hits(rest.items, rows),
            some.hits(rest.items) * np.maximum(counts / _SAMPLED_TARGETS, 1)[:, None],
            sampled[rest.items] * num_items / sampled.sum(),
        )
        parts = []
        for ranking, weights, first in (
            (top, np.ones(top.items.shape), 0),
            (rest, rest_weights, TOP),
        ):
            places, ranks = kept = np.nonzero(weights * (ranking.items >= 0))
            taken = targets.hits(ranking.items, rows)[kept]
            known = ranking.scores if ranking.chances is None else ranking.chances
            personal = ranks < ranking.num_personal[places]
            found = ranking.scores[kept], personal, known[kept], taken, weights[kept]
            parts.append([places + rows.start, ranks + first, *found])
        return list(map(np.concatenate, zip(*parts, strict=True)))

    blocks = list(map_blocks(sample, row_blocks(len(targets), _BLOCK_USERS)))
    return Outcomes(*map(np.concatenate, zip(*blocks, strict=True)))
