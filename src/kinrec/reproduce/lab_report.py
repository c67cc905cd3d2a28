"""The lab's results as Markdown and pictures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinrec.evaluation.rating_metrics import root_mean_square
from kinrec.lab import Problem, Training
from kinrec.lab.problem import Coding
from kinrec.lab.properties import equivariance_panel, stability_panel
from kinrec.lab.training import sweep_panel
from kinrec.reproduce.markdown import header, row, write_page
from kinrec.tables.plots import Panel, plot, plot_graph
from kinrec.tables.table import Table

CODINGS: tuple[Coding, ...] = "raw", "centred"


class Plan(NamedTuple):
    """The handout's settings, and the ranges of the experiments that it leaves open."""

    target: str = "258"
    min_ratings: tuple[int, ...] = 150, 50, 10
    splits: int = 5
    epochs: int = 40
    taps: int = 5
    swept_taps: tuple[int, ...] = 1, 2, 3, 5
    swept_layers: tuple[int, ...] = 1, 2, 3
    swept_epochs: int = 20
    swept_batch: int = 20
    changed_edges: tuple[int, ...] = 0, 2, 20, 200, 2000


class Outcome(NamedTuple):
    """One model on one split."""

    training: Training
    equivariance: Table
    stability: Table
    transfer: Table


@dataclass(frozen=True, eq=False)
class Study:
    """For each model and coding an outcome on every split, and the two sweeps."""

    plan: Plan
    problems: list[Problem]
    outcomes: dict[tuple[str, str], list[Outcome]]
    filter_sweep: Table
    gnn_sweep: Table


def write_report(study: Study, folder: Path) -> Path:
    def figure(name: str, panels: Sequence[Panel]) -> list[str]:
        plot(panels, folder / f"{name}.png")
        return ["", f"![{name}]({name}.png)"]

    def panels(coding: str, draw: Callable[[list[Outcome], str], Panel]) -> list[Panel]:
        runs = study.outcomes.items()
        return [draw(each, ", ".join(label)) for label, each in runs if label[1] == coding]

    plan, first = study.plan, study.problems[0]
    plot_graph(first.shift, folder / "graph.png")
    sweeps = {"Linear filter": study.filter_sweep, "GNN": study.gnn_sweep}
    sections = {
        "Task 1: the graph": [
            "The first split's, with items in order of id as text.",
            "",
            "![graph](graph.png)",
        ],
        "Tasks 2 to 6: training and test error": [
            "The gain is the baseline's RMSE less the model's, ± its standard error over splits.",
            "",
            *_errors(study),
            *(line for each in CODINGS for line in figure(f"loss-{each}", panels(each, _curves))),
        ],
        "Tasks 4 and 6: taps and layers": [
            "Test RMSE with the centred coding and 16 features in each layer, after"
            f" {plan.swept_epochs} epochs in batches of {plan.swept_batch}.",
            "",
            *_sweeps(sweeps, plan),
            *figure("sweeps", [sweep_panel(table, title) for title, table in sweeps.items()]),
        ],
        "Task 7: permutation equivariance": [
            *_by_model(study, ["RMSE", "RMSE, relabelled", "Largest difference"], _relabelled),
            *figure("equivariance", panels("centred", _equivariance)),
        ],
        "Task 8: stability": [
            f"Test RMSE with edges added (+) or removed (-), of {first.shift.nnz:,}.",
            "",
            *_by_model(
                study,
                [f"{sign}{count:,}" for sign in "+-" for count in plan.changed_edges],
                lambda runs: _figures(_mean(each.stability for each in runs)["rmse"]),
            ),
            *figure("stability", panels("centred", _stability)),
        ],
        "Task 9: transfer": [
            "Test RMSE on larger graphs, without further training.",
            "",
            *_by_model(
                study,
                [
                    f"{size:,} nodes"
                    for size in next(iter(study.outcomes.values()))[0].transfer["nodes"]
                ],
                lambda runs: _figures(_mean(each.transfer for each in runs)["rmse"]),
            ),
            *figure("transfer", [_transfer(study, coding) for coding in CODINGS]),
        ],
    }
    sizes = [len(problem.test) for problem in study.problems]
    opening = [
        "# The collaborative filtering lab, reproduced",
        "",
        f"Written by `kinrec reproduce lab`. Models predict item {plan.target} on a graph of the"
        f" {len(first.items):,} items with {plan.min_ratings[0]} or more ratings. They have"
        f" {plan.taps} taps a layer and train for {plan.epochs} epochs. Figures are means over"
        f" {plan.splits} random 90/10 splits of the users, with {min(sizes)} to {max(sizes)} test"
        " ratings each.",
    ]
    return write_page(folder, opening, sections)


