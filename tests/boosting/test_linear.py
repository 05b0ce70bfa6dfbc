"""The linear booster's sweep, on dense columns and on lists."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from boostlib import NewtonBoostClassifier, NewtonBoostRegressor

pytestmark = pytest.mark.parametrize("density", [0.1, 0.9])


def table(n, density):
    """With missing values, and an empty column at either end."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 7)) * [0, 1, 30, 1, 0.1, 1, 0] * (rng.random((n, 7)) < density)
    y = X[:, 1] - X[:, 3] + 0.3 * rng.normal(size=n)
    X[::11, 2] = np.nan
    return X, y, rng.uniform(0.5, 2, n)


def test_a_round_is_one_step_on_each_coefficient_in_turn(density):
    X, y, w = table(1300, density)
    classes, lam = np.digitize(y, [-0.2, 0.2]), 0.01
    model = NewtonBoostClassifier(booster="gblinear", n_estimators=2, learning_rate=0.2, reg_lambda=lam)
    model.fit(X, classes, w, base_margin=np.zeros((len(y), 3)))

    columns, theta = np.vstack([np.ones(len(y)), np.nan_to_num(X).T]), np.zeros((8, 3))
    for _ in range(2):
        p = softmax(columns.T @ theta, axis=1)
        g, h = w[:, None] * (p - np.eye(3)[classes]), w[:, None] * 2 * p * (1 - p)
        for j, x in enumerate(columns):
            penalty = lam * w.sum() * (j > 0)
            step = -0.2 * (x @ g + penalty * theta[j]) / (x**2 @ h + penalty)
            theta[j] += step
            g += h * np.outer(x, step)
    assert_allclose(model.predict(X, output_margin=True, base_margin=0 * p), columns.T @ theta, atol=1e-13)


def test_threads_containers_and_interruptions_change_no_bit(density):
    X, y, w = table(12_000, density)

    def fit(X, rounds=4, n_jobs=1, earlier=None):
        model = NewtonBoostRegressor(booster="gblinear", n_estimators=rounds, reg_alpha=1e-3, n_jobs=n_jobs)
        return model.fit(X, y, w, xgb_model=earlier)

    want = fit(X).predict(X)
    for model in (fit(X, n_jobs=2), fit(scipy.sparse.csr_array(X)), fit(X, 2, earlier=fit(X, 2))):
        assert_array_equal(model.predict(X), want)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_the_features_changes_nothing(density, unit):
    X, y, _ = table(200, density)
    model = NewtonBoostRegressor(booster="gblinear", n_estimators=5)
    assert_allclose(model.fit(X * unit, y).predict(X * unit), model.fit(X, y).predict(X), atol=1e-12)


def test_the_columns_of_the_caller_are_left_alone(density):
    X, y, _ = table(200, density)
    given = np.asfortranarray(X)
    NewtonBoostRegressor(booster="gblinear", n_estimators=1).fit(given, y)
    assert_array_equal(given, X)
