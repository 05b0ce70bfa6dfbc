"""A loss of one's own with a score for each class."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from boostlib import GBDTClassifier, NewtonBoostClassifier, check_derivatives
from boostlib.resources import resource

Focal = runpy.run_path(str(resource("notebooks/experiments/focal.py")))["Focal"]
random = np.random.default_rng(0)
X = random.normal(size=(300, 3))
y = np.digitize(X[:, 0] + X[:, 1] + random.normal(size=300), [-1, 0.5])


def log_loss(curvature, **changes):
    def derivatives(y, F):
        P = softmax(F, axis=1)
        return P - np.eye(F.shape[1])[y], curvature * P * (1 - P)

    methods = {
        "loss": lambda y, F: logsumexp(F, axis=1) - F[np.arange(len(y)), y],
        "derivatives": derivatives,
    }
    return SimpleNamespace(link="softmax", **methods | changes)


@pytest.mark.parametrize(
    ("model", "own"),
    [
        (NewtonBoostClassifier(), {"objective": log_loss(2)}),
        (NewtonBoostClassifier(multi_strategy="multi_output_tree"), {"objective": log_loss(2)}),
        (GBDTClassifier(min_samples_leaf=10), {"loss": log_loss(3 / 2)}),
    ],
)
def test_the_log_loss_written_by_hand_gives_the_built_in_model(model, own):
    w = 1 + np.arange(300) % 3
    expected = model.set_params(n_estimators=5, max_depth=2).fit(X, y, w).predict_proba(X)
    assert_allclose(model.set_params(**own).fit(X, y, w).predict_proba(X), expected, rtol=1e-6)


def test_a_function_gets_every_class_score_as_in_xgboost():
    xgboost = pytest.importorskip("xgboost")

    def objective(y, F):
        return log_loss(2).derivatives(y.astype(int), F)

    settings = {"objective": objective, "n_estimators": 4, "max_depth": 2, "tree_method": "exact"}
    theirs = xgboost.XGBClassifier(**settings).fit(X, y).predict_proba(X)
    assert_allclose(NewtonBoostClassifier(**settings).fit(X, y).predict_proba(X), theirs, atol=1e-5)


def test_the_check_of_derivatives_finds_a_wrong_gradient_in_one_class():
    F = random.normal(size=(300, 3))
    check_derivatives(log_loss(2), y, F)
    wrong = log_loss(2, derivatives=lambda y, F: (log_loss(2).derivatives(y, F)[0] * [1, 1, 1.01], 1.0))
    with pytest.raises(ValueError, match="gradient is wrong"):
        check_derivatives(wrong, y, F)


def test_the_examples_gradient_is_that_of_its_loss():
    F, loss = random.normal(size=(300, 3)), Focal(1.5)
    slopes = [(loss.loss(y, F + step) - loss.loss(y, F - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert_allclose(loss.derivatives(y, F)[0], np.transpose(slopes), atol=1e-7)


@pytest.mark.parametrize("labels", [y, np.minimum(y, 1)], ids=["three", "two"])
@pytest.mark.parametrize("model", [NewtonBoostClassifier(objective=Focal()), GBDTClassifier(loss=Focal())])
def test_a_focal_loss_falls_in_every_round_and_its_model_is_saved(model, labels, tmp_path):
    model.set_params(n_estimators=8).fit(X, labels, eval_set=[(X, labels)])
    losses = [Focal().loss(labels, np.log(p)).mean() for p in model.staged_predict_proba(X)]
    assert (np.diff(losses) < 0).all()
    model.save_model(tmp_path / "model.json")
    assert_allclose(
        type(model)().load_model(tmp_path / "model.json").predict_proba(X), model.predict_proba(X)
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"loss": lambda y, F: F}, "each row's loss"),
        ({"loss": lambda y, F: -log_loss(1).loss(y, F)}, "wrong sign"),
        ({"derivatives": lambda y, F: (F[:, 0], 1.0)}, "arrays shaped"),
        ({"derivatives": lambda y, F: (F, -1.0)}, "negative Hessian"),
        ({"start": lambda y, w: 0.0}, "3 scores"),
        ({"leaf": lambda r, w: 0.0}, "no leaf method"),
    ],
)
def test_a_slip_is_named(changes, cause):
    with pytest.raises(ValueError, match=cause):
        NewtonBoostClassifier(objective=log_loss(2, **changes)).fit(X, y)
