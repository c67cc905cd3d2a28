"""Rating metrics. docs/ratings.md states the formulas."""

from __future__ import annotations

import numpy as np


def error_metrics(predictions: np.ndarray, truths: np.ndarray) -> dict[str, float]:
    errors = predictions - truths
    return {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.abs(errors).mean())}
