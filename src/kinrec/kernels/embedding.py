"""The passes over whole matrices that a step of the embedding's training is made of."""

from __future__ import annotations

import numpy as np

from kinrec.kernels.als import add_row, dot
from kinrec.kernels.jit import kernel
from kinrec.kernels.prefetch import prefetch

_AHEAD = 6
_MOMENTUM, _SMOOTHING = 0.8, 0.99


@kernel
def add_product(
    offsets: np.ndarray,
    entries: np.ndarray,
    weights: np.ndarray,
    vectors: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums` these rows of a sparse matrix times `vectors`."""
    for row in range(len(sums)):
        total = sums[row]
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            ahead = entries[min(int(np.int64(entry)) + _AHEAD, len(entries) - 1)]
            prefetch(vectors, ahead, ahead + 1)
            add_row(vectors, entries[entry], weights[entry], total)


@kernel
def normalise(vectors: np.ndarray, norms: np.ndarray) -> None:
    for row in range(len(vectors)):
        norms[row] = np.sqrt(dot(vectors, row, vectors[row]) + np.float32(1e-12))
        for axis in range(vectors.shape[1]):
            vectors[row, axis] /= norms[row]


@kernel
def back_through_norms(units: np.ndarray, norms: np.ndarray, gradients: np.ndarray) -> None:
    """Turn gradients by unit vectors into gradients by the vectors before `normalise`."""
    for row in range(len(units)):
        along = dot(units, row, gradients[row])
        for axis in range(units.shape[1]):
            gradients[row, axis] = (gradients[row, axis] - along * units[row, axis]) / norms[row]


@kernel
def adam_step(
    number: int,
    rate: float,
    decay: float,
    gradients: np.ndarray,
    velocities: np.ndarray,
    energies: np.ndarray,
    parameters: np.ndarray,
) -> None:
    """AdamW's step of this number, from 1."""
    pace = np.float32(rate * np.sqrt(1 - _SMOOTHING**number) / (1 - _MOMENTUM**number))
    kept, fresh, new = (
        np.float32(1 - rate * decay),
        np.float32(1 - _MOMENTUM),
        np.float32(1 - _SMOOTHING),
    )
    for row in range(len(parameters)):
        for axis in range(parameters.shape[1]):
            gradient = gradients[row, axis]
            velocity = velocities[row, axis] + fresh * (gradient - velocities[row, axis])
            energy = energies[row, axis] + new * (gradient * gradient - energies[row, axis])
            move = pace * velocity / (np.sqrt(energy) + np.float32(1e-10))
            parameters[row, axis] = kept * parameters[row, axis] - move
            velocities[row, axis], energies[row, axis] = velocity, energy
