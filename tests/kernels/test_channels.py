"""Each channel of the filter bank against its dense formula."""

import numpy as np
import pytest

import kinrec
from kinrec.data.interactions import merge
from kinrec.kernels import candidates, channels, vector_channels
from kinrec.scoring.simple import FactorScorer
from logs import dense, random_log

# Few enough users that every other one is a donor.
LOG = random_log(channels.NUM_DONORS, 150, 900, timed=True, counted=True)


@pytest.fixture(scope="module")
def scorer():
    # Wider than every band, with a number of candidates that is no multiple of four.
    model = kinrec.FilterBank(effort="high", width=260, candidates=42, regularisation=5)
    return kinrec.fit(LOG, model).ranker.scorer


@pytest.fixture(scope="module")
def formulas(scorer):
    interactions, bank = merge(LOG), scorer.bank
    histories = interactions.histories
    weights, walks = dense(bank.graph), dense(bank.graph, "walks")

    def signal(values=None):
        return interactions.matrix(values).toarray().astype(float)

    def floats(factors):
        return factors.vectors * factors.scales[:, None]

    def factor_scores(factors, band=0):
        whole = factors._replace(vectors=floats(factors), scales=np.ones_like(factors.scales))
        return FactorScorer(whole).user_vectors(histories)[:, -band:] @ whole.vectors[:, -band:].T

    def units(vectors):
        return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20)

    def shares(values):
        values = values * chosen
        return values / np.maximum(values.max(axis=1, keepdims=True), 1e-9)

    def largest(matrix, count):
        ranks = np.argsort(np.argsort(-matrix.astype("f4"), kind="stable"))
        return matrix * (ranks < count)

    x = signal()
    seen = np.zeros_like(x)
    seen[histories.entry_rows, histories.items] = 1
    shared = x @ x.T
    jaccard = shared / (x.sum(1)[:, None] + x.sum(1) - shared)
    sources = largest(x @ weights, candidates.HOP_SOURCES)
    chosen = np.zeros_like(x)
    np.put_along_axis(chosen, scorer.describe(histories)[0], 1, axis=1)
    directions = units(floats(bank.factors)[:, -256:])
    cosines = directions @ directions.T
    near = np.maximum(cosines, 0) ** 2
    floor = channels.CHANNEL_FLOOR
    votes = shares(factor_scores(bank.factors)) * (shares(x @ weights) + floor) ** 0.5
    votes *= (shares(jaccard**2 @ x) + floor) ** 0.25
    votes = np.maximum(votes - vector_channels.LEAST_FEEDBACK, 0)
    embedded = floats(bank.embedding)
    alike = units(x * bank.embedding.weighting.item_weights @ embedded) @ embedded.T
    bands = enumerate(channels.BAND_WIDTHS, channels.BANDS)
    return seen, {
        **{channel: factor_scores(bank.factors, width) for channel, width in bands},
        channels.FEEDBACK: votes @ cosines / (votes.sum(axis=1, keepdims=True) + 1e-9),
        channels.WIDE_COPYING: jaccard**2 / np.sqrt(np.maximum(x.sum(1), 1)) @ x,
        channels.NEAREST: (x[:, :, None] * near).max(axis=1),
        channels.NEAR: x @ near,
        channels.VERY_NEAR: x @ near**2,
        channels.EMBEDDING: np.exp(alike / vector_channels.EMBEDDING_TEMPERATURE),
        channels.ONE_HOP: x @ weights,
        channels.TWO_HOPS: sources @ largest(weights, candidates.HOP_EDGES),
        channels.SQUARES: np.sqrt(x @ weights**2),
        channels.PEAK: (x[:, :, None] * weights).max(axis=1),
        channels.WALK: x @ walks,
        channels.BALANCED_WALK: x * np.sqrt(1 + x.sum(0)) @ walks,
        channels.COPYING: jaccard**2 @ x,
        channels.FACTORS: factor_scores(bank.factors),
        channels.STRENGTH: signal(histories.strengths) @ weights,
        channels.DISLIKE: (seen - x) @ weights,
        channels.LAST_VISITS: signal(0.7**histories.recencies) @ weights,
        channels.LATE_EVENTS: signal(np.exp(-histories.ages / 0.1)) @ weights,
        channels.RECENT_FACTORS: factor_scores(bank.recent_factors),
    }


@pytest.mark.parametrize(
    "channel", [*range(channels.RECENT_FACTORS + 1), *range(channels.PEAK, channels.TYPE_FILTERS)]
)
def test_a_channel_is_its_formula(scorer, formulas, channel):
    columns, features = scorer.describe(merge(LOG).histories)
    position = scorer.bank.channels.tolist().index(channel)
    values = np.take_along_axis(formulas[1][channel], columns, axis=1)
    tops = np.maximum(values.max(axis=1, keepdims=True), 1e-9)
    assert (tops > 1e-9).mean() > 0.5
    shares = np.exp(features[:, position]) - channels.CHANNEL_FLOOR
    np.testing.assert_allclose(shares, np.maximum(values / tops, 0), atol=2e-3)
    log_tops = features[:, len(scorer.bank.channels) + position, :1]
    np.testing.assert_allclose(log_tops, np.log(tops + 1e-4), atol=2e-3)


def test_candidates_are_the_best_unseen_items_by_two_hops_and_trend(scorer, formulas):
    seen, values = formulas
    first, second = (values[hop] * (1 - seen) for hop in (channels.ONE_HOP, channels.TWO_HOPS))
    mixed = first / first.max(1, keepdims=True) + 0.5 * second / second.max(1, keepdims=True)
    scores = np.where(seen, -1, mixed * scorer.bank.prior.boosts + scorer.bank.prior.floors)
    chosen = np.take_along_axis(scores, scorer.describe(merge(LOG).histories)[0], axis=1)
    np.testing.assert_allclose(np.sort(chosen), np.sort(scores)[:, -42:], rtol=1e-4)


def test_neighbourhood_features_are_their_formulas(scorer):
    features, weights = scorer.bank.item_features, dense(scorer.bank.graph)
    strongest = -np.sort(-weights)
    sums = [strongest[:, :count].sum(axis=1) + 1e-3 for count in (3, 20, None)]
    squares = (weights**2).sum(axis=1)
    degree = weights**2 @ features[:, 0] / (squares + 1e-12)
    expected = np.column_stack([*np.log([*sums, squares + 1e-5]), degree])
    floors = features[:, 1:6].min(axis=0)
    assert (expected < floors - 1e-4).mean() < 0.1
    np.testing.assert_allclose(features[:, 1:6], np.maximum(expected, floors), atol=1e-4)
