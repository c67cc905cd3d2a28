"""Sums, dot products and softmax along a list of edges, with dropout fused in.

Sums and dot products are each other's gradients, so these serve forward and backward alike, and
nothing of size edges x width is ever stored.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kinrec.kernels.jit import kernel
from kinrec.kernels.prefetch import prefetch

# Rows are dealt to shards in runs of 2 ** this, which keeps two threads off one cache line.
_RUN_BITS = 5
_AHEAD = 6


class Masks(NamedTuple):
    """Dropout masks as windows on one short random stream: mask n is `stream[starts[n]:]`.

    The stream holds 0 and 1 / (1 - rate). With no starts, nothing is dropped.
    """

    stream: np.ndarray
    starts: np.ndarray


@kernel
def sum_along_edges(
    vectors: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    masks: Masks,
    base: np.ndarray,
    shard: int,
    num_shards: int,
    hits: np.ndarray,
    sums: np.ndarray,
) -> None:
    """sums[t] = base[t] + the sum of weight * mask * vectors[s] over edges s -> t.

    Only one shard's rows are written, each in the order of the edges, so the result does not
    depend on `num_shards`, a power of two. `base` may have no rows; `hits` is scratch space.
    """
    width = sums.shape[1]
    for row in range(len(sums)):
        if (row >> _RUN_BITS) & (num_shards - 1) == shard:
            if len(base):
                for column in range(width):
                    sums[row, column] = base[row, column]
            else:
                for column in range(width):
                    sums[row, column] = 0
    for first in range(0, len(targets), len(hits)):
        num_hits = 0
        for edge in range(np.uint64(first), np.uint64(min(first + len(hits), len(targets)))):
            hits[np.uint64(num_hits)] = edge
            num_hits += (np.int64(targets[edge]) >> _RUN_BITS) & (num_shards - 1) == shard
        for hit in range(num_hits):
            ahead = hits[np.uint64(min(hit + _AHEAD, num_hits - 1))]
            prefetch(vectors, sources[ahead], sources[ahead] + 1)
            prefetch(sums, targets[ahead], targets[ahead] + 1)
            edge = hits[hit]
            source, target, weight = sources[edge], targets[edge], weights[edge]
            if len(masks.starts):
                start = np.uint64(masks.starts[edge])
                for column in range(width):
                    mask = masks.stream[start + np.uint64(column)]
                    sums[target, column] += weight * mask * vectors[source, column]
            else:
                for column in range(width):
                    sums[target, column] += weight * vectors[source, column]


@kernel
def dot_along_edges(
    source_vectors: np.ndarray,
    target_vectors: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    masks: Masks,
    first: int,
    stop: int,
    dots: np.ndarray,
) -> None:
    """For edges `first` to `stop`, the dot product of the masked source with the target."""
    for edge in range(np.uint64(first), np.uint64(stop)):
        ahead = sources[np.uint64(min(int(np.int64(edge)) + _AHEAD, stop - 1))]
        prefetch(source_vectors, ahead, ahead + 1)
        source, target, total = sources[edge], targets[edge], np.float32(0)
        if len(masks.starts):
            start = np.uint64(masks.starts[edge])
            for column in range(source_vectors.shape[1]):
                mask = masks.stream[start + np.uint64(column)]
                total += mask * source_vectors[source, column] * target_vectors[target, column]
        else:
            for column in range(source_vectors.shape[1]):
                total += source_vectors[source, column] * target_vectors[target, column]
        dots[edge] = total


@kernel
def softmax_along_edges(
    logits: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    work: np.ndarray,
    shares: np.ndarray,
) -> None:
    """weight * exp(logit) over its sum at the edge's target. `work` is (2, targets)."""
    for row in range(work.shape[1]):
        work[0, row], work[1, row] = -np.inf, 1e-30
    for edge in range(len(logits)):
        if weights[edge] > 0:
            work[0, targets[edge]] = max(work[0, targets[edge]], logits[edge])
    for edge in range(len(logits)):
        excess = min(logits[edge] - work[0, targets[edge]], np.float32(0))
        shares[edge] = weights[edge] * np.exp(excess)
        work[1, targets[edge]] += shares[edge]
    for edge in range(len(logits)):
        shares[edge] /= work[1, targets[edge]]


@kernel
def softmax_gradient(
    shares: np.ndarray,
    by_share: np.ndarray,
    targets: np.ndarray,
    means: np.ndarray,
    by_logit: np.ndarray,
) -> None:
    """`means` holds a zero for each target."""
    for edge in range(len(shares)):
        means[targets[edge]] += shares[edge] * by_share[edge]
    for edge in range(len(shares)):
        by_logit[edge] = shares[edge] * (by_share[edge] - means[targets[edge]])
