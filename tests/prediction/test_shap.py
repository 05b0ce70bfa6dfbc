"""SHAP values against their definition, and where the definition is out of reach, against what it implies."""

import math
import signal
from fractions import Fraction
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from boostlib import DecisionTreeRegressor, NewtonBoostClassifier, NewtonBoostRegressor
from boostlib.prediction import shap
from boostlib.prediction.ensemble import Forest
from boostlib.runtime.threads import Threads
from boostlib.trees.tree import Tree


def worth(tree, known, coalition, node=0):
    """The tree's mean output when only the coalition's features are known. `known` tells who goes left."""
    left = tree.left[node]
    if left < 0:
        return tree.value[node]
    if tree.feature[node] in coalition:
        return worth(tree, known, coalition, left if known(node) else left + 1)
    below = [tree.cover[child] * worth(tree, known, coalition, child) for child in (left, left + 1)]
    return sum(below) / tree.cover[node]


def by_all_coalitions(tree, x):
    """The (outputs, d + 1) Shapley values of one row."""

    def goes_left(node):
        value = x[tree.feature[node]]
        if len(tree.set_of(node)):
            return value in tree.codes(node)
        return tree.missing_left[node] if np.isnan(value) else value <= tree.threshold[node]

    v, d = cache(lambda coalition: worth(tree, goes_left, coalition)), len(x)
    phi = [
        sum(
            (v(frozenset({*others, i})) - v(frozenset(others))) / (d * math.comb(d - 1, size))
            for size in range(d)
            for others in combinations(set(range(d)) - {i}, size)
        )
        for i in range(d)
    ]
    return np.transpose([*phi, v(frozenset())])


def rows(seed, n=300, d=5):
    rng = np.random.default_rng(seed)
    X = rng.integers(-3, 6, (n, d)).astype(float)
    y = X[:, 0] * X[:, 1] + np.abs(X[:, 2]) * X[:, 3] + rng.normal(size=n)
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y, rng.uniform(0.1, 3, n)


def chain(features, shares, values):
    """A tree whose every left child is a leaf. Values up to 0 go left, and the right child keeps its share."""
    depth = len(features)
    splits, size = 2 * np.arange(depth), 2 * depth + 1
    feature, left, cover = np.full(size, -1), np.full(size, -1), np.ones(size)
    feature[splits], left[splits] = features, splits + 1
    cover[splits + 2] = np.cumprod(shares)
    cover[splits + 1] = cover[splits] - cover[splits + 2]
    value = np.zeros((size, 1))
    value[left < 0, 0] = values
    return Tree(feature, np.zeros(size), left, np.zeros(size, bool), value, cover, np.zeros(size))


def explain(tree, X):
    return shap.contributions(Forest([tree]), 1, X, Threads())[:, 0]


