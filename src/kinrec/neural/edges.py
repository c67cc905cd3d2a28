"""Differentiable operations along edges, which every graph layer and loss is written in.

Float32 tensors on the CPU go through the fused kernels. Any other tensor goes through the plain
PyTorch twin beside each, which is both the GPU's path and the kernels' oracle.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function

from kinrec.graphs.bipartite import Edges
from kinrec.kernels import edges as kernels
from kinrec.kernels.edges import Masks
from kinrec.neural.buffers import empty
from kinrec.neural.dense import NO_DROPOUT, as_array, dropped, is_fused
from kinrec.neural.indices import Indices, TensorEdges
from kinrec.runtime.threads import row_blocks, run_blocks, thread_count

# Each shard scans the whole list for its edges, so more than this gain nothing.
_MAX_SHARDS = 8
_MIN_SHARD_WORK = 200_000
_NO_BASE = np.empty((0, 0), np.float32)


def edge_sums(
    vectors: Tensor,
    edges: Edges,
    num_targets: int,
    weights: Tensor | None = None,
    masks: Masks = NO_DROPOUT,
) -> Tensor:
    """For each target, the weighted sum of its sources. `weights` replace the edges' own."""
    if is_fused(vectors):
        return _EdgeSums.apply(vectors, weights, edges, num_targets, masks)
    sources, targets, own_weights = _tensors(edges, vectors)
    terms = (
        dropped(vectors[sources], masks) * (own_weights if weights is None else weights)[:, None]
    )
    return vectors.new_zeros(num_targets, vectors.shape[1]).index_add(0, targets, terms)


def edge_dots(
    source_vectors: Tensor, target_vectors: Tensor, edges: Edges, masks: Masks = NO_DROPOUT
) -> Tensor:
    """For each edge, the dot product of its ends."""
    if is_fused(source_vectors):
        others = None if target_vectors is source_vectors else target_vectors
        return _EdgeDots.apply(source_vectors, others, edges, masks)
    sources, targets, _ = _tensors(edges, source_vectors)
    return (dropped(source_vectors[sources], masks) * target_vectors[targets]).sum(1)


def edge_softmax(logits: Tensor, edges: Edges, num_targets: int) -> Tensor:
    """Softmax over each target's edges, where an edge counts as often as its weight says."""
    if is_fused(logits):
        return _EdgeSoftmax.apply(logits, edges, num_targets)
    _, targets, weights = _tensors(edges, logits)
    counted = logits.detach().masked_fill(weights == 0, -torch.inf)
    tops = logits.new_full([num_targets], -torch.inf).scatter_reduce(0, targets, counted, "amax")
    shares = weights * (logits - tops[targets]).clamp(max=0).exp()
    return shares / logits.new_full([num_targets], 1e-30).index_add(0, targets, shares)[targets]


def gather(vectors: Tensor, rows: Indices) -> Tensor:
    """`vectors[rows]`."""
    if isinstance(rows, Tensor):
        return vectors[rows]
    return edge_sums(vectors, Edges.between(rows, np.arange(len(rows))), len(rows))


def power_series(vectors: Tensor, edges: Edges, degree: int) -> Tensor:
    """(I + A + ... + A^degree) vectors, for the symmetric matrix A that `edges` list."""
    if is_fused(vectors):
        return _PowerSeries.apply(vectors, edges, degree)
    sums = vectors
    for _ in range(degree):
        sums = vectors + edge_sums(sums, edges, len(vectors))
    return sums


