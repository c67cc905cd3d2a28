"""What each of the paper's three sampling techniques gains, with pinsage on Beauty."""

from argparse import Namespace
from statistics import median

import numpy as np

import kinrec
from benchmarks import datasets
from benchmarks.report import header, row, timed
from kinrec.data.interactions import Interactions
from kinrec.evaluation.holdout import holdouts
from kinrec.models.neural.fit import stop_early
from kinrec.runtime.run import Run
from kinrec.runtime.threads import use_threads

EPOCHS = 12
# A label, settings that differ from the default, and the number of threads.
VARIANTS = [
    ("Default", {}, None),
    ("Without uniqueness", {"unique": False}, None),
    ("Without sampling ahead", {"lookahead": False}, None),
    ("Without sampling ahead, one thread", {"lookahead": False}, 1),
    ("Whole neighbourhoods", {"fanouts": (0, 0)}, None),
]


def run(options: Namespace) -> None:
    header("Sampling", "A batch's edges", "Drawing them, ms", "An epoch, s", "Validation NDCG@20")
    holdout = next(holdouts(datasets.load(options.data, "beauty").train, seed=0))
    figures = {}
    for label, settings, threads in VARIANTS:
        model = kinrec.PinSage(epochs=EPOCHS, patience=EPOCHS, **settings)
        with use_threads(threads):
            costs = _costs(model, holdout.train, options.repeats)
            # Neither threads nor sampling ahead change the result.
            if (key := (model.unique, model.fanouts)) not in figures:
                figures[key] = max(stop_early(model, holdout, Run(), np.inf)[0].figures)
        row(label, *costs, f"{figures[key]:.4f}")


def _costs(model: kinrec.PinSage, train: Interactions, repeats: int) -> list[str]:
    trainer, rng = model.trainer(train, Run()), np.random.default_rng(0)
    trainer.run_epoch()
    graph, nodes = trainer.encoder.graph, next(trainer.batches.epoch(0)).nodes
    draws = [
        timed(lambda: graph.sample_hops(nodes, model.fanouts, model.unique, rng)) for _ in range(21)
    ]
    epoch = median(timed(trainer.run_epoch)[0] for _ in range(repeats))
    num_edges = sum(len(hop.edges) for hop in draws[0][1])
    return [f"{num_edges:,}", f"{1000 * median(draw[0] for draw in draws):.1f}", f"{epoch:.2f}"]
