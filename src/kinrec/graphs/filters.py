"""Graph filters, for arrays or for tensors: training and serving share these formulas."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def diffusion(shift: Any, signals: Any, taps: int) -> Iterator[Any]:
    """X, SX, S²X and so on, `taps` in all, for signals of shape (..., nodes, features)."""
    yield signals
    if taps > 1:
        # With the nodes first, one product shifts every feature of every signal.
        nodes_first = signals.swapaxes(0, -2)
        columns = nodes_first.reshape(len(nodes_first), -1)
        for _ in range(taps - 1):
            columns = shift @ columns
            yield columns.reshape(nodes_first.shape).swapaxes(0, -2)


def filtered(shift: Any, coefficients: Any, signals: Any, bias: Any) -> Any:
    """The sum of Sᵏ X Hₖ over k from 0, plus the bias. One tap needs no graph."""
    powers = diffusion(shift, signals, len(coefficients))
    return sum((power @ tap for power, tap in zip(powers, coefficients, strict=True)), bias)
