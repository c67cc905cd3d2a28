"""The part of a log in which every user and item has enough events."""

from __future__ import annotations

import numpy as np

from kinrec.data.log import Log


def frequent_events(log: Log, min_count: int) -> np.ndarray:
    """Mark the events that remain once rare users and items are dropped until none is rare."""
    from scipy.sparse import csc_array

    # Users and items are the nodes. Each round visits only the events of newly rare ones.
    ends = np.column_stack([log.users, log.items.astype(np.int64) + len(log.user_ids)])
    starts = np.arange(0, ends.size + 1, 2)
    events_of = csc_array((np.ones(ends.size, bool), ends.ravel(), starts)).tocsr()
    counts = np.diff(events_of.indptr)
    keep = np.ones(len(log), bool)
    rare = np.flatnonzero(counts < min_count)
    while len(rare):
        events = np.unique(events_of[rare].indices)
        events = events[keep[events]]
        keep[events] = False
        touched = ends[events].ravel()
        np.subtract.at(counts, touched, 1)
        rare = np.unique(touched[counts[touched] < min_count])
    return keep
