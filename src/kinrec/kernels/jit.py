"""The one decorator that compiles kernels."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

# Kernels index with unsigned numbers where they can, which spares a check for negative ones.
Index = int | np.unsignedinteger[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets them vectorise; infinities keep their meaning. No kernel
# is ever given a NaN.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "fastmath": {"reassoc", "contract", "nnan", "nsz", "arcp"},
    "error_model": "numpy",
    "_nrt": False,  # Kernels allocate nothing, so they need not count references to arrays.
}

_SOURCES_DIGEST = zlib.crc32(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
)


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and cache the result on disk where that is possible."""
    # Numba's cache misses edits to callees in other files, but it is keyed by this name.
    function.__qualname__ += f"_{_SOURCES_DIGEST:08x}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as a part of them."""
    # Unlike `njit`, this does not compile again for each constant that is passed.
    return cast(Function, register_jitable(**_OPTIONS)(function))
