"""The published train and test files, scored as their authors do."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from kinrec.data.interactions import merge
from kinrec.data.split import Split, Targets
from kinrec.errors import KinrecError
from kinrec.kernels.rows import offsets_of
from kinrec.reading import read


def published_split(folder: Path) -> Split:
    """From `train.txt` and `test.txt`, with a user and their items on each line."""
    train, test = (read(folder / name, layout="adjacency") for name in ("train.txt", "test.txt"))
    users = train.user_ids.places(test.user_ids)[test.users]
    if (users < 0).any():
        raise KinrecError(f"{folder} is no published split: train.txt lacks a user of test.txt.")
    # Published figures count a test item that training lacks as a miss, so it stays a target,
    # under an index that no list holds.
    items = train.item_ids.places(test.item_ids)
    items[items < 0] = len(train.item_ids) + np.flatnonzero(items < 0)
    pairs = np.unique(users.astype(np.int64) << 32 | items[test.items])
    target_users, counts = np.unique(pairs >> 32, return_counts=True)
    return Split(merge(train), Targets(target_users, offsets_of(counts), pairs.astype("i4")), {})
