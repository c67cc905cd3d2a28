"""What a log holds, and what was merged or left out on the way."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from kinrec.data.interactions import Interactions, newest_events


def profile(interactions: Interactions) -> dict[str, Any]:
    """Plain values that JSON can hold."""
    log, num_pairs = interactions.log, len(interactions.positive)
    times = None if log.times is None or np.isnan(log.times).all() else log.times
    rated = _standing_ratings(interactions)
    degrees = np.diff(interactions.histories.offsets)
    visits = interactions.histories.visits[: interactions.histories.offsets[log.num_named_users]]
    visits = visits.astype(float)
    return asdict(log.reading) | {
        "events": len(log),
        "users": int(np.count_nonzero(degrees[: log.num_named_users])),
        "anonymous_orders": interactions.num_users - log.num_named_users,
        "new_users": int(np.sum(degrees == 0)),
        "new_items": int(np.sum(~interactions.warm_items)),
        "repeat_share": float(1 - np.count_nonzero(visits) / visits.sum()) if visits.any() else 0.0,
        "repeats": log.repeats,
        "goal": log.goal,
        "items": int(interactions.warm_items.sum()),
        "pairs": num_pairs,
        "merged_events": len(log) - num_pairs,
        "positive_pairs": int(np.count_nonzero(interactions.histories.strengths)),
        "ratings": None if rated is None else len(rated),
        "scale": None
        if rated is None or not len(rated)
        else [float(rated.min()), float(rated.max())],
        "value_kind": log.value_kind,
        "positive_from": interactions.positive_from,
        "first_time": None if times is None else format_time(np.nanmin(times)),
        "last_time": None if times is None else format_time(np.nanmax(times)),
    }


def _standing_ratings(interactions: Interactions) -> np.ndarray | None:
    """Each rated pair's newest. These make a rating model's scale."""
    if (ratings := interactions.log.ratings) is None:
        return None
    events = newest_events(interactions.log, interactions.event_pairs, len(interactions.positive))
    return ratings[events[events >= 0]]


def format_time(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s")).replace("T", " ")
