"""Continued training: `xgb_model` and `warm_start`."""

import pickle
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import log_loss

from boostlib import GBDTClassifier, GBDTRegressor, NewtonBoostClassifier, NewtonBoostRegressor
from boostlib.datasets.examples import toy
from tests.estimators.conftest import LINEAR, VECTOR, Case

SAMPLED = {"subsample": 0.7, "colsample_bytree": 0.8, "colsample_bynode": 0.7}
CASES = [
    *(Case(f"NewtonBoost{kind}", s) for kind in ("Regressor", "Classifier", "Ranker") for s in (SAMPLED, LINEAR)),
    Case("NewtonBoostRegressor", {"subsample": 0.5, "sampling_method": "gradient_based", "random_state": None}),
    Case("NewtonBoostRegressor", SAMPLED | {"tree_method": "approx", "max_bin": 16}),
    Case("NewtonBoostRegressor", SAMPLED | {"tree_method": "exact"}),
    Case("NewtonBoostRegressor", LINEAR | {"reg_lambda": 0.1, "reg_alpha": 0.01}),
    Case("NewtonBoostClassifier", SAMPLED | VECTOR),
    Case("GBDTClassifier", {"subsample": 0.7, "max_features": 2}),
    Case("GBDTRegressor", {"max_features": 2, "loss": "huber"}),
    Case("GBDTRegressor", {"subsample": 0.7, "loss": "absolute_error"}),
]  # fmt: skip
X, y, binary, classes, w = toy()


def continued(case, earlier, X, y, w=None, more=5, **options):
    if case.name.startswith("Newton"):
        return case.fit(X, y, w, case.make(n_estimators=more), xgb_model=earlier, **options)
    twin = (
        case.make().load_model(earlier) if isinstance(earlier, str) else pickle.loads(pickle.dumps(earlier))
    )
    return twin.set_params(warm_start=True, n_estimators=twin.n_rounds_ + more).fit(X, y, w, **options)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_five_rounds_and_five_more_are_ten(case, tmp_path):
    X, y, w = case.data()
    X = np.where(X > 1.5, np.nan, X)
    path, watched = str(tmp_path / "model.json"), {"eval_set": [case.data(seed=1)[:2]]}
    five, ten = (case.fit(X, y, w, case.make(n_estimators=m), **watched) for m in (5, 10))
    before = case.output(five, X)
    five.save_model(path)
    for earlier in (path, five):
        model = continued(case, earlier, X, y, w, **watched)
        assert_array_equal(case.output(model, X), case.output(ten, X))
    assert five.n_rounds_ == 5
    assert_array_equal(case.output(five, X), before)
    ((name, curve),) = ten.evals_result_["validation_0"].items()
    assert model.evals_result_ == {"validation_0": {name: curve[5:]}}
    assert len(model.round_seconds_) == 10
    assert (np.diff(model.round_seconds_) > 0).all()
    model.save_model(path)
    loaded = case.make().load_model(path)
    assert_array_equal(case.output(loaded, X), case.output(ten, X))
    assert loaded.evals_result_ == model.evals_result_


def test_a_generator_that_the_user_keeps_is_not_moved_twice():
    five, ten = (
        GBDTRegressor(
            n_estimators=m, subsample=0.5, random_state=np.random.RandomState(1), warm_start=True
        ).fit(X, y)
        for m in (5, 10)
    )
    assert_array_equal(five.set_params(n_estimators=10).fit(X, y).predict(X), ten.predict(X))


@pytest.mark.parametrize("case", [Case("NewtonBoostClassifier"), Case("GBDTClassifier")], ids=str)
@pytest.mark.parametrize("kept", [["b"], ["a", "c"]])
def test_new_rows_may_lack_classes(case, kept):
    new, names = toy(seed=1), np.array(["a", "b", "c"])
    earlier, rows = case.fit(X, names[classes]), np.isin(names[new.classes], kept)
    X_new, y_new = new.X[rows], names[new.classes][rows]
    model = continued(case, earlier, X_new, y_new)
    assert_array_equal(model.classes_, names)
    assert_array_equal(list(model.staged_decision_function(X))[4], earlier.decision_function(X))
    after, before = (log_loss(y_new, m.predict_proba(X_new), labels=names) for m in (model, earlier))
    assert after < before


def test_training_goes_on_from_the_best_round_and_keeps_it_if_nothing_is_better():
    held_out = [(toy(seed=1).X, toy(seed=1).y)]
    stopped = NewtonBoostRegressor(subsample=0.7, early_stopping_rounds=3).fit(X, y, eval_set=held_out)
    m = stopped.n_rounds_
    more = NewtonBoostRegressor(subsample=0.7, n_estimators=5).fit(X, y, xgb_model=stopped.get_booster())
    straight = NewtonBoostRegressor(subsample=0.7, n_estimators=m + 5).fit(X, y)
    assert_array_equal(more.predict(X), straight.predict(X))
    assert len(more.round_seconds_) == m + 5
    best = stopped.best_score
    stopped.fit(X, -y, eval_set=held_out, xgb_model=stopped)
    assert (stopped.n_rounds_, stopped.best_score) == (m, best)


