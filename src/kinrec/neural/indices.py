"""Indices and edges are NumPy arrays beside the fused kernels, and tensors on any other device.

These functions take either kind, and give back the same.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from kinrec.graphs.bipartite import Edges

Indices: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class TensorEdges(Edges):
    """Edges on a device (int64, int64, float32)."""

    sources: Any
    targets: Any
    weights: Any

    @staticmethod
    def of(edges: Edges, device: torch.device) -> TensorEdges:
        """Edges that are on the host are moved once."""
        if isinstance(edges, TensorEdges):
            return edges
        if device not in edges.copies:
            sources, targets = moved(edges.sources, device), moved(edges.targets, device)
            weights = torch.tensor(edges.weights, device=device)
            edges.copies[device] = TensorEdges(sources, targets, weights)
        return edges.copies[device]

    def scaled(self, factors: Any) -> Edges:
        return TensorEdges(self.sources, self.targets, (self.weights * factors).float())


def library(like: Indices) -> Any:
    """NumPy or PyTorch, for the functions that they spell alike."""
    return torch if isinstance(like, Tensor) else np


def moved(indices: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(indices.astype(np.int64)).to(device)


def numbers(count: int, like: Indices) -> Indices:
    return library(like).arange(count, device=like.device)


def repeated(indices: Indices, times: int) -> Indices:
    is_tensor = isinstance(indices, Tensor)
    return indices.repeat_interleave(times) if is_tensor else indices.repeat(times)


def pieces(indices: Indices, parts: Sequence[Indices]) -> list[Indices]:
    """Cut into pieces as long as `parts`."""
    return [indices[start:stop] for start, stop in pairwise(accumulate(map(len, parts), initial=0))]


def between(sources: Indices, targets: Indices, weights: Any = 1) -> Edges:
    if not isinstance(sources, Tensor):
        return Edges.between(sources, targets, weights)
    return TensorEdges(sources, targets, torch.ones_like(sources, dtype=torch.float32) * weights)


def joined(parts: Sequence[Edges]) -> Edges:
    on_device = [part for part in parts if isinstance(part, TensorEdges)]
    if not on_device:
        return Edges.joined(parts)
    own = (TensorEdges.of(part, on_device[0].sources.device) for part in parts)
    columns = zip(*((part.sources, part.targets, part.weights) for part in own), strict=True)
    return TensorEdges(*map(torch.cat, columns))


def generator(rng: np.random.Generator, device: torch.device) -> torch.Generator | None:
    if device.type == "meta":  # It holds no values.
        return None
    return torch.Generator(device).manual_seed(int(rng.integers(2**62)))


def integers(
    rng: np.random.Generator, limit: int, shape: tuple[int, ...], like: Indices
) -> Indices:
    if not isinstance(like, Tensor):
        return rng.integers(limit, size=shape)
    return torch.randint(limit, shape, generator=generator(rng, like.device), device=like.device)
