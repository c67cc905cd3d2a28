"""Asking for memory ahead of its use. Scoring one user mostly waits for scattered rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kinrec.kernels.jit import Index, step

_CACHE_LINE = 64


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, flag = cgutils.voidptr_t, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into the second-level cache, as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(2), flag(1)])
        return context.get_dummy_value()

    return types.void(types.uintp), generate


@step
def prefetch(array: np.ndarray, start: Index, stop: Index) -> None:
    """Start loading `array[start:stop]`. It is a hint: an address out of range does no harm."""
    base = np.int64(array.ctypes.data)
    first = base + np.int64(start) * array.strides[0]
    last = base + np.int64(stop) * array.strides[0]
    for address in range(first & -_CACHE_LINE, last, _CACHE_LINE):
        _prefetch(np.uintp(address))
