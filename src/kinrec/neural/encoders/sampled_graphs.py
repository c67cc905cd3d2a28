"""Which sampled graph an encoder sees in each epoch."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kinrec.graphs.bipartite import Bipartite
from kinrec.graphs.copying import GraphSampler


class SampledGraphs:
    """A new graph for every epoch (Algorithm 1), or a few drawn once and taken in turn.

    Args:
        count: How many are kept. Serving averages over these.
    """

    def __init__(self, sampler: GraphSampler, count: int, redraw: bool, seed: int) -> None:
        self._sampler, self._redraw, self._seed = sampler, redraw, seed
        self._kept = [self._draw(number) for number in range(count)]

    def __iter__(self) -> Iterator[Bipartite]:
        return iter(self._kept)

    def __len__(self) -> int:
        return len(self._kept)

    def for_epoch(self, epoch: int) -> Bipartite:
        return self.numbered(epoch if self._redraw else epoch % len(self))

    def numbered(self, number: int) -> Bipartite:
        return self._kept[number] if number < len(self) else self._draw(number)

    def _draw(self, number: int) -> Bipartite:
        return Bipartite(self._sampler.draw(np.random.default_rng([self._seed, number, 0, 1])))
