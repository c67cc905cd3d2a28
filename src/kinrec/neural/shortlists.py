"""Validation on a device: scores and their top stay there, and only shortlists come back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kinrec.kernels.rows import Histories
from kinrec.neural.indices import moved
from kinrec.scoring.base import Scorer, Scores
from kinrec.scoring.vectors import Tower


@dataclass(frozen=True, eq=False)
class DeviceScorer(Scorer):
    """The twin of `stored_scorer`, for known users and without rules.

    Attributes:
        user_rows: Each user's row in `users`.
        tower: As tensors.
    """

    user_rows: np.ndarray
    users: Tensor
    items: Tensor
    tower: Tower | None

    @classmethod
    def of(
        cls, vectors: Tensor, users: np.ndarray, items: np.ndarray, tower: Tower | None
    ) -> DeviceScorer:
        """`vectors` are those of the flagged `users` and `items`. Other items get their mean."""
        of_users, known = vectors.tensor_split([int(users.sum())])
        of_items = known.mean(0).repeat(len(items), 1)
        of_items[moved(np.flatnonzero(items), vectors.device)] = known
        layers = None if tower is None else Tower(*map(vectors.new_tensor, tower))
        return cls(np.cumsum(users) - 1, of_users, of_items, layers)

    def score(self, histories: Histories, k: int, allowed: np.ndarray) -> Scores:
        raise NotImplementedError("Validation ranks for known users only.")

    def score_users(
        self, users: np.ndarray, histories: Histories, k: int, allowed: np.ndarray
    ) -> Scores:
        # Deep enough that k are left when the ranker has taken out what was seen.
        scores, items = self.top(users, k + int(np.diff(histories.offsets).max()))
        return Scores(scores.float().cpu().numpy(), items.int().cpu().numpy())

    def top(self, users: np.ndarray, depth: int) -> tuple[Tensor, Tensor]:
        own, items = self.users[moved(self.user_rows[users], self.users.device)], self.items
        if self.tower is None:
            scores = own @ items.T
        else:
            cut = -len(self.tower.first_bias)
            deep = [self.tower(items[:, cut:] + shares)[:, 0] for shares in own[:, cut:]]
            scores = own[:, :cut] @ items[:, :cut].T + torch.stack(deep)
        return scores.topk(min(depth, len(items)))

    def bytes_per_row(self, k: int) -> int:
        return 4 * len(self.items)
