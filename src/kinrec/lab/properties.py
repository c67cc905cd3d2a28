"""Equivariance, stability and transfer, measured on any trained model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array, csr_array
from torch import nn

from kinrec.errors import KinrecError
from kinrec.evaluation.rating_metrics import root_mean_square
from kinrec.lab.problem import Problem
from kinrec.lab.training import predict, rmse
from kinrec.tables.plots import Destination, Panel, plot_if_wanted
from kinrec.tables.table import Table


def equivariance(
    model: nn.Module, problem: Problem, *, seed: int = 0, plot: Destination = None
) -> Table:
    """Each test prediction, before and after the nodes are relabelled at random.

    For an equivariant model `difference` is rounding error.
    """
    order = np.random.default_rng(seed).permutation(len(problem.items))
    before, after = predict(model, problem), predict(model, problem.relabelled(order))
    columns = {"rating": problem.test.ratings, "predicted": before, "relabelled": after}
    table = Table({**columns, "difference": np.abs(after - before)})
    plot_if_wanted([equivariance_panel(table)], plot)
    return table


def equivariance_panel(table: Table, title: str = "") -> Panel:
    before, after = np.array(sorted(zip(table["predicted"], table["relabelled"], strict=True))).T
    lines = {f"largest difference {max(table['difference']):.0e}": (before, after)}
    return Panel(title, "Prediction", "Prediction after relabelling", lines, joined=False)


def perturbed(shift: csr_array, added: int = 0, removed: int = 0, seed: int = 0) -> csr_array:
    """The graph with random edges removed, and random new ones that take existing edges' weights.

    It is not scaled again, so every other edge stays as it is.
    """
    edges, size, rng = coo_array(shift), shift.shape[0], np.random.default_rng(seed)
    # Pairs are numbered row by row. Loops count as taken, so that none is added.
    taken = np.union1d(edges.row.astype(np.int64) * size + edges.col, np.arange(size) * (size + 1))
    free = size * size - len(taken) if edges.nnz else 0
    if not (0 <= added <= free and 0 <= removed <= edges.nnz):
        raise KinrecError(
            f"Cannot add {added:,} edges and remove {removed:,}: this graph allows up to {free:,}"
            f" and {edges.nnz:,}."
        )
    kept = rng.permutation(edges.nnz)[removed:]
    ranks = rng.choice(free, added, replace=False)
    new = ranks + np.searchsorted(taken - np.arange(len(taken)), ranks, side="right")
    weights = np.append(edges.data[kept], rng.choice(edges.data, added))
    ends = np.append(edges.row[kept], new // size), np.append(edges.col[kept], new % size)
    return csr_array((weights, ends), shape=shift.shape)


def stability(
    model: nn.Module,
    problem: Problem,
    edges: Sequence[int] = (0, 2, 10, 50),
    *,
    draws: int = 5,
    seed: int = 0,
    plot: Destination = None,
) -> Table:
    """The test RMSE with each number of edges added, and with as many removed.

    `moved` is the root mean square change of the predictions. Both are means over the draws.
    """
    before, ratings = predict(model, problem), problem.test.ratings
    changes = [(change, count) for change in ("added", "removed") for count in edges]
    figures = np.empty((len(changes), draws, 2))
    for row, (change, count) in enumerate(changes):
        for draw in range(draws):
            shift = perturbed(problem.shift, **{change: count}, seed=seed * draws + draw)
            after = predict(model, replace(problem, shift=shift))
            figures[row, draw] = root_mean_square(after - ratings), root_mean_square(after - before)
    errors, moved = figures.mean(axis=1).T
    names, counts = zip(*changes, strict=True)
    table = Table(
        {"change": list(names), "edges": np.array(counts), "rmse": errors, "moved": moved}
    )
    plot_if_wanted([stability_panel(table)], plot)
    return table


def stability_panel(table: Table, title: str = "") -> Panel:
    return Panel.of(table, title, ("edges", "Edges changed"), ("rmse", "Test RMSE"), "change")


def transfer(model: nn.Module, problems: Sequence[Problem], *, plot: Destination = None) -> Table:
    """The model's test RMSE on other graphs, without training, beside each one's baseline.

    Prepare them with the seed of the training problem, so that their test users are the same.
    """
    sizes = np.array([len(problem.items) for problem in problems])
    errors, baselines = np.array([(rmse(model, each), each.baseline) for each in problems]).T
    lines = {"model": (sizes, errors), "item's mean": (sizes, baselines)}
    plot_if_wanted([Panel("", "Nodes", "Test RMSE", lines)], plot)
    return Table({"nodes": sizes, "rmse": errors, "baseline": baselines})
