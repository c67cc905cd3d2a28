"""Rating metrics. docs/ratings.md states the formulas."""

from __future__ import annotations

import numpy as np


def error_metrics(predictions: np.ndarray, truths: np.ndarray) -> dict[str, float]:
    mae = float(np.abs(predictions - truths).mean())
    return {"rmse": root_mean_square(predictions - truths), "mae": mae}


def root_mean_square(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))
