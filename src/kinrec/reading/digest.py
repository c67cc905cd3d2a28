"""A digest by which a log without times is known again."""

from __future__ import annotations

import hashlib

import numpy as np

from kinrec.data.log import Log


def events_digest(log: Log) -> str:
    """The same for the same events, in whatever order they come."""
    values = None if log.values is None else np.nan_to_num(log.values + 0.0, nan=np.inf).view("u8")
    mixed = np.ones(len(log), np.uint64)
    for column in (log.users, log.items, values, log.types, log.orders):
        if column is not None:
            mixed ^= column.astype(np.uint64)
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            mixed ^= mixed >> np.uint64(31)
            mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    digest = hashlib.sha256(f"{len(log)} {mixed.sum()} {log.type_names}".encode())
    for ids in (log.user_ids, log.item_ids):
        digest.update(ids.offsets.astype("<i8").tobytes() + ids.utf8.tobytes())
    return digest.hexdigest()[:32]