def _tensors(edges: Edges, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    own = TensorEdges.of(edges, like.device)
    return own.sources, own.targets, own.weights.to(like.dtype)


def _num_shards(work: int) -> int:
    return 1 << int(np.log2(max(min(thread_count(), _MAX_SHARDS, work // _MIN_SHARD_WORK), 1)))


def _sums(
    vectors: Tensor,
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    num_targets: int,
    masks: Masks = NO_DROPOUT,
    base: np.ndarray = _NO_BASE,
) -> Tensor:
    array, sums = as_array(vectors), empty(num_targets, vectors.shape[1])
    num_shards = _num_shards(len(sources) * vectors.shape[1])

    def sum_shard(shard: int) -> None:
        hits = np.empty(1024, np.uint64)
        kernels.sum_along_edges(
            array, sources, targets, weights, masks, base, shard, num_shards, hits, sums
        )

    run_blocks(sum_shard, range(num_shards))
    return torch.from_numpy(sums)


def _dots(source_vectors: Tensor, target_vectors: Tensor, edges: Edges, masks: Masks) -> Tensor:
    arrays, dots = (as_array(source_vectors), as_array(target_vectors)), empty(len(edges))
    size = len(edges) // _num_shards(len(edges) * source_vectors.shape[1]) + 1
    run_blocks(
        lambda block: kernels.dot_along_edges(
            *arrays, edges.sources, edges.targets, masks, block.start, block.stop, dots
        ),
        row_blocks(len(edges), size),
    )
    return torch.from_numpy(dots)


class _EdgeSums(Function):
    @staticmethod
    def forward(
        ctx: Any, vectors: Tensor, weights: Tensor | None, edges: Edges, size: int, masks: Masks
    ) -> Tensor:
        ctx.save_for_backward(vectors)
        ctx.edges, ctx.masks = edges, masks
        ctx.weights = edges.weights if weights is None else as_array(weights)
        return _sums(vectors, edges.sources, edges.targets, ctx.weights, size, masks)

    @staticmethod
    def backward(ctx: Any, by_sum: Tensor) -> tuple[Tensor | None, ...]:
        (vectors,), edges, masks = ctx.saved_tensors, ctx.edges, ctx.masks
        by_vector = _sums(by_sum, edges.targets, edges.sources, ctx.weights, len(vectors), masks)
        by_weight = _dots(vectors, by_sum, edges, masks) if ctx.needs_input_grad[1] else None
        return by_vector, by_weight, None, None, None


class _EdgeDots(Function):
    @staticmethod
    def forward(
        ctx: Any, vectors: Tensor, others: Tensor | None, edges: Edges, masks: Masks
    ) -> Tensor:
        """Without `others` both ends index `vectors`, whose gradient is then summed in one go."""
        ctx.save_for_backward(vectors, others)
        ctx.edges, ctx.masks = edges, masks
        return _dots(vectors, vectors if others is None else others, edges, masks)

    @staticmethod
    def backward(ctx: Any, by_dot: Tensor) -> tuple[Tensor | None, ...]:
        (vectors, others), masks, weights = ctx.saved_tensors, ctx.masks, as_array(by_dot)
        ends = ctx.edges.sources, ctx.edges.targets
        if others is None:
            masks = Masks(masks.stream, np.tile(masks.starts, 2))
            both = np.concatenate(ends), np.concatenate(ends[::-1])
            return _sums(vectors, *both, np.tile(weights, 2), len(vectors), masks), None, None, None
        by_source = _sums(others, ends[1], ends[0], weights, len(vectors), masks)
        return by_source, _sums(vectors, *ends, weights, len(others), masks), None, None


class _EdgeSoftmax(Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, edges: Edges, size: int) -> Tensor:
        shares, work = empty(len(edges)), empty(2, size)
        kernels.softmax_along_edges(as_array(logits), edges.targets, edges.weights, work, shares)
        ctx.shares, ctx.targets, ctx.size = shares, edges.targets, size
        return torch.from_numpy(shares)

    @staticmethod
    def backward(ctx: Any, by_share: Tensor) -> tuple[Tensor | None, ...]:
        by_logit, means = empty(len(by_share)), np.zeros(ctx.size, np.float32)
        kernels.softmax_gradient(ctx.shares, as_array(by_share), ctx.targets, means, by_logit)
        return torch.from_numpy(by_logit), None, None


class _PowerSeries(Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor, edges: Edges, degree: int) -> Tensor:
        ctx.edges, ctx.degree = edges, degree
        sums, base = vectors.detach(), as_array(vectors)
        for _ in range(degree):
            sums = _sums(sums, edges.sources, edges.targets, edges.weights, len(base), base=base)
        return sums

    @staticmethod
    def backward(ctx: Any, by_sum: Tensor) -> tuple[Tensor | None, ...]:
        # The operator is symmetric, so it is its own transpose.
        return _PowerSeries.apply(by_sum, ctx.edges, ctx.degree), None, None
