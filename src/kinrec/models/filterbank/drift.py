"""Carrying a readout from the bank that it was trained on to one built on more of the log."""

from __future__ import annotations

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.kernels.channels import NUM_USER_FEATURES
from kinrec.runtime.threads import map_blocks, row_blocks
from kinrec.scoring.filterbank import FilterBankScorer, Readout

_SAMPLED_USERS = 256
_BLOCK_USERS = 32


def recentred(
    readout: Readout,
    before: tuple[FilterBankScorer, Interactions],
    after: tuple[FilterBankScorer, Interactions],
    seed: int,
) -> Readout:
    """Take off each feature's growth with the log, as far as it is large beside its spread.

    Where users are all alike, a tenth more events moves every one out of the range of the examples.
    """
    (_, train), (scorer, whole) = before, after
    users = np.random.default_rng(seed).permutation(train.customers)[:_SAMPLED_USERS]
    if not len(users):
        return readout
    same = whole.log.user_ids.find(train.log.user_ids.take(users))
    means, squares = _moments(*before, users)
    drift = _moments(*after, same)[0] - means
    drift *= drift**2 / (drift**2 + np.maximum(squares - means**2, 1e-9))
    hidden, constant = readout.hidden.copy(), 2 * len(scorer.bank.channels) + NUM_USER_FEATURES - 1
    hidden[:, constant] -= readout.hidden @ drift
    return readout._replace(hidden=hidden)


def _moments(scorer: FilterBankScorer, pairs: Interactions, users: np.ndarray) -> np.ndarray:
    """The mean of each feature over these users' candidates, and of its square."""

    def totals(rows: slice) -> np.ndarray:
        candidates, features = scorer.describe(pairs.histories.take(users[rows]), users=users[rows])
        real = features.transpose(0, 2, 1)[candidates >= 0].astype(float)
        return np.stack([(real**power).sum(axis=0) for power in (0, 1, 2)])

    sums = np.sum(list(map_blocks(totals, row_blocks(len(users), _BLOCK_USERS))), axis=0)
    return sums[1:] / np.maximum(sums[0], 1)
