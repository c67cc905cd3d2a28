"""How far each node's vector moves under each of a few drawn graphs, kept in bytes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from torch import Tensor

from kinrec.neural.encoders.base import Encoder
from kinrec.scoring.base import NUM_DRAWN
from kinrec.scoring.vectors import Shifts

_LARGEST_CODE = 127


def drawn_shifts(
    encoder: Encoder, served: np.ndarray, rescale: Callable[[Tensor, int], Tensor]
) -> Shifts | None:
    """`rescale` takes vectors and their first node, and gives them the lengths to be served at."""
    if (varying := encoder.varying_columns()) is None:
        return None
    # Where scores are averaged, several graphs' vectors lie end to end, and each part moves alike.
    repeats = served.shape[1] // len(varying)
    basis = np.tile(np.eye(len(varying), dtype=np.float32)[varying], repeats) / repeats**0.5
    codes = np.empty((len(served), NUM_DRAWN, 1, len(basis)), np.int8)
    scales = np.empty(codes.shape[:3], np.float32)
    for number in range(NUM_DRAWN):
        for nodes, vectors in encoder.encode_drawn(number):
            parts = served[nodes].reshape(len(vectors), repeats, -1)
            moves = rescale(vectors, nodes.start).cpu().numpy() - parts.sum(axis=1) / repeats**0.5
            moves = moves.compress(varying, axis=1)
            steps = np.abs(moves).max(axis=1) / _LARGEST_CODE + 1e-30
            codes[nodes, number, 0] = np.rint(moves / steps[:, None])
            scales[nodes, number, 0] = steps
    return Shifts(codes, scales, basis)
