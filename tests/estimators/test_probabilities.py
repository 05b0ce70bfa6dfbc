"""Calibration makes probabilities usable, changes nothing else, and is on or off by the parameters alone."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax, softmax
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss

from boostlib import AdaBoostClassifier, GBDTClassifier, NewtonBoostClassifier
from boostlib.boosting import calibration
from boostlib.datasets.examples import toy
from boostlib.experiments.presets import stroke_leaves, vector_leaves
from boostlib.formulas.temperature import (
    best_offsets,
    best_temperature,
    extrapolated,
    growth_exponent,
    rarity,
)
from boostlib.model_selection import RowGroups, row_hashes

X, _, binary, classes, w = toy(n=400)


@pytest.fixture(params=["adaboost", "vector"])
def model(request):
    deep = AdaBoostClassifier(max_depth=5, random_state=0)
    return (deep if request.param == "adaboost" else vector_leaves()).set_params(n_estimators=20, n_jobs=1)


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(calibration, "SMALL", 1)
    return 8000 if request.param == "large" else 2000


def noisy(seed, shift, n=2000):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 4))
    return X, 1 * (random.random(n) < expit(1.5 * X[:, 0] + X[:, 1] - shift))


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_search_agrees_with_a_general_minimiser(unit):
    F = np.random.default_rng(0).normal(size=(400, 3)) + np.eye(3)[classes]
    want = minimize_scalar(lambda T: -w @ log_softmax(F / T, axis=1)[np.arange(400), classes], (0.5, 2)).x
    assert best_temperature(classes, unit * F, w) == pytest.approx(unit * want, rel=1e-6)


def test_rows_without_a_mistake_give_the_rule_of_succession():
    T = best_temperature(np.array([0, 1]), np.eye(2), np.ones(2), evidence=9)
    assert expit(1 / T) == pytest.approx(9.5 / 10)


def test_scores_that_mislead_give_even_chances():
    assert expit(1 / best_temperature(np.array([1, 0]), np.eye(2), np.ones(2))) == pytest.approx(
        0.5, abs=1e-3
    )


@pytest.mark.parametrize(("power", "want"), [(-1, 3), (0.5, 12), (2, 48)])
def test_a_power_law_is_continued_within_its_limits(power, want):
    sizes = np.array([2.0, 3, 5])
    assert extrapolated(3, 16, growth_exponent(sizes, 7 * sizes**power)) == pytest.approx(want)


@pytest.mark.parametrize("shift", [1, 4])
def test_probabilities_beat_a_constant_and_come_near_the_best_temperature(model, size, shift):
    (X, y), (X_new, y_new) = noisy(0, shift, size), noisy(1, shift, size)
    p = model.set_params(n_estimators=100).fit(X, y).predict_proba(X_new)
    best = min(log_loss(y_new, expit(np.log(p[:, 1] / p[:, 0]) * b)) for b in np.geomspace(0.2, 5, 21))
    assert log_loss(y_new, p) < min(1.1 * best, log_loss(y_new, np.full(len(p), y.mean())))


def test_default_adaboost_knows_how_rare_a_class_is():
    (X, y), (X_new, _) = noisy(0, 4.5), noisy(1, 4.5)
    assert AdaBoostClassifier().fit(X, y).predict_proba(X_new)[:, 1].mean() == pytest.approx(
        y.mean(), rel=0.5
    )


@pytest.mark.parametrize("method", ["exact", "approx", "hist"])
def test_the_pilot_changes_no_score(method):
    on = vector_leaves().set_params(n_estimators=10, tree_method=method, max_bin=256).fit(X, classes, w)
    off = clone(on).set_params(calibrate=False).fit(X, classes, w)
    assert_array_equal(on.decision_function(X), off.decision_function(X))
    assert_array_equal(off.temperatures_, np.ones(10))
    assert (on.temperatures_ != 1).all()


@pytest.mark.parametrize(("y", "metric"), [(binary, "logloss"), (classes, "mlogloss")])
def test_stages_shorter_fits_and_metrics_agree(model, size, y, metric):
    model.set_params(eval_metric=metric).fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])])
    stages = list(model.staged_predict_proba(X[300:]))
    curve = model.evals_result_["validation_0"][metric]
    assert_allclose(curve, [-np.log(p[np.arange(100), y[300:]]).mean() for p in stages])
    for m in (1, 7, 20):
        short = clone(model).set_params(n_estimators=m).fit(X[:300], y[:300])
        assert_array_equal(short.predict_proba(X[300:]), stages[m - 1])
    model.set_params(early_stopping_rounds=2).fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])])
    assert_array_equal(model.predict_proba(X[300:]), stages[model.best_iteration_])


@pytest.mark.parametrize("d", [3, 100])
def test_the_holdout_follows_the_content_of_the_rows(d):
    random = np.random.default_rng(0)
    X = random.choice([-2, -1, 0, 0, 0, 1, 3, 4, np.nan], (2000, d))
    ones, counts, order = np.ones(2000), random.integers(1, 4, 2000), random.permutation(2000)
    keys = row_hashes(X, ones)
    assert_array_equal(row_hashes(X[order], 1e-30 * ones), keys[order])
    assert_array_equal(row_hashes(np.exp(X), ones), keys)
    assert_array_equal(row_hashes(scipy.sparse.csr_array(X), ones), keys)
    repeated = row_hashes(X.repeat(counts, axis=0), ones.repeat(counts))
    assert_array_equal(repeated, row_hashes(X, counts).repeat(counts))
    assert RowGroups(keys, ones).for_calibration(0 * counts).mean() == pytest.approx(0.25, abs=0.07)


def test_near_copies_in_groups_do_not_make_a_model_confident(model):
    random = np.random.default_rng(0)
    visits, labels = np.tile(X, (5, 1)) + 1e-3 * random.normal(size=(2000, 4)), random.integers(2, size=400)
    sureness = [
        np.abs(model.fit(visits, np.tile(labels, 5), groups=groups).predict_proba(toy(1).X) - 0.5).mean()
        for groups in (np.arange(2000) % 400, None)
    ]
    assert sureness[0] < 0.1 < sureness[1]


def test_repeated_rows_do_not_make_a_model_confident(model):
    labels = np.random.default_rng(0).integers(2, size=400)
    p = model.fit(np.tile(X, (5, 1)), np.tile(labels, 5)).predict_proba(toy(1).X)
    assert np.abs(p - 0.5).mean() < 0.15


def test_tilted_copies_are_held_out_with_their_image():
    """A hundred held-out rows may agree with random labels by luck, so several labellings are averaged."""
    images, new_images = np.split(load_digits().data[:800], 2)
    model = stroke_leaves().set_params(n_estimators=60, subsample=0.5, min_samples_leaf=1, tilt=0.01)
    labellings = [np.random.default_rng(seed).integers(2, size=400) for seed in range(5)]
    p = np.array([model.fit(images, labels).predict_proba(new_images) for labels in labellings])
    assert np.abs(p - 0.5).mean() < 0.15


def test_a_perfect_first_learner_is_as_sure_as_its_evidence():
    sureness = []
    for n in (2, 60, 2000):
        x = np.append(np.linspace(-2, -1, n // 2), np.linspace(1, 2, n // 2))[:, None]
        sureness.append(AdaBoostClassifier().fit(x, x[:, 0] > 0).predict_proba([[1.5]])[0, 1])
    assert 0.7 < sureness[0] < 0.9 < sureness[1] < 0.99 < sureness[2] < 1


@pytest.mark.parametrize("K", [2, 3])
def test_rare_classes_get_their_shares_by_an_affine_map_of_the_scores(model, K, tmp_path):
    random = np.random.default_rng(0)
    X, X_new = random.normal(size=(2, 2000, 4))
    y = random.integers(1, K, 2000) * (random.random(2000) < 0.1)
    p = model.set_params(n_estimators=60).fit(X, y, eval_set=[(X_new, y)]).predict_proba(X_new)
    assert_allclose(p.mean(axis=0), np.bincount(y) / 2000, atol=0.04)
    F = model.model_.start + sum(tree.predict(X_new) for tree in model.trees_).reshape(2000, -1)
    F = np.hstack([0 * F, F]) if F.shape[1] == 1 else F
    assert_allclose(p, softmax(F / model.temperatures_[-1] + model.offsets_[-1], axis=1))
    assert_array_equal(model.predict(X_new), F.argmax(axis=1))
    model.save_model(tmp_path / "model.json")
    assert_array_equal(type(model)().load_model(tmp_path / "model.json").predict_proba(X_new), p)


def test_the_error_metric_judges_the_labels():
    (X, y), (X_new, y_new) = noisy(0, 3), noisy(1, 3)
    model = AdaBoostClassifier(max_depth=6, random_state=0).fit(X, y, eval_set=[(X_new, y_new)])
    assert (model.predict_proba(X_new).argmax(axis=1) != model.predict(X_new)).any()
    assert model.evals_result_["validation_0"]["error"][-1] == pytest.approx(1 - model.score(X_new, y_new))


def test_balanced_classes_get_no_offsets_so_the_predicted_class_is_the_likeliest(model):
    X, y = noisy(0, 0.2)
    assert not model.fit(X[:1000], y[:1000]).offsets_.any()
    assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))


def test_for_two_classes_the_fit_is_platts():
    random = np.random.default_rng(0)
    F = random.normal(-3, 3, 3000)
    y, scores = 1 * (random.random(3000) < expit(F / 3 - 1.2)), np.column_stack([0 * F, F])
    slope, intercept = minimize(lambda v: log_loss(y, expit(v[0] * F + v[1])), [1, 0], tol=1e-9).x
    offsets = best_offsets(y, scores, np.ones(3000), np.inf, rarity(1.0 * np.bincount(y)))
    assert_allclose(offsets, [0, intercept], atol=2e-3)
    assert 1 / best_temperature(y, scores, np.ones(3000), np.inf, offsets) == pytest.approx(slope, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "is_on"),
    [
        (GBDTClassifier(max_depth=6), False),
        (GBDTClassifier(calibrate=True), True),
        (NewtonBoostClassifier(), False),
        (NewtonBoostClassifier(shrinking_lambda=1e-3), True),
        (NewtonBoostClassifier(shrinking_lambda=1e-3, calibrate=False), False),
    ],
    ids=repr,
)
@pytest.mark.parametrize("signal", [0, 10])
def test_the_parameters_alone_decide(model, is_on, signal):
    y = signal * X[:, 0] + np.random.default_rng(0).normal(size=400) > 0
    stages = zip(model.fit(X, y).staged_predict_proba(X), model.staged_decision_function(X), strict=True)
    assert [np.allclose(p[:, 1], expit(F), rtol=1e-12) for p, F in stages] == [not is_on] * 100


BOOSTERS = [
    NewtonBoostClassifier(subsample=0.9, calibrate=True),
    GBDTClassifier(max_depth=6, subsample=0.9, loss="exponential", calibrate=True, random_state=0),
]


def continued(model, path, more, X, y):
    model.save_model(path)
    if isinstance(model, GBDTClassifier):
        loaded = GBDTClassifier().load_model(path)
        return loaded.set_params(warm_start=True, n_estimators=model.n_rounds_ + more).fit(X, y)
    return clone(model).set_params(n_estimators=more).fit(X, y, xgb_model=path)


@pytest.mark.parametrize("model", BOOSTERS, ids=["newton", "gbdt"])
def test_a_continued_fit_is_calibrated_as_a_whole_one(model, tmp_path):
    X, y = noisy(0, 2, 600)
    whole, short = (clone(model).set_params(n_estimators=m).fit(X, y) for m in (30, 12))
    longer = continued(short, tmp_path / "model.json", 18, X, y)
    assert_array_equal(list(longer.staged_predict_proba(X)), list(whole.staged_predict_proba(X)))


@pytest.mark.parametrize("model", BOOSTERS, ids=["newton", "gbdt"])
def test_more_rounds_on_other_rows_stay_usable(model, tmp_path):
    (X, y), (X_new, y_new), path = noisy(0, 0, 1000), noisy(1, 0), tmp_path / "model.json"
    model = clone(model).set_params(n_estimators=50).fit(X, y)
    for rows in [noisy(2, 0, 1000), (np.vstack([X, X_new[:50]]), np.append(y, y_new[:50]))]:
        assert log_loss(y_new, continued(model, path, 10, *rows).predict_proba(X_new)) < 0.6
    assert np.isfinite(continued(model, path, 10, X[y == 1], y[y == 1]).predict_proba(X_new)).all()


def test_the_pilot_starts_from_the_base_margins():
    """They explain the labels well. Without them the model would seem to know nothing."""
    random = np.random.default_rng(0)
    X, margin = random.normal(size=(1000, 4)), 6 * random.normal(size=1000)
    model = NewtonBoostClassifier(calibrate=True).fit(
        X, random.random(1000) < expit(margin), base_margin=margin
    )
    assert model.temperatures_[-1] < 3


def test_classes_of_one_row_fit(model):
    y = np.append(np.arange(2, 14), binary[12:])
    p = model.fit(X, y).predict_proba(X)
    assert p.shape == (400, 14)
    assert log_loss(y, p) < log_loss(y, np.tile(np.bincount(y) / 400, (400, 1)))


def test_the_linear_booster_refuses_to_calibrate():
    with pytest.raises(ValueError, match="calibrate"):
        NewtonBoostClassifier(booster="gblinear", calibrate=True).fit(X, binary)
