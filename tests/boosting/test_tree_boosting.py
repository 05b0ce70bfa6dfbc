"""Properties of the gradient and second-order rounds that no other library can confirm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, softmax
from sklearn.base import clone
from sklearn.linear_model import ElasticNet

import boostlib
from boostlib import GBDTClassifier, GBDTRegressor, NewtonBoostClassifier, NewtonBoostRegressor
from boostlib.datasets.examples import heights, toy
from boostlib.workbook import oracles

pytestmark = pytest.mark.filterwarnings("error")

X, y, binary, classes, w = toy()
VECTOR = {"multi_strategy": "multi_output_tree"}


@pytest.mark.parametrize("method", ["hist", "approx"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *(
            (name, {})
            for name in boostlib.__all__
            if name.startswith(("AdaBoost", "DecisionTree", "GBDT", "NewtonBoost"))
        ),
        ("NewtonBoostClassifier", VECTOR),
    ],
    ids=str,
)
def test_with_a_bin_for_each_value_all_searches_grow_the_same_trees(name, settings, method):
    coarse = np.where(X > 1.5, np.nan, X.round(1))
    rounds = {} if name.startswith("DecisionTree") else {"n_estimators": 6}
    model = getattr(boostlib, name)(max_depth=4, random_state=0, **rounds, **settings)
    options = {"qid": np.arange(200) // 10} if name.endswith("Ranker") else {"sample_weight": w}
    target = y if name.endswith("Regressor") else classes
    exact, binned = (
        clone(model).set_params(tree_method=m).fit(coarse, target, **options) for m in ("exact", method)
    )
    for first, second in zip(exact.trees_, binned.trees_, strict=True):
        for array in ("feature", "threshold", "missing_left", "value"):
            assert_array_equal(getattr(first, array), getattr(second, array))


def test_the_heights_example():
    people, height, fifth = heights()
    for model in (GBDTRegressor(), NewtonBoostRegressor(reg_lambda=0, learning_rate=0.1)):
        model.set_params(n_estimators=5).fit(people, height)
        assert_allclose(height - model.predict(people), 0.9**5 * (height - 1.475))
        assert_allclose(model.predict(fifth), 1.475 + 0.225 * (1 - 0.9**5))


def test_the_single_step_minimises_the_loss_along_the_tree():
    model = GBDTClassifier(line_search="tree", n_estimators=1, learning_rate=1).fit(X, binary, w)
    start, f = model.model_.start[0], model.trees_[0].predict(X)
    best = minimize_scalar(lambda rho: w @ np.logaddexp(0, (1 - 2 * binary) * (start + rho * f)))
    assert best.x == pytest.approx(1, abs=1e-6)


def test_under_squared_loss_the_single_step_is_the_leaves_own():
    each, single = (GBDTRegressor(n_estimators=5, line_search=s).fit(X, y, w) for s in ("leaf", "tree"))
    assert_allclose(single.predict(X), each.predict(X), atol=1e-12)


def test_a_subsample_is_that_share_of_the_rows():
    assert {tree.cover[0] for tree in GBDTRegressor(n_estimators=5, subsample=0.3).fit(X, y).trees_} == {60}
    covers = [tree.cover[0] for tree in NewtonBoostRegressor(subsample=0.3, max_depth=1).fit(X, y).trees_]
    assert abs(np.mean(covers) - 60) < 4 * np.sqrt(200 * 0.3 * 0.7 / 100)


def test_a_newton_step_that_would_raise_the_loss_is_shortened():
    """From log-odds of −4 the plain step is 27, and takes the loss from 4 to 23."""
    model = NewtonBoostClassifier(objective="binary:logitraw", base_score=-4, reg_lambda=0, learning_rate=1)
    model.fit([[0], [0]], [0, 1], eval_set=[([[0], [0]], [0, 1])])
    curve = 2 * np.array(model.evals_result_["validation_0"]["logloss"])
    assert curve.max() <= (np.logaddexp(0, 4) + np.logaddexp(0, -4)) * (1 + 1e-12)
    assert curve[-1] == pytest.approx(2 * np.log(2))


def test_the_linear_booster_converges_to_the_elastic_net():
    ours = NewtonBoostRegressor(booster="gblinear", reg_lambda=0.3, reg_alpha=0.1).fit(X, y, w)
    theirs = ElasticNet(alpha=0.4, l1_ratio=0.25, tol=1e-14).fit(X, y, w)
    assert_allclose([*ours.coef_, *ours.intercept_], [*theirs.coef_, theirs.intercept_], atol=1e-9)


def softmax_derivatives(F, labels):
    """g and h from logarithms, which keep their digits however near 1 a probability is."""
    log_p = F - logsumexp(F, axis=1, keepdims=True)
    not_p = np.exp([logsumexp(np.delete(log_p, k, axis=1), axis=1) for k in range(F.shape[1])]).T
    return np.where(np.eye(F.shape[1], dtype=bool)[labels], -not_p, np.exp(log_p)), 2 * np.exp(log_p) * not_p


@pytest.mark.parametrize("method", ["exact", "approx", "hist"])
@pytest.mark.parametrize("shrinking", [0, 0.05])
def test_vector_leaves_are_those_of_brute_force(method, shrinking):
    coarse = np.where(X > 1.5, np.nan, X.round(0))
    model = NewtonBoostClassifier(
        n_estimators=3, max_depth=3, tree_method=method, shrinking_lambda=shrinking, **VECTOR
    )
    F = np.tile(model.fit(coarse, classes, w).model_.start, (200, 1))
    for stage in model.staged_decision_function(coarse):
        g, h = (w[:, None] * derivative for derivative in softmax_derivatives(F, classes))
        lam = 1 + shrinking * w @ (1 - softmax(F, axis=1)[np.arange(200), classes])
        F = F + 0.3 * oracles.grow(coarse, g, h, depth=3, lam=lam, min_child_weight=1)
        assert_allclose(stage, F, atol=1e-12)


def test_gradient_sampling_keeps_the_sums_unbiased():
    """The steps are too small to move the scores, so every round estimates the same G and H."""
    rare = 1 * (y > 1.5)
    model = NewtonBoostClassifier(
        n_estimators=400,
        learning_rate=1e-12,
        subsample=0.3,
        sampling_method="gradient_based",
        base_score=0.1,
        reg_lambda=0,
    ).fit(np.zeros((200, 1)), rare, w)
    H = np.array([tree.cover[0] for tree in model.trees_])
    G = -H * [tree.value[0, 0] / 1e-12 for tree in model.trees_]
    for estimates, true in [(G, w @ (0.1 - rare)), (H, w.sum() * 0.09)]:
        assert abs(estimates.mean() - true) < 4 * estimates.std() / np.sqrt(400)
    uniform_spread = np.sqrt(((w * (0.1 - rare)) ** 2).sum() * 0.7 / 0.3)
    assert 0 < G.std() < uniform_spread / 2


@pytest.mark.parametrize("method", ["exact", "hist"])
def test_a_shrinking_lambda_stays_exact_as_the_gradients_vanish(method):
    points, labels = X[:30].round(0), np.digitize(X[:30, 0].round(0), [-0.5, 0.5])
    model = NewtonBoostClassifier(
        n_estimators=330, learning_rate=2, max_depth=2, reg_lambda=0, min_child_weight=0, shrinking_lambda=0.01,
        tree_method=method, **VECTOR,
    ).fit(points, labels, w[:30])  # fmt: skip
    stages, checked = list(model.staged_decision_function(points)), []
    for m in (10, 18, 20, 25, 60, 150, 328):
        g, h = (w[:30, None] * derivative for derivative in softmax_derivatives(stages[m], labels))
        mass = np.abs(g).sum() / 2
        step = 2 * oracles.grow(points, g / mass, h / mass, depth=2, lam=0.01)
        assert_allclose(stages[m + 1] - stages[m], step, atol=1e-8)
        checked.append(mass / 30)
    assert any(1e-18 < mass < 1e-13 for mass in checked)
    assert checked[-1] < 1e-200


@pytest.mark.parametrize("sampling", [{}, {"subsample": 0.5, "sampling_method": "gradient_based"}], ids=str)
@pytest.mark.parametrize(("K", "strategy"), [(2, {}), (3, {}), (3, VECTOR)], ids=str)
def test_gradients_at_the_end_of_the_float_range_do_no_harm(K, strategy, sampling):
    labels = np.arange(30) % K
    model = NewtonBoostClassifier(
        n_estimators=200,
        learning_rate=10,
        reg_lambda=0,
        min_child_weight=0,
        shrinking_lambda=0.01,
        calibrate=False,
        **strategy,
        **sampling,
    )
    assert_allclose(
        model.fit(labels[:, None], labels).predict_proba(labels[:, None]), np.eye(K)[labels], atol=1e-100
    )
