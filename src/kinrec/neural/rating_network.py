"""Training the layers of `graph-filter` and `gnn`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kinrec.kernels.rated import Rated
from kinrec.neural.dense import as_array
from kinrec.neural.descent import Descent
from kinrec.neural.devices import checked_device, seeded
from kinrec.neural.filters import GraphFilter, as_shift
from kinrec.ratings.network import BLOCK_NODES, Diffuser, Layer, Network
from kinrec.runtime.run import Run

_BATCH = 512
# A small log gets smaller batches, so that an epoch still has this many steps.
_MIN_STEPS = 64


class Fold(NamedTuple):
    """Ratings to predict, and the graphs and the users' signals that were made without them.

    Attributes:
        inputs, residuals: The diffuser's output at each of `asked`, and what the biases leave.
    """

    diffuser: Diffuser
    rated: Rated
    asked: Rated
    inputs: np.ndarray
    residuals: np.ndarray

    @classmethod
    def of(cls, diffuser: Diffuser, rated: Rated, asked: Rated, keep_graphs: bool) -> Fold:
        users = np.flatnonzero(asked.counts)
        rated, asked = rated.take(users), asked.take(users)
        residuals = asked.values - diffuser.biases.rate(users, rated, asked)
        kept = diffuser if keep_graphs else diffuser._replace(shifts=())
        return cls(kept, rated, asked, diffuser.at(rated, asked), residuals)


def train_network(
    folds: Sequence[Fold], taps: Sequence[int], features: Sequence[int], descent: Descent, run: Run
) -> tuple[Network, list[float]]:
    """Fit layers with these taps, from the diffuser's inputs through `features` to one output."""
    inputs = np.concatenate([fold.inputs for fold in folds])
    means, scales = inputs.mean(axis=0), 1 / (inputs.std(axis=0) + np.float32(1e-3))
    with seeded(run.seed):
        filters = nn.ModuleList(map(GraphFilter, taps, [len(means), *features], [*features, 1]))
    filters.to(checked_device(run.device))
    network = Network(tuple(Layer(each.coefficients, each.bias) for each in filters))
    like, rng = network.layers[0].bias, np.random.default_rng(run.seed)
    for weights in network.layers[-1]:  # Training starts from the biases' predictions.
        nn.init.zeros_(weights)

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(like)

    examples = tensor((inputs - means) * scales)
    residuals = tensor(np.concatenate([fold.residuals for fold in folds]))

    def on_pairs(epoch: int) -> Iterator[Tensor]:
        order = torch.from_numpy(rng.permutation(len(examples))).to(like.device)
        for batch in order.split(_batch_size(len(order))):
            yield nn.functional.mse_loss(network(examples[batch]), residuals[batch])

    def on_whole_graph(epoch: int) -> Iterator[Tensor]:
        fold = folds[epoch % len(folds)]
        shift, num_users = as_shift(fold.diffuser.graph, like), fold.rated.num_rows
        size = min(_batch_size(num_users), max(BLOCK_NODES // len(shift), 1))
        wanted = fold.asked._replace(values=fold.residuals)
        for users in np.split(rng.permutation(num_users), range(size, num_users, size)):
            states = (fold.diffuser.everywhere(fold.rated.take(users)) - means) * scales
            asked = wanted.take(users)
            found = network(tensor(states), shift, (asked.entry_rows, asked.items.astype(int)))
            yield nn.functional.mse_loss(found, tensor(asked.values))

    curve = descent.run(filters.parameters(), on_whole_graph if network.reach else on_pairs)
    first, *later = (Layer(*(as_array(part.cpu()) for part in layer)) for layer in network.layers)
    # The first layer takes over the standardising of its inputs.
    coefficients = first.coefficients * scales[:, None]
    return Network((Layer(coefficients, first.bias - means @ coefficients[0]), *later)), curve


def _batch_size(count: int) -> int:
    return min(_BATCH, -(-count // _MIN_STEPS))
