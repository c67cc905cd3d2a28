import numpy as np

from kinrec.data.interactions import merge
from kinrec.graphs.factors import Factorisation, as_bytes, random_vectors
from kinrec.scoring.base import NO_RULE
from kinrec.scoring.simple import FactorScorer
from logs import random_log

INTERACTIONS = merge(random_log(70, 50, 700, timed=True, counted=True))
POSITIVE = INTERACTIONS.matrix().toarray()


def confidences(weighting):
    histories = INTERACTIONS.histories
    degrees = np.diff(histories.offsets)[histories.entry_rows]
    weights = histories.strengths * degrees**-0.25 * weighting.item_weights[histories.items]
    if weighting.fading:
        weights *= 0.05 + np.exp(-weighting.fading * histories.ages)
    return INTERACTIONS.matrix(weights).toarray()


def exact_side(fixed, positive, confidence, regularisation):
    ridge = regularisation * np.eye(fixed.shape[1])
    return np.array(
        [
            np.linalg.solve(fixed.T * (1 + c) @ fixed + ridge, fixed.T @ ((1 + c) * r))
            for r, c in zip(positive, confidence, strict=True)
        ]
    )


def relative_error(ours, exact):
    return np.linalg.norm(ours - exact) / np.linalg.norm(exact)


def test_a_sweep_and_the_fold_in_solve_the_normal_equations():
    start = 30 * random_vectors(INTERACTIONS, 8, seed=0)
    factorisation = Factorisation(INTERACTIONS, start.copy(), confidence=5, fading=3.0)
    factorisation.sweep(1, regularisation=2)
    factors = factorisation.factors(2)
    confidence = confidences(factors.weighting)

    users = exact_side(start, POSITIVE, confidence, 2)
    items = factorisation.item_vectors()
    assert relative_error(items, exact_side(users, POSITIVE.T, confidence.T, 2)) < 0.03
    scores = FactorScorer(factors).score(INTERACTIONS.histories, 1, NO_RULE).values
    assert relative_error(scores, exact_side(items, POSITIVE, confidence, 2) @ items.T) < 0.02


def test_sweeps_with_momentum_reach_the_optimum_of_exact_ones():
    start = random_vectors(INTERACTIONS, 8, seed=0)
    factorisation = Factorisation(INTERACTIONS, start.copy(), confidence=5)
    factorisation.sweep(12, regularisation=4)
    confidence = confidences(factorisation.factors(4).weighting)
    assert abs(confidence[POSITIVE > 0].mean() - 5) < 1e-3

    def loss(items):
        users = exact_side(items, POSITIVE, confidence, 4)
        errors = (1 + confidence) * (POSITIVE - users @ items.T) ** 2
        return errors.sum() + 4 * ((users**2).sum() + (items**2).sum())

    items = start
    for _ in range(25):
        items = exact_side(exact_side(items, POSITIVE, confidence, 4), POSITIVE.T, confidence.T, 4)
    assert loss(factorisation.item_vectors()) < 1.01 * loss(items)


def test_bytes_keep_factors_within_a_percent():
    factors = Factorisation(INTERACTIONS, random_vectors(INTERACTIONS, 64, 0), 5).factors(1)
    rounded = as_bytes(factors)
    assert relative_error(rounded.vectors * rounded.scales[:, None], factors.vectors) < 0.01
