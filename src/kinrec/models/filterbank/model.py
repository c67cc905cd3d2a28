"""The default model's fit: tune and train on holdouts, then rebuild the bank on everything."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.evaluation.holdout import Holdout, holdouts
from kinrec.graphs.factors import (
    Factorisation,
    random_vectors,
    usual_confidence,
    usual_regularisation,
)
from kinrec.models.base import Learned, Model
from kinrec.models.filterbank.bank import Layout
from kinrec.models.filterbank.examples import collect_examples
from kinrec.models.filterbank.tuning import tune_regularisation
from kinrec.models.readout import Examples, linear_readout, train_readout
from kinrec.runtime.run import Run
from kinrec.scoring.filterbank import FilterBankScorer, Readout
from kinrec.scoring.ranking import Ranker
from kinrec.settings import setting

_SWEEPS = 6
_WARM_SWEEPS = 4
_MAX_HOLDOUT_USERS = 20_000
_MAX_TUNING_USERS = 4000
_MIN_TUNING_USERS = 50
# Holdouts are pooled until there are enough examples, or too many pairs have been fitted; a log
# that is short of examples is allowed more.
_MAX_HOLDOUTS = 5
_ENOUGH_EXAMPLES = 6000
_FEW_EXAMPLES = 500
_PAIR_BUDGET = 600_000
_MIN_EXAMPLES = 30


@dataclass(frozen=True, kw_only=True)
class FilterBank(Model):
    """A bank of graph filters and a factor model, read out by a network trained on a holdout.

    Args:
        width: The number of factors.
        neighbours: How many neighbours each item keeps in the graph.
        candidates: How many items are scored for a list. By default it follows the mean history.
        regularisation: The factors' L2 weight. By default it is tuned on the holdout.
    """

    name = "filterbank"
    checks_itself = True
    width: int = setting(256, 1, 2048)
    neighbours: int = setting(256, 1, 10_000)
    candidates: int | None = setting(None, 1, 10_000)
    regularisation: float | None = setting(None, 1e-3, 1e6)

    def learn(self, interactions: Interactions, run: Run) -> Learned:
        return _Fit(self, interactions, run.seed).run()


class _Fit:
    """The state of one fit."""

    def __init__(self, model: FilterBank, interactions: Interactions, seed: int) -> None:
        self.model, self.interactions, self.seed = model, interactions, seed
        strengths = interactions.histories.strengths
        mean_degree = interactions.num_positives / interactions.num_users
        self.layout = Layout(
            has_values=bool(strengths.min() < strengths.max()),
            has_times=interactions.first_ages is not None,
            neighbours=model.neighbours,
            candidates=model.candidates or 64 * min(4 + round(mean_degree / 16), 12),
        )
        self.confidence = usual_confidence(interactions)
        self.regularisation = model.regularisation or usual_regularisation(
            interactions, self.confidence
        )
        self.start = random_vectors(interactions, model.width, seed)
        self.sweeps = _SWEEPS

    def run(self) -> Learned:
        readout, note, figures = self._train_on_holdouts()
        factorisation = Factorisation(self.interactions, self.start, self.confidence)
        factorisation.sweep(self.sweeps, self.regularisation)
        scorer = self._scorer(self.interactions, factorisation)
        chosen = {"candidates": self.layout.candidates, "regularisation": self.regularisation}
        return Learned(replace(scorer, readout=readout or scorer.readout), chosen, (note,), figures)

    def _train_on_holdouts(self) -> tuple[Readout | None, str, dict[str, Any] | None]:
        blocks: list[Examples] = []
        first: tuple[Holdout, FilterBankScorer] | None = None
        num_examples = num_holdouts = num_pairs = 0
        for holdout in holdouts(self.interactions, self.seed):
            num_holdouts += 1
            if len(holdout.tuning) or len(holdout.checking):
                scorer = self._holdout_scorer(holdout, is_first=num_holdouts == 1)
                targets = holdout.tuning.sample(_MAX_HOLDOUT_USERS, self.seed)
                blocks += collect_examples(scorer, holdout.train.histories, targets, self.seed)
                first = first or (holdout, scorer)
                num_examples = sum(len(block.targets) for block in blocks)
                num_pairs += holdout.train.num_positives
            enough = _ENOUGH_EXAMPLES if num_pairs < _PAIR_BUDGET else _FEW_EXAMPLES
            if num_examples >= enough or num_holdouts == _MAX_HOLDOUTS:
                break

        readout = None
        note = f"The holdout gave only {num_examples} examples, so the channels have fixed weights."
        if first is None:
            return readout, note, None
        holdout, scorer = first
        if num_examples >= _MIN_EXAMPLES:
            fixed_weights = self.layout.fixed_weights(scorer.bank)
            readout = train_readout(_joined(blocks), fixed_weights, self.seed)
            scorer = replace(scorer, readout=readout)
            kind = "time window" if holdout.by_time else "random holdout"
            note = (
                f"The readout was trained on {num_examples:,} examples from {num_holdouts}"
                f" {kind}{'s' * (num_holdouts > 1)}."
            )
        return readout, note, holdout.check(self.model.name, Ranker.of(scorer, holdout.train))

    def _holdout_scorer(self, holdout: Holdout, is_first: bool) -> FilterBankScorer:
        train = holdout.train
        # Another holdout's factors have seen this one's targets, so each starts from noise.
        start = random_vectors(train, self.model.width, self.seed)
        factorisation = Factorisation(train, start, self.confidence)
        factorisation.sweep(_SWEEPS, self.regularisation)
        scorer = self._scorer(train, factorisation)
        if not is_first:
            return scorer
        if self.model.regularisation is None and len(holdout.tuning) >= _MIN_TUNING_USERS:
            targets = holdout.tuning.sample(_MAX_TUNING_USERS, self.seed)
            self.regularisation = tune_regularisation(
                factorisation, self.regularisation, scorer, train.histories, targets
            )
            factors = factorisation.factors(self.regularisation)
            scorer = replace(scorer, bank=self.layout.with_factors(scorer.bank, train, factors))
        items = self.interactions.log.item_ids.find(train.log.item_ids.tolist())
        self.start[items] = factorisation.item_vectors()
        self.sweeps = _WARM_SWEEPS
        return scorer

    def _scorer(self, train: Interactions, factorisation: Factorisation) -> FilterBankScorer:
        bank = self.layout.build(train, factorisation.factors(self.regularisation), self.seed)
        return FilterBankScorer(bank, linear_readout(self.layout.fixed_weights(bank)))


def _joined(blocks: list[Examples]) -> Examples:
    """Join the blocks, letting each go as it is copied so that they are not held twice."""
    stop = sum(len(block.targets) for block in blocks)
    joined = Examples(*(np.empty((stop, *part.shape[1:]), np.float32) for part in blocks[0]))
    while blocks:
        block = blocks.pop()
        stop -= len(block.targets)
        for whole, part in zip(joined, block, strict=True):
            whole[stop : stop + len(part)] = part
    return joined
