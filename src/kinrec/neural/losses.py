"""The loss of one batch, as a mean over its positives."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from kinrec.graphs.bipartite import Edges
from kinrec.neural.batches import Batch
from kinrec.neural.dense import blockwise, matmul, unit_rows
from kinrec.neural.edges import edge_dots, gather
from kinrec.neural.encoders.base import Encoder
from kinrec.neural.schedule import Schedule
from kinrec.runtime.threads import row_blocks


def batch_loss(encoder: Encoder, batch: Batch, schedule: Schedule) -> Tensor:
    vectors = encoder(batch.nodes, batch.sample)
    penalties = _penalties(batch, schedule)
    if batch.negatives.ndim == 1:
        total = _shared_softmax(vectors, batch, schedule) + _summed(vectors, penalties)
    else:
        items = np.column_stack([batch.items, batch.negatives])
        pairs = Edges.between(items.ravel(), np.repeat(batch.users, items.shape[1]))
        if encoder.scores_by_dot_product:  # One pass over the vectors then serves both.
            dots = edge_dots(vectors, vectors, Edges.joined([pairs, penalties]))
            scores, terms = dots.split([len(pairs), len(penalties)])
            total = terms @ terms.new_tensor(penalties.weights)
        else:
            scores, total = encoder.pair_scores(vectors, pairs), _summed(vectors, penalties)
        total = total + _LOSSES[schedule.loss](scores.view(items.shape) / schedule.temperature)
    if schedule.smoothing:
        ends = batch.nodes[np.concatenate([batch.users, batch.items])], batch.nodes[batch.partners]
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
    inputs = [gather(units, np.arange(size)), gather(units, batch.negatives)]
    rivals = gather(blockwise(log_sums, inputs, [], 1, blocks), batch.users)[:, 0]
    positives = edge_dots(units, units, Edges.between(batch.items, batch.users)) / temperature
    return softplus(rivals - positives).sum()


def _penalties(batch: Batch, schedule: Schedule) -> Edges:
    """L2 and smoothing, as weights on dot products between the batch's vectors."""
    positives = np.concatenate([batch.users, batch.items])
    counted = [positives, batch.negatives.ravel()] if schedule.l2 else [positives[:0]]
    counts = np.bincount(np.concatenate(counted))
    nodes = np.flatnonzero(counts)
    lengths = Edges.between(nodes, nodes, schedule.l2 / 2 * counts[nodes])
    if not schedule.smoothing:
        return lengths
    return Edges.joined(
        [lengths, _squared_distances(positives, batch.partners, schedule.smoothing)]
    )


def _squared_distances(ones: np.ndarray, others: np.ndarray, weight: float) -> Edges:
    counts = np.bincount(np.concatenate([ones, others]))
    nodes = np.flatnonzero(counts)
    squares = Edges.between(nodes, nodes, weight * counts[nodes])
    return Edges.joined([squares, Edges.between(others, ones, -2 * weight)])


def _summed(vectors: Tensor, terms: Edges) -> Tensor:
    if not len(terms):
        return torch.zeros((), device=vectors.device)
    return edge_dots(vectors, vectors, terms) @ vectors.new_tensor(terms.weights)
