"""Losses with a kink, on targets in which many rows share a value. The true quantiles are known."""

import numpy as np
import pytest
from scipy.stats import gamma

from boostlib import GBDTRegressor


class OwnAbsolute:
    def loss(self, y, F):
        return np.abs(F - y)

    def derivatives(self, y, F):
        return np.sign(F - y), 0


def claims(chance, q, seed):
    """Features, claims that are 0 but for the given chance, and the true quantile q of each claim."""
    random = np.random.default_rng(seed)
    X = random.uniform(size=(3000, 4))
    p, size = chance(X), 100 * X[:, 1] + 20
    y = random.gamma(4, size) * (random.random(len(X)) < p)
    return X, y, size * gamma.ppf(np.maximum(1 - (1 - q) / np.maximum(p, 1e-9), 0), 4)


CHANCES = {
    "70% zeros": lambda X: 1.0 * (X[:, 0] > 0.7),
    "95% zeros": lambda X: 1.0 * (X[:, 0] > 0.95),
    "a decoy whose median is 0": lambda X: np.where(X[:, 0] > 0.9, 1, 0.3 * (X[:, 2] > 0.5)),
}


def share_learnt(model, chance, q, sign=1, shift=0):
    """How much of the way from the best constant to the true quantile the model goes, on new rows."""
    (X, y, _), (X_new, y_new, truth) = claims(chance, q, 0), claims(chance, q, 1)
    predicted = sign * (model.fit(X, sign * y + shift).predict(X_new) - shift)
    constant, got, best = (
        np.maximum(q * (y_new - F), (q - 1) * (y_new - F)).mean()
        for F in (np.quantile(y, q), predicted, truth)
    )
    return (constant - got) / (constant - best)


@pytest.mark.parametrize("chance", CHANCES.values(), ids=CHANCES)
@pytest.mark.parametrize(("sign", "shift"), [(1, 0), (-1, 0), (1, 250)])
@pytest.mark.parametrize("q", [0.3, 0.5, 0.9])
def test_quantiles_are_learnt(chance, sign, shift, q):
    alpha = q if sign > 0 else 1 - q
    model = GBDTRegressor(loss="absolute_error") if q == 0.5 else GBDTRegressor(loss="quantile", alpha=alpha)
    assert share_learnt(model, chance, q, sign, shift) > 0.8


@pytest.mark.parametrize("zeros", ["70% zeros", "95% zeros"])
@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "huber"},
        {"loss": "huber", "alpha": 0.5},
        {"loss": "absolute_error", "subsample": 0.5, "random_state": 0},
        {"loss": "absolute_error", "line_search": "tree"},
        {"loss": OwnAbsolute(), "n_estimators": 40},
    ],
    ids=["huber", "narrow huber", "subsample", "one step", "own"],
)
def test_so_are_medians_in_other_ways(zeros, settings):
    assert share_learnt(GBDTRegressor(**settings), CHANCES[zeros], 0.5) > 0.8


def test_ratings_are_learnt_to_their_last_step():
    X = np.random.default_rng(0).uniform(size=(1000, 2))
    stars = 1 + np.digitize(X[:, 0], [0.1, 0.3, 0.8]) + (X[:, 1] > 0.8)
    predicted = GBDTRegressor(loss="absolute_error").fit(X, stars).predict(X)
    assert np.mean(predicted.round() == stars) > 0.98
