"""NewtonBoostRegressor's objectives: their formulas, XGBoost's rounds, and targets on which XGBoost fails."""

from functools import partial

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, mean_tweedie_deviance
from sklearn.utils.estimator_checks import check_estimator

from boostlib import NewtonBoostRegressor, check_derivatives
from boostlib.datasets.examples import toy
from boostlib.formulas import losses
from boostlib.objectives.regression import PseudoHuber
from boostlib.runtime.threads import Threads

X, y, _, _, w = toy()
w = w.astype(np.float32).astype(float)
random = np.random.default_rng(0)
COUNTS = 1.0 * random.poisson(np.exp(y / 4))
AMOUNTS = np.exp(y / 4) * random.gamma(4, 0.25, len(y))
CLAIMS = COUNTS * random.gamma(4, 0.25, len(y))

CASES = [
    ({"objective": "count:poisson"}, COUNTS),
    ({"objective": "count:poisson", "max_delta_step": 0.2, "base_score": 3.0}, COUNTS),
    ({"objective": "reg:gamma"}, AMOUNTS),
    ({"objective": "reg:tweedie"}, CLAIMS),
    ({"objective": "reg:tweedie", "tweedie_variance_power": 1.25, "base_score": 0.5}, CLAIMS),
    ({"objective": "reg:tweedie", "reg_lambda": 1}, CLAIMS * (X[:, 0] > np.quantile(X[:, 0], 0.8))),
    ({"objective": "reg:pseudohubererror", "huber_slope": 2.5, "base_score": 0.1}, y),
    ({"objective": "reg:absoluteerror", "min_child_weight": 5}, y),
    ({"objective": "reg:quantileerror", "quantile_alpha": 0.8, "min_child_weight": 5}, y),
]


@pytest.mark.parametrize(("settings", "target"), CASES, ids=[str(case[0]) for case in CASES])
def test_every_round_and_the_default_metric_agree_with_xgboost(settings, target):
    settings = {"n_estimators": 6, "max_depth": 3, "n_jobs": 1, **settings}
    options = {"sample_weight": w, "eval_set": [(X, target)], "sample_weight_eval_set": [w[::-1]]}
    ours = NewtonBoostRegressor(**settings).fit(X, target, **options)
    theirs = xgboost.XGBRegressor(**settings).fit(X, target, verbose=False, **options)
    for m, predicted in enumerate(ours.staged_predict(X), 1):
        assert_allclose(predicted, theirs.predict(X, iteration_range=(0, m)), rtol=1e-5, atol=1e-5)
    assert_allclose(ours.predict(X, output_margin=True), theirs.predict(X, output_margin=True), atol=1e-5)
    ((name, curve),) = theirs.evals_result_["validation_0"].items()
    assert_allclose(ours.evals_result_["validation_0"][name], curve, rtol=1e-5)


@pytest.mark.parametrize(("settings", "target"), CASES[2:4] + CASES[6:7])
def test_the_linear_booster_agrees_with_xgboost(settings, target):
    settings = {"booster": "gblinear", "n_estimators": 20, "base_score": 1.0, "n_jobs": 1, **settings}
    theirs = xgboost.XGBRegressor(updater="coord_descent", **settings).fit(X, target)
    assert_allclose(NewtonBoostRegressor(**settings).fit(X, target).coef_, theirs.coef_, atol=1e-5)


@pytest.mark.parametrize(
    ("loss", "oracle"),
    [
        (losses.PoissonLoss(), lambda y, F: -stats.poisson.logpmf(y, np.exp(F)).mean()),
        (losses.GammaLoss(), lambda y, F: -stats.expon.logpdf(y, scale=np.exp(F)).mean()),
        (losses.TweedieLoss(1.3), lambda y, F: mean_tweedie_deviance(y, np.exp(F), power=1.3) / 2),
        (losses.PseudoHuberLoss(0.7), lambda y, F: special.pseudo_huber(0.7, y - F).mean()),
    ],
)
def test_a_loss_is_its_likelihood_up_to_a_constant_and_has_its_derivatives(loss, oracle):
    F, other = np.random.default_rng(0).normal(size=(2, len(COUNTS)))
    check_derivatives(loss, COUNTS, F)
    change = loss.loss(COUNTS, F).mean() - loss.loss(COUNTS, other).mean()
    assert_allclose(change, oracle(COUNTS, F) - oracle(COUNTS, other), rtol=1e-10)


