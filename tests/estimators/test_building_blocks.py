"""A loop of ten lines on TreeGrower and TreeEnsemble is NewtonBoost, and its model works like any other."""

import gc
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from IPython.lib.pretty import pretty
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import boostlib
from boostlib import NewtonBoostClassifier, NewtonBoostRegressor, TreeEnsemble, TreeGrower
from boostlib.cli import main

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 5)).astype(np.float32)
X[rng.random(X.shape) < 0.05] = np.nan
y = np.nansum(X[:, :3] ** [1, 2, 3], axis=1) + rng.normal(size=600)
LABELS = np.digitize(y, np.quantile(y, [0.3, 0.7]))
FRAME = pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).assign(
    town=np.array(["x", "y", "z"])[LABELS * (y % 1 > 0.3)]
)
ROUNDS, RATE = 12, 0.1


def boosted(X, derivatives, start, link="identity", vector=False, **parameters):
    grower, trees = TreeGrower(X, **parameters), []
    F = np.tile(np.atleast_1d(start), (600, 1))
    for _ in range(ROUNDS):
        g, h = derivatives(F)
        for k in [slice(None)] if vector else range(F.shape[1]):
            tree, step = grower.grow(g[:, k], h[:, k])
            F[:, k] += RATE * step
            trees.append(tree)
    return TreeEnsemble(trees, weights=[RATE] * len(trees), start=start, link=link), F


def squared(F):
    return F - y[:, None], np.ones_like(F)


def logistic(F):
    return expit(F) - (LABELS[:, None] == 2), expit(F) * expit(-F)


def poisson(F):
    return np.exp(F) - LABELS[:, None], np.exp(F)


def multinomial(F):
    p = softmax(F, axis=1)
    return p - np.eye(3)[LABELS], 2 * p * (1 - p)


def two_targets(F):
    return F - np.column_stack([y, LABELS]), np.ones_like(F)


@pytest.mark.parametrize(
    ("rows", "parameters"),
    [
        (X, {}),
        (
            FRAME,
            {"max_depth": 3, "monotone_constraints": {"a": 1}, "interaction_constraints": [["a", "town"]]},
        ),
        (
            scipy.sparse.csr_array(np.nan_to_num(X).clip(0)),
            {"tree_method": "exact", "gamma": 2, "reg_alpha": 1},
        ),
        (X, {"subsample": 0.6, "colsample_bynode": 0.5, "random_state": 3, "min_samples_leaf": 0.02}),
        (X, {"subsample": 0.5, "sampling_method": "gradient_based", "max_delta_step": 0.5}),
        (
            X,
            {
                "tree_method": "approx",
                "max_bin": 16,
                "grow_policy": "lossguide",
                "max_leaves": 5,
                "reg_lambda": 9,
            },
        ),
    ],
)
@pytest.mark.parametrize("weights", [None, rng.integers(0, 3, 600)], ids=["plain", "weighted"])
def test_the_loop_gives_the_regressors_predictions(rows, parameters, weights):
    model, F = boosted(rows, squared, 1.5, sample_weight=weights, **parameters)
    built_in = NewtonBoostRegressor(n_estimators=ROUNDS, learning_rate=RATE, base_score=1.5, **parameters)
    assert_allclose(model.predict(rows), built_in.fit(rows, y, weights).predict(rows), atol=1e-12)
    assert_allclose(model.predict(rows), F[:, 0], atol=1e-12)
    assert_allclose(list(model.staged_predict(rows)), list(built_in.staged_predict(rows)), atol=1e-12)
    assert_array_equal(model.apply(rows), built_in.apply(rows))
    assert_allclose(
        model.feature_importances_, built_in.set_params(importance_type="total_gain").feature_importances_
    )


