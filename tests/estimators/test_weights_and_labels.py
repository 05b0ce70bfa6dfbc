import datetime
import enum
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.ensemble import BaggingClassifier
from sklearn.metrics import log_loss

from boostlib import (
    AdaBoostClassifier,
    AutoBoostClassifier,
    DecisionTreeClassifier,
    GBDTClassifier,
    GBDTRegressor,
    NewtonBoostClassifier,
    NewtonBoostRegressor,
)
from boostlib.datasets.examples import toy
from boostlib.estimators import validation

pytestmark = pytest.mark.filterwarnings("error")

Tree = enum.Enum("Tree", "ASH ELM OAK")
LABELS = {
    "text": np.array(["ash", "elm", "oak"]),
    "text that looks missing": np.array(["", "NA", "None"], object),
    "variable-width text": np.array(["ash", "elm", "ölm"], np.dtypes.StringDType()),
    "bytes": np.array([b"ash", b"elm", b"\xff"]),
    "gaps": np.array([-7, 2, 2**62 + 1]),
    "huge": np.array([-1, 2**63, 2**63 + 1], object),
    "fractions": np.array([0.5, 1.5, 2.25]),
    "dates": np.array(["2020-01-01", "2021-06-01", "2022-01-01"], "datetime64[ns]"),
    "days": np.array([datetime.date(2020, 1, day) for day in (1, 2, 3)]),
    "decimals": np.array([Decimal("0.1"), Decimal("0.2"), Decimal("0.3")]),
    "enums": np.array(list(Tree)),
    "tuples": np.fromiter([(0, "a"), (0, "b"), (1, "a")], object),
}


def test_rows_of_weight_zero_might_as_well_be_absent(grown):
    X, y, w = grown.data(n=400)  # more values than bins, so that junk could move the cuts
    junk = y[0] if is_classifier(grown.make()) else 77  # a new label would be a class
    junk_X, junk_y = (
        np.vstack([X, 1000 + X[:50]]),
        np.append(y, [junk, np.nan] * 25),
    )
    with_junk = grown.fit(junk_X, junk_y, np.append(w, np.zeros(50)))
    assert_array_equal(grown.output(with_junk, junk_X), grown.output(grown.fit(X, y, w), junk_X))


@pytest.mark.parametrize("method", ["exact", "approx", "hist"])
@pytest.mark.parametrize(
    "kind", [DecisionTreeClassifier, AdaBoostClassifier, GBDTClassifier, NewtonBoostClassifier]
)
def test_a_whole_weight_is_that_many_rows(kind, method):
    X, _, _, y, _ = toy(n=300)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    # With fewer bins, approx would prune its sketch, and the two would agree only within the sketch's error.
    model = kind(tree_method=method, max_depth=3, max_bin=256 if method == "exact" else 32)
    if kind is not DecisionTreeClassifier:
        model.set_params(n_estimators=5)
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict_proba(X)
    assert_allclose(model.fit(X, y, counts).predict_proba(X), repeated, atol=1e-10)


@pytest.mark.parametrize(
    "w",
    [[-1] + [1] * 199, [np.nan] + [1] * 199, [None] + [1] * 199, [np.inf] * 200, [0] * 200, [1] * 199,
     np.ones((200, 2)), ["heavy"] * 200, 2.0, {0: 1, 1: 5}],
    ids=["negative", "NaN", "None", "infinite", "zero", "short", "matrix", "text", "scalar", "by class"],
)  # fmt: skip
def test_bad_weights_are_refused_by_name(case, w):
    X, y, _ = case.data()
    with pytest.raises(ValueError, match="sample_weight"):
        case.fit(X, y, w)


@pytest.mark.parametrize("method", ["exact", "approx", "hist"])
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (NewtonBoostRegressor(), "y"),
        (NewtonBoostClassifier(), "binary"),
        (NewtonBoostClassifier(), "classes"),
        (NewtonBoostClassifier(multi_strategy="multi_output_tree"), "classes"),
    ],
)
def test_weights_that_alone_forbid_every_split_are_named(model, target, method):
    rows = toy()
    with pytest.raises(ValueError, match=r"sample_weight.*min_child_weight"):
        model.set_params(tree_method=method).fit(rows.X, getattr(rows, target), np.full(200, 1 / 200))


def test_small_weights_are_not_blamed_when_no_weights_would_help():
    model = NewtonBoostRegressor(n_estimators=2).fit(np.zeros((4, 1)), [1, 2, 3, 6], np.full(4, 0.1))
    assert model.predict([[0]]) == pytest.approx(3)


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_labels_of_any_type_come_back_as_they_went_in(classifier, labels):
    X, y, _ = classifier.data()
    options = {} if classifier.is_tree else {"eval_set": [(X[y > 0], labels[y[y > 0]])]}
    model = classifier.fit(X, labels[y], **options)
    numbered = classifier.fit(X, y, **({} if classifier.is_tree else {"eval_set": [(X[y > 0], y[y > 0])]}))
    assert model.classes_.tolist() == labels.tolist()
    assert model.predict(X).tolist() == labels[numbered.predict(X)].tolist()
    assert getattr(model, "evals_result_", None) == getattr(numbered, "evals_result_", None)


@pytest.mark.parametrize(
    "dtype", ["category", "string", "object", "Int64", "boolean", "Float64", "Sparse[int]"]
)
def test_labels_in_a_series_are_read_by_value(dtype):
    X, _, y, *_ = toy()
    labels = pd.Series(y, index=np.arange(200)[::-1]).astype(dtype)
    model = DecisionTreeClassifier().fit(X, labels)
    assert model.predict(X).tolist() == labels.tolist()