def test_no_trusted_pseudo_huber_step_raises_its_leafs_loss():
    loss, rng, trusted = losses.PseudoHuberLoss(2.0), np.random.default_rng(0), []
    for targets in rng.normal(size=(2000, 3)) * rng.choice([0.3, 2, 10], (2000, 1)):
        g, h = loss.derivatives(targets, 0.0)
        step = -g.sum() / h.sum()
        trusted.append(PseudoHuber(loss, targets, Threads()).trusts(np.array([[step]])))
        assert not trusted[-1] or np.hypot(2, targets - step).sum() <= np.hypot(2, targets).sum()
    assert 0.2 < np.mean(trusted) < 0.8


@pytest.mark.parametrize("slope", [1.0, 3.0, 30.0])
def test_trusting_pseudo_huber_steps_changes_no_bit(monkeypatch, slope):
    model = NewtonBoostRegressor(
        objective="reg:pseudohubererror", huber_slope=slope, n_estimators=10, learning_rate=1, reg_lambda=0
    )
    trusting = model.fit(X, y, w).predict(X)
    monkeypatch.setattr(PseudoHuber, "trusts", lambda *_: False)
    assert_array_equal(model.fit(X, y, w).predict(X), trusting)


def test_the_pseudo_huber_loss_keeps_its_digits_at_both_ends():
    loss, r = losses.PseudoHuberLoss(2.0), np.array([1e-100, 1e300])
    assert_allclose(loss.loss(0 * r, r), [5e-201, 2e300])
    assert_allclose(loss.derivatives(0 * r, r)[0], [1e-100, 2])


def pseudo_huber(y, predicted, sample_weight=None):
    return np.average(special.pseudo_huber(1, y - predicted), weights=sample_weight)


ORACLES = {
    "count:poisson": partial(mean_tweedie_deviance, power=1),
    "reg:gamma": partial(mean_tweedie_deviance, power=2),
    "reg:tweedie": partial(mean_tweedie_deviance, power=1.5),
    "reg:pseudohubererror": pseudo_huber,
    "reg:absoluteerror": mean_absolute_error,
    "reg:quantileerror": partial(mean_pinball_loss, alpha=0.9),
}


def regressor(objective, **settings):
    level = {"quantile_alpha": 0.9} if objective == "reg:quantileerror" else {}
    return NewtonBoostRegressor(objective=objective, n_jobs=1, **level, **settings)


def best_constant(objective, target, w=None):
    def loss(c):
        return ORACLES[objective](target, np.full(len(target), c), sample_weight=w)

    bounds = target.min(), target.max()
    return optimize.minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-12 * target.std()}).x


@pytest.mark.parametrize("objective", ORACLES)
def test_the_start_is_the_best_constant(objective):
    model = regressor(objective, n_estimators=1, learning_rate=1e-12).fit(X, AMOUNTS, w)
    assert_allclose(model.predict(X), best_constant(objective, AMOUNTS, w), rtol=1e-6)


def hard_rows(kind, seed):
    random = np.random.default_rng(seed)
    X = random.uniform(size=(2000, 3))
    X[:, 2] = X[:, 2] > 0.7
    mean, noise = np.exp(3 * X[:, 0] + np.sin(5 * X[:, 1]) - 2), random.gamma(10, 0.1, len(X))
    targets = {
        "near 200,000": 2e5 * mean * noise,
        "200,000 and a little": 2e5 + 30 * mean * noise,
        "near 0.001": 1e-3 * mean * noise,
        "heavy tail": 100 * mean**2 * random.lognormal(0, 1, len(X)),
        "large counts": 1.0 * random.poisson(1e6 * mean),
        "two far groups": mean * noise * np.where(X[:, 2], 2e5, 1e-3),
        "zeros by rule": 300 * mean * noise * X[:, 2],
        "zeros by chance": 2000 * noise * random.poisson(0.1 * mean**3),
        "tiny with zeros": 1e-6 * mean * noise * X[:, 2],
    }
    return X, targets[kind]


POSITIVE = [
    "near 200,000",
    "200,000 and a little",
    "near 0.001",
    "heavy tail",
    "large counts",
    "two far groups",
]
WITH_ZEROS = ["zeros by rule", "zeros by chance", "tiny with zeros"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("objective", "kind"),
    [(name, kind) for name in ORACLES for kind in POSITIVE + WITH_ZEROS * (name != "reg:gamma")],
)
def test_the_defaults_learn_hard_targets(objective, kind):
    (X, target), (X_new, new) = hard_rows(kind, 0), hard_rows(kind, 1)
    predicted = regressor(objective).fit(X, target).predict(X_new)
    constant = np.full(len(new), best_constant(objective, target))
    assert ORACLES[objective](new, predicted) < 0.8 * ORACLES[objective](new, constant)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("objective", [name for name in ORACLES if "huber" not in name])
