"""Round by round against XGBoost, which computes in float32. Random row weights break ties between splits."""

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import ndcg_score

import boostlib
from boostlib.datasets.examples import toy
from boostlib.runtime.threads import Threads

X, y, binary, classes, w = toy()
w = w.astype(np.float32).astype(float)
HOLED = np.where(np.random.default_rng(0).random(X.shape) < 0.15, np.nan, X)
ROUNDS = 8


def assert_agree(ours, theirs, tolerance=1e-5):
    assert_allclose(ours, theirs, rtol=0, atol=tolerance)


def fit_both(kind, X, y, settings, **options):
    if settings.get("booster") == "gblinear":
        only_theirs = {"updater": "coord_descent"}
    else:
        settings, only_theirs = {"tree_method": "exact", "max_depth": 3, **settings}, {}
    settings = {"n_estimators": ROUNDS, "n_jobs": 1, **settings}
    ours = getattr(boostlib, f"NewtonBoost{kind}")(**settings).fit(X, y, **options)
    return ours, getattr(xgboost, f"XGB{kind}")(**settings, **only_theirs).fit(X, y, **options, verbose=False)


def assert_same_rounds(ours, theirs, X):
    steps = ours.model_.staged(X, Threads())
    for m, F in enumerate(steps, 1):
        assert_agree(np.squeeze(F), theirs.predict(X, output_margin=True, iteration_range=(0, m)))
    assert_agree(ours.predict(X, output_margin=True), theirs.predict(X, output_margin=True))


OBJECTIVES = [
    ("Regressor", y, {"objective": "reg:squarederror"}),
    ("Regressor", expit(y), {"objective": "reg:logistic"}),
    ("Classifier", binary, {"objective": "binary:logistic"}),
    ("Regressor", binary, {"objective": "binary:logitraw", "base_score": 0.2}),
    ("Classifier", classes, {"objective": "multi:softmax", "base_score": 0.5}),
    ("Classifier", classes, {"objective": "multi:softprob"}),
    ("Classifier", binary, {"scale_pos_weight": 3, "base_score": 0.4}),
]


@pytest.mark.parametrize("features", [X, HOLED], ids=["complete", "missing"])
@pytest.mark.parametrize(("kind", "target", "settings"), OBJECTIVES, ids=[str(o[2]) for o in OBJECTIVES])
def test_objectives(kind, target, settings, features):
    ours, theirs = fit_both(kind, features, target, settings, sample_weight=w)
    assert_same_rounds(ours, theirs, features)
    assert_agree(ours.predict(features), theirs.predict(features))


@pytest.mark.parametrize(
    ("kind", "target"),
    [("Regressor", y), ("Classifier", binary), ("Classifier", classes)],
    ids=["numbers", "two classes", "three classes"],
)
@pytest.mark.parametrize(
    "settings",
    [
        {"reg_lambda": 0, "learning_rate": 0.1},
        {"reg_lambda": 7, "reg_alpha": 0.5},
        {"gamma": 2, "max_depth": 5},
        {"gamma": 2, "max_depth": 5, "tree_method": "hist"},
        {"min_child_weight": 6, "max_depth": 0, "tree_method": "hist"},
        {"max_delta_step": 0.7},
        {"max_delta_step": 0.7, "tree_method": "hist"},
        {"tree_method": "approx", "max_bin": 4096},  # with fewer, XGBoost merges values of small Hessian
    ],
    ids=str,
)
def test_parameters(kind, target, settings):
    assert_same_rounds(*fit_both(kind, X, target, settings, sample_weight=w), X)


def test_new_rows():
    assert_same_rounds(
        *fit_both("Classifier", X, classes, {"min_child_weight": 3}, sample_weight=w), toy(seed=1).X
    )


def test_vector_leaves():
    settings = {
        "multi_strategy": "multi_output_tree",
        "tree_method": "hist",
        "min_child_weight": 0,
        "reg_lambda": 3,
    }
    ours, theirs = fit_both("Classifier", X, classes, settings, sample_weight=w)
    assert len(ours.trees_) == ROUNDS
    assert_same_rounds(ours, theirs, X)


