"""Quantile leaves, and several quantiles in one model."""

import json
import pickle

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import mean_pinball_loss

from boostlib import NewtonBoostRegressor
from boostlib.datasets.examples import toy

X, y, _, _, w = toy()
NEW = toy(seed=1)
LEVELS = [0.55, 0.6, 0.1, 0.5]  # close enough to cross, in an order that is not its own inverse


def quantiles(levels, **settings):
    settings = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1, **settings}
    return NewtonBoostRegressor(objective="reg:quantileerror", quantile_alpha=levels, **settings)


def in_order_of_levels(F):
    return np.sort(F, axis=1)[:, [2, 3, 0, 1]]


@pytest.mark.parametrize("weights", [None, w], ids=["plain", "weighted"])
@pytest.mark.parametrize("level", [1e-9, 0.1, 0.5, 0.75, 1 - 1e-9])
def test_a_leaf_holds_the_quantile_of_its_rows(level, weights):
    model = quantiles(level, n_estimators=1, learning_rate=1, base_score=0.0).fit(X, y, weights)
    leaf, predicted = model.apply(X)[:, 0], model.predict(X)
    for rows in (leaf == k for k in np.unique(leaf)):
        own = None if weights is None else weights[rows]
        assert_array_equal(predicted[rows], np.quantile(y[rows], level, weights=own, method="inverted_cdf"))


@pytest.mark.parametrize("kind", [list, tuple, np.array])
def test_several_quantiles_are_the_single_ones_put_in_order(kind):
    apart = np.column_stack([quantiles(q).fit(X, y).predict(NEW.X) for q in LEVELS])
    assert (apart != in_order_of_levels(apart)).any()
    model = quantiles(kind(LEVELS)).fit(X, y)
    assert_array_equal(model.predict(NEW.X), in_order_of_levels(apart))
    assert_array_equal(model.predict(NEW.X, output_margin=True), in_order_of_levels(apart))


def test_they_are_xgboosts_put_in_order():
    settings = {"n_estimators": 5, "max_depth": 2, "base_score": 0.1, "min_child_weight": 5, "n_jobs": 1}
    theirs = xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=LEVELS, **settings)
    want = in_order_of_levels(theirs.fit(X, y, sample_weight=w).predict(X))
    assert_allclose(quantiles(LEVELS, **settings).fit(X, y, w).predict(X), want, atol=1e-5)


def test_stages_the_metric_and_the_score_see_them_in_order():
    def losses(F):
        return np.array([mean_pinball_loss(NEW.y, F[:, k], alpha=q) for k, q in enumerate(LEVELS)])

    model = quantiles(LEVELS).fit(X, y, eval_set=[(NEW.X, NEW.y)])
    stages = list(model.staged_predict(NEW.X))
    for F in stages:
        assert_array_equal(F, in_order_of_levels(F))
    assert_allclose(model.evals_result_["validation_0"]["quantile"], [losses(F).mean() for F in stages])
    constant = np.tile(np.quantile(NEW.y, LEVELS, method="inverted_cdf"), (len(NEW.y), 1))
    assert_allclose(model.score(NEW.X, NEW.y), np.mean(1 - losses(stages[-1]) / losses(constant)), rtol=1e-3)


def test_a_metric_of_one_prediction_is_refused():
    with pytest.raises(ValueError, match=r"Choose from \['quantile'\]"):
        quantiles(LEVELS, eval_metric="rmse").fit(X, y)


def test_a_list_of_one_level_predicts_a_vector():
    assert_array_equal(
        quantiles([0.3]).fit(X, y).predict(X), quantiles(0.3).fit(X, y).predict(X), strict=True
    )


def test_copies_keep_the_levels_that_were_fitted(tmp_path):
    model, path = quantiles(np.array(LEVELS)).fit(X, y), tmp_path / "model.json"
    want = model.predict(NEW.X)
    assert_array_equal(clone(model).fit(X, y).predict(NEW.X), want)
    model.set_params(quantile_alpha=0.2).save_model(path)
    for copy in (model, pickle.loads(pickle.dumps(model)), NewtonBoostRegressor().load_model(path)):
        assert_array_equal(copy.predict(NEW.X), want)
    for damaged in (None, LEVELS[1:], [0.1, 0.1, 0.2, 0.3], [1, 2, 3, 4]):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"quantiles": damaged}))
        with pytest.raises(ValueError, match="Cannot load"):
            NewtonBoostRegressor().load_model(path)


def test_an_empty_sample_adds_nothing():
    assert_array_equal(quantiles(0.5, subsample=1e-9).fit(X[:5], y[:5]).predict(X), np.median(y[:5]))


def test_ratings_are_learnt_to_their_last_step():
    X = np.random.default_rng(0).uniform(size=(1000, 2))
    stars = 1 + np.digitize(X[:, 0], [0.1, 0.3, 0.8]) + (X[:, 1] > 0.8)
    predicted = NewtonBoostRegressor(objective="reg:absoluteerror").fit(X, stars).predict(X)
    assert np.mean(predicted.round() == stars) > 0.98
