"""Models saved for XGBoost, loaded by XGBoost."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import NotFittedError

from boostlib import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GBDTClassifier,
    GBDTRegressor,
    NewtonBoostClassifier,
    NewtonBoostRegressor,
)
from boostlib.datasets.examples import toy

FLOAT32 = np.finfo(np.float32)


class Poisson:
    link = "log"

    def loss(self, y, F):
        return np.exp(F) - y * F

    def derivatives(self, y, F):
        return np.exp(F) - y, np.exp(F)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def exported(path):
    def export(model, **options):
        model.save_xgboost(path, **options)
        json.loads(path.read_bytes(), parse_constant=pytest.fail)  # no NaN or Infinity
        kind = "Classifier" if is_classifier(model) else "Regressor" if is_regressor(model) else "Ranker"
        twin = getattr(xgboost, f"XGB{kind}")(n_jobs=1)
        twin.load_model(path)
        return twin

    return export


@pytest.fixture
def refused(path):
    def refuse(model, reason):
        path.write_text("old")
        with pytest.raises(ValueError, match=reason):
            model.save_xgboost(path)
        assert [file.read_text() for file in path.parent.iterdir()] == ["old"]

    return refuse


def explained(twin, X):
    return twin.get_booster().predict(xgboost.DMatrix(X, enable_categorical=True), pred_contribs=True)


def assert_alike(twin, model, X):
    if is_classifier(model):
        assert_allclose(twin.predict_proba(X), model.predict_proba(X), atol=2e-6)
        assert_array_equal(model.classes_[twin.predict(X)], model.predict(X))
    else:
        assert_allclose(twin.predict(X), model.predict(X), rtol=1e-5, atol=2e-6)


def with_gaps(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X).astype(np.float32)


@pytest.mark.parametrize("classes", [2, 3])
def test_xgboost_predicts_and_explains_as_every_estimator_does(case, classes, exported, refused):
    X, y, w = case.data()
    model = case.make()
    if is_classifier(model):
        y = np.arange(len(y)) * classes // len(y)  # of equal sizes
        X[:, 0] += y
        w = None
    model, X = case.fit(with_gaps(X), y, w), with_gaps(case.data(seed=1)[0])
    if case.name == "AdaBoostRegressor":
        refused(model, "weighted median")
        return
    twin = exported(model)
    assert_alike(twin, model, X)
    if case.name not in ("AdaBoostClassifier", "DecisionTreeClassifier"):  # whose raw scores are no logits
        phi = model.predict_contributions(X) / getattr(model, "temperatures_", [1])[-1]
        assert_allclose(explained(twin, X), phi, atol=5e-6)
        assert_allclose(twin.predict(X, output_margin=True), phi.sum(axis=-1), atol=5e-6)


@pytest.mark.parametrize(
    ("model", "objective"),
    [
        (GBDTClassifier(loss="exponential"), "binary:logistic"),
        (NewtonBoostClassifier(objective="binary:logitraw"), "binary:logistic"),
        (NewtonBoostClassifier(objective="multi:softmax"), "binary:logistic"),
        (NewtonBoostClassifier(objective="multi:softprob", booster="gblinear"), "binary:logistic"),
        (
            NewtonBoostClassifier(objective="multi:softprob", multi_strategy="multi_output_tree"),
            "binary:logistic",
        ),
        (NewtonBoostRegressor(objective="reg:logistic"), "reg:logistic"),
        (NewtonBoostRegressor(objective="reg:logistic", base_score=1 - 1e-9), "reg:logistic"),
        (NewtonBoostRegressor(objective="binary:logitraw"), "binary:logitraw"),
        (NewtonBoostRegressor(objective=Poisson()), "count:poisson"),
        (GBDTRegressor(loss="quantile", alpha=0.7), "reg:quantileerror"),
        (GBDTRegressor(loss="absolute_error"), "reg:absoluteerror"),
        (GBDTRegressor(loss="huber"), "reg:squarederror"),
    ],
)
def test_links_and_losses_carry_over(model, objective, exported):
    X, _, _, y, _ = toy()
    X = X.astype(np.float32)
    twin = exported(model.set_params(n_estimators=5).fit(X, 1 * (y > 0)))
    assert twin.objective == objective
    assert_alike(twin, model, X)
    if isinstance(model, NewtonBoostRegressor):
        assert_allclose(twin.predict(X, output_margin=True), model.predict(X, output_margin=True), atol=1e-5)


def test_rounds_stay_rounds_and_xgboost_can_add_more(exported):
    X, _, _, y, _ = toy()
    X = X.astype(np.float32)
    model = NewtonBoostClassifier(n_estimators=4, calibrate=False).fit(X, y)
    twin = exported(model)
    for m, expected in enumerate(model.staged_predict_proba(X), 1):
        assert_allclose(twin.predict_proba(X, iteration_range=(0, m)), expected, atol=1e-6)
    longer = xgboost.XGBClassifier(n_estimators=2, n_jobs=1).fit(X, y, xgb_model=twin.get_booster())
    assert longer.get_booster().num_boosted_rounds() == 6


def test_tied_classes_of_a_single_tree_go_to_the_first(exported):
    X, y, w = np.zeros((3, 1)), [0, 1, 1], [0.3, 0.1, 0.2]
    assert_array_equal(exported(DecisionTreeClassifier().fit(X, y, w)).predict(X), 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float32_rows_next_to_a_threshold_go_the_same_way(dtype, exported):
    rng = np.random.default_rng(0)
    x = (rng.choice([-1, 1], 200) * 10 ** rng.uniform(-44, 38, 200)).astype(dtype)
    ends = [-FLOAT32.max, FLOAT32.max, -1e-45, 0, 1e-45, 1, 3]
    extra = np.nextafter(x, dtype(0)) if dtype is np.float32 else [-1e300, -1e200, 1e39, 1e200, 1e300]
    x = np.concatenate([x, np.array([*ends, *extra, np.nan], dtype)])
    model = DecisionTreeRegressor().fit(x[:, None], rng.permutation(len(x)))
    near = model.tree_.threshold.clip(-FLOAT32.max, FLOAT32.max).astype(np.float32)
    rows = [near, np.nextafter(near, FLOAT32.max), np.nextafter(near, -FLOAT32.max), [-0.0, np.nan]]
    X = np.concatenate(rows, dtype=np.float32)[:, None]
    twin = exported(model)
    assert_array_equal(twin.predict(X), model.predict(X))
    assert_array_equal(twin.get_booster().predict(xgboost.DMatrix(X)), model.predict(X))


def test_a_split_of_present_from_missing_values_holds_for_the_largest_float32(exported):
    X = np.array([[1, 0], [1, 1], [np.nan, 0], [np.nan, 1]])
    model = DecisionTreeRegressor().fit(X, [0, 1, 10, 12])
    X = np.array([[FLOAT32.max, 0], [-FLOAT32.max, 1], [np.nan, 0], [np.nan, 1]], np.float32)
    twin = exported(model)
    assert_array_equal(twin.predict(X), [0, 1, 10, 12])
    assert_allclose(explained(twin, X), model.predict_contributions(X), atol=1e-6)


def test_a_column_that_varies_below_float32s_precision_is_refused(refused, exported):
    seconds = np.arange(300.0)
    refused(GBDTRegressor().fit(pd.DataFrame({"at": 1.7e9 + seconds}), seconds), "'at'.*float32")
    X = pd.DataFrame({"at": seconds})
    model = GBDTRegressor().fit(X, seconds / 300)
    assert_alike(exported(model), model, X)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_scores_outside_float32_are_refused_but_weights_may_have_any_size(scale, refused, exported):
    X, y = np.arange(20.0).reshape(10, 2) % 7, np.arange(10.0)
    refused(GBDTRegressor(n_estimators=2).fit(X, scale * y), "range of float32")
    refused(NewtonBoostRegressor(booster="gblinear").fit(X / scale, y), "range of float32")
    model = GBDTRegressor(n_estimators=2).fit(X, y, scale * (1 + y))
    assert_allclose(explained(exported(model), X), model.predict_contributions(X), atol=1e-6)


@pytest.mark.parametrize("K", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        NewtonBoostClassifier(n_estimators=30, calibrate=True),
        GBDTClassifier(n_estimators=30, max_depth=8, calibrate=True),
        AdaBoostClassifier(n_estimators=30, max_depth=6),
        DecisionTreeClassifier(calibrate=True),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_offsets_of_rare_classes_are_exported_and_so_are_the_raw_scores(model, K, exported):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 3)).astype(np.float32), rng.integers(1, K, 900) * (rng.random(900) < 0.15)
    model.fit(X[:600], y[:600])
    assert model._fitted.classes.calibration.offsets[-1].any()
    assert_allclose(exported(model).predict_proba(X), model.predict_proba(X), atol=1e-5)
    assert_array_equal(exported(model, calibrated=False).predict(X), model.predict(X))


def test_sparse_sends_absent_entries_the_way_of_zeros(exported):
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 3, (300, 4)).astype(float)
    X[:, 3] += 2
    y, X = np.sin(X).prod(axis=1) + (X[:, 3] % 3 == 0) - X[:, 0], scipy.sparse.csr_matrix(X)
    model = NewtonBoostRegressor(n_estimators=10, categorical_features=[3]).fit(X, y)
    assert_alike(exported(model), model, X.toarray())
    twin = exported(model, sparse=True)
    assert_alike(twin, model, X)
    assert_alike(twin, model, X.toarray())


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 3000
    town = rng.integers(100, size=n)
    X = pd.DataFrame(
        {
            "town": pd.Series([f"t{i}" for i in town]).mask(town == 7),
            'größe "m"': rng.normal(size=n).astype(np.float32),
            "year": pd.Categorical(rng.choice([1999, 2005, 2020], n)),
            "id": pd.Categorical(rng.choice([-4, 5, 10**12], n)),
            "flag": rng.random(n) < 0.5,
        }
    )
    return X, rng.normal(size=100)[town] + X.iloc[:, 1] * (X.year == 2005) + (X.id == 5) * (1 + X.flag)


@pytest.mark.parametrize(
    "model",
    [
        NewtonBoostRegressor(n_estimators=5),
        NewtonBoostClassifier(n_estimators=5, multi_strategy="multi_output_tree", calibrate=False),
        AdaBoostClassifier(n_estimators=5, max_depth=4),
    ],
    ids=lambda model: type(model).__name__,
)
def test_categories_are_matched_by_value(model, frame, exported):
    X, y = frame
    twin = exported(model.fit(X, pd.qcut(y, 3, labels=False) if is_classifier(model) else y))
    assert twin.get_booster().feature_names == list(X.columns)
    for rows in (X[:300], X[:3]):
        for name in ("town", "year", "id"):
            values = rows[name].astype("category").cat.remove_unused_categories()
            rows = rows.assign(**{name: values.cat.reorder_categories(list(values.cat.categories)[::-1])})
        assert_alike(twin, model, rows)
        if not isinstance(model, AdaBoostClassifier):
            assert_allclose(explained(twin, rows), model.predict_contributions(rows), atol=2e-6)


def test_a_frames_categories_have_their_places_as_codes(exported):
    X = pd.DataFrame({"town": ["Ulm", "Bonn", "Cork", "Graz"], "id": pd.Categorical([10**9, -4, 7, 7])})
    model = DecisionTreeRegressor().fit(pd.concat([X, X.assign(id=X.id.array[::-1])]), np.arange(8) ** 2)
    codes = np.column_stack(
        [pd.Index(column.categories).get_indexer(X[column.name]) for column in model.columns_]
    )
    assert_array_equal(exported(model).predict(codes), [0, 1, 4, 9])


@pytest.mark.parametrize("blank", [-5, 4.5, 20, 99])
def test_a_scale_goes_by_value_with_its_unseen_levels_and_blanks(blank, exported):
    levels = ["tiny", "small", "middling", "big", "huge"]
    X = pd.DataFrame({"size": pd.Categorical(["tiny", "small", "big", "huge", None], levels, ordered=True)})
    model = DecisionTreeRegressor().fit(X, [0, 1, 9, 16, blank])
    X = pd.DataFrame({"size": pd.Categorical([*levels, None, "other"])})
    assert_array_equal(exported(model).predict(X), model.predict(X))
    assert_allclose(explained(exported(model), X), model.predict_contributions(X), atol=1e-5)


@pytest.mark.parametrize("model", [NewtonBoostRegressor(n_estimators=2), GBDTClassifier(n_estimators=2)])
def test_the_base_score_is_one_short_number_as_old_versions_need(model, path):
    model.fit(np.arange(9)[:, None], 12_345_678_901 * (np.arange(9) // 4)).save_xgboost(path)
    text = json.loads(path.read_text())["learner"]["learner_model_param"]["base_score"]
    assert re.fullmatch(r"\d\.\d{8}E[-+]\d\d", text)


def test_categories_in_an_array_keep_their_numbers(exported, refused):
    X = np.tile([3.0, 10, 70, 200, np.nan], 100)[:, None]
    y = np.tile([1, 5, 2, 7, 4], 100)
    model = DecisionTreeRegressor(categorical_features=[0]).fit(X, y)
    assert_alike(exported(model), model, np.vstack([X, [[0], [4], [999], [-1]]]))
    refused(model.fit(X - 5, y), "Column 0.*as codes")


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (pd.to_datetime(["2020-01-01", "2021-01-01"]), "holds dates"),
        (pd.to_timedelta([1, 2], "D"), "holds durations"),
        (["Köln", "Ulm"], "'Köln'.*ASCII"),
        (pd.Categorical([0.5, 1.5]), "neither all text nor"),
        (pd.Categorical([1, "one"]), "neither all text nor"),
    ],
)
def test_columns_that_xgboost_cannot_read_are_refused(values, reason, refused):
    refused(DecisionTreeRegressor().fit(pd.DataFrame({"odd": values}), [0, 1]), f"'odd'.*{reason}")


def test_names_that_xgboost_forbids_are_left_out(exported):
    X = pd.DataFrame({"size [m]": [1.0, 2, 3], "age<5": [0.0, 1, 0]})
    twin = exported(DecisionTreeRegressor().fit(X, [4, 5, 6]))
    assert twin.get_booster().feature_names is None
    assert_array_equal(twin.predict(X), [4, 5, 6])
    assert_array_equal(twin.get_booster().predict(xgboost.DMatrix(X.to_numpy())), [4, 5, 6])


def test_bad_calls_write_nothing(path):
    with pytest.raises(NotFittedError):
        AdaBoostRegressor().save_xgboost(path)
    model = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="sparse='yes'"):
        model.save_xgboost(path, sparse="yes")
    with pytest.raises(ValueError, match=r"\.json"):
        model.save_xgboost(path.with_suffix(".ubj"))
    with pytest.raises(ValueError, match="one class"):
        model.fit([[0], [1]], [1, 1]).save_xgboost(path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(
    "spell", ["k{}".format, int, lambda i: 7 * i - 10**6], ids=["text", "codes", "integers"]
)
def test_unseen_and_rare_categories_are_missing_in_xgboost_too(spell, tmp_path):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 400, 1500)  # some occur once, and some not at all
    model = NewtonBoostRegressor(n_estimators=5)
    model.fit(pd.DataFrame({"c": pd.Categorical([*map(spell, codes)])}), rng.normal(size=400)[codes])
    model.save_xgboost(tmp_path / "model.json")
    theirs = xgboost.XGBRegressor(enable_categorical=True)
    theirs.load_model(tmp_path / "model.json")
    X = pd.DataFrame({"c": pd.Categorical([*map(spell, range(-20, 1000))])})
    assert_allclose(theirs.predict(X), model.predict(X), atol=1e-6)