def _errors(study: Study) -> list[str]:
    baselines = np.array([problem.baseline for problem in study.problems])

    def cells(runs: list[Outcome]) -> list[str]:
        errors = np.array([each.training.rmse for each in runs])
        gains = baselines - errors
        trained = np.mean([each.training.losses[-1] ** 0.5 for each in runs])
        gain = f"{gains.mean():+.3f} ± {gains.std(ddof=1) / len(gains) ** 0.5:.3f}"
        return [*_figures([trained, errors.mean()]), gain]

    table = _by_model(study, ["Training RMSE", "Test RMSE", "Gain"], cells)
    return [*table, row("baseline: the item's mean", "", "", f"{baselines.mean():.3f}", "")]


def _sweeps(sweeps: dict[str, Table], plan: Plan) -> list[str]:
    lines = header("Model", "Layers", *(f"K = {taps}" for taps in plan.swept_taps))
    for title, table in sweeps.items():
        for layers in dict.fromkeys(table["layers"]):
            errors = [each["rmse"] for each in table if each["layers"] == layers]
            lines.append(row(title, str(layers), *_figures(errors)))
    return lines


def _relabelled(runs: list[Outcome]) -> list[str]:
    tables = [each.equivariance for each in runs]
    errors = (
        np.mean([root_mean_square(np.subtract(each[name], each["rating"])) for each in tables])
        for name in ("predicted", "relabelled")
    )
    largest = max(max(each["difference"]) for each in tables)
    return [*(f"{error:.6f}" for error in errors), f"{largest:.0e}"]


def _curves(runs: list[Outcome], title: str) -> Panel:
    losses, tested = np.mean([(r.training.losses, r.training.test_losses) for r in runs], axis=0)
    return Training(losses.tolist(), tested.tolist()).panel(title)


def _equivariance(runs: list[Outcome], title: str) -> Panel:
    return equivariance_panel(Table.joined([each.equivariance for each in runs]), title)


def _stability(runs: list[Outcome], title: str) -> Panel:
    return stability_panel(_mean(each.stability for each in runs), title)


def _transfer(study: Study, coding: str) -> Panel:
    lines = {}
    for (name, coded), runs in study.outcomes.items():
        table = _mean(each.transfer for each in runs)
        if coded == coding:
            lines[name] = table["nodes"], table["rmse"]
    lines["item's mean"] = table["nodes"], table["baseline"]
    return Panel(f"{coding} coding", "Nodes", "Test RMSE", lines)


def _by_model(
    study: Study, names: list[str], cells: Callable[[list[Outcome]], list[str]]
) -> list[str]:
    runs = study.outcomes.items()
    return [
        *header("Model", "Coding", *names),
        *(row(*label, *cells(each)) for label, each in runs),
    ]


def _mean(tables: Iterable[Table]) -> Table:
    """The mean of each column of fractions, over tables whose other columns are the same."""
    listed = list(tables)
    return Table(
        {
            name: np.mean([each[name] for each in listed], axis=0)
            if isinstance(column[0], float)
            else column
            for name, column in listed[0].columns.items()
        }
    )


def _figures(errors: Iterable[float]) -> list[str]:
    return [f"{error:.3f}" for error in errors]