@pytest.mark.parametrize("units", [(1e-3, 1e-250), (1e30, 1e250)])
def test_the_unit_of_very_small_or_very_large_targets_does_not_matter(objective, units):
    first, second = (
        regressor(objective, n_estimators=3, max_depth=2).fit(X, AMOUNTS * unit, w).predict(X) / unit
        for unit in units
    )
    assert first.std() > 0.05 * first.mean()
    assert_allclose(first, second, rtol=1e-9)


def test_rates_weighted_by_exposure_train_alike_in_any_unit_of_exposure():
    per_year, per_second = (
        regressor("count:poisson", n_estimators=5).fit(X, COUNTS / (w * unit), w * unit).predict(X) * unit
        for unit in (1, 3e7)
    )
    assert_allclose(per_second, per_year, rtol=1e-9)


def test_zeros_may_fall_without_end_under_a_power_near_2():
    target = CLAIMS * (X[:, 0] > np.median(X[:, 0]))
    settings = {"tweedie_variance_power": 1.999, "learning_rate": 1, "reg_lambda": 0, "min_child_weight": 0}
    F = regressor("reg:tweedie", max_depth=1, **settings).fit(X, target).predict(X, output_margin=True)
    assert -1e4 < F.min() < -750


def test_tweedie_at_the_power_1_is_poisson_with_plain_newton_steps():
    tweedie = regressor("reg:tweedie", tweedie_variance_power=1, n_estimators=1, max_depth=1, learning_rate=1)
    leaf = tweedie.fit(X, COUNTS).apply(X)[:, 0]
    mean, found, rows = COUNTS.mean(), np.bincount(leaf, COUNTS)[leaf], np.bincount(leaf)[leaf]
    assert_allclose(tweedie.predict(X), mean * np.exp((found - rows * mean) / (rows * mean + 1)))


@pytest.mark.parametrize("objective", ORACLES)
def test_no_leaf_exceeds_max_delta_step(objective):
    model = regressor(objective, n_estimators=3, learning_rate=1, max_delta_step=0.05).fit(X, 100 * AMOUNTS)
    assert 0 < max(np.abs(tree.value).max() for tree in model.trees_) <= 0.05


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("objective", ORACLES)
def test_check_estimator_passes(objective):
    check_estimator(NewtonBoostRegressor(objective=objective, n_estimators=20, n_jobs=1))


@pytest.mark.parametrize("objective", ORACLES)
def test_a_model_file_restores_the_model(objective, tmp_path):
    model = regressor(objective, n_estimators=2).fit(X, AMOUNTS)
    model.save_model(tmp_path / "model.json")
    loaded = NewtonBoostRegressor().load_model(tmp_path / "model.json")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.get_params() == model.get_params()


@pytest.mark.parametrize(
    ("objective", "bad", "message"),
    [("count:poisson", -1, "at least 0"), ("reg:tweedie", -1, "at least 0"), ("reg:gamma", 0, "above 0")],
)
def test_targets_out_of_range_are_refused(objective, bad, message):
    spoilt = np.append(AMOUNTS[1:], bad)
    with pytest.raises(ValueError, match=f"{objective}.*{message}"):
        regressor(objective).fit(X, spoilt)
    with pytest.raises(ValueError, match=rf"eval_set\[0\].*{message}"):
        regressor(objective).fit(X, AMOUNTS, eval_set=[(X, spoilt)])
    with pytest.raises(ValueError, match="base_score=0 is a mean"):
        regressor(objective, base_score=0).fit(X, AMOUNTS)
    with pytest.raises(ValueError, match=r"Every target is 0|above 0"):
        regressor(objective).fit(X, 0 * y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"huber_slope": 2}, "huber_slope=2 has no effect"),
        ({"quantile_alpha": 0.9}, "quantile_alpha=0.9 has no effect"),
        ({"tweedie_variance_power": 1.2}, "tweedie_variance_power=1.2 has no effect"),
        ({"quantile_alpha": [0.1, 0.9], "eval_metric": "quantile"}, "Several levels"),
        ({"objective": "reg:tweedie", "tweedie_variance_power": 2}, "below 2"),
        ({"objective": "reg:pseudohubererror", "huber_slope": 0}, "above 0"),
        ({"objective": "reg:absoluteerror", "booster": "gblinear"}, "needs booster='gbtree'"),
        *(
            ({"objective": "reg:quantileerror", "quantile_alpha": bad}, "quantile_alpha=.* is not valid")
            for bad in (0, 1, 90, [], [0.5, 0.5], [0.5, 1], [[0.5]], "0.5", np.nan)
        ),
    ],
    ids=str,
)
def test_parameters_that_cannot_apply_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        NewtonBoostRegressor(**settings).check_params()
