"""The runs behind Tasks 1 to 9 of the collaborative filtering lab (Kanatsoulis et al. 2023)."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from kinrec import lab
from kinrec.data.log import Log
from kinrec.datasets import movielens
from kinrec.neural.devices import checked_device, seeded
from kinrec.reproduce.lab_report import CODINGS, Outcome, Plan, Study, write_report
from kinrec.runtime.run import Run
from kinrec.runtime.threads import use_threads
from kinrec.tables.plots import check_plot

# Each model's features after the input, and whether it has a ReLU.
_MODELS = {
    "linear filter": ([64], False),
    "GNN, 1 layer": ([64], True),
    "GNN, 2 layers": ([64, 32], True),
}


def reproduce_lab(
    data: Path | None, output: Path, device: str, threads: int | None, say: Callable[[str], None]
) -> Path:
    """Run the lab on MovieLens-100k, from a folder or downloaded, and write the report."""
    checked_device(Run(device=device).device)
    output.mkdir(parents=True, exist_ok=True)
    check_plot(output / "graph.png")
    with use_threads(threads):
        return write_report(run_lab(movielens("100k", data), Plan(), device, say), output)


def run_lab(log: Log, plan: Plan, device: str, say: Callable[[str], None]) -> Study:
    prepare = partial(lab.prepare, log, plan.target)
    outcomes: dict[tuple[str, str], list[Outcome]] = {}
    smallest = []
    for seed in range(plan.splits):
        for coding in CODINGS:
            say(f"Split {seed + 1} of {plan.splits}, {coding} coding")
            graphs = [prepare(min_ratings=n, coding=coding, seed=seed) for n in plan.min_ratings]
            for name in _MODELS:
                outcome = _outcome(name, graphs, plan, seed, device)
                outcomes.setdefault((name, coding), []).append(outcome)
        smallest.append(graphs[0])
    epochs, batch = plan.swept_epochs, plan.swept_batch
    sweep = partial(lab.sweep, smallest, plan.swept_taps, device=device, epochs=epochs, batch=batch)
    say("Sweeping the filter's taps")
    filters = sweep([1], activation=None)
    say("Sweeping the GNN's taps and layers")
    return Study(plan, smallest, outcomes, filters, sweep(plan.swept_layers))


def _outcome(name: str, graphs: list[lab.Problem], plan: Plan, seed: int, device: str) -> Outcome:
    (features, has_relu), problem = _MODELS[name], graphs[0]
    sizes = [plan.taps] * len(features), [problem.features, *features]
    with seeded(seed):
        model = (lab.GNN(*sizes) if has_relu else lab.GNN(*sizes, activation=None)).to(device)
    training = lab.train(model, problem, epochs=plan.epochs, seed=seed)
    return Outcome(
        training,
        lab.equivariance(model, problem, seed=seed),
        lab.stability(model, problem, plan.changed_edges, draws=2, seed=seed),
        lab.transfer(model, graphs),
    )
