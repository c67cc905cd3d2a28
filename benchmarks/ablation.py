"""What each channel of the filter bank is worth, and some that it lacks, on validation data."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

import kinrec
from benchmarks import datasets
from benchmarks.peers import K
from benchmarks.report import header, row, timed
from kinrec.data.split import Split, hold_out, random_events
from kinrec.evaluation.metrics import ndcg
from kinrec.graphs.items import item_graph
from kinrec.kernels import channels
from kinrec.kernels.graph import ItemGraph
from kinrec.models.readout import Examples, linear_readout, train_readout
from kinrec.runtime.threads import map_blocks, row_blocks

NUM_USERS, NUM_KEPT = 24_000, 128
MAX_BGCF_PAIRS = 600_000
OTHER_EXPONENTS = (0.2, 0.0, 0.6), (0.8, 1.0, 0.3)
BANDS = range(channels.BANDS, channels.BANDS + len(channels.BAND_WIDTHS))
NEARNESS = channels.NEAREST, channels.NEAR, channels.VERY_NEAR
OF_HIGH_EFFORT = channels.WIDE_COPYING, *NEARNESS, channels.EMBEDDING
GROUPS = {
    "One hop, squares and peak": (channels.ONE_HOP, channels.SQUARES, channels.PEAK),
    "Two hops": (channels.TWO_HOPS,),
    "Walks": (channels.WALK, channels.BALANCED_WALK),
    "Copying, narrow and wide": (channels.COPYING, channels.WIDE_COPYING),
    "Factors": (channels.FACTORS,),
    "Bands": BANDS,
    "Feedback": (channels.FEEDBACK,),
    "Wide copying": (channels.WIDE_COPYING,),
    "Nearness": NEARNESS,
    "Embedding": (channels.EMBEDDING,),
    "Those three": OF_HIGH_EFFORT,
}


def run(options: Namespace) -> None:
    names, cells = options.split or list(datasets.FOLDERS), {}
    for name in names:
        train = datasets.load(options.data, name).train
        for label, cell in _Study(hold_out(train.log, random_events(train, 0.1, 100))).rows():
            cells.setdefault(label, {})[name] = cell
    header("Change", *names)
    for label, own in cells.items():
        row(label, *(own.get(name, "") for name in names))


class _Study:
    """Each user's best candidates, ranked again by readouts that were trained on other users."""

    def __init__(self, split: Split) -> None:
        self.train, self.targets = split.train, split.targets.sample(NUM_USERS, seed=0)
        self.blocks = row_blocks(len(self.targets), 64)
        self.scorer = kinrec.fit(self.train.log, kinrec.FilterBank(effort="high")).ranker.scorer
        parts = zip(*map_blocks(self._best, self.blocks), strict=True)
        self.candidates, self.features = map(np.concatenate, parts)
        self.hits = self.targets.hits(self.candidates)
        self.weights = (self.hits / np.sqrt(self.targets.counts[:, None])).astype("f4")

    def rows(self) -> Iterator[tuple[str, str]]:
        whole, numbers = self.quality(self.features), self.scorer.bank.channels

        def change(features: np.ndarray, share: float = 1) -> str:
            gain, likelihood = 100 * (self.quality(features, share) / whole - 1)
            return f"{gain:+.1f} / {likelihood:+.2f}"

        for label, group in GROUPS.items():
            dropped = np.flatnonzero(np.tile(np.isin(numbers, group), 2))
            yield f"Without: {label.lower()}", change(np.delete(self.features, dropped, axis=1))
        yield "Half the examples", change(self.features, 0.5)

        users, links = self.train.matrix()[self.targets.users], self.train.links()
        others = [self._hop(users, item_graph(links, 256, each, 0)) for each in OTHER_EXPONENTS]
        yield "With two graphs of other exponents", change(self._with(*others))
        second = np.exp(self.features[:, list(numbers).index(channels.TWO_HOPS)])
        offsets = NUM_KEPT * np.arange(len(second) + 1)
        signal = csr_array(
            (second.ravel(), np.maximum(self.candidates, 0).ravel(), offsets), users.shape
        )
        yield "With a third hop", change(self._with(self._hop(signal, self.scorer.bank.graph)))
        if self.train.num_positives < MAX_BGCF_PAIRS:
            seconds, scores = timed(self._bgcf)
            yield "With BGCF's score", f"{change(self._with(scores))}, in {seconds:.0f} s"

    def quality(self, features: np.ndarray, share: float = 1) -> np.ndarray:
        """NDCG, and the geometric mean of the chance given to a target, over two folds of users."""
        scores, users = np.empty(self.hits.shape, "f4"), np.arange(len(features))
        for fold in 0, 1:
            taught = (users % 2 != fold) & self.hits.any(axis=1) & (users % 20 < 20 * share)
            examples = Examples(features[taught], 0 * self.weights[taught], self.weights[taught])
            readout = train_readout(examples, linear_readout(np.zeros(features.shape[1])), seed=0)
            scores[fold::2] = readout(features[fold::2])
        best = np.take_along_axis(self.hits, np.argsort(-scores, axis=1)[:, :K], axis=1)
        scores -= scores.max(axis=1, keepdims=True)
        scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
        chance = np.exp(np.average(scores, weights=self.weights.astype(float)))
        return np.array([ndcg(best, self.targets.counts).mean(), chance])

    def _best(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        items, features = self.scorer.describe(self.train.histories.take(self.targets.users[rows]))
        scores = np.where(items >= 0, self.scorer.readout(features), -np.inf)
        best = np.argsort(-scores, axis=1)[:, :NUM_KEPT]
        return np.take_along_axis(items, best, 1), np.take_along_axis(features, best[:, None], 2)

    def _with(self, *added: np.ndarray) -> np.ndarray:
        shares = (np.maximum(each, 0) / (each.max(axis=1, keepdims=True) + 1e-9) for each in added)
        logarithms = [np.log(each + channels.CHANNEL_FLOOR)[:, None] for each in shares]
        return np.concatenate([self.features, *logarithms], axis=1, dtype="f4")

    def _hop(self, signal: csr_array, graph: ItemGraph) -> np.ndarray:
        shift = csr_array((graph.weights, graph.neighbours, graph.offsets), signal.shape[1:] * 2)

        def hop(rows: slice) -> np.ndarray:
            return np.take_along_axis((signal[rows] @ shift).toarray(), self.candidates[rows], 1)

        return np.concatenate(list(map_blocks(hop, self.blocks)))

    def _bgcf(self) -> np.ndarray:
        scorer = kinrec.fit(self.train.log, "bgcf", check=False).ranker.scorer
        users, items = scorer.users[self.targets.users], scorer.factors.vectors
        return np.concatenate(
            [(items[self.candidates[rows]] @ users[rows, :, None])[..., 0] for rows in self.blocks]
        )
