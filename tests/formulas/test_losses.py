import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, minimize_scalar
from sklearn import metrics

from boostlib import check_derivatives
from boostlib.datasets.examples import toy
from boostlib.formulas import losses
from boostlib.formulas.line_search import least_squares_step, line_search

X, y, binary, classes, w = toy(n=41)
F = X[:, 1]
SCALAR = [
    (losses.SquaredError(), y),
    (losses.AbsoluteError(), y),
    (losses.QuantileLoss(0.3), y),
    (losses.HuberLoss(0.8), y),
    (losses.LogLoss(), binary),
    (losses.LogLoss(), np.linspace(0, 1, 41)),
    (losses.ExponentialLoss(), 2 * binary - 1),
]


@pytest.mark.parametrize(("loss", "target"), SCALAR)
def test_derivatives_are_those_of_finite_differences(loss, target):
    step, (g, h) = 1e-4, loss.derivatives(target, F)
    below, at, above = (loss.loss(target, F + k * step) for k in (-1, 0, 1))
    assert_allclose(g, (above - below) / (2 * step), atol=1e-6)
    assert_allclose(h, (above - 2 * at + below) / step**2, atol=1e-5)
    check_derivatives(loss, target, F)


@pytest.mark.parametrize(
    ("g_factor", "h_factor", "culprit"), [(-1, -1, "gradient"), (2, 2, "gradient"), (1, 2, "Hessian")]
)
@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_check_derivatives_names_the_wrong_one(g_factor, h_factor, culprit, unit):
    class Wrong(losses.SquaredError):
        def derivatives(self, y, F):
            return g_factor * (F - y), h_factor

    check_derivatives(losses.SquaredError(), y * unit, F * unit)
    with pytest.raises(ValueError, match=f"The {culprit} is wrong"):
        check_derivatives(Wrong(), y * unit, F * unit)


@pytest.mark.parametrize(
    ("loss", "target"), [pair for pair in SCALAR if not isinstance(pair[0], losses.HuberLoss)]
)
def test_the_start_is_the_best_constant(loss, target):
    best = minimize_scalar(lambda c: w @ loss.loss(target, np.full(41, c)), tol=1e-12)
    assert loss.start(target, w) == pytest.approx(best.x, abs=1e-6)
    if hasattr(loss, "leaf"):
        assert loss.leaf(target, w) == pytest.approx(best.x, abs=1e-6)


def test_the_huber_leaf_is_one_step_from_the_median():
    r = np.array([1.0, 2.0, 4.0, 10.0])
    assert losses.HuberLoss(3).leaf(r, np.ones(4)) == 2 + (-1 + 0 + 2 + 3) / 4


def test_softmax_has_the_gradient_and_diagonal_hessian_of_its_loss():
    loss, scores, step = losses.SoftmaxLoss(curvature=2), X[:, :3], 1e-4
    g, h = loss.derivatives(classes, scores)
    for k, direction in enumerate(np.eye(3)):
        below, at, above = (loss.loss(classes, scores + s * step * direction) for s in (-1, 0, 1))
        assert_allclose(g[:, k], (above - below) / (2 * step), atol=1e-6)
        assert_allclose(h[:, k], 2 * (above - 2 * at + below) / step**2, atol=1e-5)
    best = minimize(lambda c: w @ loss.loss(classes, np.tile(c, (41, 1))), np.zeros(3)).x
    assert_allclose(loss.start(classes, w), best - best.mean(), atol=1e-5)


def test_losses_have_the_values_that_scikit_learn_gives():
    assert losses.QuantileLoss(0.3).loss(y, F).mean() == pytest.approx(
        metrics.mean_pinball_loss(y, F, alpha=0.3)
    )
    assert losses.LogLoss().loss(binary, F).mean() == pytest.approx(
        metrics.log_loss(binary, 1 / (1 + np.exp(-F)))
    )


@pytest.mark.parametrize("margin", [34.5, 40, 700])
def test_derivatives_keep_their_digits_near_certainty(margin):
    tail = np.exp(-margin)
    assert_allclose(losses.LogLoss().derivatives(1, np.float64(margin)), [-tail, tail], rtol=1e-13)
    g, h = losses.SoftmaxLoss().derivatives(np.array([0]), np.array([[margin, 0.0, 0.0]]))
    assert_allclose([g[0], h[0]], tail * np.array([[-2, 1, 1], [2, 1, 1]]), rtol=1e-13)


@pytest.mark.parametrize("minimum", [0, 1e-300, -3.7, 1e300])
def test_the_line_search_finds_a_minimum_of_any_size(minimum):
    for slope in (lambda rho: rho - minimum, lambda rho: np.sign(rho - minimum)):
        assert line_search(slope) == pytest.approx(minimum, rel=1e-11, abs=0)


def test_the_least_squares_step_is_regression_through_the_origin():
    assert least_squares_step(y, F, w) == pytest.approx(minimize_scalar(lambda rho: w @ (y - rho * F) ** 2).x)