def test_the_loop_gives_the_probabilities_of_two_classes():
    built_in = NewtonBoostClassifier(n_estimators=ROUNDS, learning_rate=RATE, base_score=0.5).fit(
        X, LABELS == 2
    )
    assert_allclose(
        boosted(X, logistic, 0.0, "logit")[0].predict(X), built_in.predict_proba(X)[:, 1], atol=1e-12
    )


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_the_loop_gives_the_probabilities_of_three_classes(strategy):
    model, _ = boosted(FRAME, multinomial, np.zeros(3), "softmax", vector=strategy == "multi_output_tree")
    built_in = NewtonBoostClassifier(
        n_estimators=ROUNDS, learning_rate=RATE, base_score=0, multi_strategy=strategy
    )
    assert_allclose(model.predict(FRAME), built_in.fit(FRAME, LABELS).predict_proba(FRAME), atol=1e-12)


def test_a_leaf_holds_the_newton_step_of_its_rows():
    g, h = rng.normal(size=600), rng.random(600)
    tree, step = TreeGrower(X, max_depth=2, reg_lambda=5).grow(g, h)
    leaf = tree.apply(X)
    assert_allclose(step, (-np.bincount(leaf, g) / (np.bincount(leaf, h) + 5))[leaf], rtol=1e-9)


@pytest.mark.parametrize(
    ("derivatives", "start", "link", "vector"),
    [
        (squared, 1.5, "identity", False),
        (logistic, -1.0, "logit", False),
        (poisson, 0.1, "log", False),
        (multinomial, [0.0, 0.2, -0.1], "softmax", False),
        (multinomial, [0.0, 0.2, -0.1], "softmax", True),
        (two_targets, [1.0, 2.0], "identity", False),
        (two_targets, [1.0, 2.0], "log", True),
    ],
)
def test_an_ensemble_explains_saves_and_exports(derivatives, start, link, vector, tmp_path, capsys):
    model, F = boosted(FRAME, derivatives, start, link, vector, max_depth=3)
    assert_allclose(model.predict(FRAME, output_margin=True), F.squeeze(), atol=1e-12)
    assert_allclose(model.predict_contributions(FRAME).sum(axis=-1), F.squeeze(), atol=1e-10)

    model.save_model(tmp_path / "model.json")
    assert_array_equal(boostlib.load_model(tmp_path / "model.json").predict(FRAME), model.predict(FRAME))
    FRAME.astype(dict.fromkeys("abc", float)).to_csv(tmp_path / "rows.csv", index=False)
    assert main(["predict", str(tmp_path / "model.json"), str(tmp_path / "rows.csv")]) == 0
    printed = np.loadtxt(capsys.readouterr().out.splitlines()[1:], delimiter=",")
    assert_allclose(printed, model.predict(FRAME))

    model.save_xgboost(tmp_path / "theirs.json")
    rows = xgboost.DMatrix(FRAME.astype({"town": "category"}), enable_categorical=True)
    assert_allclose(
        xgboost.Booster(model_file=tmp_path / "theirs.json").predict(rows), model.predict(FRAME), 1e-5, 1e-5
    )


def test_an_ensemble_of_a_models_own_trees_is_that_model():
    built_in = NewtonBoostRegressor(n_estimators=3, base_score=2).fit(FRAME, y)
    assert_array_equal(TreeEnsemble(built_in.trees_, start=2).predict(FRAME), built_in.predict(FRAME))
    with pytest.raises(ValueError, match="fitted on"):
        TreeEnsemble(built_in.trees_).predict(FRAME.iloc[:, ::-1])


def test_a_tree_counts_in_the_importances_by_its_weight():
    trees = [TreeGrower(X, max_depth=1).grow(np.nan_to_num(X[:, j]))[0] for j in (0, 1)]
    gains = np.array([trees[0].gain[0], 3 * trees[1].gain[0], 0, 0, 0])
    assert_allclose(TreeEnsemble(trees, weights=[1, -3]).feature_importances_, gains / gains.sum())


def test_probabilities_need_a_link_to_them():
    model = boosted(X, logistic, 0.0, "logit")[0]
    F = model.predict(X, output_margin=True)
    assert_allclose(model.predict_proba(X), expit(np.column_stack([-F, F])))
    with pytest.raises(ValueError, match="need link"):
        TreeEnsemble(model.trees_).predict_proba(X)


