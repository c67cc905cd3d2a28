"""Filters of a user's residuals: over an item graph, and over time."""

from __future__ import annotations

import numpy as np

from kinrec.kernels.graph import ItemGraph
from kinrec.kernels.jit import kernel
from kinrec.kernels.rated import NO_TIME, Rated

# A filter gives a weighted mean of each of two signals, and the weight behind them.
OUTPUTS = 3
# From one click to the next, a page, a sitting, a day and a month.
SECONDS = 0.5, 20.0, 300.0, 2e4, 2e6
_NEAREST_IN_TIME = 40


@kernel
def filter_by_graph(
    graph: ItemGraph,
    rated: Rated,
    signals: np.ndarray,
    asked: Rated,
    slots: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums`, (2, OUTPUTS, asked), over all rated neighbours and over the very nearest.

    `slots` has a zero for each item, and is left so.
    """
    for row in range(len(rated.offsets) - 1):
        for entry in range(rated.offsets[row], rated.offsets[row + 1]):
            slots[rated.items[entry]] = entry + 1
        for pair in range(asked.offsets[row], asked.offsets[row + 1]):
            first = graph.offsets[asked.items[pair]]
            for edge in range(first, graph.offsets[asked.items[pair] + 1]):
                slot = slots[graph.neighbours[edge]]
                if slot > 0:
                    broad = graph.weights[edge] / graph.weights[first]
                    narrow = graph.weights[edge] * np.float32(4 / (1 + edge - first))
                    for tap, weight in enumerate((broad, narrow)):
                        sums[tap, 0, pair] += weight * signals[0, slot - 1]
                        sums[tap, 1, pair] += weight * signals[1, slot - 1]
                        sums[tap, 2, pair] += weight
        for item in rated.items[rated.offsets[row] : rated.offsets[row + 1]]:
            slots[item] = 0


@kernel
def filter_by_time(
    offsets: np.ndarray, times: np.ndarray, signals: np.ndarray, asked: Rated, sums: np.ndarray
) -> None:
    """Add to `sums`, (SECONDS, OUTPUTS, asked). Each row's `times` ascend."""
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        for pair in range(asked.offsets[row], asked.offsets[row + 1]):
            time = asked.times[pair]
            if time == NO_TIME:
                continue
            low, high = start, stop
            while low < high:
                middle = (low + high) // 2
                if times[middle] < time:
                    low = middle + 1
                else:
                    high = middle
            first, last = max(low - _NEAREST_IN_TIME, start), min(low + _NEAREST_IN_TIME, stop)
            near, ones, others = times[first:last], signals[0, first:last], signals[1, first:last]
            for tap, seconds in enumerate(SECONDS):
                one = other = total = np.float32(0)
                for at in range(len(near)):
                    weight = np.float32(1 / (1 + ((near[at] - time) / seconds) ** 2))
                    one, other, total = (
                        one + weight * ones[at],
                        other + weight * others[at],
                        total + weight,
                    )
                sums[tap, 0, pair], sums[tap, 1, pair], sums[tap, 2, pair] = one, other, total