@pytest.mark.parametrize("seed", range(3))
def test_a_tree_that_meets_features_again_agrees_with_all_coalitions(seed):
    X, y, w = rows(seed)
    model = DecisionTreeRegressor(max_leaf_nodes=60).fit(X, y, w)
    assert model.tree_.depth > X.shape[1]
    X = rows(seed + 10, 8)[0] + 0.5 * (seed == 0)  # on the thresholds
    expected = [by_all_coalitions(model.tree_, x)[0] for x in X]
    assert_allclose(model.predict_contributions(X), expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_each_class_agrees_with_all_coalitions(strategy):
    X, y, w = rows(0)
    model = NewtonBoostClassifier(n_estimators=2, max_depth=4, multi_strategy=strategy)
    model.fit(X, np.digitize(y, [0, 5]), w)
    expected = np.array([np.vstack([by_all_coalitions(tree, x) for tree in model.trees_]) for x in X[:4]])
    expected = expected.reshape(4, 2, 3, 6).sum(axis=1)
    expected[:, :, -1] += model.model_.start
    assert_allclose(model.predict_contributions(X[:4]), expected, rtol=0, atol=1e-14)


def test_sets_of_categories_agree_with_all_coalitions():
    rng = np.random.default_rng(0)
    n = 3000
    many, few, x = rng.integers(100, size=n), rng.integers(4, size=n), rng.normal(size=n)
    y = rng.normal(size=100)[many] * (1 + few % 2) + x * (few == 2)
    X = pd.DataFrame({"many": [f"c{i}" for i in many], "x": x, "few": pd.Categorical(few)})
    X.loc[::7, "many"] = None
    model = NewtonBoostRegressor(n_estimators=3, max_depth=5, base_score=0).fit(X, y)
    assert any(len(tree.set_of(node)) > 1 for tree in model.trees_ for node in range(len(tree.left)))
    X.loc[1, "many"] = "unseen"
    coded = model.columns_.encode(X[:20])
    expected = [sum(by_all_coalitions(tree, x)[0] for tree in model.trees_) for x in coded]
    assert_allclose(model.predict_contributions(X[:20]), expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("depth", [1, 2, 61, 200])
def test_a_long_path_agrees_with_exact_fractions(depth):
    """Only the last leaf has a value, so a coalition's worth depends only on its size and on feature 0."""
    z, X = Fraction(63, 64), np.ones((2, depth))
    X[1, 0] = 0
    phi = explain(chain(range(depth), [float(z)] * depth, [0] * depth + [1]), X)
    assert_allclose(phi[0, :-1], float((1 - z**depth) / depth), rtol=1e-11)
    first = -sum(z ** (depth - size) for size in range(depth)) / depth
    assert_allclose(phi[1, 0], float(first), rtol=1e-11)
    assert_allclose(phi[1, 1:-1] * (depth - 1), float(-(z**depth) - first), rtol=1e-11)


@pytest.mark.parametrize(("depth", "d"), [(100, 100), (600, 600), (3000, 40)])
def test_values_add_up_at_any_depth(depth, d):
    rng = np.random.default_rng(0)
    tree = chain(np.arange(depth) % d, rng.uniform(0.7, 1, depth), rng.normal(size=depth + 1))
    X = np.vstack([np.ones(d), 1.0 * (rng.random((20, d)) > 2 / d)])
    assert_allclose(explain(tree, X).sum(axis=1), tree.predict(X), rtol=0, atol=1e-11)


def test_branches_without_cover_still_add_up():
    tree = chain([0, 1, 0, 2], [0.5, 0, 0.5, 0.5], [1, 2, 3, 4, 5])
    X = np.array([[1.0, 1, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1]])
    phi = explain(tree, X)
    assert_allclose(phi.sum(axis=1), [5, 4, 1, 2])
    assert_allclose(phi[:, -1], 1.5)


def test_a_model_without_splits_has_only_a_base_value():
    X = np.zeros((3, 2))
    for X_new in (X, scipy.sparse.csr_array(X)):
        phi = DecisionTreeRegressor().fit(X, [1, 2, 6]).predict_contributions(X_new)
        assert_array_equal(phi, [[0, 0, 3]] * 3)


def test_the_bits_do_not_depend_on_threads_blocks_or_the_container(monkeypatch):
    X, y, _ = rows(0, 1000)
    X = np.nan_to_num(X).clip(0)
    model = NewtonBoostRegressor(n_estimators=5, n_jobs=1).fit(X, y)
    expected = model.predict_contributions(X)
    for same in (X.astype(np.float32), X.astype(np.uint8), np.asfortranarray(X), scipy.sparse.csc_matrix(X)):
        assert_array_equal(model.predict_contributions(same), expected)
    assert_array_equal(model.predict_contributions(X[77:78]), expected[77:78])
    monkeypatch.setattr(shap, "CALL_WORK", 10_000)
    assert_array_equal(model.set_params(n_jobs=3).predict_contributions(X), expected)


def test_ctrl_c_gets_in_while_one_block_is_on_its_way(monkeypatch):
    tree = chain(range(300), [0.9] * 300, np.arange(301))
    walk, walked = shap.Block.walk, []

    def interrupted(block, start, stop):
        walk(block, start, stop)
        walked.append(stop)
        signal.default_int_handler(signal.SIGINT, None)

    monkeypatch.setattr(shap.Block, "walk", interrupted)
    with pytest.raises(KeyboardInterrupt):
        shap.contributions(Forest([tree] * 30), 1, np.ones((32, 300)), Threads())
    assert 0 < walked[0] * 32 * 150 <= shap.CALL_WORK < 30 * 1200 * 32 * 150
