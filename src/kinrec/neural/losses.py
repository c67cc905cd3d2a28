"""The loss of one batch, as a mean over its positives."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

from kinrec.graphs.bipartite import Edges
from kinrec.neural.batches import Batch
from kinrec.neural.dense import blockwise, matmul, unit_rows
from kinrec.neural.edges import edge_dots, gather
from kinrec.neural.encoders.base import Encoder
from kinrec.neural.indices import Indices, between, joined, library, numbers, repeated
from kinrec.neural.schedule import Schedule
from kinrec.runtime.threads import row_blocks


def batch_loss(encoder: Encoder, batch: Batch, schedule: Schedule) -> Tensor:
    vectors = encoder(batch.nodes, batch.sample)
    penalties, arrays = _penalties(batch, schedule), library(batch.nodes)
    if batch.negatives.ndim == 1:
        total = _shared_softmax(vectors, batch, schedule) + _summed(vectors, penalties)
    else:
        items = arrays.column_stack([batch.items, batch.negatives])
        pairs = between(items.ravel(), repeated(batch.users, items.shape[1]))
        if encoder.scores_by_dot_product:  # One pass over the vectors then serves both.
            dots = edge_dots(vectors, vectors, joined([pairs, penalties]))
            scores, terms = dots.split([len(pairs), len(penalties)])
            total = _weighted(terms, penalties)
        else:
            scores, total = encoder.pair_scores(vectors, pairs), _summed(vectors, penalties)
        total = total + _LOSSES[schedule.loss](scores.view(items.shape) / schedule.temperature)
    if schedule.smoothing:
        positives = arrays.concatenate([batch.users, batch.items])
        ends = batch.nodes[positives], batch.nodes[batch.partners]
        total = total + _summed(encoder.embeddings, _squared_distances(*ends, schedule.smoothing))
    return total / len(batch.users)


# Each takes a row for each positive: its score, and then those of its negatives.
_LOSSES = {
    "bpr": lambda scores: softplus(scores[:, 1:] - scores[:, :1]).sum(),
    "softmax": lambda scores: -scores.log_softmax(1)[:, 0].sum(),
    "logistic": lambda scores: softplus(-scores[:, 0]).sum() + softplus(scores[:, 1:]).sum(),
}


def _shared_softmax(vectors: Tensor, batch: Batch, schedule: Schedule) -> Tensor:
    """On cosines. Each user brings one negative, and users share theirs within a block.

    The negatives' sum is the same for all of a user's positives, so it is taken once.
    """
    units = blockwise(lambda _, rows: unit_rows(rows), [vectors], [], vectors.shape[1])
    size, temperature = len(batch.negatives), schedule.temperature

    def log_sums(rows: slice, users: Tensor, negatives: Tensor) -> Tensor:
        logits = matmul(users / temperature, negatives.T)
        return logits[:, :1] - logits.log_softmax(1)[:, :1]

    blocks = row_blocks(size, math.ceil(size / math.ceil(size / schedule.negatives)))
    # Users come first among the nodes.
    inputs = [gather(units, numbers(size, batch.nodes)), gather(units, batch.negatives)]
    rivals = gather(blockwise(log_sums, inputs, [], 1, blocks), batch.users)[:, 0]
    positives = edge_dots(units, units, between(batch.items, batch.users)) / temperature
    return softplus(rivals - positives).sum()


def _penalties(batch: Batch, schedule: Schedule) -> Edges:
    """L2 and smoothing, as weights on dot products between the batch's vectors."""
    positives = library(batch.nodes).concatenate([batch.users, batch.items])
    counted = [positives, batch.negatives.ravel()] if schedule.l2 else [positives[:0]]
    lengths = _squared_lengths(counted, schedule.l2 / 2)
    if not schedule.smoothing:
        return lengths
    return joined([lengths, _squared_distances(positives, batch.partners, schedule.smoothing)])


def _squared_lengths(parts: list[Indices], weight: float) -> Edges:
    arrays = library(parts[0])
    counts = arrays.bincount(arrays.concatenate(parts))
    (nodes,) = arrays.where(counts)
    return between(nodes, nodes, weight * counts[nodes])


def _squared_distances(ones: Indices, others: Indices, weight: float) -> Edges:
    return joined([_squared_lengths([ones, others], weight), between(others, ones, -2 * weight)])


def _summed(vectors: Tensor, terms: Edges) -> Tensor:
    if not len(terms):
        return torch.zeros((), device=vectors.device)
    return _weighted(edge_dots(vectors, vectors, terms), terms)


def _weighted(dots: Tensor, terms: Edges) -> Tensor:
    return dots @ torch.as_tensor(terms.weights, dtype=dots.dtype, device=dots.device)
