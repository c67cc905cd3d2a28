"""The BGCF paper's tables as Markdown and its figures as pictures, ours beside the published."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinrec.data.split import Split
from kinrec.evaluation.analyses import gains_by_degree, wilcoxon
from kinrec.graphs.copying import DegreePreserving, GraphModel, NodeCopying
from kinrec.reproduce.markdown import header, row, write_page
from kinrec.reproduce.published import TABLE_1, TABLE_2, TABLE_3, TABLE_4, TITLES
from kinrec.reproduce.runs import K, Result
from kinrec.tables.plots import Panel, plot

_GRAPHS: dict[str, tuple[GraphModel, str]] = {
    "Degree-preserving": (DegreePreserving(), "degree"),
    "Copying, uniform donors": (NodeCopying(donors="uniform"), "uniform"),
    "Copying, Eq. 15": (NodeCopying(donors="jaccard"), "copying"),
    "Copying, ten nearest": (NodeCopying(donors="top"), "copying"),
}
_NUM_DRAWS = 10
_THRESHOLDS = 20, 22, 24, 26, 28, 30
_RIVALS = "bpr", "ngcf", "pinsage-lstm", "base, retuned"
_AS_PUBLISHED = "bgcf, retuned"
_PAIRS = [
    ("bgcf", "base"),
    ("bgcf, retuned", "base, retuned"),
    ("bgcf, released", "base, released"),
    ("bgcf, retuned", "ngcf"),
    ("lightgcn, copying", "lightgcn"),
    ("lightgcn", "bgcf"),
]


@dataclass(frozen=True, eq=False)
class Study:
    """One data set, and for each label its results, a seed each."""

    name: str
    split: Split
    results: dict[str, list[Result]]

    def per_user(
        self, label: str, metric: str, k: int = K, rerank: int | None = None
    ) -> np.ndarray:
        """The mean over seeds."""
        return np.mean([each.per_user(k, rerank)[metric] for each in self.results[label]], axis=0)

    def marked(self, label: str) -> str:
        return label + " †" * any(each.facts["capped"] for each in self.results[label])


def write_report(studies: list[Study], folder: Path) -> Path:
    plot([_trade_off(study) for study in studies], folder / "figure-3.png")
    plot([_gains(study) for study in studies], folder / "figure-4.png")
    sections = {
        "Table 1: the data": _table_1(studies),
        "Table 2: accuracy at 20": _table_2(studies),
        "Wilcoxon signed-rank tests, over users": _tests(studies),
        "Table 3: edges of drawn graphs, in percent": _table_3(studies),
        "Table 4: ablation": _table_4(studies),
        "Figure 3: re-ranking by popularity": ["![Recall against novelty](figure-3.png)"],
        "Figure 4: gains by user degree": ["![Gains by user degree](figure-4.png)"],
    }
    opening = [
        "# The BGCF paper, reproduced",
        "",
        "Written by `kinrec reproduce bgcf`. Published values (Sun et al. 2020) are in brackets.",
        "A model without a suffix has kinrec's defaults. *Released* is the authors' recipe, and",
        "*retuned* is that recipe with larger batches, a higher rate, weight decay and averaged",
        "weights.",
        "Times include validation and the refit, but not what an interrupted run did before it",
        "resumed. † marks a run that the time limit ended.",
    ]
    return write_page(folder, opening, sections)


def _table_1(studies: list[Study]) -> Iterator[str]:
    yield from header("Data", "Users", "Items", "Interactions", "Density")
    for study in studies:
        train, tested = study.split.train, study.split.targets.items
        num_items = len(np.union1d(train.histories.items, tested))
        sizes = train.num_users, num_items, train.num_positives + len(tested)
        density = f"{sizes[2] / sizes[0] / sizes[1]:.3%}"
        yield row(TITLES[study.name], *_beside(sizes, TABLE_1[study.name], ",.0f"), density)


def _table_2(studies: list[Study]) -> Iterator[str]:
    names = "Recall", "NDCG", "Serendipity", "NDCG by fold-in", "NDCG by seed", "Epochs", "Seconds"
    yield from header("Data", "Model", "Loss", *names)
    for study in studies:
        for label, results in study.results.items():
            ours = [study.per_user(label, m).mean() for m in ("recall", "ndcg", "serendipity")]
            ndcgs = [each.per_user()["ndcg"].mean() for each in results]
            fold_in, epochs, seconds = (
                np.mean([each.facts[key] for each in results])
                for key in ("fold_in_ndcg", "epochs", "seconds")
            )
            yield row(
                TITLES[study.name],
                study.marked(label),
                results[0].facts["loss"],
                *_beside(ours, TABLE_2[study.name].get(label.partition(",")[0]), ".4f"),
                f"{fold_in:.4f}",
                f"{min(ndcgs):.4f} to {max(ndcgs):.4f}" if len(ndcgs) > 1 else "",
                f"{epochs:.0f}",
                f"{seconds:.0f}",
            )


def _tests(studies: list[Study]) -> Iterator[str]:
    yield from header("Data", "Model", "Against", "Recall", "p", "NDCG", "p")
    for study in studies:
        for pair in (pair for pair in _PAIRS if set(pair) <= set(study.results)):
            cells = []
            for metric in ("recall", "ndcg"):
                ones, others = (study.per_user(label, metric) for label in pair)
                gain = ones.mean() / (others.mean() or np.nan) - 1
                cells += [f"{gain:+.1%}", f"{wilcoxon(ones, others):.2g}"]
            yield row(TITLES[study.name], *map(study.marked, pair), *cells)


def _table_3(studies: list[Study]) -> Iterator[str]:
    yield from header("Data", "Graph model", "Spurious", "In training", "In test")
    for study in studies:
        for title, (model, key) in _GRAPHS.items():
            shares = 100 * edge_shares(model, study.split)
            yield row(TITLES[study.name], title, *_beside(shares, TABLE_3[study.name][key], ".1f"))


def edge_shares(model: GraphModel, split: Split) -> np.ndarray:
    """The mean shares of a drawn graph's edges that are spurious, in training and in test."""
    sampler, targets = model.fit(split.train.matrix()), split.targets
    known = targets.items < split.train.num_items
    tested = np.repeat(targets.users, targets.counts)[known], targets.items[known]
    shares = []
    for graph in map(sampler.draw, range(_NUM_DRAWS)):
        trained, found = (graph * sampler.observed).sum(), graph[tested].sum()
        shares.append(np.array([graph.nnz - trained - found, trained, found]) / graph.nnz)
    return np.mean(shares, axis=0)


