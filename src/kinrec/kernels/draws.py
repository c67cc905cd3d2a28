"""Random numbers from a counter, so that a row's draws do not depend on its block or thread."""

from __future__ import annotations

import numpy as np

from kinrec.kernels.jit import Index, step

_STEP = np.uint64(0x9E3779B97F4A7C15)


@step
def stream_of(seed: int, row: Index) -> np.uint64:
    return _mix(np.uint64(seed) + _mix(np.uint64(row) + _STEP))


@step
def draw_below(stream: np.uint64, number: int, limit: int) -> int:
    """The stream's draw of this number, from 0 to `limit` - 1."""
    bits = _mix(stream + np.uint64(number + 1) * _STEP)
    return int(np.float64(bits >> np.uint64(11)) * 2.0**-53 * limit)


@step
def _mix(bits: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
