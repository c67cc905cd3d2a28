"""The default model's fit: tune and train on holdouts, then rebuild the bank on everything."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar, NamedTuple

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.evaluation.calibration import carried_over, pooled
from kinrec.evaluation.holdout import Check, Holdout, basket_holdouts, holdouts
from kinrec.graphs import embedding
from kinrec.graphs.factors import (
    Factorisation,
    random_vectors,
    usual_confidence,
    usual_regularisation,
)
from kinrec.models.base import Learned, Model
from kinrec.models.filterbank.bank import Layout
from kinrec.models.filterbank.drift import recentred
from kinrec.models.filterbank.examples import collect_examples, example_sizes
from kinrec.models.filterbank.new_items import PRIOR_RATIO, discount, new_items
from kinrec.models.filterbank.tuning import tune_regularisation
from kinrec.models.readout import Examples, linear_readout, train_readout
from kinrec.models.segments import segments_of
from kinrec.runtime.memory import require_memory
from kinrec.runtime.run import Run
from kinrec.scoring.base import Scorer
from kinrec.scoring.filterbank import FilterBankScorer, Readout
from kinrec.scoring.ranking import Ranker
from kinrec.settings import Among, Around, Between, Search, choice, setting

_SWEEPS = 6
_BASKET_WIDTH = 128
# Past this many users the work for each is what counts, and short histories need little of it.
_MANY_USERS = 200_000
_SHORT_HISTORY = 6
_BYTES_PER_EVENT = 120
_WARM_SWEEPS = 4
_MAX_TUNING_USERS = 4000
_MIN_TUNING_USERS = 50
# Holdouts are pooled until there are enough examples, or too many pairs have been fitted; a log
# that is short of examples is allowed more.
_MAX_HOLDOUTS = 5
_CALIBRATED_WINDOWS = 3
_ENOUGH_EXAMPLES = 6000
_FEW_EXAMPLES = 500
_PAIR_BUDGET = 600_000
_MIN_EXAMPLES = 30
# The features are logarithms, and a rebuilt bank moves some by several tenths.
_LEAST_SPREAD = 0.5


class _Effort(NamedTuple):
    """Multiples of the usual width and candidates, the fewest holdouts, and the readout's size."""

    width: int
    candidates: int
    holdouts: int
    example_columns: int
    hidden_units: int
    readout_rounds: int


_EFFORTS = {
    "normal": _Effort(1, 1, 1, 2_560_000, 23, 15),
    "high": _Effort(3, 2, 2, 5_760_000, 47, 40),
}


@dataclass(frozen=True, kw_only=True)
class FilterBank(Model):
    """A bank of graph filters and a factor model, read out by a network trained on a holdout.

    Args:
        effort: "high" adds an embedding and dearer channels, and raises the default sizes.
        width: The number of factors. By default 256, and fewer for very many users.
        neighbours: How many neighbours each item keeps in the graph.
        candidates: How many items are scored for a list. By default it follows the mean history.
        regularisation: The factors' L2 weight. By default it is tuned on the holdout.
    """

    name = "filterbank"
    checks_itself = True
    follows_attributes = True
    effort: str = choice("normal", *_EFFORTS)
    width: int | None = setting(None, 1, 2048)
    neighbours: int = setting(256, 1, 10_000)
    candidates: int | None = setting(None, 1, 10_000)
    regularisation: float | None = setting(None, 1e-3, 1e6)
    search: ClassVar[Search] = {
        "width": Among((32, 64, 128, 256, 512)),
        "neighbours": Between(32, 1000),
        "candidates": Between(128, 1000),
        "regularisation": Around(4),
    }

    def learn(self, interactions: Interactions, run: Run) -> Learned:
        return _Fit(self, interactions, run.seed).run(holdouts(interactions, run.seed))

    def learn_for_figures(self, interactions: Interactions, run: Run) -> Scorer:
        # This is called for where windows hold few users, so pooling them would gain little.
        first = islice(holdouts(interactions, run.seed), 1)
        return _Fit(self, interactions, run.seed).run(first).scorer

    def build_for_baskets(self, baskets: Interactions, run: Run) -> Ranker:
        # Orders are many and short, and narrower factors serve them as well.
        narrow = replace(self, width=min(self.width or _BASKET_WIDTH, _BASKET_WIDTH))
        learned = _Fit(narrow, baskets, run.seed).run(basket_holdouts(baskets.log, run.seed))
        ranker = self.ranker(learned.scorer, baskets, run.seed)
        return replace(ranker, calibration=learned.check.calibration if learned.check else None)