@pytest.mark.parametrize("kind", ["gain", "total_gain", "cover", "total_cover", "weight"])
def test_feature_importances(kind):
    ours, theirs = fit_both(
        "Classifier", X, binary, {"importance_type": kind, "min_child_weight": 3}, sample_weight=w
    )
    assert_agree(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize(
    ("kind", "target", "metrics"),
    [
        ("Regressor", y, ["rmse", "mae"]),
        ("Classifier", binary, ["logloss", "error", "auc", "rmse", "mae"]),
        ("Classifier", classes, ["mlogloss", "merror", "auc"]),
        *(
            (kind, target, None)
            for kind, target in [("Regressor", y), ("Classifier", binary), ("Classifier", classes)]
        ),
    ],
)
def test_metrics(kind, target, metrics):
    options = {
        "sample_weight": w,
        "eval_set": [(X, target), (X[:90], target[:90])],
        "sample_weight_eval_set": [w[::-1], w[:90]],
    }
    ours, theirs = fit_both(kind, X, target, {"eval_metric": metrics}, **options)
    for rows, curves in theirs.evals_result_.items():
        assert list(ours.evals_result_[rows]) == list(curves)
        assert_agree(list(ours.evals_result_[rows].values()), list(curves.values()), 1e-6)


def test_early_stopping():
    held_out = toy(seed=1)
    settings = {"early_stopping_rounds": 3, "n_estimators": 100, "min_child_weight": 3, "learning_rate": 0.8}
    ours, theirs = fit_both(
        "Classifier", X, binary, settings, sample_weight=w, eval_set=[(held_out.X, held_out.binary)]
    )
    assert ours.best_iteration_ == theirs.best_iteration < 96
    assert_agree(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize("rounds", [1, 150], ids=["first round", "limit"])
@pytest.mark.parametrize("penalties", [{}, {"reg_lambda": 0.1, "reg_alpha": 0.02}], ids=str)
@pytest.mark.parametrize(
    ("kind", "target"), [("Regressor", y), ("Classifier", binary)], ids=["numbers", "classes"]
)
def test_the_linear_booster(kind, target, penalties, rounds):
    settings = {"booster": "gblinear", "n_estimators": rounds, "base_score": 0.5, **penalties}
    ours, theirs = fit_both(kind, HOLED, target, settings, sample_weight=w)
    assert_agree(ours.coef_, theirs.coef_)
    assert_agree(ours.predict(HOLED, output_margin=True), theirs.predict(HOLED, output_margin=True))


def test_the_linear_booster_with_three_classes():
    settings = {"booster": "gblinear", "n_estimators": 1, "base_score": 0.5, "reg_lambda": 0.1}
    ours, theirs = fit_both("Classifier", X, classes, settings, sample_weight=w)
    assert_agree(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize("by_query", [False, True])
@pytest.mark.parametrize("by_score", [False, True])
@pytest.mark.parametrize("length", [10, 50], ids=["all pairs", "top pairs"])
def test_ranking(by_query, by_score, length):
    settings = {
        "objective": "rank:pairwise",
        "lambdarank_normalization": by_query,
        "lambdarank_score_normalization": by_score,
        "base_score": 0.0,
        "n_estimators": 4,
        "eval_metric": ["ndcg@3", "ndcg@32", "ndcg@50"],
    }
    qid = np.arange(200) // length
    options = {"qid": qid, "sample_weight": w[::length], "eval_set": [(X, classes)], "eval_qid": [qid]}
    ours, theirs = fit_both("Ranker", X, classes, settings, **options)
    assert_same_rounds(ours, theirs, X)
    # XGBoost credits tied scores by the order of the rows, and scikit-learn averages over them.
    worth, stages = (2.0**classes - 1).reshape(-1, length), list(ours.staged_predict(X))
    for top in (3, 32, 50):
        curve = [ndcg_score(worth, F.reshape(-1, length), k=top) for F in stages]
        assert_agree(ours.evals_result_["validation_0"][f"ndcg@{top}"], curve, 1e-12)


@pytest.mark.parametrize("method", ["exact", "approx", "hist"])
@pytest.mark.parametrize(("gamma", "leaves"), [(1.999, 2), (2, 2), (2.001, 1)])
def test_gamma_is_compared_with_the_gain_without_its_half(method, gamma, leaves):
    settings = {"tree_method": method, "gamma": gamma, "reg_lambda": 0, "n_estimators": 1}
    ours, theirs = fit_both("Regressor", np.array([[1], [2]]), [-1, 1], settings)
    assert ours.trees_[0].n_leaves == theirs.get_booster().get_dump()[0].count("leaf") == leaves


@pytest.mark.parametrize(("method", "leaves"), [("exact", 4), ("approx", 1), ("hist", 1)])
def test_only_exact_keeps_a_weak_split_above_strong_ones(method, leaves):
    settings = {"tree_method": method, "gamma": 1, "reg_lambda": 0, "n_estimators": 1}
    ours, theirs = fit_both(
        "Regressor", np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [1.2, -1, -1, 0.8], settings
    )
    assert ours.trees_[0].n_leaves == theirs.get_booster().get_dump()[0].count("leaf") == leaves


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_an_objective_may_be_a_function(kind):
    def objective(y, F, sample_weight):
        p = expit(F) if kind == "Classifier" else F
        return sample_weight * (p - y), sample_weight * np.full(len(y), 0.7)

    ours, theirs = fit_both(
        kind, X, binary if kind == "Classifier" else y, {"objective": objective}, sample_weight=w
    )
    assert_same_rounds(ours, theirs, X)


@pytest.mark.parametrize("target", ["y", "binary", "classes"])
def test_default_settings_for_all_hundred_rounds(target):
    """The rows are noisy, so that the model overfits. They have fewer values than bins, which both then keep."""
    rows, kind = toy(n=600, noise=2), "Regressor" if target == "y" else "Classifier"
    X, w = (16 * rows.X).round(), rows.w.astype(np.float32).astype(float)
    ours = getattr(boostlib, f"NewtonBoost{kind}")().fit(X, getattr(rows, target), w)
    theirs = getattr(xgboost, f"XGB{kind}")(n_jobs=1).fit(X, getattr(rows, target), sample_weight=w)
    output = "predict" if target == "y" else "predict_proba"
    stages = list(getattr(ours, f"staged_{output}")(X))
    assert_agree(stages, [getattr(theirs, output)(X, iteration_range=(0, m + 1)) for m in range(100)])
