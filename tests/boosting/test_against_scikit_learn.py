"""Round by round against scikit-learn.

Random row weights break the ties between splits, and leaves of five rows or more those between features.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree

import boostlib
from boostlib.datasets.examples import toy

X, y, binary, classes, w = toy()
LIMITS = [
    {"max_depth": 3},
    {"max_depth": None, "max_leaf_nodes": 7},
    {"max_depth": 3, "max_leaf_nodes": 6},
    {"max_depth": 6, "min_impurity_decrease": 0.012},
    {"max_depth": 5, "min_weight_fraction_leaf": 0.1},
    {"max_depth": 5, "min_samples_split": 0.3, "min_samples_leaf": 0.06},
]


def assert_agree(ours, theirs):
    assert_allclose(np.squeeze(ours), np.squeeze(theirs), rtol=0, atol=1e-10)


def fit_both(ours, theirs, target, weights=w, **settings):
    settings = {"min_samples_leaf": 5, "random_state": 0, **settings}
    return ours(tree_method="exact", **settings).fit(X, target, weights), theirs(**settings).fit(
        X, target, weights
    )


@pytest.mark.parametrize("limits", LIMITS, ids=str)
def test_regression_trees(limits):
    ours, theirs = fit_both(boostlib.DecisionTreeRegressor, tree.DecisionTreeRegressor, y, **limits)
    assert_agree(ours.predict(toy(seed=1).X), theirs.predict(toy(seed=1).X))
    assert_agree(ours.feature_importances_, theirs.feature_importances_)
    assert ours.tree_.n_leaves == theirs.get_n_leaves()


@pytest.mark.parametrize("limits", LIMITS, ids=str)
def test_classification_trees(limits):
    ours, theirs = fit_both(boostlib.DecisionTreeClassifier, tree.DecisionTreeClassifier, classes, **limits)
    assert_agree(ours.predict_proba(X), theirs.predict_proba(X))
    assert_agree(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize(
    "settings",
    [
        *LIMITS,
        {"init": "zero", "learning_rate": 0.5},
        {"loss": "absolute_error"},
        {"loss": "huber"},
        {"loss": "huber", "alpha": 0.6},
        {"loss": "quantile", "alpha": 0.3},
        {"weights": None},
        {"weights": None, "loss": "huber"},
    ],
    ids=str,
)
def test_gradient_boosting_for_numbers(settings):
    ours, theirs = fit_both(
        boostlib.GBDTRegressor, ensemble.GradientBoostingRegressor, y, n_estimators=12, **settings
    )
    assert_agree(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))
    assert_agree(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize(
    ("loss", "start", "prediction"), [("absolute_error", 3, 2), ("huber", 3, 4), ("quantile", 8.2, 10)]
)
def test_the_start_interpolates_and_leaves_take_the_lower_quantile(loss, start, prediction):
    model = boostlib.GBDTRegressor(loss=loss, n_estimators=1, learning_rate=1).fit(
        np.zeros((4, 1)), [1, 2, 4, 10]
    )
    assert_agree([*model.model_.start, *model.predict([[0]])], [start, prediction])


@pytest.mark.parametrize(
    ("loss", "target"), [("log_loss", binary), ("exponential", binary), ("log_loss", classes)]
)
def test_gradient_boosting_for_classes(loss, target):
    kinds = boostlib.GBDTClassifier, ensemble.GradientBoostingClassifier
    ours, theirs = fit_both(*kinds, target, n_estimators=12, loss=loss)
    for stages in ("staged_decision_function", "staged_predict_proba", "staged_predict"):
        assert_agree(list(getattr(ours, stages)(X)), list(getattr(theirs, stages)(X)))


@pytest.mark.parametrize(("target", "depth", "rate"), [(binary, 1, 1.0), (binary, 2, 0.5), (classes, 2, 1.0)])
def test_samme(target, depth, rate):
    settings = {"n_estimators": 15, "learning_rate": rate, "random_state": 0}
    limits = {"max_depth": depth, "min_samples_leaf": 5}
    ours = boostlib.AdaBoostClassifier(tree_method="exact", **limits, **settings).fit(X, target, w)
    theirs = ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(**limits), **settings).fit(X, target, w)
    for name in ("estimator_errors_", "estimator_weights_", "feature_importances_"):
        assert_agree(getattr(ours, name), getattr(theirs, name))
    for stages in ("staged_decision_function", "staged_predict"):
        assert_agree(list(getattr(ours, stages)(X)), list(getattr(theirs, stages)(X)))


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
@pytest.mark.parametrize("rate", [1.0, 0.5])
def test_adaboost_r2(loss, rate):
    """The same random state draws the same rows."""
    settings = {"n_estimators": 10, "loss": loss, "learning_rate": rate, "random_state": 0}
    limits = {"max_depth": 3, "min_samples_leaf": 15}
    ours = boostlib.AdaBoostRegressor(tree_method="exact", **limits, **settings).fit(X, y, w)
    theirs = ensemble.AdaBoostRegressor(tree.DecisionTreeRegressor(**limits), **settings).fit(X, y, w)
    assert_array_equal(ours.n_rounds_, len(theirs.estimators_))
    for name in ("estimator_errors_", "estimator_weights_", "feature_importances_"):
        assert_agree(getattr(ours, name), getattr(theirs, name))
    assert_agree(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))
    assert_agree(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("target", ["y", "binary", "classes"])
def test_default_settings_for_all_hundred_rounds(target):
    """The rows are noisy, so that the model overfits. They have fewer values than bins."""
    rows = toy(n=600, noise=2)
    kind, output = ("Regressor", "predict") if target == "y" else ("Classifier", "predict_proba")
    data = (16 * rows.X).round(), getattr(rows, target), rows.w
    ours = getattr(boostlib, f"GBDT{kind}")().fit(*data)
    theirs = getattr(ensemble, f"GradientBoosting{kind}")(random_state=0).fit(*data)
    assert_agree(*(list(getattr(model, f"staged_{output}")(data[0])) for model in (ours, theirs)))
    trees = (getattr(library, f"DecisionTree{kind}")().fit(*data) for library in (boostlib, tree))
    assert_agree(*(getattr(model, output)(data[0]) for model in trees))