def test_warm_start_counts_all_rounds():
    model = GBDTClassifier(n_estimators=5, warm_start=True).fit(X, classes)
    want = model.predict_proba(X)
    assert_array_equal(model.fit(X, classes).predict_proba(X), want)
    for change, complaint in [
        ({"n_estimators": 4}, "n_estimators=4 is fewer"),
        ({"max_depth": 0}, "max_depth"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            model.set_params(**change).fit(X, classes)
    assert_array_equal(model.predict_proba(X), want)
    with pytest.raises(ValueError, match="another loss"):
        model.set_params(max_depth=1, warm_start=False).fit(X, binary).set_params(
            warm_start=True, loss="exponential"
        ).fit(X, binary)


def test_a_model_that_does_not_fit_is_refused_with_the_reason():
    frame = pd.DataFrame(X, columns=list("abcd"))
    trees = NewtonBoostClassifier(n_estimators=2).fit(frame, classes)
    two = NewtonBoostClassifier(n_estimators=2).fit(frame, binary)
    squared = NewtonBoostRegressor(n_estimators=2).fit(frame, binary)
    for model, rows, earlier, complaint in [
        (NewtonBoostClassifier(), (frame, classes), squared, "fitted NewtonBoostClassifier"),
        (NewtonBoostClassifier(), (frame, classes), NewtonBoostClassifier(), "xgb_model is not fitted"),
        (NewtonBoostClassifier(), (frame.iloc[:, ::-1], classes), trees, "(?s)continued.*same order"),
        (NewtonBoostClassifier(), (frame, classes), two, "The label 2 "),
        (NewtonBoostClassifier(**LINEAR), (frame, classes), trees, "another booster"),
        (NewtonBoostClassifier(**VECTOR), (frame, classes), trees, "another multi_strategy"),
        (NewtonBoostClassifier(objective="multi:softprob"), (frame, binary), two, "another objective"),
        (NewtonBoostRegressor(objective="reg:logistic"), (frame, binary), squared, "another objective"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            model.fit(*rows, xgb_model=earlier)
        assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize("case", [Case("NewtonBoostRegressor"), Case("GBDTRegressor")], ids=str)
def test_a_frame_is_continued_and_may_bring_new_categories(case):
    frame = pd.DataFrame({"x": X[:, 0], "town": np.array(["b", "c", "d"])[classes]})
    five, ten = (case.fit(frame, y, model=case.make(n_estimators=m)) for m in (5, 10))
    assert_array_equal(continued(case, five, frame, y).predict(frame), ten.predict(frame))
    moved = frame.replace({"b": "a"})
    before, is_new = five.predict(moved), classes == 0
    model = continued(case, five, moved, y + 100 * is_new)
    assert (model.predict(moved) - before)[is_new].min() > 30
    assert_array_equal(list(model.staged_predict(frame))[4], five.predict(frame))
    assert_array_equal(five.predict(moved), before)


@pytest.mark.parametrize("loss", ["absolute_error", "quantile"])
def test_a_warm_start_keeps_the_slopes_at_a_common_target(loss):
    rng = np.random.default_rng(0)
    X = rng.random((500, 3))
    y = rng.gamma(4, 20 + 100 * X[:, 1]) * (X[:, 0] > 0.7)
    model = GBDTRegressor(loss=loss, n_estimators=5, warm_start=True).fit(X, y)
    model.set_params(n_estimators=30).fit(X, y)
    assert_array_equal(model.predict(X), GBDTRegressor(loss=loss, n_estimators=30).fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("before", "after", "holds"),
    [
        ({}, {"monotone_constraints": {0: 1}}, False),
        ({"monotone_constraints": {0: -1}}, {"monotone_constraints": {0: 1}}, False),
        ({"monotone_constraints": {0: 1, 1: 1}}, {"monotone_constraints": {0: 1}}, True),
        ({}, {"interaction_constraints": [[0, 1], [2, 3]]}, False),
        ({"interaction_constraints": [[0, 2]]}, {"interaction_constraints": [[0, 1], [2, 3]]}, False),
        ({"interaction_constraints": [[0, 1]]}, {"interaction_constraints": [[0, 1, 2]]}, True),
    ],
    ids=str,
)
def test_a_constraint_that_the_earlier_trees_lack_is_refused(before, after, holds, tmp_path):
    X, y, *_ = toy()
    earlier = NewtonBoostRegressor(n_estimators=2, **before).fit(X, y)
    earlier.save_model(tmp_path / "model.json")
    for source in (earlier, tmp_path / "model.json"):
        with nullcontext() if holds else pytest.raises(ValueError, match="constraint would not hold"):
            assert NewtonBoostRegressor(n_estimators=2, **after).fit(X, y, xgb_model=source).n_rounds_ == 4


def test_a_warm_start_refuses_a_new_constraint():
    X, y, *_ = toy()
    model = GBDTRegressor(n_estimators=2, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="constraint would not hold"):
        model.set_params(n_estimators=4, monotonic_cst=[0, 1, 0, 0]).fit(X, y)
