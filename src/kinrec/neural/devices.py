"""Where a network's weights are made, and from which seed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from kinrec.errors import KinrecError


def checked_device(device: str) -> torch.device:
    chosen = torch.device(device)
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise KinrecError(
            f"PyTorch finds no GPU {device} here. Use --device cpu, or install its CUDA build."
        )
    return chosen


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the weights that are made inside, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
