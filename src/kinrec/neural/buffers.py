"""Memory that each training step uses again, as a fresh large array faults on every page."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

_HEADROOM = 1.1
_ALIGNMENT = 64


class Buffers:
    """Steps ask for much the same arrays in the same order, so the nth gets the nth buffer."""

    def __init__(self) -> None:
        self._buffers: dict[int, np.ndarray] = {}
        self._next = 0

    @property
    def num_bytes(self) -> int:
        return sum(buffer.nbytes for buffer in self._buffers.values())

    @contextmanager
    def step(self) -> Iterator[None]:
        """Inside, `empty` hands out the memory that it handed out in the previous step."""
        self._next = 0
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def take(self, size: int) -> np.ndarray:
        self._next += 1
        if self._next not in self._buffers or len(self._buffers[self._next]) < size:
            self._buffers[self._next] = _aligned(int(size * _HEADROOM))
        return self._buffers[self._next][:size]


_current: ContextVar[Buffers | None] = ContextVar("buffers", default=None)


def empty(*shape: int) -> np.ndarray:
    buffers, size = _current.get(), math.prod(shape)
    return (_aligned(size) if buffers is None else buffers.take(size)).reshape(shape)


def _aligned(size: int) -> np.ndarray:
    memory = np.empty(size + _ALIGNMENT // 4, np.float32)
    return memory[-memory.ctypes.data % _ALIGNMENT // 4 :][:size]
