"""The derivatives of the ranking losses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import expit
from scipy.stats import rankdata

from boostlib.formulas.ranking import NdcgLoss, PairwiseLoss
from boostlib.objectives.ranking import Pairwise
from boostlib.runtime.threads import Threads


def derivatives(loss, y, F):
    return np.hstack(Pairwise(loss, y, Threads()).derivatives(F[:, None])).T


def shuffled(sizes, spread=1.0):
    """Queries of these sizes in no order, with grades, and scores of which many tie."""
    rng = np.random.default_rng(0)
    query = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return query, 1.0 * rng.integers(0, 4, len(query)), spread * rng.normal(size=len(query)).round(1)


def from_a_table_of_pairs(y, F, by_ndcg):
    """One query's g and h with both rescalings. The table has the better row down and the worse across."""
    position = rankdata(-F, "ordinal")
    c = 1.0 * ((y[:, None] > y) & (np.minimum(position[:, None], position) <= 32))
    if by_ndcg:
        ideal = np.sort(2**y - 1)[::-1][:32]
        best, D = (ideal / np.log2(2 + np.arange(len(ideal)))).sum() or 1, 1 / np.log2(1 + position)
        c *= (2 ** y[:, None] - 2**y) * abs(D[:, None] - D) / best
    if np.ptp(F):
        c /= abs(F[:, None] - F) + 0.01
    pull = c * expit(F - F[:, None])
    curvature, S = 2 * pull * expit(F[:, None] - F), 2 * pull.sum()
    u = (np.log1p(S) / S if S else 1) / np.log(2)
    return u * (pull.sum(axis=0) - pull.sum(axis=1)), u * (curvature.sum(axis=0) + curvature.sum(axis=1))


@pytest.mark.parametrize("spread", [0, 1, 300, 1e300])
@pytest.mark.parametrize("kind", [PairwiseLoss, NdcgLoss])
def test_derivatives_are_the_sums_over_a_table_of_all_pairs(kind, spread):
    query, y, F = shuffled([1, 2, 3, 9, 31, 32, 33, 128, 129, 700, 1], spread)
    got = derivatives(kind(query), y, F)
    for k in range(query.max() + 1):
        want = np.array(from_a_table_of_pairs(y[query == k], F[query == k], kind is NdcgLoss))
        assert_allclose(got[:, query == k], want, rtol=1e-11, atol=1e-14 * abs(want).max())


@pytest.mark.parametrize(
    "sizes", [[3] * 5000, [15_000], [9000, *range(1, 100)]], ids=["short", "one", "mixed"]
)
def test_derivatives_depend_neither_on_threads_nor_on_earlier_scores(sizes):
    query, y, F = shuffled(sizes)
    with Threads(2) as threads:
        objective = Pairwise(NdcgLoss(query), y, threads)
        objective.derivatives(np.random.default_rng(1).normal(size=(len(y), 1)))
        got = np.hstack(objective.derivatives(F[:, None])).T
    assert_array_equal(got, derivatives(NdcgLoss(query), y, F))


def test_the_pairwise_gradient_is_that_of_ranknet():
    query, y, F = shuffled([14, 14, 13])
    pairs = (query[:, None] == query) & (y[:, None] > y)
    measured = approx_fprime(F, lambda F: np.logaddexp(0, F - F[:, None])[pairs].sum(), 1e-7)
    assert_allclose(derivatives(PairwiseLoss(query, False, False), y, F)[0], measured, atol=1e-5)


@pytest.mark.parametrize(
    ("rescaled", "leaves", "H"),
    [
        (False, [0.930517, -1.297896, 0.596735, -0.991302], 4.784832),
        (True, [0.974313, -1.193680, 0.722209, -1.014379], 3.910090),
    ],
)
def test_pairwise_steps_are_those_recorded_from_xgboost(rescaled, leaves, H):
    loss = PairwiseLoss(np.zeros(4, int), rescaled, rescaled)
    g, h = derivatives(loss, np.array([2, 0, 1, 0]), np.array([0.3, 0.5, -0.2, 0]))
    assert_allclose([*(-g / h), h.sum()], [*leaves, H], atol=1e-5)