def test_the_categories_of_an_eval_set_are_matched_by_value():
    X, _, _, y, _ = toy()
    names = LABELS["text"][y]
    recoded = pd.Categorical(names, categories=["oak", "yew", "ash", "elm"])
    model = GBDTClassifier(n_estimators=3).fit(X, pd.Categorical(names), eval_set=[(X, recoded)])
    assert model.evals_result_["validation_0"]["mlogloss"][-1] == pytest.approx(
        log_loss(y, model.predict_proba(X))
    )


@pytest.mark.parametrize(
    ("y", "complaint"),
    [
        (["a", "b", None, "a"], "missing"),
        (["a", "b", np.nan, "a"], "missing"),
        (pd.array([0, 1, pd.NA, 1]), "missing"),
        (np.ma.array([0, 1, 0, 1], mask=[0, 0, 1, 0]), "missing"),
        ([1, "1", 2, "2"], "mixes .* int and str"),
        ([0.1, 0.2, 0.3, 0.4], "continuous"),
        ([0, 1, np.inf, 1], "infinity"),
        (np.eye(4), "1d array"),
        ([0, 1], "4 rows but y has 2"),
    ],
)
def test_bad_labels_are_refused(y, complaint):
    with pytest.raises(ValueError, match=complaint):
        GBDTClassifier().fit(np.eye(4), y)


@pytest.mark.parametrize("bad", [np.nan, np.inf, None, pd.NA, "tall", 1j, datetime.date(2020, 1, 1)], ids=str)
def test_a_target_that_is_no_finite_number_is_refused(bad):
    with pytest.raises(ValueError, match=r"\by\b"):
        GBDTRegressor().fit(np.eye(3), [1.0, bad, 2.0])


def test_one_class_is_refused_by_boosters_and_predicted_by_a_tree(classifier):
    X, y, _ = classifier.data()
    if classifier.is_tree:
        assert_array_equal(classifier.fit(X, 0 * y + 2).predict_proba(X), np.ones((200, 1)))
    else:
        with pytest.raises(ValueError, match="only one class, 2"):
            classifier.fit(X, 0 * y + 2)


@pytest.mark.parametrize(("K", "weightless"), [(2, [0]), (2, [1]), (3, [1]), (3, [0, 2])])
def test_a_class_without_weight_keeps_its_column_and_is_never_predicted(classifier, K, weightless):
    X, y, _ = classifier.data()
    model = classifier.fit(X, y % K, ~np.isin(y % K, weightless))
    assert model.classes_.tolist() == list(range(K))
    assert not np.isin(model.predict(X), weightless).any()
    assert model.predict_proba(X)[:, weightless].mean() < 0.1


@pytest.mark.parametrize("kind", [GBDTClassifier, AdaBoostClassifier, AutoBoostClassifier])
def test_bagging_survives_a_draw_that_misses_a_class(kind):
    X, y = toy(n=40).X, np.arange(40) == 0
    bag = BaggingClassifier(kind(), n_estimators=3, max_samples=0.5, random_state=0).fit(X, y)
    missed = [model for model, rows in zip(bag, bag.estimators_samples_, strict=True) if 0 not in rows]
    assert missed
    assert not any(model.predict(X).any() for model in missed)
    assert bag.score(X, y) > 0.9


@pytest.mark.parametrize("common_classes", [1, 2])
@pytest.mark.parametrize(
    "model",
    [
        GBDTClassifier(learning_rate=1.0),
        GBDTClassifier(learning_rate=1.0, subsample=0.5, random_state=0),
        GBDTClassifier(learning_rate=1.0, line_search="tree"),
        NewtonBoostClassifier(learning_rate=1.0, reg_lambda=0, min_child_weight=0),
        NewtonBoostClassifier(reg_lambda=0, min_child_weight=0, multi_strategy="multi_output_tree"),
        NewtonBoostClassifier(booster="gblinear", learning_rate=1.0),
    ],
    ids=["gbdt", "sampled", "one step", "newton", "vector", "linear"],
)
def test_a_very_rare_class_does_not_wreck_the_model(model, common_classes):
    X = np.random.default_rng(0).integers(0, 6, (5000, 3))
    y = 1 * (X[:, 1] > 2) if common_classes == 2 else np.zeros(5000, int)
    y[np.flatnonzero((X == 5).all(axis=1))[:3]] = 9  # among some twenty rows that look the same
    model.set_params(n_estimators=30).fit(X, y)
    prior = np.tile(np.unique(y, return_counts=True)[1] / 5000, (5000, 1))
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, prior)
    assert np.mean(model.predict(X) != y) < 0.01


def test_a_metric_of_the_users_own_can_multiply_the_labels():
    def positives(labels, _):
        return labels @ labels

    rows, labels = np.arange(600.0)[:, None], np.arange(600) % 2
    model = NewtonBoostClassifier(n_estimators=1, eval_metric=positives)
    model.fit(rows, labels, eval_set=[(rows, labels)])
    assert model.evals_result_["validation_0"]["positives"] == [300]


@pytest.mark.parametrize("kind", [np.int64, np.float32, str, object])
@pytest.mark.parametrize("common", [2, 15, 17])
def test_a_label_in_one_row_of_many_is_a_class(kind, common):
    labels = np.random.default_rng(0).integers(1, common + 1, 5000)
    labels[1] = 0  # between the rows that are sampled
    labels = labels.astype(kind)
    classes, positions = np.unique(labels, return_inverse=True)
    assert_array_equal(validation.read_classes(labels), classes)
    assert_array_equal(validation.encode_labels(labels, classes), positions)
    with pytest.raises(ValueError, match="0"):
        validation.encode_labels(labels, classes[1:])
