"""Dense layers, run in blocks of rows on kinrec's thread pool.

PyTorch is held to one thread, because its idle workers spin and would starve the kernels. Blocks
also stay in the cache, and their size does not depend on the threads, so neither do results.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function

from kinrec.kernels.edges import Masks
from kinrec.neural.buffers import empty
from kinrec.neural.indices import Indices, generator, integers, moved
from kinrec.runtime.threads import SerialBlas, map_blocks, row_blocks

BLOCK_ROWS = 1024
NO_DROPOUT = Masks(np.empty(0, np.float32), np.empty(0, np.uint16))
_MASK_STARTS = 4096

# Takes the block, and each input's rows in it.
Layer = Callable[..., Tensor]


@contextmanager
def serial_torch() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with SerialBlas():
            yield
    finally:
        torch.set_num_threads(threads)


def is_fused(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32


def as_array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def draw_masks(
    rate: float, count: int, width: int, rng: np.random.Generator, like: Indices = None
) -> Masks:
    """Where `like` is a tensor, they are drawn on its device."""
    if rate == 0:
        return NO_DROPOUT
    if isinstance(like, Tensor):
        factors = kept_factors(rate, _MASK_STARTS + width, rng, like)
        return Masks(factors, integers(rng, _MASK_STARTS, (count,), like))
    stream = (rng.random(_MASK_STARTS + width) >= rate) / (1 - rate)
    return Masks(stream.astype(np.float32), rng.integers(_MASK_STARTS, size=count, dtype=np.uint16))


def kept_factors(rate: float, count: int, rng: np.random.Generator, like: Indices) -> Any:
    """Zeros at this rate, and otherwise what keeps the mean at 1."""
    if not isinstance(like, Tensor):
        return (rng.random(count, np.float32) >= rate) / np.float32(1 - rate)
    draws = torch.rand(count, generator=generator(rng, like.device), device=like.device)
    return (draws >= rate) / (1 - rate)


def dropped(vectors: Tensor, masks: Masks, rows: slice = slice(None)) -> Tensor:
    """`vectors` times the masks of these rows."""
    if not len(masks.starts):
        return vectors
    stream = torch.as_tensor(masks.stream, dtype=vectors.dtype, device=vectors.device)
    starts: Indices = masks.starts[rows]
    starts = starts if isinstance(starts, Tensor) else moved(starts, vectors.device)
    return vectors * stream.unfold(0, vectors.shape[1], 1).index_select(0, starts)


def tanh(vectors: Tensor) -> Tensor:
    return _Tanh.apply(vectors) if is_fused(vectors) else vectors.tanh()


def matmul(left: Tensor, right: Tensor) -> Tensor:
    return _Matmul.apply(left, right) if is_fused(left) else left @ right


def unit_rows(vectors: Tensor) -> Tensor:
    return vectors * (torch.linalg.vector_norm(vectors, dim=1, keepdim=True) + 1e-6).reciprocal()


def blocks_of(vectors: Tensor, cut: int = 0) -> list[slice]:
    """Blocks that suit the device, of which one starts at `cut`, such as the first item."""
    size = len(vectors)
    step = BLOCK_ROWS if is_fused(vectors) else max(size, 1)
    later = [slice(cut + block.start, cut + block.stop) for block in row_blocks(size - cut, step)]
    return row_blocks(cut, step) + later


def blockwise(
    layer: Layer,
    inputs: Sequence[Tensor],
    shared: Sequence[Tensor],
    width: int,
    blocks: list[slice] | None = None,
) -> Tensor:
    """Apply a layer to one block of rows at a time.

    Args:
        inputs: Tensors with the same number of rows.
        shared: Every other tensor that `layer` uses and that needs a gradient.
        width: The width of its result.
        blocks: Where the layer minds how the rows are cut.
    """
    blocks = blocks or blocks_of(inputs[0])
    if not is_fused(inputs[0]):
        return torch.cat([layer(rows, *(each[rows] for each in inputs)) for rows in blocks])
    job = layer, blocks, width, len(inputs), torch.is_grad_enabled()
    return _Blockwise.apply(job, *inputs, *shared)


class _Blockwise(Function):
    """Each block keeps a graph of its own, which its backward pass then runs on some thread."""

    @staticmethod
    def forward(
        ctx: Any, job: tuple[Layer, list[slice], int, int, bool], *tensors: Tensor
    ) -> Tensor:
        layer, blocks, width, num_inputs, learning = job
        inputs, ctx.shared = tensors[:num_inputs], tensors[num_inputs:]
        results = torch.from_numpy(empty(len(inputs[0]), width))

        def run(rows: slice) -> tuple[slice, list[Tensor], Tensor] | None:
            torch.get_num_threads()  # A new thread takes on the limit when it first asks.
            parts = [each.detach()[rows].requires_grad_(learning) for each in inputs]
            with torch.set_grad_enabled(learning):
                result = layer(rows, *parts)
            results.numpy()[rows] = result.detach().numpy()
            return (rows, parts, result) if learning else None

        ctx.graphs, ctx.shapes = list(map_blocks(run, blocks)), [each.shape for each in inputs]
        return results

    @staticmethod
    def backward(ctx: Any, by_result: Tensor) -> tuple[Tensor | None, ...]:
        by_input = [empty(*shape) for shape in ctx.shapes]

        def run(graph: tuple[slice, list[Tensor], Tensor]) -> Sequence[Tensor | None]:
            rows, parts, result = graph
            wanted = [*parts, *ctx.shared]
            found = torch.autograd.grad(result, wanted, by_result[rows], allow_unused=True)
            for whole, part in zip(by_input, found, strict=False):
                whole[rows] = 0 if part is None else part.numpy()
            return found[len(parts) :]

        by_shared = [torch.zeros_like(each) for each in ctx.shared]
        for found in map_blocks(run, ctx.graphs):
            for total, part in zip(by_shared, found, strict=True):
                if part is not None:
                    total += part
        ctx.graphs = None
        return None, *map(torch.from_numpy, by_input), *by_shared


# On some processors NumPy's tanh is ten times as fast as PyTorch's, and its product twice.
class _Tanh(Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> Tensor:
        result = torch.from_numpy(np.tanh(vectors.detach().numpy()))
        ctx.save_for_backward(result)
        return result

    @staticmethod
    def backward(ctx: Any, by_result: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(by_result, *ctx.saved_tensors)


class _Matmul(Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        return _product(left, right)

    @staticmethod
    def backward(ctx: Any, by_result: Tensor) -> tuple[Tensor, Tensor]:
        left, right = ctx.saved_tensors
        return _product(by_result, right.T), _product(left.T, by_result)


def _product(left: Tensor, right: Tensor) -> Tensor:
    with np.errstate(all="ignore"):  # The trainer reports a diverged loss, once.
        return torch.from_numpy(left.detach().numpy() @ right.detach().numpy())
