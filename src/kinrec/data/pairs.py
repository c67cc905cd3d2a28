"""The user-item pairs that ratings are asked for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kinrec.data.ids import Ids


@dataclass(frozen=True, eq=False)
class Pairs:
    """One pair for each row of a source, in its order. An empty cell is the id "".

    Attributes:
        users, items: Each pair's indices into `user_ids` and `item_ids` (int32).
        times: Each pair's seconds since 1970 UTC, NaN where the cell was empty.
        notes: What the reader chose or left out, a sentence each.
    """

    user_ids: Ids
    item_ids: Ids
    users: np.ndarray
    items: np.ndarray
    times: np.ndarray | None = None
    notes: tuple[str, ...] = ()
