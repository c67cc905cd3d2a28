"""The graph filter and the GNN as PyTorch modules. The graph is an argument of each call."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import torch
from scipy.sparse import csr_array, issparse
from torch import Tensor, nn

from kinrec.errors import KinrecError
from kinrec.graphs.filters import diffusion, filtered

# From this share of edges on, a dense product is the faster one.
_DENSE_SHARE = 0.02
_MAX_DENSE_NODES = 4096


def as_shift(shift: Any, like: Tensor) -> Tensor:
    """A SciPy, NumPy or PyTorch matrix as a tensor, with the type and device of `like`."""
    if not issparse(shift):
        return torch.as_tensor(shift).to(like)
    matrix = csr_array(shift, copy=True)
    matrix.sum_duplicates()
    size = max(matrix.shape)
    if size <= _MAX_DENSE_NODES and matrix.nnz >= _DENSE_SHARE * size**2:
        return torch.from_numpy(matrix.toarray()).to(like)
    offsets, columns, weights = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta".
        return torch.sparse_csr_tensor(offsets, columns, weights, matrix.shape).to(like)


def graph_filter(
    shift: Any,
    coefficients: Tensor,
    signals: Tensor,
    bias: Tensor | float = 0.0,
    nodes: Tensor | None = None,
) -> Tensor:
    """Z = Σ Sᵏ X Hₖ + B, over k from 0 to K - 1.

    Args:
        shift: S, (N, N), sparse or dense.
        coefficients: H, (K, F, G).
        signals: X, (N, F) or a batch (..., N, F).
        bias: B, (G,) or anything else that can be added to the result.
        nodes: One node for each signal of a batch (B, N, F), to compute Z there alone.

    Returns:
        (..., N, G), or (B, G) with `nodes`.
    """
    shift = as_shift(shift, signals)
    size = len(shift)
    expected = size, *coefficients.shape[1:-1]
    if shift.shape != (size, size) or len(expected) != 2 or signals.shape[-2:] != expected:
        raise KinrecError(
            f"A shift of {tuple(shift.shape)} and coefficients of {tuple(coefficients.shape)} do"
            f" not suit signals of {tuple(signals.shape)}. Give (nodes, nodes), (taps, inputs,"
            " outputs) and (..., nodes, inputs)."
        )
    if nodes is None:
        return filtered(shift, coefficients, signals, bias)
    # One row of each power of S is enough, and costs the same for any number of features.
    picks = signals.new_zeros(size, len(nodes)).scatter_(0, nodes[None], 1)
    rows = torch.stack(list(diffusion(shift.t(), picks, len(coefficients)))).permute(2, 0, 1)
    return (rows @ signals).flatten(1) @ coefficients.flatten(0, 1) + bias


def masked_squared_loss(predictions: Tensor, ratings: Tensor, nodes: Tensor) -> Tensor:
    """The mean squared error at one node of each predicted signal, (B, N) or (B, N, 1)."""
    return nn.functional.mse_loss(at_nodes(predictions, nodes), ratings.to(predictions))


def at_nodes(predictions: Tensor, nodes: Tensor) -> Tensor:
    if predictions.shape[:1] != nodes.shape or predictions.shape[2:] not in ((), (1,)):
        raise KinrecError(
            f"Predictions of {tuple(predictions.shape)} do not give one rating at every node for"
            f" {len(nodes)} samples. Give (samples, nodes) or (samples, nodes, 1)."
        )
    return predictions.flatten(1).gather(1, nodes[:, None])[:, 0]


class GraphFilter(nn.Module):
    """`graph_filter` with learned coefficients and bias."""

    def __init__(self, taps: int, inputs: int = 1, outputs: int = 1) -> None:
        super().__init__()
        if not all(isinstance(size, Integral) and size > 0 for size in (taps, inputs, outputs)):
            raise KinrecError(
                f"A filter cannot have {taps!r} taps from {inputs!r} to {outputs!r} features."
                " Give whole numbers from 1."
            )
        bound = (taps * inputs) ** -0.5
        self.coefficients = nn.Parameter(torch.empty(taps, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))

    def forward(self, signals: Tensor, shift: Any, nodes: Tensor | None = None) -> Tensor:
        return graph_filter(shift, self.coefficients, signals, self.bias, nodes)


class GNN(nn.Module):
    """Layers of a graph filter and a pointwise nonlinearity, then a linear readout at each node.

    Args:
        taps: K for each of the L layers.
        features: F for the input and then for each layer, L + 1 in all.
        activation: None leaves the network a linear filter.
        outputs: The readout's features. None leaves the readout out.
    """

    def __init__(
        self,
        taps: Sequence[int],
        features: Sequence[int],
        activation: Callable[[Tensor], Tensor] | None = torch.relu,
        outputs: int | None = 1,
    ) -> None:
        super().__init__()
        if not len(taps) or len(features) != len(taps) + 1:
            raise KinrecError(
                f"taps is {taps!r} and features is {features!r}. Give taps for each layer, and"
                " features for the input and each layer: such as [5, 5] and [1, 64, 32]."
            )
        self.layers = nn.ModuleList(map(GraphFilter, taps, features, features[1:]))
        self.activation = activation or nn.Identity()
        self.readout = nn.Identity() if outputs is None else nn.Linear(features[-1], outputs)

    def forward(self, signals: Tensor, shift: Any, nodes: Tensor | None = None) -> Tensor:
        """(..., N, outputs), or with a node for each of B signals (B, outputs) at those alone."""
        shift = as_shift(shift, signals)
        *earlier, last = self.layers
        for layer in earlier:
            signals = self.activation(layer(signals, shift))
        return self.readout(self.activation(last(signals, shift, nodes)))
