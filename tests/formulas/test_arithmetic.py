"""The small formulas, each against a definition that shares no code with it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from scipy.optimize import minimize_scalar

from boostlib.formulas import adaboost, elementary, sampling, splits
from boostlib.formulas.averages import weighted_quantile
from boostlib.formulas.line_search import coordinate_step


def least(function, bound=50):
    return minimize_scalar(function, bounds=(-bound, bound), options={"xatol": 1e-10})


def test_elementary_functions_are_accurate_over_the_whole_range():
    x, p = np.linspace(-700, 700, 10_001), np.linspace(0.001, 0.499, 1000)
    assert_allclose(elementary.exp(x), np.exp(x), rtol=1e-15)
    assert_allclose(elementary.log(np.exp(x)), np.log(np.exp(x)), rtol=1e-15)
    assert_allclose(elementary.sigmoid(x), special.expit(x), rtol=1e-15)
    assert_allclose(elementary.logit(p), special.logit(p), atol=1e-14)
    assert_allclose(
        elementary.softmax(x[1:].reshape(-1, 5) * 9), special.softmax(x[1:].reshape(-1, 5) * 9, axis=1)
    )
    assert_array_equal(elementary.exp([-np.inf, -800, 0, 800]), [0, 0, 1, np.inf])


@pytest.mark.parametrize("q", [0.1, 0.25, 0.5, 0.9])
def test_a_weighted_quantile_is_the_lower_quantile_of_repeated_rows(q):
    random = np.random.default_rng(0)
    for _ in range(50):
        r, counts = random.integers(0, 9, 6), random.integers(0, 4, 6) + np.eye(6, dtype=int)[0]
        assert weighted_quantile(r, counts / 10, q) == np.quantile(r.repeat(counts), q, method="inverted_cdf")


@pytest.mark.parametrize(
    ("lam", "alpha", "max_step"), [(0, 0, 0), (2, 0, 0), (1, 1.5, 0), (1, 0, 0.4), (1, 0.5, 0.4)]
)
def test_leaf_weights_and_gains_come_from_the_penalised_minimum(lam, alpha, max_step):
    def leaf(G, H):
        return least(lambda v: G * v + (H + lam) * v * v / 2 + alpha * abs(v), max_step or 50)

    for G_L, H_L, G_R, H_R in [(-3, 2, 1, 4), (-1, 1, -1, 1), (5, 0.5, -0.2, 3)]:
        assert splits.leaf_weight(G_L, H_L, lam, alpha, max_step) == pytest.approx(leaf(G_L, H_L).x, abs=1e-6)
        fall = leaf(G_L + G_R, H_L + H_R).fun - leaf(G_L, H_L).fun - leaf(G_R, H_R).fun
        assert splits.split_gain(G_L, H_L, G_R, H_R, lam, alpha, max_step) == pytest.approx(
            2 * fall, abs=1e-6
        )


@pytest.mark.parametrize("theta", [-1, 0, 0.3])
def test_a_coordinate_step_reaches_the_penalised_minimum(theta):
    best = least(lambda d: -2 * d + 3 * d * d / 2 + 0.5 * (theta + d) ** 2 / 2 + 1.2 * abs(theta + d))
    assert coordinate_step(theta, -2, 3, 0.5, 1.2) == pytest.approx(best.x, abs=1e-6)


def test_a_threshold_parts_any_two_floats():
    for low in (-np.finfo(float).max, -5e-324, 0.0, 1.0, 1 + 2**-52, 1e308):
        for high in (np.nextafter(low, np.inf), np.finfo(float).max):
            assert low <= splits.threshold_between(low, high) < high


def test_the_vote_is_twice_the_step_of_least_exponential_loss():
    assert adaboost.samme_vote(0.3) == pytest.approx(
        2 * least(lambda a: 0.7 * np.exp(-a) + 0.3 * np.exp(a)).x
    )


@pytest.mark.parametrize("K", [2, 10])
def test_reweighting_makes_the_last_learner_no_better_than_chance(K):
    w, wrong = np.array([0.1, 0.2, 0.3, 0.4]), np.array([True, False, True, False])
    new, _ = adaboost.reweight(w, wrong, adaboost.samme_vote(adaboost.weighted_error(wrong, w), K))
    assert (new.sum(), new[wrong].sum()) == pytest.approx((1, 1 - 1 / K))


def test_a_round_of_r2_by_hand():
    loss = adaboost.row_loss(np.array([1.0, -2.0, 4.0]), "square")
    vote = adaboost.r2_vote(adaboost.confidence_ratio(loss.mean()))
    factors = (7 / 9) ** np.array([15 / 16, 3 / 4, 0])
    w, Z = adaboost.r2_reweight(np.full(3, 1 / 3), loss, vote)
    assert_allclose([vote, Z, *w], [np.log(9 / 7), factors.mean(), *factors / factors.sum()])


def test_sampled_weights_have_mean_one_and_favour_large_gradients():
    mass = sampling.gradient_mass(
        np.array([[-0.8, 0.5, 0.3], [0.1, -0.1, 0], [0, 0.05, -0.05]]), np.array([1, 1, 2])
    )
    q = sampling.keep_probability(mass, 0.5)
    assert_allclose(q, [1, 0.15, 0.15])
    evenly = (np.arange(1000)[:, None] + 0.5) / 1000
    assert_allclose(sampling.unbiased_weights(q, evenly).mean(axis=0), 1)
