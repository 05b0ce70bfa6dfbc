"""The predictor against a walk in plain Python."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from boostlib.prediction import predictor
from boostlib.prediction.ensemble import Forest
from boostlib.runtime.threads import Threads
from boostlib.trees.structure import ALL_PRESENT
from boostlib.trees.tree import Tree

THRESHOLDS = [-ALL_PRESENT, -2.5, -5e-324, -0.0, 0.0, 0.1, 1.0, 3.0, ALL_PRESENT]
VALUES = [*THRESHOLDS, np.nan, -np.nan, 5e-324, np.nextafter(1, 2), np.nextafter(-2.5, -3), 2.0]


def random_tree(rng, outputs):
    """Any shape from a single leaf to a deep, lopsided tree."""
    left, splits = [-1], rng.choice([0, 3, 30])
    for node in range(10**6):
        if node < len(left) and splits and (node == len(left) - 1 or rng.random() < 0.3):
            left[node], splits = len(left), splits - 1
            left += [-1, -1]
        elif node >= len(left):
            break
    left, n = np.array(left), len(left)
    feature = np.where(left < 0, -1, rng.integers(0, 6, n))
    value = rng.normal(size=(n, outputs))
    return Tree(feature, rng.choice(THRESHOLDS, n), left, rng.random(n) < 0.5, value, np.ones(n), np.ones(n))


def leaf_of(tree, x):
    node = 0
    while tree.left[node] >= 0:
        value = float(x[tree.feature[node]])
        goes_left = tree.missing_left[node] if np.isnan(value) else value <= tree.threshold[node]
        node = tree.left[node] + (not goes_left)
    return node


FORMS = {
    "float64": lambda X: X,
    "columns": np.asfortranarray,
    "float32": lambda X: X.clip(-9, 9).astype(np.float32),
    "bytes": lambda X: np.nan_to_num(X).clip(0, 9).astype(np.uint8),
    "sparse": scipy.sparse.csr_array,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("outputs", "K"), [(1, 1), (1, 3), (3, 3)])
@pytest.mark.parametrize("n", [1, 301])
def test_scores_are_the_sums_of_the_leaves_in_the_order_of_the_trees(monkeypatch, form, outputs, K, n):
    monkeypatch.setattr(predictor, "TASK_STEPS", 1)
    rng = np.random.default_rng(0)
    forest = Forest([random_tree(rng, outputs) for _ in range(12)])
    assert forest._predictor
    assert_array_equal(forest._predictor.depths, [tree.depth for tree in forest.trees])
    assert forest._predictor.depths.max() > predictor.SURE_STEPS
    X = FORMS[form](rng.choice(VALUES, (n, 7)))
    leaves = [[leaf_of(tree, x) for x in (X.toarray() if form == "sparse" else X)] for tree in forest.trees]
    got = rng.normal(size=(K, n)).T
    want = got.copy()
    for t, tree in enumerate(forest.trees):
        want[:, t * outputs % K :][:, :outputs] += tree.value[leaves[t]]
    with Threads(2) as threads:
        forest.add_to(got, X, threads)
        assert_array_equal(forest.apply(X, threads), leaves)
    assert_array_equal(got, want)


def test_a_forest_that_has_predicted_can_be_pickled_and_refuses_too_few_columns():
    rng = np.random.default_rng(0)
    forest, X = Forest([random_tree(rng, 1) for _ in range(12)]), rng.normal(size=(9, 6))
    first, second = np.zeros((2, 9, 1))
    forest.add_to(first, X, Threads())
    pickle.loads(pickle.dumps(forest)).add_to(second, X, Threads())
    assert_array_equal(first, second)
    with pytest.raises(ValueError, match="at least 6 columns"):
        forest.add_to(first, X[:, :5], Threads())
