"""The likelihoods, the relative errors and the precision metrics."""

import itertools

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.metrics import average_precision_score

import boostlib
from boostlib.datasets.examples import toy
from boostlib.formulas import metrics
from boostlib.formulas.ranking import MeanAveragePrecision

X, y, binary, classes, w = toy()
w = w.astype(np.float32).astype(float)
OF_NUMBERS = ["mape", "rmsle", "poisson-nloglik", "gamma-nloglik", "gamma-deviance", "tweedie-nloglik@1.2"]


@pytest.mark.parametrize(
    ("kind", "target", "settings"),
    [
        ("Regressor", np.exp(y / 4), {"eval_metric": OF_NUMBERS}),
        ("Regressor", np.exp(y / 4), {"eval_metric": [*OF_NUMBERS, "mphe"], "objective": "reg:gamma"}),
        ("Regressor", y, {"eval_metric": ["mphe", "quantile"], "huber_slope": 0.5, "quantile_alpha": 0.2}),
        ("Classifier", binary, {"eval_metric": "aucpr"}),
        ("Classifier", classes, {"eval_metric": "aucpr"}),
    ],
)
def test_metrics_agree_with_xgboost(kind, target, settings):
    settings = {"n_estimators": 4, "max_depth": 2, "tree_method": "exact", "n_jobs": 1, **settings}
    options = {"sample_weight": w, "eval_set": [(X, target)], "sample_weight_eval_set": [w[::-1]]}
    ours = getattr(boostlib, f"NewtonBoost{kind}")(**settings).fit(X, target, **options)
    theirs = getattr(xgboost, f"XGB{kind}")(**settings).fit(X, target, verbose=False, **options)
    for name, curve in theirs.evals_result_["validation_0"].items():
        assert_allclose(ours.evals_result_["validation_0"][name], curve, rtol=1e-5, err_msg=name)


def test_aucpr_is_the_average_precision_of_rows_cut_into_mixed_slivers():
    score = y.round()[:40]
    truth, weight, slivers = 1.0 * binary[40:80], w[:40], 2000
    sliver = np.repeat(np.arange(slivers), 40) / slivers / 2
    want = average_precision_score(
        np.tile(truth, slivers), np.tile(score, slivers) + sliver, sample_weight=np.tile(weight, slivers)
    )
    assert_allclose(metrics.aucpr(truth, score, weight), want, rtol=1e-3)


@pytest.mark.parametrize("top", [1, 3, 6])
def test_map_is_the_mean_over_all_orders_of_tied_rows(top):
    relevant, F = np.array([1, 0, 1, 1, 0, 1]), np.array([2.0, 2, 1, 1, 1, 0])

    def precision(order):
        hits = relevant[list(order)][:top]
        return (hits * hits.cumsum() / np.arange(1, top + 1)).sum() / min(top, 4)

    orders = [order for order in itertools.permutations(range(6)) if (np.diff(F[list(order)]) <= 0).all()]
    query, weight = np.repeat([1, 0, 2], 6), np.repeat([2.0, 1, 1], 6)  # the last has nothing relevant
    got = MeanAveragePrecision(np.r_[relevant, relevant, 0 * F], weight, query, top)(np.tile(F, 3))
    assert_allclose(got, 0.75 * np.mean(list(map(precision, orders))) + 0.25)


def test_map_agrees_with_xgboost_where_no_scores_tie():
    names, options = ["map@3", "map@20"], {"qid": np.arange(200) // 20}
    options |= {"eval_set": [(X, binary)], "eval_qid": [options["qid"]]}
    theirs = xgboost.XGBRanker(booster="gblinear", n_estimators=1, eval_metric=names, n_jobs=1)
    F = theirs.fit(X, binary, verbose=False, **options).predict(X)
    for name, top in zip(names, (3, 20), strict=True):
        got = MeanAveragePrecision(binary, np.ones(200), options["qid"], top)(F)
        assert_allclose(got, theirs.evals_result_["validation_0"][name][0], rtol=1e-6)
    ours = boostlib.NewtonBoostRanker(n_estimators=1, eval_metric=["map", *names]).fit(X, binary, **options)
    curves = ours.evals_result_["validation_0"]
    assert curves["map"] == curves["map@20"] != curves["map@3"]


@pytest.mark.parametrize("name", OF_NUMBERS)
def test_a_metric_refuses_targets_outside_its_range(name):
    with pytest.raises(ValueError, match=f"{name.split('@')[0]}' needs targets"):
        boostlib.GBDTRegressor(eval_metric=name).fit(X, y, eval_set=[(X[:2], [0, -2])])


def test_aucpr_refuses_one_class():
    for label in (0.0, 1.0):
        with pytest.raises(ValueError, match="two classes"):
            metrics.aucpr(np.full(200, label), y, w)
