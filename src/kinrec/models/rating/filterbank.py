"""The default rating model's fit: sample the factors, and train the readout on held-out folds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from kinrec.data.ratings import Ratings
from kinrec.data.tokens import item_tokens, user_tokens
from kinrec.graphs.attributes import attribute_graph
from kinrec.graphs.directions import leading_directions, token_vectors
from kinrec.graphs.gibbs import Design, empty_draws, run_chain
from kinrec.graphs.items import COSINE, item_graph
from kinrec.kernels.posterior import Draws
from kinrec.kernels.rated import NO_TIME, Rated
from kinrec.models.rating.base import HOLDOUT_FOLDS, LearnedRater, RatingModel, Trial
from kinrec.models.readout import Examples, linear_readout, squared_slopes, train_readout
from kinrec.ratings.bank import BankRater, Profiles
from kinrec.runtime.memory import require_memory
from kinrec.runtime.progress import stage
from kinrec.runtime.run import Run
from kinrec.runtime.threads import SerialBlas, map_blocks, row_blocks, run_blocks
from kinrec.scoring.filterbank import Readout
from kinrec.settings import Between, Search, setting

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PROFILE_WIDTH = 128
_ATTRIBUTE_WIDTH = 64
_NEIGHBOURS = 64
_BURN_IN = 24
_CHAINS = 2
_THINNING = 4
_TRIAL_THINNING = 2
# Draws are stored, so a long catalogue gets fewer of them.
_STORED_NUMBERS = 40_000_000
_MAX_TRIALS = 4
_ENOUGH_EXAMPLES = 50_000
_MAX_EXAMPLES = 150_000
_MIN_EXAMPLES = 1000
# Predictions are also asked for without a time, so the readout learns to do without.
_UNTIMED_SHARE = 0.25
_EXAMPLE_COLUMNS = 8
_LEARNING_RATE = 0.004
# Below this many ratings one chain cannot keep several threads busy.
_SMALL_LOG = 400_000
_BLOCK_USERS = 64


@dataclass(frozen=True, kw_only=True)
class RatingFilterBank(RatingModel):
    """Bayesian factors and graph filters of their residuals, read out by a small network.

    Args:
        width: The number of factors. By default it follows the ratings for each user and item.
        samples: How many draws from the posterior are kept and averaged over.
    """

    name = "filterbank"
    width: int | None = setting(None, 1, 256)
    samples: int | None = setting(None, 1, 1000)
    search: ClassVar[Search] = {"width": Between(2, 62), "samples": Between(16, 192)}

    def learn(self, ratings: Ratings, run: Run) -> LearnedRater:
        return self.learn_and_try(ratings, run)[0]

    def learn_and_try(self, ratings: Ratings, run: Run) -> tuple[LearnedRater, list[Trial]]:
        with SerialBlas():
            return _Fit(self, ratings, run.seed).run()


class _Fit:
    """The state of one fit."""

    def __init__(self, model: RatingFilterBank, ratings: Ratings, seed: int) -> None:
        self.ratings, self.seed = ratings, seed
        sides = np.count_nonzero(ratings.rated.counts) + np.count_nonzero(ratings.item_counts)
        # With the bias and the ratings, these widths fill whole tiles of the kernel.
        self.width = model.width or 4 * int(np.clip(round(len(ratings) / sides / 10), 2, 12)) - 2
        numbers = ratings.num_items * (self.width + 2)
        self.samples = model.samples or int(np.clip(_STORED_NUMBERS // numbers, 16, 64))
        require_memory(
            8 * self.samples * numbers
            + 24 * _PROFILE_WIDTH * (ratings.num_users + ratings.num_items),
            f"{self.samples} samples of {ratings.num_items:,} items at width {self.width}",
            "Lower the settings samples or width, or raise --min-count.",
        )
        by_user, by_item = user_tokens(ratings.log), item_tokens(ratings.log)
        self.attributes = [
            np.zeros((size, 0), "f4")
            if tokens is None
            else token_vectors(tokens, _ATTRIBUTE_WIDTH, seed)
            for tokens, size in ((by_user, ratings.num_users), (by_item, ratings.num_items))
        ]
        self.attribute_graphs = []
        if by_item is not None:
            self.attribute_graphs = [
                attribute_graph(by_item, _NEIGHBOURS, ratings.item_counts, seed)
            ]
        times = ratings.rated.times[ratings.rated.times != NO_TIME]
        self.uses_times = bool(len(times) and times.min() < times.max())

    def run(self) -> tuple[LearnedRater, list[Trial]]:
        ratings, folds = self.ratings, self.ratings.folds(HOLDOUT_FOLDS, self.seed)
        num_trials = min(-(-_ENOUGH_EXAMPLES * HOLDOUT_FOLDS // len(ratings)), _MAX_TRIALS)
        num_trials = min(num_trials, len(ratings) - 1)
        helds = [folds == 1 + trial for trial in range(num_trials)]
        for held in helds:
            held[
                np.random.default_rng(self.seed).permutation(np.flatnonzero(held))[_MAX_EXAMPLES:]
            ] = False
        threads = None if len(ratings) < _SMALL_LOG else 1
        with stage("Sampling without the holdouts", len(helds)) as advance:
            features = []
            for each in map_blocks(self._held_out_features, helds, threads):
                features.append(each)
                advance(1)
        rater = self._rater(ratings, self.samples, _THINNING, _CHAINS)

        chosen: dict[str, float] = {"width": self.width, "samples": self.samples}
        truths = [ratings.rated.values[held] for held in helds]
        if sum(map(len, truths)) < _MIN_EXAMPLES:
            note = "The holdouts are too small to train the readout, so the factors predict alone."
            rates = [each[0, 0] for each in features]
        else:
            note = f"The readout was trained on {sum(map(len, truths)):,} held-out ratings."
            readout, crossed = self._readout(np.concatenate(features, 2), np.concatenate(truths))
            rater = replace(rater, readout=readout)
            rates = np.split(crossed, np.cumsum(list(map(len, truths)))[:-1])
        trials = [Trial(held, rater, own) for held, own in zip(helds, rates, strict=True)]
        return LearnedRater(rater, chosen, (note,)), trials

    def _held_out_features(self, held: np.ndarray) -> np.ndarray:
        """(1 or 2, features, held): as they are asked and, if that has times, without."""
        train, asked = self.ratings.select(~held), self.ratings.rated.select(held)
        rater = self._rater(train, -(-self.samples * 2 // 5), _TRIAL_THINNING, 1)

        def describe(rows: slice) -> np.ndarray:
            users = np.arange(rows.start, rows.stop)
            users = users[asked.counts[rows] > 0]
            return rater.describe(users, train.rated.take(users), asked.take(users))

        features = np.hstack(list(map_blocks(describe, row_blocks(train.num_users, _BLOCK_USERS))))
        return np.stack(
            [features, rater.without_times(features)] if self.uses_times else [features]
        )

    def _readout(self, features: np.ndarray, truths: np.ndarray) -> tuple[Readout, np.ndarray]:
        """Also each example's prediction by a readout that was trained without it."""
        rng, fixed = np.random.default_rng(self.seed), np.eye(features.shape[1], dtype="f4")[0]
        mixed = np.where(rng.random(len(truths)) < _UNTIMED_SHARE, features[-1], features[0])

        def train(examples: np.ndarray) -> Readout:
            groups = examples[len(examples) % _EXAMPLE_COLUMNS :].reshape(-1, _EXAMPLE_COLUMNS)
            inputs = np.ascontiguousarray(mixed[:, groups].transpose(1, 0, 2))
            batch = Examples(inputs, np.zeros(groups.shape, np.float32), truths[groups])
            return train_readout(
                batch, linear_readout(fixed), self.seed, squared_slopes, _LEARNING_RATE
            )

        order, crossed = rng.permutation(len(truths)), np.empty_like(truths)
        halves = np.array_split(order, 2)
        for own, other in (halves, halves[::-1]):
            crossed[other] = train(own)(features[0][:, other])
        return train(order), crossed

    def _rater(self, ratings: Ratings, samples: int, thinning: int, chains: int) -> BankRater:
        by_user = ratings.matrix(ratings.rated.values)
        profiles, users = self._side(by_user, self.attributes[0])
        items = self._side(by_user.T.tocsr(), self.attributes[1])[1]
        draws = empty_draws(samples, users, items, self.width + 1)
        parts = row_blocks(samples, -(-samples // chains))
        sweeps = len(parts) * _BURN_IN + samples * thinning
        with stage("Sampling the factors", sweeps) as advance:
            sample = partial(run_chain, users, items, _BURN_IN, thinning)

            def run(part: slice) -> None:
                rng = np.random.default_rng([self.seed, len(ratings), part.start])
                sample(rng, Draws(*(each[part] for each in draws)), advance)

            if len(ratings) < _SMALL_LOG:
                run_blocks(run, parts)
            else:
                for part in parts:
                    run(part)
        rated_at_all = ratings.matrix(np.ones(len(ratings), np.float32))
        graph = item_graph(rated_at_all, _NEIGHBOURS, COSINE, self.seed, shrinkage=3.0)
        ends = ratings.scale.standard(np.array([ratings.scale.low, ratings.scale.high])).tolist()
        return BankRater(
            draws,
            profiles,
            (graph, *self.attribute_graphs),
            _item_features(ratings.rated, ratings.item_counts, draws),
            np.count_nonzero(self.attributes[1], axis=1) > 0,
            tuple(ends),
            self.uses_times,
        )

    def _side(self, matrix: csr_array, attributes: np.ndarray) -> tuple[Profiles, Design]:
        counts, damped = np.diff(matrix.indptr), matrix.copy()
        times_rated = np.bincount(matrix.indices, minlength=matrix.shape[1])
        dampings = (times_rated + 1) ** -0.25
        damped.data = (np.repeat((counts + 1) ** -0.5, counts) * dampings[matrix.indices]).astype(
            "f4"
        )
        directions = leading_directions(damped, _PROFILE_WIDTH, self.seed)
        directions *= dampings[:, None].astype(np.float32)
        fitted = counts[counts > 0]
        typical, least = float(np.log1p(fitted).mean()), int(fitted.min())
        usual = float(np.exp(np.average(np.log(fitted), weights=fitted)))
        mean = np.average(directions, axis=0, weights=times_rated).astype(np.float32)
        profiles = Profiles(directions, attributes, typical, least, usual, mean)
        groups = profiles.groups(np.arange(len(counts)), matrix.indptr, matrix.indices)
        return profiles, Design(matrix, groups)


def _item_features(rated: Rated, counts: np.ndarray, draws: Draws) -> np.ndarray:
    means = np.bincount(rated.items, rated.values, len(counts)) / (counts + 3)
    steadiness = np.log(draws.roots).mean(axis=0)
    return np.array([np.log1p(counts), means, steadiness], np.float32)
