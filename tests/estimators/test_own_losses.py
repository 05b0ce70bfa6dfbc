import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from xgboost import XGBRegressor

from boostlib import GBDTClassifier, GBDTRegressor, NewtonBoostClassifier, NewtonBoostRegressor
from boostlib.datasets.examples import toy
from boostlib.formulas.losses import ExponentialLoss, SquaredError

X, y, binary, classes, w = toy()


class Squared:
    def loss(self, y, F):
        return (y - F) ** 2 / 2

    def derivatives(self, y, F):
        F -= y  # overwriting an argument must do no harm
        return F, 1


class Logistic:
    def loss(self, y, F):
        return np.logaddexp(0, F) - y * F

    def derivatives(self, y, F):
        return expit(F) - y, expit(F) * expit(-F)


class Poisson:
    def loss(self, y, F):
        return np.exp(F) - y * F

    def derivatives(self, y, F):
        return np.exp(F) - y, np.exp(F)


class LinkedPoisson(Poisson):
    link = "log"


class SmoothAbsolute:
    def loss(self, y, F):
        return np.hypot(1, F - y)

    def derivatives(self, y, F):
        return (F - y) / np.hypot(1, F - y), np.hypot(1, F - y) ** -3.0


class AbsoluteWithUnitHessian:
    def loss(self, y, F):
        return np.abs(F - y)

    def derivatives(self, y, F):
        return np.sign(F - y), 1


def squared_but(**methods):
    return SimpleNamespace(**{"loss": Squared().loss, "derivatives": Squared().derivatives, **methods})


def regressors(loss):
    yield GBDTRegressor(loss=loss, n_estimators=4)
    yield GBDTRegressor(loss=loss, n_estimators=4, line_search="tree")
    yield NewtonBoostRegressor(objective=loss, n_estimators=4)
    yield NewtonBoostRegressor(objective=loss, n_estimators=4, booster="gblinear")


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_an_own_squared_loss_trains_like_the_built_in_one(unit):
    for own, built_in in zip(regressors(Squared()), regressors(SquaredError()), strict=True):
        own.fit(X, y * unit, w, eval_set=[(X, y * unit)])
        assert_allclose(own.predict(X) / unit, built_in.fit(X, y, w).predict(X), atol=1e-9)
        assert_allclose(
            own.evals_result_["validation_0"]["loss"][-1], np.mean((y * unit - own.predict(X)) ** 2) / 2
        )


def test_an_own_log_loss_trains_like_the_built_in_one():
    for kind, name, settings in [
        (NewtonBoostClassifier, "objective", {}),
        (GBDTClassifier, "loss", {"line_search": "tree"}),
    ]:
        own, built_in = (
            kind(n_estimators=4, **{name: Logistic()}, **settings),
            kind(n_estimators=4, **settings),
        )
        assert_allclose(
            own.fit(X, binary, w).predict_proba(X), built_in.fit(X, binary, w).predict_proba(X), atol=1e-9
        )


def test_a_poisson_loss_agrees_with_xgboost():
    counts = np.random.default_rng(0).poisson(np.exp(y / 4))
    settings = {
        "n_estimators": 5,
        "max_depth": 3,
        "base_score": 0.0,
        "tree_method": "exact",
        "min_child_weight": 10,
    }
    theirs = XGBRegressor(objective=Poisson().derivatives, n_jobs=1, **settings).fit(X, counts)
    assert_allclose(
        NewtonBoostRegressor(objective=Poisson(), **settings).fit(X, counts).predict(X),
        theirs.predict(X),
        atol=1e-5,
    )


@pytest.mark.filterwarnings("error")
def test_a_steep_loss_is_not_overshot():
    counts = 1e6 * (X[:, 0] > 2) + 1
    for model in regressors(Poisson()):
        curve = (
            model.set_params(learning_rate=1)
            .fit(X, counts, eval_set=[(X, counts)])
            .evals_result_["validation_0"]["loss"]
        )
        assert curve[-1] <= curve[0] < Poisson().loss(counts, np.log(counts.mean())).mean()


@pytest.mark.parametrize("loss", [SmoothAbsolute(), AbsoluteWithUnitHessian()], ids=["smooth", "kinked"])
@pytest.mark.parametrize("unit", [30, 1e5, 1e12])
@pytest.mark.parametrize("kind", ["plain", "mostly zero", "outliers", "linear"])
def test_a_robust_loss_learns_large_targets(loss, unit, kind):
    random = np.random.default_rng(0)
    X = random.uniform(size=(2000, 3))
    truth = unit * (3 * X[:, 0] + X[:, 1]) * (X[:, 2] > 0.7 if kind == "mostly zero" else 1)
    target = truth + (kind == "outliers") * 100 * unit * (random.random(2000) < 0.05)
    model = NewtonBoostRegressor(objective=loss, booster="gblinear" if kind == "linear" else "gbtree")
    errors = np.abs(model.fit(X[:1000], target[:1000]).predict(X[1000:]) - truth[1000:])
    assert np.quantile(errors, 0.8) < 0.2 * truth.std()


def test_a_named_link_turns_scores_into_predictions_everywhere(tmp_path):
    counts = np.random.default_rng(0).poisson(np.exp(1 + y / 4))
    for model, raw in zip(regressors(LinkedPoisson()), regressors(Poisson()), strict=True):
        model.set_params(eval_metric=["loss", "rmse"]).fit(X, counts, eval_set=[(X, counts)])
        scores = np.array(list(raw.fit(X, counts).staged_predict(X)))
        squares = ((np.exp(scores) - counts) ** 2).mean(axis=1)
        assert_allclose(list(model.staged_predict(X)), np.exp(scores))
        assert_allclose(model.predict(X), np.exp(scores[-1]))
        assert_allclose(model.score(X, counts), 1 - squares[-1] / counts.var())
        curves = model.evals_result_["validation_0"]
        assert_allclose(curves["rmse"], np.sqrt(squares))
        assert_allclose(curves["loss"], Poisson().loss(counts, scores).mean(axis=1))
        model.save_model(tmp_path / "model.json")
        assert_array_equal(type(model)().load_model(tmp_path / "model.json").predict(X), model.predict(X))


