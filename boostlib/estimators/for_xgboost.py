"""A fitted estimator as a sum of rounds and one of XGBoost's objectives, which together make its predictions."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from boostlib.arrays import Floats
from boostlib.boosting.calibration import Calibration
from boostlib.boosting.cart import heaviest_class
from boostlib.boosting.models import LinearStep, Sum
from boostlib.formats.model_file import require
from boostlib.formats.xgboost.model import OBJECTIVES, Task
from boostlib.formulas.elementary import log
from boostlib.prediction.forest import Forest

BY_LINK = {"identity": "reg:squarederror", "log": "count:poisson", "logit": "reg:logistic"}
BY_LOSS = {"absolute_error": "reg:absoluteerror", "quantile": "reg:quantileerror"}
LEAST_SHARE = 2.0**-50  # stands for a class share of 0, whose logarithm is not finite


def as_xgboost_reads_it(estimator: Any, calibrated: bool) -> tuple[Sum, Task]:
    if not is_classifier(estimator):
        return estimator.model_, _task_for_numbers(estimator)
    model, K = estimator.model_, len(estimator.classes_)
    require(K > 1, "It knows only one class.")
    calibration = getattr(estimator, "calibration_", None) if calibrated else None
    if hasattr(estimator, "tree_") and not calibration:
        model = _log_shares(estimator.tree_)
    T, offsets = _last_calibration(calibration, len(model.rounds)) if calibration else (1.0, np.zeros(K))
    mixture = np.eye(len(model.start)) * (2 if getattr(estimator, "half_log_odds_", False) else 1) / T
    if K > 2:
        return _mixed(model, mixture, offsets), Task("multi:softprob", {"num_class": K})
    if mixture.shape[1] == 2:  # XGBClassifier would take two scores for two labels of each row
        mixture = mixture[:, 1:] - mixture[:, :1]
    return _mixed(model, mixture, np.diff(offsets)), Task("binary:logistic", {})


def _task_for_numbers(estimator: Any) -> Task:
    """Predictions depend only on the link. The loss is kept where XGBoost has it, for those who train on."""
    given = estimator.get_params(deep=False)
    link = getattr(estimator, "link_", "identity")
    name = given.get("objective", BY_LOSS.get(str(given.get("loss"))))
    if not isinstance(name, str) or name not in OBJECTIVES or OBJECTIVES[name].link != link:
        name = BY_LINK[link] if is_regressor(estimator) else "rank:pairwise"
    require(
        len(estimator.model_.start) == 1,
        "It sorts each row's quantiles, and in XGBoost they would cross. Fit a model for each quantile.",
    )
    if name == "reg:quantileerror":
        return Task(
            name, {"quantile_alpha": np.ravel(given.get("alpha") or given["quantile_alpha"] or 0.5)[0]}
        )
    setting = {"reg:tweedie": "tweedie_variance_power", "reg:pseudohubererror": "huber_slope"}.get(name)
    return Task(name, {setting: given[setting]} if setting and given[setting] else {})


def _log_shares(tree: Any) -> Sum:
    """A classification tree as scores whose softmax is its class shares."""
    shares = np.maximum(tree.value, LEAST_SHARE)
    predicted = np.take_along_axis(shares, heaviest_class(shares)[:, None], axis=1)
    scores = log(np.minimum(shares / predicted, 1))  # classes that tie up to rounding now tie exactly
    return Sum(np.zeros(shares.shape[1]), [Forest([tree.with_values(scores)])])


def _last_calibration(calibration: Calibration, rounds: int) -> tuple[float, Floats]:
    require(
        not calibration.handicaps[rounds - 1] or not calibration.handicap_table().any(),
        "It is from an older file, whose probabilities depend on the predicted class, as no sum of trees can. "
        "Fit it again, or save it with calibrated=False.",
    )
    return calibration.temperatures[rounds - 1], calibration.offsets[rounds - 1]


def _mixed(model: Sum, mixture: Floats, offsets: Floats) -> Sum:
    """The model of the scores F·mixture + offsets. The mixture is diagonal, or has one column."""
    weights = mixture.sum(axis=1)

    def mix(scores: Floats) -> Floats:
        return scores * weights if mixture.shape[1] > 1 else (scores * weights).sum(axis=-1, keepdims=True)

    def mix_round(step: Forest | LinearStep) -> Forest | LinearStep:
        if isinstance(step, LinearStep):
            return LinearStep(mix(step.intercept), mix(step.coefficients))
        if len(step.trees) == 1:
            return Forest([tree.with_values(mix(tree.value)) for tree in step.trees])
        return Forest([tree.with_values(w * tree.value) for tree, w in zip(step.trees, weights, strict=True)])

    return Sum(mix(model.start) + offsets, [*map(mix_round, model.rounds)])
