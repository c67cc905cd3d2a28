"""The default rater: Bayesian factors, filters of their residuals, and a small network."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kinrec.kernels.graph import ItemGraph
from kinrec.kernels.posterior import Draws, Work, fit_rows, rate_pairs
from kinrec.kernels.rated import NO_TIME, Rated
from kinrec.kernels.rating_filters import OUTPUTS, SECONDS, filter_by_graph, filter_by_time
from kinrec.ratings.rater import Rater
from kinrec.scoring.filterbank import Readout

_SCREENING_DRAWS = 8


class Profiles(NamedTuple):
    """What a side's prior is a function of, apart from the values of its ratings.

    Attributes:
        directions: A vector for each row of the other side. Their sum says what was rated at all.
        attributes: A vector for each row of this side, of width 0 without attributes.
        typical_count: The mean of log(1 + ratings).
        least_count, usual_count: The length of the shortest fitted row, and of a typical rating's.
        mean_direction: The mean of `directions` over all ratings.
    """

    directions: np.ndarray
    attributes: np.ndarray
    typical_count: float
    least_count: int
    usual_count: float
    mean_direction: np.ndarray

    @property
    def num_features(self) -> int:
        """Those of all `groups` together."""
        return 3 + self.directions.shape[1] + self.attributes.shape[1]

    def groups(
        self, rows: np.ndarray, offsets: np.ndarray, entries: np.ndarray
    ) -> list[np.ndarray]:
        """Groups of features for these rows. Row -1 has no attributes.

        The prior knows nothing of rows shorter than any in the fit, so they are filled up with
        average ratings. An empty row is new rather than rare, and is filled to the usual length.
        """
        from scipy.sparse import csr_array

        counts, shape = np.diff(offsets), (len(rows), len(self.directions))
        filled = np.where(counts, np.maximum(counts, self.least_count), self.usual_count)
        rated = csr_array((np.ones(len(entries), np.float32), entries, offsets), shape)
        sums = rated @ self.directions
        sums += (filled - counts).astype(np.float32)[:, None] * self.mean_direction
        size = np.log1p(filled) - self.typical_count
        groups = [
            np.column_stack([np.ones(len(rows)), size, size**2 / 2]).astype(np.float32),
            sums * ((filled + 1) ** -0.5).astype(np.float32)[:, None],
            self.attributes[rows] * (rows >= 0)[:, None],
        ]
        return [group for group in groups if group.shape[1]]


@dataclass(frozen=True, eq=False)
class BankRater(Rater):
    """A prediction is the factors' posterior mean plus the readout's correction.

    Attributes:
        graphs: Items by who rated them and, where they have any, by their attributes.
        item_features: (features, items).
        described_items: A flag for each item that has attributes.
        ends: The bottom and top of the scale, in standard units.
    """

    draws: Draws
    profiles: Profiles
    graphs: tuple[ItemGraph, ...]
    item_features: np.ndarray
    described_items: np.ndarray
    ends: tuple[float, float]
    uses_times: bool
    readout: Readout | None = None

    def rate(self, users: np.ndarray, rated: Rated, asked: Rated) -> np.ndarray:
        features = self.describe(users, rated, asked)
        if self.readout is None:
            return features[0]
        # The readout has seen few examples of a user or an item without ratings.
        warm = np.repeat(rated.counts > 0, asked.counts) & (self.item_features[0, asked.items] > 0)
        return np.where(warm, self.readout(features), features[0])

    def screen(self, users: np.ndarray, rated: Rated, num_items: int) -> np.ndarray:
        count = min(_SCREENING_DRAWS, len(self.draws.vectors))
        draws = Draws(*(part[-count:] for part in self.draws))
        vectors = self._fit(draws, users, rated)[0]
        total = np.zeros((len(users), num_items), np.float32) + vectors[:, :, -1:].sum(axis=0)
        vectors[:, :, -1] = 1
        for own, others in zip(vectors, draws.vectors, strict=True):
            total += own @ others.T
        return total / count

    def described(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        by_user = self.profiles.attributes[users].any(axis=1) & (users >= 0)
        return by_user + 2 * (self.described_items[items] & (items >= 0))

    def describe(self, users: np.ndarray, rated: Rated, asked: Rated) -> np.ndarray:
        """The readout's (features, asked) inputs. The first is the factors' prediction."""
        vectors, residuals, steadiness = self._fit(self.draws, users, rated)
        moments = np.zeros((3, len(asked.items)), np.float32)
        rate_pairs(self.draws, vectors, asked, moments)
        predictions, squares, item_biases = moments

        counts, values = rated.counts, rated.values
        means = rated.row_sums(values) / (counts + 1)
        centred = (values - np.repeat(means, counts)).astype(np.float32)
        shares = [
            centred**2,
            centred**3,
            values <= self.ends[0] + 1e-3,
            values >= self.ends[1] - 1e-3,
        ]
        by_user = [np.log1p(counts), means, np.log(steadiness)]
        by_user += [rated.row_sums(share) / (counts + 3) for share in shares]
        user_features = np.repeat(by_user, asked.counts, axis=1)
        lead = predictions - user_features[1]
        features: list[Any] = [
            [predictions, lead, item_biases, np.sqrt(np.maximum(squares - predictions**2, 0))],
            [lead * user_features[2], lead * user_features[3], np.ones(len(lead))],
            user_features,
            self.item_features[:, asked.items],
            self._filtered(rated, np.stack([residuals, centred]), asked, lead),
        ]
        return np.concatenate(features, dtype=np.float32)

    def without_times(self, features: np.ndarray) -> np.ndarray:
        """What `describe` gives for the same pairs when they are asked for without times."""
        return np.vstack(
            [features[: -len(SECONDS) * OUTPUTS], 0 * features[-len(SECONDS) * OUTPUTS :]]
        )

    def _fit(
        self, draws: Draws, users: np.ndarray, rated: Rated
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        features = np.hstack(self.profiles.groups(users, rated.offsets, rated.items))
        prior_means = features @ draws.coefficients
        vectors, work = np.empty_like(prior_means), Work.of(prior_means.shape[2])
        residuals, steadiness = np.zeros_like(rated.values), np.ones(len(users), np.float32)
        fit_rows(draws, rated, prior_means, work, vectors, residuals, steadiness)
        return vectors, residuals, steadiness

    def _filtered(
        self, rated: Rated, signals: np.ndarray, asked: Rated, lead: np.ndarray
    ) -> np.ndarray:
        num_taps = 2 * len(self.graphs) + len(SECONDS) * self.uses_times
        sums = np.zeros((num_taps, OUTPUTS, len(asked.items)), np.float32)
        slots = np.zeros(self.item_features.shape[1], np.int64)
        for number, graph in enumerate(self.graphs):
            filter_by_graph(graph, rated, signals, asked, slots, sums[2 * number : 2 * number + 2])
        if self.uses_times:
            order = np.lexsort((rated.times, rated.entry_rows))
            in_order = np.ascontiguousarray(signals[:, order] * (rated.times[order] != NO_TIME))
            filter_by_time(
                rated.offsets, rated.times[order], in_order, asked, sums[-len(SECONDS) :]
            )
        weights = sums[:, 2:]
        sums[:, 1:2] -= weights * lead
        sums[:, :2] /= weights + 2
        np.log1p(weights, out=weights)
        return sums.reshape(num_taps * OUTPUTS, len(lead))