class _Fit:
    """The state of one fit."""

    def __init__(self, model: FilterBank, interactions: Interactions, seed: int) -> None:
        self.model, self.interactions, self.seed = model, interactions, seed
        strengths = interactions.histories.strengths
        mean_degree = interactions.num_positives / interactions.num_active_users
        is_short = mean_degree < _SHORT_HISTORY
        many = interactions.num_active_users > _MANY_USERS
        self.effort = _EFFORTS[model.effort]
        width = (64 if is_short else 128) if many else 256
        self.width = model.width or width * (
            self.effort.width if interactions.num_items > width else 1
        )
        candidates = 128 if is_short and many else 64 * min(4 + int(mean_degree / 16), 12)
        self.layout = Layout(
            has_values=bool(strengths.min() < strengths.max()),
            has_times=interactions.first_ages is not None,
            has_attributes=interactions.item_tokens is not None,
            repeats=interactions.log.repeats,
            has_goal=interactions.log.goal is not None,
            has_embedding=model.effort == "high",
            num_types=len(interactions.log.type_names),
            width=self.width,
            neighbours=model.neighbours,
            candidates=model.candidates or self.effort.candidates * candidates,
        )
        self.confidence = usual_confidence(interactions)
        self.regularisation = model.regularisation or usual_regularisation(
            interactions, self.confidence
        )
        require_memory(
            self._bytes_needed(),
            f"Fitting {len(interactions.log):,} events of {interactions.num_items:,} items",
            "Lower the settings neighbours and width, or leave out rare items with --min-count.",
        )
        self.start = random_vectors(interactions, self.width, seed)
        self.sweeps, self.discount = _SWEEPS, PRIOR_RATIO
        self.first: tuple[FilterBankScorer, Interactions] | None = None
        self.has_segments = segments_of(interactions, seed) is not None

    def _bytes_needed(self) -> float:
        """Beyond the log: a holdout's copy of it, a graph in blocks and joined, and the factors."""
        own = self.interactions
        reach = own.item_sums(np.diff(own.histories.offsets)[own.histories.entry_rows])
        edges = np.minimum(reach, min(self.layout.neighbours, own.num_items)).sum(dtype=float)
        vectors = self.width * (own.num_users + 4 * own.num_items)
        if self.layout.has_embedding:
            vectors += embedding.WIDTH * (3 * own.num_users + 8 * own.num_items) + 16 * len(own.log)
        return _BYTES_PER_EVENT * len(own.log) + 24 * edges + 4 * vectors

    def run(self, series: Iterator[Holdout]) -> Learned:
        readout, note, check = self._train_on_holdouts(series)
        factorisation = Factorisation(self.interactions, self.start, self.confidence)
        factorisation.sweep(self.sweeps, self.regularisation)
        scorer = self._scorer(self.interactions, factorisation)
        if readout is not None and self.first is not None:
            readout = recentred(readout, self.first, (scorer, self.interactions), self.seed)
        chosen = {
            "width": self.width,
            "candidates": self.layout.candidates,
            "regularisation": self.regularisation,
        }
        return Learned(replace(scorer, readout=readout or scorer.readout), chosen, (note,), check)

    def _train_on_holdouts(
        self, series: Iterator[Holdout]
    ) -> tuple[Readout | None, str, Check | None]:
        blocks: list[Examples] = []
        other_events: list[Examples] = []
        kept: list[tuple[Holdout, FilterBankScorer]] = []
        num_examples = num_holdouts = num_pairs = 0
        for holdout in series:
            num_holdouts += 1
            if len(holdout.tuning) or len(holdout.checking):
                scorer = self._holdout_scorer(holdout, is_first=num_holdouts == 1)
                if not kept:
                    num_kept, limit = example_sizes(holdout.tuning, self.effort.example_columns)
                for own, every in ((blocks, holdout.tuning), (other_events, holdout.engaged)):
                    targets = every.sample(limit - _count(own), self.seed)
                    own += collect_examples(scorer, holdout.histories, targets, num_kept, self.seed)
                if not kept or (holdout.by_time and len(kept) < _CALIBRATED_WINDOWS):
                    kept.append((holdout, scorer))
                num_examples = _count(blocks)
                num_pairs += holdout.train.num_positives
            enough = _ENOUGH_EXAMPLES if num_pairs < _PAIR_BUDGET else _FEW_EXAMPLES
            is_full = bool(kept) and num_examples >= limit
            is_enough = num_examples >= enough and (is_full or num_holdouts >= self.effort.holdouts)
            if is_enough or num_holdouts == _MAX_HOLDOUTS:
                break

        readout = None
        note = f"The holdout gave only {num_examples} examples, so the channels have fixed weights."
        if not kept:
            return readout, note, None
        holdout, scorer = kept[0]
        self.first = scorer, holdout.train
        if num_examples >= _MIN_EXAMPLES:
            readout = scorer.readout
            # Goals are few, so what all events teach comes first, and the goals correct it.
            for own in other_events, blocks:
                if _count(own) >= _MIN_EXAMPLES:
                    readout = train_readout(
                        _joined(own),
                        readout,
                        self.seed,
                        hidden_units=self.effort.hidden_units,
                        max_rounds=self.effort.readout_rounds,
                        least_spread=_LEAST_SPREAD,
                    )
            kind = "time window" if holdout.by_time else "random holdout"
            note = (
                f"The readout was trained on {num_examples:,} examples from {num_holdouts}"
                f" {kind}{'s' * (num_holdouts > 1)}."
            )
        return readout, note, self._check(kept, readout or scorer.readout)

    def _check(
        self, kept: list[tuple[Holdout, FilterBankScorer]], readout: Readout
    ) -> Check | None:
        """The first holdout's, with a calibration that is the mean of all."""
        checks = []
        for holdout, scorer in kept:
            ranker = self.model.ranker(replace(scorer, readout=readout), holdout.train, self.seed)
            checks.append(holdout.check(self.model.name, ranker))
        if checks[0] is None:
            return None
        train = kept[0][0].train
        found = [carried_over(each.calibration, each.appetite, train) for each in checks if each]
        return checks[0]._replace(calibration=pooled(found))

    def _holdout_scorer(self, holdout: Holdout, is_first: bool) -> FilterBankScorer:
        train = holdout.train
        # Another holdout's factors have seen this one's targets, so each starts from noise.
        start = random_vectors(train, self.width, self.seed)
        factorisation = Factorisation(train, start, self.confidence)
        factorisation.sweep(_SWEEPS, self.regularisation)
        if is_first and holdout.by_time:  # At random, a new item is never held out.
            self.discount = discount(new_items(train, self.seed), train, holdout.split.reachable)
        scorer = self._scorer(train, factorisation)
        if not is_first:
            return scorer
        if self.model.regularisation is None and len(holdout.tuning) >= _MIN_TUNING_USERS:
            targets = holdout.tuning.sample(_MAX_TUNING_USERS, self.seed)
            self.regularisation = tune_regularisation(
                factorisation, self.regularisation, scorer, holdout.histories, targets
            )
            factors = factorisation.factors(self.regularisation)
            scorer = replace(scorer, bank=self.layout.with_factors(scorer.bank, train, factors))
        items = self.interactions.log.item_ids.places(train.log.item_ids)
        self.start[items] = factorisation.item_vectors()
        self.sweeps = _WARM_SWEEPS
        return scorer

    def _scorer(self, train: Interactions, factorisation: Factorisation) -> FilterBankScorer:
        bank = self.layout.build(train, factorisation.factors(self.regularisation), self.seed)
        segments = segments_of(train, self.seed, insist=True) if self.has_segments else None
        if (new := new_items(train, self.seed)) is not None:
            new = new._replace(shares=new.shares * np.float32(self.discount))
        scorer = FilterBankScorer(bank, linear_readout(np.zeros(0)), segments, new)
        return replace(scorer, readout=linear_readout(self.layout.fixed_weights(scorer)))


def _count(blocks: list[Examples]) -> int:
    return sum(len(block.targets) for block in blocks)


def _joined(blocks: list[Examples]) -> Examples:
    """Join the blocks, letting each go as it is copied so that they are not held twice."""
    stop = _count(blocks)
    joined = Examples(*(np.empty((stop, *part.shape[1:]), np.float32) for part in blocks[0]))
    while blocks:
        block = blocks.pop()
        stop -= len(block.targets)
        for whole, part in zip(joined, block, strict=True):
            whole[stop : stop + len(part)] = part
    return joined
