"""Graph filters and GNNs that predict ratings, in parts to study and to build on."""

# ruff: noqa: E402
from kinrec.runtime.run import optional_package

optional_package("torch", "kinrec.lab")

from kinrec.graphs.correlation import correlation_graph
from kinrec.lab.problem import Problem, Samples, prepare
from kinrec.lab.properties import equivariance, perturbed, stability, transfer
from kinrec.lab.training import Training, predict, rmse, sweep, train
from kinrec.neural.filters import GNN, GraphFilter, graph_filter, masked_squared_loss
from kinrec.tables.plots import plot_graph

__all__ = [
    "GNN",
    "GraphFilter",
    "Problem",
    "Samples",
    "Training",
    "correlation_graph",
    "equivariance",
    "graph_filter",
    "masked_squared_loss",
    "perturbed",
    "plot_graph",
    "predict",
    "prepare",
    "rmse",
    "stability",
    "sweep",
    "train",
    "transfer",
]