def _table_4(studies: list[Study]) -> Iterator[str]:
    yield from header("Data", "Architecture", "Recall@10", "Recall@20", "NDCG@10", "NDCG@20")
    for study in studies:
        for architecture, published in TABLE_4.items():
            label = f"{architecture}, retuned"
            ours = [study.per_user(label, m, k).mean() for m in ("recall", "ndcg") for k in (10, K)]
            cells = _beside(ours, published if study.name == "cds" else None, ".4f")
            yield row(TITLES[study.name], study.marked(label), *cells)


def _trade_off(study: Study) -> Panel:
    def line(label: str, metric: str) -> list[float]:
        return [study.per_user(label, metric, rerank=depth).mean() for depth in _THRESHOLDS]

    labels = "bgcf", _AS_PUBLISHED, "base, retuned", "ngcf"
    lines = {study.marked(each): (line(each, "novelty"), line(each, "recall")) for each in labels}
    return Panel(f"{TITLES[study.name]}, thresholds 20 to 30", "Novelty@20", "Recall@20", lines)


def _gains(study: Study) -> Panel:
    degrees = np.diff(study.split.train.histories.offsets)[study.split.targets.users]
    # A group of a few users would be all noise, so the heaviest join the group below.
    degrees = np.minimum(degrees, np.quantile(degrees, 0.99))
    lines = {}
    for rival in _RIVALS:
        gains = gains_by_degree(
            degrees, *(study.per_user(m, "recall") for m in (_AS_PUBLISHED, rival))
        )
        *lower, highest = gains["degree"]
        groups = [*lower, highest.partition("-")[0].rstrip("+") + "+"]
        lines[f"over {study.marked(rival)}"] = groups, [100 * g for g in gains["gain"]]
    return Panel(
        f"{TITLES[study.name]}: {_AS_PUBLISHED}", "Items in training", "Gain in Recall@20, %", lines
    )


def _beside(ours: Iterable[float], published: Iterable[float] | None, spec: str) -> list[str]:
    if published is None:
        return [format(value, spec) for value in ours]
    return [f"{our:{spec}} ({their:{spec}})" for our, their in zip(ours, published, strict=True)]
