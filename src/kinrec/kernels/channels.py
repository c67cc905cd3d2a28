"""The filter bank's channels by number, and all that they are computed from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kinrec.kernels.als import Factors
from kinrec.kernels.candidates import Prior, Reach
from kinrec.kernels.graph import ItemGraph
from kinrec.kernels.rows import Rows
from kinrec.kernels.tokens import Tokens

# Model files store these numbers: append, and never reorder.
(
    ONE_HOP,
    TWO_HOPS,
    SQUARES,
    WALK,
    BALANCED_WALK,
    COPYING,
    FACTORS,
    STRENGTH,
    DISLIKE,
    LAST_VISITS,
    LATE_EVENTS,
    RECENT_FACTORS,
    ALIKE,
    PROFILE,
    OWN_VISITS,
    OWN_PACE,
    OWN_RECENCY,
    OWN_AGE,
    OWN_STRENGTH,
    PEAK,
    FEEDBACK,
    WIDE_COPYING,
    NEAREST,
    NEAR,
    VERY_NEAR,
    EMBEDDING,
) = range(26)
# The factors' score along only this many of their strongest axes: low-pass filters.
BAND_WIDTHS = 32, 96, 256
BANDS = 26
# Factors this narrow are chosen for speed, and go without bands and feedback.
NARROW = 64
# For each type of event: the filter of the history's items that have it, and whether the item has.
TYPE_FILTERS, OWN_TYPES, NUM_CHANNELS = 29, 37, 45
NUM_USER_FEATURES = 3

NUM_DONORS, NUM_WIDE_DONORS = 50, 300
VISIT_DECAY = 0.7
FADING = 10.0
# Keeps the logarithm of a channel finite, and its low end from mattering too much.
CHANNEL_FLOOR = 0.02


class Donors(NamedTuple):
    """The users whose rows node copying draws on."""

    users_of: Rows
    items_of: Rows


class Bank(NamedTuple):
    """All that the channels are computed from.

    Attributes:
        unit_scales: What makes each item's bytes in the widest band a vector of length 1.
        recent_factors: Of width 0 for a log without times.
        embedding: Of width 0 unless the effort is high, which the dearer channels go by too.
        alike, tokens: The attribute graph and what it was made of; without rows where there are
            no attributes.
        num_types: The number of types of event; 0 for a log without them.
        has_open: Whether an item of a history may be recommended.
        item_features: (items, features), with the logarithm of 1 + degree first.
        channels: The numbers of the channels in use.
        num_candidates: How many items are scored for a list of ordinary length.
    """

    graph: ItemGraph
    prior: Prior
    donors: Donors
    factors: Factors
    unit_scales: np.ndarray
    recent_factors: Factors
    embedding: Factors
    alike: ItemGraph
    tokens: Tokens
    num_types: int
    has_open: bool
    item_features: np.ndarray
    channels: np.ndarray
    num_candidates: int


class Scratch(NamedTuple):
    """One thread's working memory. `slots`, `overlaps` and `profile` are left as zeros."""

    reach: Reach
    slots: np.ndarray
    overlaps: np.ndarray
    profile: np.ndarray
    work: np.ndarray
    recent_work: np.ndarray
    embedded: np.ndarray
