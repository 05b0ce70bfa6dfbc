"""Monotone and interaction constraints hold exactly. With limits on leaves, they also agree with XGBoost."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar

import boostlib
from boostlib import GBDTClassifier, GBDTRegressor, NewtonBoostClassifier, NewtonBoostRegressor
from boostlib.formulas.splits import score_at

rng = np.random.default_rng(0)
X = rng.integers(0, 40, (600, 5)) / 8
y = (
    np.sin(2 * X[:, 0])
    + X[:, 0] / 2
    - X[:, 1] * (X[:, 2] - 1) / 4
    + X[:, 3] * X[:, 4] / 8
    + rng.normal(size=600)
)
w = rng.uniform(0.5, 2, 600).astype(np.float32).astype(float)
HOLED = np.where(rng.random(X.shape) < 0.15, np.nan, X)
FRAME = pd.DataFrame(HOLED, columns=list("abcde")).assign(e=[f"kind {value}" for value in X[:, 4]])
DIRECTIONS = (1, -1, 0, 0, 0)


def changes(model, column):
    """How the raw score of each of 60 rows changes while one column runs through all its values."""
    grid = np.arange(-1, 42) / 8
    rows = FRAME[:60].loc[np.arange(60).repeat(len(grid))].assign(**{column: np.tile(grid, 60)})
    scores = model.predict_proba(rows)[:, 1] if hasattr(model, "classes_") else model.predict(rows)
    return np.diff(scores.reshape(60, len(grid), -1), axis=1)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("NewtonBoostRegressor", {}),
        ("NewtonBoostRegressor", {"reg_lambda": 0, "max_depth": 0, "tree_method": "exact", "gamma": 1}),
        ("NewtonBoostRegressor", {"subsample": 0.4, "colsample_bynode": 0.6, "max_bin": 8}),
        (
            "NewtonBoostRegressor",
            {"max_delta_step": 0.2, "reg_alpha": 2, "tree_method": "approx", "max_bin": 8},
        ),
        ("NewtonBoostRegressor", {"grow_policy": "lossguide", "max_leaves": 20, "min_samples_leaf": 3}),
        (
            "NewtonBoostRegressor",
            {"objective": "count:poisson", "subsample": 0.5, "sampling_method": "gradient_based"},
        ),
        ("NewtonBoostRegressor", {"objective": "reg:absoluteerror"}),
        ("NewtonBoostRegressor", {"objective": "reg:pseudohubererror"}),
        ("NewtonBoostRegressor", {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.5, 0.9]}),
        ("NewtonBoostClassifier", {"calibrate": True}),
        ("NewtonBoostClassifier", {"learning_rate": 3, "reg_lambda": 0, "min_child_weight": 0}),
        ("GBDTRegressor", {"max_depth": 6}),
        ("GBDTRegressor", {"max_depth": 6, "loss": "huber", "subsample": 0.5, "max_features": 2}),
        ("GBDTRegressor", {"max_leaf_nodes": 20, "max_depth": None, "loss": "quantile"}),
        ("GBDTRegressor", {"max_depth": 6, "loss": "absolute_error", "line_search": "tree"}),
        ("GBDTClassifier", {"max_depth": 6, "learning_rate": 1}),
    ],
    ids=str,
)
def test_monotone_constraints_hold_exactly(name, settings):
    target = y > 1 if name.endswith("Classifier") else y + 5
    model = getattr(boostlib, name)(n_estimators=25, random_state=0, **settings)
    assert changes(model.fit(FRAME, target, w), "a").min() < 0
    parameter = "monotonic_cst" if name.startswith("GBDT") else "monotone_constraints"
    model.set_params(**{parameter: {"a": 1, "b": -1}}).fit(FRAME, target, w)
    rises, falls = changes(model, "a"), changes(model, "b")
    assert rises.min() == 0 < rises.max()
    assert falls.max() == 0 > falls.min()


def test_a_ranker_keeps_its_direction():
    model = boostlib.NewtonBoostRanker(n_estimators=10, monotone_constraints=DIRECTIONS)
    rises = changes(model.fit(FRAME, np.clip(y, 0, 3).round(), qid=np.arange(600) // 20), "a")
    assert rises.min() == 0 < rises.max()


@pytest.mark.parametrize("kind", [NewtonBoostRegressor, GBDTRegressor])
def test_a_monotone_model_of_one_feature_nears_isotonic_regression(kind):
    from sklearn.isotonic import IsotonicRegression

    parameter = "monotonic_cst" if kind is GBDTRegressor else "monotone_constraints"
    model = kind(n_estimators=200, **{parameter: [1]}).fit(X[:, :1], y)
    best = IsotonicRegression().fit(X[:, 0], y).score(X[:, 0], y)
    assert 0.97 * best < model.score(X[:, :1], y) <= best + 1e-12


def test_the_score_at_a_bound_is_that_of_the_best_weight_within_it():
    best = minimize_scalar(
        lambda v: -7 * v + (2 + 1) * v**2 / 2 + 0.5 * abs(v), bounds=(-1, 0.4), options={"xatol": 1e-9}
    )
    assert score_at(0.4, -7, 2, 1, 0.5) == pytest.approx(-2 * best.fun)


def features_on_paths(tree):
    above = {0: frozenset()}
    for node in np.flatnonzero(tree.left >= 0):
        above[tree.left[node]] = above[tree.left[node] + 1] = above[node] | {tree.feature[node]}
    return {above[leaf] for leaf in tree.leaves}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"tree_method": "exact", "subsample": 0.5},
        {"colsample_bytree": 0.8, "colsample_bynode": 0.5},
        {"grow_policy": "lossguide", "max_leaves": 12, "monotone_constraints": DIRECTIONS},
    ],
    ids=str,
)
def test_the_features_on_a_path_lie_in_one_group(settings):
    model = NewtonBoostRegressor(interaction_constraints=[["b", "c"], ["c", "d", "e"]], **settings).fit(
        FRAME, y
    )
    paths = set().union(*map(features_on_paths, model.trees_))
    assert all(path <= {0} or path <= {1, 2} or path <= {2, 3, 4} for path in paths)
    assert {frozenset([0]), frozenset([1, 2]), frozenset([2, 3, 4])} <= paths


def test_groups_name_columns_even_where_some_never_vary():
    wide = np.hstack([np.zeros((600, 3)), rng.random((600, 70)), X])
    model = NewtonBoostRegressor(n_estimators=20, interaction_constraints=[[0, 74, 75]]).fit(wide, y)
    paths = set().union(*map(features_on_paths, model.trees_))
    assert {path for path in paths if len(path) > 1} == {frozenset([74, 75])}


@pytest.mark.parametrize("features", [X, HOLED], ids=["complete", "missing"])
@pytest.mark.parametrize(
    "settings",
    [
        {"monotone_constraints": DIRECTIONS},
        {"monotone_constraints": "(1,-1,0,0,1)", "reg_lambda": 5, "max_delta_step": 0.5},
        {"interaction_constraints": "[[0, 1], [1, 2, 3]]"},
        {"max_leaves": 11},
        {"max_leaves": 11, "grow_policy": "lossguide", "max_depth": 0},
        {"grow_policy": "lossguide", "max_depth": None, "tree_method": "auto"},
    ],
    ids=str,
)
def test_agreement_with_xgboost(settings, features):
    settings = {"n_estimators": 6, "max_depth": 4, "min_child_weight": 8, "n_jobs": 1} | settings
    ours = NewtonBoostRegressor(**settings).fit(features, y, w)
    theirs = xgboost.XGBRegressor(**settings).fit(features, y, sample_weight=w)
    assert_allclose(ours.predict(features), theirs.predict(features), atol=1e-5)


def test_few_categories_agree_with_xgboosts_partitions():
    frame = pd.DataFrame({"a": X[:, 0], "b": pd.Categorical((X[:, 1] * 2).astype(int))})
    settings = {"n_estimators": 6, "max_depth": 3, "reg_lambda": 0, "enable_categorical": True, "n_jobs": 1}
    theirs = xgboost.XGBRegressor(**settings, max_cat_to_onehot=1).fit(frame, y, sample_weight=w)
    assert_allclose(
        NewtonBoostRegressor(**settings).fit(frame, y, w).predict(frame), theirs.predict(frame), atol=1e-5
    )


@pytest.mark.parametrize(
    "spelling", [DIRECTIONS, "(1, -1, 0, 0, 0)", np.array(DIRECTIONS), {0: 1, "b": -1}], ids=str
)
def test_every_spelling_means_the_same_and_survives_a_file(spelling, tmp_path):
    want = NewtonBoostRegressor(n_estimators=3, monotone_constraints=list(DIRECTIONS)).fit(FRAME, y)
    NewtonBoostRegressor(n_estimators=3, monotone_constraints=spelling).fit(FRAME, y).save_model(
        tmp_path / "m"
    )
    refitted = NewtonBoostRegressor().load_model(tmp_path / "m").fit(FRAME, y)
    assert_array_equal(refitted.predict(FRAME), want.predict(FRAME))


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        (NewtonBoostClassifier(monotone_constraints=(1, 0)), "monotone_constraints has 2 entries"),
        (NewtonBoostClassifier(monotone_constraints={"z": 1}), "monotone_constraints holds 'z'"),
        (NewtonBoostClassifier(monotone_constraints={"a": 2}), "monotone_constraints="),
        (NewtonBoostClassifier(monotone_constraints={"e": 1}), "Column 'e' holds categories"),
        (NewtonBoostClassifier(monotone_constraints={"a": 1}), "monotone_constraints needs one score"),
        (GBDTClassifier(monotonic_cst={"a": 1}), "monotonic_cst needs one score"),
        (NewtonBoostClassifier(interaction_constraints=[[0, 5]]), "interaction_constraints holds 5"),
        (NewtonBoostClassifier(interaction_constraints=[0, 1]), "interaction_constraints="),
        (NewtonBoostClassifier(interaction_constraints="[[0, 1]"), "interaction_constraints="),
        (NewtonBoostClassifier(booster="gblinear"), "Column 'e' holds categories"),
    ],
)
def test_what_cannot_hold_is_refused_by_name(model, complaint):
    with pytest.raises(ValueError, match=complaint):
        model.fit(FRAME, np.arange(600) % 3)