def test_a_pickled_grower_goes_on_with_the_same_draws():
    grower = TreeGrower(X, subsample=0.5, max_depth=2)
    first = grower.grow(y)[1]
    twin, second = pickle.loads(pickle.dumps(grower)), grower.grow(y)[1]
    assert_array_equal(twin.grow(y)[1], second)
    assert not np.array_equal(first, second)


def test_targets_are_not_taken_for_weights_and_tiny_weights_are_named():
    with pytest.raises(TypeError):
        TreeGrower(X, np.abs(y))
    with pytest.warns(UserWarning, match="add up to only 1, so min_child_weight"):
        TreeGrower(X, sample_weight=np.full(600, 1 / 600)).grow(y)


@pytest.mark.parametrize("shape", [(2,), (600,), (2, 3), (3, 0), ()])
def test_new_values_must_be_one_for_each_node(shape):
    with pytest.raises(ValueError, match="each of the tree's 3 nodes"):
        TreeGrower(X, max_depth=1).grow(y)[0].with_values(np.zeros(shape))


def test_threads_give_the_same_trees_and_end_with_the_grower():
    rows, g = rng.normal(size=(30_000, 8)), rng.normal(size=(3, 30_000))
    before = set(threading.enumerate())
    alone, shared = TreeGrower(rows, n_jobs=1), TreeGrower(rows, n_jobs=2)
    for gradient in g:
        assert_array_equal(shared.grow(gradient)[1], alone.grow(gradient)[1])
    with ThreadPoolExecutor(3) as callers:
        assert_array_equal(
            [step for _, step in callers.map(shared.grow, g)], [alone.grow(own)[1] for own in g]
        )
    del shared
    gc.collect()
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_grower_goes_on_in_a_forked_process():
    rows, g = rng.normal(size=(30_000, 8)), rng.normal(size=30_000)
    grower = TreeGrower(rows, n_jobs=2)
    step = grower.grow(g)[1]
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(grower.grow(g)[1], step), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("g", "h", "complaint"),
    [
        (y[1:], None, r"shape \(600,\)"),
        (y, y[1:], "does not fit"),
        (y, -1.0, "negative"),
        (X[:, 0], None, "finite"),
        (y, np.inf, "finite"),
    ],
)
def test_wrong_derivatives_are_refused(g, h, complaint):
    with pytest.raises(ValueError, match=complaint):
        TreeGrower(X).grow(g, h)


def test_wrong_parameters_are_refused_in_the_growers_name():
    with pytest.raises(TypeError, match="TreeGrower has no parameter 'learning_rate'"):
        TreeGrower(X, learning_rate=0.1)
    with pytest.raises(ValueError, match="max_depth=-1 is not valid for TreeGrower"):
        TreeGrower(X, max_depth=-1)


def test_a_wrong_ensemble_is_refused():
    tree, other = TreeGrower(X).grow(y), TreeGrower(FRAME).grow(y)[0]
    for arguments, complaint in [
        ({"trees": []}, "at least one tree"),
        ({"trees": [tree]}, "only trees"),
        ({"trees": [tree[0], other]}, "same columns"),
        ({"trees": [other], "weights": [1, 2]}, "one for each tree"),
        ({"trees": [other], "weights": np.nan}, "weights"),
        ({"trees": [other] * 3, "start": [0, 0]}, "no multiple"),
        ({"trees": [other], "link": "probit"}, "link='probit'"),
        ({"trees": [other], "link": "softmax"}, "a score for each class"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            TreeEnsemble(**arguments)


def test_a_tree_shows_its_top_as_a_last_line_and_one_line_in_a_list():
    tree, _ = TreeGrower(FRAME, max_depth=2).grow(-y)
    assert pretty(tree) == f"Tree(leaves=4, depth=2)\n{tree}"
    assert pretty([tree, tree]) == "[Tree(leaves=4, depth=2), Tree(leaves=4, depth=2)]"
    deep, _ = TreeGrower(X, max_depth=9).grow(-y)
    assert "…" in pretty(deep)
    assert pretty(deep).count("\n") < 32 < str(deep).count("\n")