def test_a_link_that_cannot_apply_is_refused():
    for model in regressors(squared_but(link="probit")):
        with pytest.raises(ValueError, match="link is 'probit'"):
            model.fit(X, y)
    for model in (GBDTClassifier(loss=LinkedPoisson()), NewtonBoostClassifier(objective=LinkedPoisson())):
        with pytest.raises(ValueError, match="link is 'log'"):
            model.fit(X, binary)


def test_a_loss_may_bring_its_own_start_and_leaves():
    loss = squared_but(start=lambda y, w: w.sum(), leaf=lambda r, w: 1.0)
    assert_allclose(GBDTRegressor(loss=loss, n_estimators=3).fit(X, y).predict(X), 200.3)


@pytest.mark.parametrize("unit", [1, 1e4], ids=["curved", "flat"])
def test_newton_takes_a_losss_own_leaves(unit):
    loss = SimpleNamespace(
        loss=lambda y, F: np.hypot(1, F - y),
        derivatives=lambda y, F: ((F - y) / np.hypot(1, F - y), np.hypot(1, F - y) ** -3),
        leaf=lambda r, w: np.median(r),
    )
    model = NewtonBoostRegressor(
        objective=loss, n_estimators=1, max_depth=1, learning_rate=0.01, base_score=0
    )
    leaf, predicted = model.fit(X, unit * y).apply(X)[:, 0], model.predict(X)
    assert_allclose(predicted, [0.01 * unit * np.median(y[leaf == own]) for own in leaf])


def test_a_function_is_checked_as_a_loss_is_and_a_file_only_names_it(tmp_path):
    def squared(y, F):
        return F - y, 1

    NewtonBoostRegressor(objective=squared, n_estimators=2).fit(X, y).save_model(tmp_path / "model.json")
    with pytest.raises(ValueError, match="fitted with the loss squared"):
        NewtonBoostRegressor().load_model(tmp_path / "model.json").fit(X, y)
    with pytest.raises(ValueError, match="must return the pair"):
        NewtonBoostRegressor(objective=lambda y, F: F - y).fit(X, y)


@pytest.mark.parametrize(
    ("loss", "complaint"),
    [
        (squared_but(derivatives=lambda y, F: (y - F, 1)), "wrong sign"),
        (squared_but(derivatives=lambda y, F: F - y), "pair"),
        (squared_but(derivatives=lambda y, F: (F - y, None)), "pair"),
        (squared_but(derivatives=lambda y, F: ((F - y).mean(), 1)), "shaped"),
        (squared_but(derivatives=lambda y, F: ((F - y)[:, None], 1)), "shaped"),
        (squared_but(derivatives=lambda y, F: (F * np.nan, 1)), "not finite"),
        (squared_but(loss=lambda y, F: np.mean((y - F) ** 2)), "each row's loss"),
        (squared_but(loss=lambda y, F: F * np.nan), "not finite"),
        (squared_but(loss=lambda y, F: F, derivatives=lambda y, F: (1 + 0 * F, 0)), "without end"),
        (Squared, "an object with the methods"),
        (ExponentialLoss(), "by name"),
    ],
)
def test_a_wrong_loss_is_refused(loss, complaint):
    for model in regressors(loss):
        with pytest.raises(ValueError, match=complaint):
            model.fit(X, y)


@pytest.mark.parametrize("booster", ["gbtree", "gblinear"])
@pytest.mark.parametrize(("h", "complaint"), [(0, "Hessian is 0"), (-1, "negative Hessian")])
def test_newton_steps_need_curvature_and_gradient_boosting_does_not(booster, h, complaint):
    loss = squared_but(derivatives=lambda y, F: (F - y, h))
    with pytest.raises(ValueError, match=complaint):
        NewtonBoostRegressor(objective=loss, booster=booster).fit(X, y)
    assert_allclose(
        GBDTRegressor(loss=loss, n_estimators=2).fit(X, y).predict(X),
        GBDTRegressor(n_estimators=2).fit(X, y).predict(X),
    )


def test_a_loss_that_is_nan_on_the_eval_set_does_not_stop_training_quietly():
    loss = squared_but(loss=lambda y, F: np.where(y > 50, np.nan, (y - F) ** 2 / 2))
    with pytest.raises(ValueError, match="NaN on an eval_set"):
        GBDTRegressor(loss=loss, early_stopping_rounds=2).fit(X, y, eval_set=[(X, y + 100)])


def test_an_own_loss_takes_two_classes():
    for model in (GBDTClassifier(loss=Logistic()), NewtonBoostClassifier(objective=Logistic())):
        with pytest.raises(ValueError, match="needs two classes"):
            model.fit(X, classes)


def test_a_model_file_predicts_without_the_loss_but_cannot_refit(tmp_path):
    model = clone(NewtonBoostRegressor(objective=Squared(), n_estimators=2)).fit(X, y)
    model.save_model(tmp_path / "model.json")
    loaded = pickle.loads(pickle.dumps(NewtonBoostRegressor().load_model(tmp_path / "model.json")))
    assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="fitted with the loss Squared"):
        loaded.fit(X, y)
