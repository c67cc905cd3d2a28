"""Objects that are their fields and nothing more."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Stored:
    """A dataclass of read-only arrays. Whatever it caches is left behind when it is copied.

    Numba compiles anew for read-only arrays, so fitted ones are made like memory-mapped ones.
    """

    def __post_init__(self) -> None:
        frozen(self._values())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._values()

    def _values(self) -> tuple[Any, ...]:
        return tuple(getattr(self, each.name) for each in fields(self))


def frozen(value: Value) -> Value:
    """Make an array read-only, or those in a tuple."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif isinstance(value, tuple):
        for part in value:
            frozen(part)
    return value
