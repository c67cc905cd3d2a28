"""From a rater to predictions on the scale, with intervals and fallbacks, and to lists."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinrec.data.interactions import Interactions
from kinrec.data.ratings import Ratings, Scale
from kinrec.kernels.rated import Rated
from kinrec.kernels.rows import Histories
from kinrec.ratings.intervals import Intervals, error_features
from kinrec.ratings.rater import BiasRater, Rater
from kinrec.runtime.threads import SerialBlas, map_blocks
from kinrec.scoring.base import Scorer, Scores
from kinrec.scoring.ranking import Popularity, Ranker

SOURCES = "personal", "unknown user", "unknown item", "unknown user and item", "attributes"
# In a list, an item with this many ratings keeps half of its lead over the user's mean.
HALF_TRUST = 10
_SHORTLIST = 100
_EXPLAINING = 10
_VARIANCE_SHRINKAGE = 8
_BLOCK_USERS = 64
_BLOCK_PAIRS = 8192


class Guesses(NamedTuple):
    """Predictions in standard units, what their errors depend on, and indices into SOURCES."""

    values: np.ndarray
    features: np.ndarray
    sources: np.ndarray


@dataclass(frozen=True, eq=False)
class Predictor(Scorer):
    """A rater and all that raters share. As a scorer it ranks by a cautious rating.

    Attributes:
        rated: The known users' ratings.
        baseline: Answers where the user or the item has no rating.
        variance: That of all residuals from the baseline.
        item_counts, item_variances: Each item's number of ratings, and its residuals' variance.
    """

    rater: Rater
    rated: Rated
    scale: Scale
    baseline: BiasRater
    variance: float
    item_counts: np.ndarray
    item_variances: np.ndarray
    intervals: Intervals | None = None

    @classmethod
    def of(cls, rater: Rater, ratings: Ratings) -> Predictor:
        rated, counts, baseline = ratings.rated, ratings.item_counts, BiasRater.fit(ratings)
        squares = baseline.residuals(rated) ** 2
        variance = float(squares.mean()) + 1e-3
        variances = _shrunk(np.bincount(rated.items, squares, len(counts)), counts, variance)
        return cls(rater, rated, ratings.scale, baseline, variance, counts, variances)

    def ranker(self, interactions: Interactions) -> Ranker:
        """Every rating is evidence here, however low, and the fallback is the best rated."""
        histories, rated = interactions.histories, self.rated
        strengths = np.zeros_like(histories.strengths)
        keys = histories.entry_rows << 32 | histories.items
        places = np.searchsorted(keys, rated.entry_rows << 32 | rated.items)
        strengths[places] = self.scale.strengths(self.scale.natural(rated.values))
        means = _cautious(self.baseline.item_biases, np.zeros(1), self.item_counts)
        order = np.lexsort((-self.item_counts, -means)).astype(np.int32)
        best_rated = Popularity(order, self.scale.natural(means[order]).astype(np.float32))
        ring = np.roll(np.arange(len(order), dtype=np.int32), -1)
        return Ranker(
            self, histories._replace(strengths=strengths), best_rated, ring, self.item_counts
        )

    def guess(
        self,
        users: np.ndarray,
        rated: Rated,
        rows: np.ndarray,
        items: np.ndarray,
        times: np.ndarray | None = None,
        rates: np.ndarray | None = None,
    ) -> Guesses:
        """For pairs in any order: a row of `rated` each, and an item or -1 for an unknown one.

        Args:
            users: Each row's user, or -1 for a new one.
            rates: The rater's predictions, if they are at hand.
        """
        known, places = items >= 0, np.maximum(items, 0)
        user_counts, item_counts = rated.counts[rows], self.item_counts[places] * known
        values = self.baseline.user_biases(rated)[rows] + self.baseline.item_biases[places] * known
        sources = (user_counts == 0) + 2 * (item_counts == 0)
        described = self.rater.described(users[rows], items)
        sources[(sources > 0) & (sources & ~described == 0)] = SOURCES.index("attributes")
        asked = np.flatnonzero((sources == 0) | (sources == SOURCES.index("attributes")))
        if rates is None:
            asked = asked[np.argsort(rows[asked], kind="stable")]
            values[asked] = self._rate(users, rated, rows, items, times, asked)
        else:
            values[asked] = rates[asked]
        values = self.scale.clip(values)
        squares = rated.row_sums(self.baseline.residuals(rated) ** 2)
        user_variances = _shrunk(squares, rated.counts, self.variance)[rows]
        item_variances = np.where(known, self.item_variances[places], self.variance)
        features = error_features(values, user_counts, user_variances, item_counts, item_variances)
        return Guesses(values, features, sources)

    def columns(self, guesses: Guesses) -> dict[str, np.ndarray]:
        """The rating and the ends of its interval, on the scale."""
        assert self.intervals is not None
        low, high = self.intervals.around(guesses.features, guesses.values, self.scale)
        return {"rating": self.scale.natural(guesses.values), "low": low, "high": high}

    def ratings_in(self, histories: Histories) -> Rated:
        values = self.scale.of_strengths(histories.strengths)
        rated = Rated.of(histories.num_rows, histories.entry_rows, histories.items, values)
        return rated.select(histories.strengths > 0)

    def listed_ratings(
        self, users: np.ndarray, histories: Histories, items: np.ndarray
    ) -> np.ndarray:
        rows = np.repeat(np.arange(len(items)), items.shape[1])
        values = self.guess(users, self.ratings_in(histories), rows, items.ravel()).values
        return self.scale.natural(values).reshape(items.shape)

    def contributions(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """How much each listed item's rating falls without each of the best-liked entries."""
        parts = np.zeros((1, len(histories.items), items.shape[1]), np.float32)
        rated = self.ratings_in(histories)
        rows, num_rows = rated.entry_rows, rated.num_rows
        places = np.arange(len(rows)) - rated.offsets[rows]
        liked = np.lexsort((-self.baseline.residuals(rated), rows))[places < _EXPLAINING]
        # Each history comes once whole, and then once without each of those entries.
        owners = np.append(np.arange(num_rows), rows[liked])
        copies = rated.take(owners)
        keep = np.ones(len(copies.items), bool)
        keep[copies.offsets[num_rows:-1] + places[liked]] = False
        asked = np.repeat(np.arange(len(owners)), items.shape[1]), items[owners].ravel()
        values = self.guess(np.full(len(owners), -1), copies.select(keep), *asked).values
        values = values.reshape(len(owners), items.shape[1])
        entries = np.flatnonzero(histories.strengths > 0)[liked]
        parts[0, entries] = values[rows[liked]] - values[num_rows:]
        return parts

    def describes(self, users: np.ndarray) -> np.ndarray:
        return self.rater.described(users, np.full(len(users), -1)) > 0

    def score(self, histories: Histories, k: int, allowed: np.ndarray) -> Scores:
        return self.score_users(np.full(histories.num_rows, -1), histories, k, allowed)

    def score_users(
        self, users: np.ndarray, histories: Histories, k: int, allowed: np.ndarray
    ) -> Scores:
        rated, num_items = self.ratings_in(histories), len(self.item_counts)
        means = self.baseline.user_biases(rated)[:, None]
        rough = _cautious(self.rater.screen(users, rated, num_items), means, self.item_counts)
        rough[histories.entry_rows, histories.items] = -np.inf
        if len(allowed):
            rough[:, ~allowed] = -np.inf
        size = min(_SHORTLIST + 2 * k, num_items)
        columns = np.argpartition(rough, -size, axis=1)[:, -size:].astype(np.int32)
        rows = np.repeat(np.arange(len(users)), size)
        values = self.guess(users, rated, rows, columns.ravel()).values.reshape(columns.shape)
        scores = self.scale.natural(_cautious(values, means, self.item_counts[columns]))
        return Scores(scores.astype(np.float32), columns)

    def similar(self, item: int, k: int, allowed: np.ndarray) -> Scores:
        """How much more a user likes each item for having liked this one, and not disliked it."""
        extremes = self.scale.standard(np.array([self.scale.high, self.scale.low]))
        rated = Rated.of(2, np.arange(2), np.array([item, item]), extremes)
        liked, disliked = self.rater.screen(np.full(2, -1), rated, len(self.item_counts))
        gains = liked - disliked
        return Scores(((gains - gains.mean()) * _trust(self.item_counts)).astype("f4")[None])

    def bytes_per_row(self, k: int) -> int:
        return 64 * len(self.item_counts) + 1024 * k

    def _rate(
        self,
        users: np.ndarray,
        rated: Rated,
        rows: np.ndarray,
        items: np.ndarray,
        times: np.ndarray | None,
        asked: np.ndarray,
    ) -> np.ndarray:
        def rate_block(pairs: np.ndarray) -> np.ndarray:
            own, places = np.unique(rows[pairs], return_inverse=True)
            own_times = None if times is None else times[pairs]
            questions = Rated.of(len(own), places, items[pairs], None, own_times)
            return self.rater.rate(users[own], rated.take(own), questions)

        if not len(asked):
            return np.empty(0)
        firsts = np.flatnonzero(np.diff(rows[asked], prepend=-1))[::_BLOCK_USERS]
        blocks = np.split(asked, np.union1d(firsts, np.arange(0, len(asked), _BLOCK_PAIRS))[1:])
        with SerialBlas():
            alone = 1 if len(blocks) == 1 else None
            return np.concatenate(list(map_blocks(rate_block, blocks, threads=alone)))


def _shrunk(squares: np.ndarray, counts: np.ndarray, variance: float) -> np.ndarray:
    return (squares + _VARIANCE_SHRINKAGE * variance) / (counts + _VARIANCE_SHRINKAGE)


def _trust(counts: np.ndarray) -> np.ndarray:
    return (counts / (counts + HALF_TRUST)).astype(np.float32)


def _cautious(values: np.ndarray, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.minimum(values, means + (values - means) * _trust(counts))
