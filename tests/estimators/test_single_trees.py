"""Entropy as a criterion, and the probabilities of a tree without limits."""

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss

from boostlib import DecisionTreeClassifier
from boostlib.datasets.examples import toy


@pytest.mark.parametrize("method", ["exact", "hist"])
@pytest.mark.parametrize(
    "settings",
    [{"max_depth": 3}, {"max_leaf_nodes": 9}, {"min_impurity_decrease": 0.02}, {"min_samples_leaf": 12}],
    ids=str,
)
@pytest.mark.parametrize("criterion", ["entropy", "log_loss"])
def test_entropy_trees_are_scikit_learns(criterion, settings, method):
    X, _, _, y, w = toy()
    ours = DecisionTreeClassifier(criterion=criterion, tree_method=method, **settings).fit(X, y, w)
    theirs = sklearn.tree.DecisionTreeClassifier(criterion=criterion, random_state=0, **settings).fit(X, y, w)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    nodes = theirs.tree_
    impurity = nodes.weighted_n_node_samples * nodes.impurity
    assert ours.tree_.gain.sum() == pytest.approx(impurity[0] - impurity[nodes.children_left < 0].sum())


def noisy(seed, shift, n=2000):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 4))
    return X, 1 * (random.random(n) < expit(2 * X[:, 0] + X[:, 1] - shift))


def test_a_limit_that_is_never_reached_changes_no_probability():
    (X, y), (X_new, _) = noisy(0, 0), noisy(1, 0)
    model = DecisionTreeClassifier(random_state=0).fit(X, y)
    assert_array_equal(model.predict_proba(X), np.eye(2)[y])
    limited = DecisionTreeClassifier(max_depth=1000, random_state=0).fit(X, y)
    assert_array_equal(model.predict_proba(X_new), limited.predict_proba(X_new))


@pytest.mark.parametrize("shift", [0, 2])
def test_a_calibrated_tree_beats_a_constant_and_keeps_its_labels(shift, tmp_path):
    (X, y), (X_new, y_new) = noisy(0, shift), noisy(1, shift)
    model, raw = (DecisionTreeClassifier(calibrate=flag, random_state=0).fit(X, y) for flag in (True, False))
    p = model.predict_proba(X_new)
    assert log_loss(y_new, p) < log_loss(y_new, np.full(len(p), y.mean()))
    assert_array_equal(model.predict(X_new), raw.predict(X_new))
    model.save_model(tmp_path / "model.json")
    assert_array_equal(DecisionTreeClassifier().load_model(tmp_path / "model.json").predict_proba(X_new), p)


def test_a_calibrated_tree_is_as_sure_as_it_is_right():
    (X, y), (X_new, y_new) = noisy(0, 0, 8000), noisy(1, 0)
    model = DecisionTreeClassifier(calibrate=True).fit(X, y)
    assert model.predict_proba(X_new).max(axis=1).mean() == pytest.approx(model.score(X_new, y_new), abs=0.03)
