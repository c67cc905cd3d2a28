"""The probability that a listed item is taken."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from kinrec.kernels.chances import (
    FALLBACK,
    FOLDED,
    NUM_ACTIVITIES,
    NUM_CURVES,
    STORED,
    Curves,
    chances_of,
)
from kinrec.kernels.rows import Histories


class Calibration(NamedTuple):
    """Rates of being taken in a period like the holdout's.

    Attributes:
        events, seconds: The holdout's size, and its length where the log has times.
        exposure: The period that probabilities refer to, as a multiple of the holdout.
    """

    curves: Curves
    events: int
    seconds: float | None
    exposure: float = 1.0

    def for_shares(self) -> Calibration:
        """For scores that are shares of what is taken, as the fallback's are."""
        curves = Curves(*(part[[FALLBACK] * NUM_CURVES] for part in self.curves))
        return self._replace(curves=curves)

    def chances(
        self, histories: Histories, scores: np.ndarray, num_personal: np.ndarray, stored: bool
    ) -> np.ndarray:
        chances, work = np.empty_like(scores), np.empty(NUM_ACTIVITIES, np.float32)
        curve, log_exposure = STORED if stored else FOLDED, math.log(self.exposure)
        chances_of(self.curves, histories, scores, num_personal, curve, log_exposure, work, chances)
        return chances
