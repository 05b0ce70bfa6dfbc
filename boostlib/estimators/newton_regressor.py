"""Second-order boosting for numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import d2_pinball_score, r2_score

from boostlib.arrays import Array, Floats
from boostlib.estimators.boosted_regressor import BoostedRegressor
from boostlib.estimators.booster import Resources
from boostlib.estimators.inputs import Data
from boostlib.estimators.newton_base import LOGISTIC, NewtonBoost
from boostlib.estimators.parameters import (
    FUNCTION,
    OWN_LOSS,
    POSITIVE,
    Kind,
    number,
    one_of,
    parameter,
    refuse_changed,
)
from boostlib.formats.model_file import Document, read_array, require
from boostlib.formulas import losses
from boostlib.formulas.elementary import exp, log
from boostlib.objectives import metrics
from boostlib.objectives.base import Objective, unwrapped
from boostlib.objectives.custom import FunctionObjective, checked
from boostlib.objectives.metrics import Metric
from boostlib.objectives.quantiles import uncrossing_order
from boostlib.objectives.registry import objective_class, objective_for
from boostlib.objectives.regression import rescaled_if_flat
from boostlib.trees.settings import Settings

DEFAULT_METRICS = {
    "reg:squarederror": "rmse",
    "reg:absoluteerror": "mae",
    "reg:pseudohubererror": "mphe",
    "reg:quantileerror": "quantile",
    "count:poisson": "poisson-nloglik",
    "reg:gamma": "gamma-deviance",
    "reg:tweedie": "tweedie-nloglik@{power:.15g}",
    "reg:logistic": "rmse",
    "binary:logistic": "logloss",
    "binary:logitraw": "logloss",
}
WITH_QUANTILE_LEAVES = ("reg:absoluteerror", "reg:quantileerror")
POISSON_MAX_STEP = 0.7

LEVEL = number("between 0 and 1", lambda value: 0 < value < 1)


def _is_levels(value: Any) -> bool:
    levels = value.tolist() if isinstance(value, np.ndarray) else value
    is_list = isinstance(levels, list | tuple) and all(map(LEVEL.accepts, levels))
    return is_list and 0 < len(levels) == len(set(levels))


@dataclass(kw_only=True, eq=False, repr=False)
class NewtonBoostRegressor(NewtonBoost, BoostedRegressor):
    """Second-order boosting for the mean, the median or several quantiles of a number."""

    objective: Any = parameter("reg:squarederror", one_of(*DEFAULT_METRICS) | OWN_LOSS | FUNCTION)
    huber_slope: float = parameter(1.0, POSITIVE)
    quantile_alpha: Any = parameter(0.5, LEVEL | Kind("a list of such numbers, all different", _is_levels))
    tweedie_variance_power: float = parameter(1.5, number("of at least 1 and below 2", lambda p: 1 <= p < 2))

    def check_params(self) -> None:
        super().check_params()
        name, when = self.objective, f"with objective={self.objective!r}"
        if name != "reg:tweedie":
            refuse_changed(self, ["tweedie_variance_power"], when)
        if name != "reg:pseudohubererror" and "mphe" not in self._metric_names():
            refuse_changed(self, ["huber_slope"], when)
        if name != "reg:quantileerror" and np.size(self.quantile_alpha) > 1:
            raise ValueError(
                f"Several levels in quantile_alpha need objective='reg:quantileerror', not {name!r}."
            )
        if name != "reg:quantileerror" and "quantile" not in self._metric_names():
            refuse_changed(self, ["quantile_alpha"], when)
        if name in WITH_QUANTILE_LEAVES and self.booster == "gblinear":
            raise ValueError(
                f"objective={name!r} has no Newton step, so it needs booster='gbtree'. "
                "For a robust linear model, use 'reg:pseudohubererror'."
            )

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, base_margin: Any = None) -> float:
        """R² of the predictions for the rows X, from their `base_margin`, against y and under `sample_weight`.

        For several quantiles it is the mean of their D²: the share of the best constant's loss that is saved.
        """
        predicted = self._predicted_for_score(X, base_margin)
        if predicted.ndim == 1:
            return r2_score(y, predicted, sample_weight=sample_weight)
        pairs = zip(self.quantiles_, predicted.T, strict=True)
        return float(
            np.mean([d2_pinball_score(y, F, sample_weight=sample_weight, alpha=q) for q, F in pairs])
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.objective in ("count:poisson", "reg:gamma", "reg:tweedie")
        return tags

    def _column_order(self, F: Floats) -> Array:
        """For the model's (n, K) sums of trees, the column of F that each output takes in each row."""
        return uncrossing_order(F, self.quantiles_)

    def _uncrossed(self, F: Floats) -> Floats:
        return F if F.shape[1] == 1 else np.take_along_axis(F, self._column_order(F), axis=1)

    def _contributions_to_output(self, phi: Floats) -> Floats:
        if phi.shape[1] > 1:
            phi = np.take_along_axis(phi, self._column_order(phi.sum(axis=2))[:, :, None], axis=1)
        return super()._contributions_to_output(phi)

    def _margin(self, F: Floats) -> Floats:
        return unwrapped(self._uncrossed(F))

    def _levels(self) -> Floats:
        return np.array(self.quantile_alpha, np.float64, ndmin=1)

    def _max_step(self) -> float:
        return self.max_delta_step or (POISSON_MAX_STEP if self.objective == "count:poisson" else 0.0)

    def _named_loss(self) -> Any:
        return {
            "reg:squarederror": losses.SquaredError(),
            "reg:absoluteerror": losses.SideBySide((losses.AbsoluteError(),)),
            "reg:pseudohubererror": losses.PseudoHuberLoss(self.huber_slope),
            "reg:quantileerror": losses.SideBySide(tuple(map(losses.QuantileLoss, self._levels()))),
            "count:poisson": losses.PoissonLoss(curvature=exp(self._max_step())),
            "reg:gamma": losses.GammaLoss(),
            "reg:tweedie": losses.tweedie_loss(self.tweedie_variance_power),
            "reg:logistic": losses.ProbabilityLoss(),
            "binary:logistic": losses.ProbabilityLoss(),
            "binary:logitraw": losses.LogLoss(),
        }[self.objective]

    def _targets(self, data: Data) -> Array:
        y = super()._targets(data)
        if isinstance(self.objective, str):
            objective_class(self._named_loss()).check_targets(y, self.objective)
        return y

    def _objective(self, data: Data, resources: Resources) -> Objective:
        if FUNCTION.accepts(self.objective):
            objective = FunctionObjective.of(self.objective, data.y, 0.5, resources.threads)
        else:
            is_named = isinstance(self.objective, str)
            loss = self._named_loss() if is_named else checked(self.objective, data.y, self.base_score, True)
            objective = objective_for(loss, data.y, resources.threads, resources.reducer, data.given_w)
        self.link_ = objective.link
        self.quantiles_: Any = self._levels().tolist() if self.objective == "reg:quantileerror" else None
        return self._rescaled_if_flat(objective) if self.objective == "reg:pseudohubererror" else objective

    def _with_curvature(self, objective: Objective, F: Floats, w: Floats) -> Objective:
        objective = super()._with_curvature(objective, F, w)
        is_plain = objective.link != "identity" or isinstance(objective, FunctionObjective)
        return objective if is_plain else self._rescaled_if_flat(objective)

    def _rescaled_if_flat(self, objective: Objective) -> Objective:
        """Judged at the constant start, so that training which is taken up again decides alike."""
        return rescaled_if_flat(objective, self._start(objective, objective.w))

    def _start(self, objective: Objective, w: Floats | None) -> Floats:
        if self.base_score is None or not isinstance(self.objective, str):
            return super()._start(objective, w)
        if objective.link != "log":
            return np.repeat(super()._start(objective, w), self._score_counts()[0])
        if self.base_score <= 0:
            raise ValueError(
                f"base_score={self.base_score} is a mean, and must be above 0 for {self.objective!r}."
            )
        return np.array([log(self.base_score)])

    def _settings(self, data: Data, objective: Objective, scores: int) -> Settings:
        settings = super()._settings(data, objective, scores)
        return replace(settings, rules=replace(settings.rules, max_step=self._max_step()))

    def _metrics(self, data: Data) -> dict[str, Metric]:
        of_quantiles = metrics.for_quantiles(data, self.link_, self._levels())
        if len(self._levels()) > 1:
            return of_quantiles
        offered = of_quantiles | metrics.for_huber_slope(data, self.link_, self.huber_slope)
        if not isinstance(self.objective, str):
            own = {} if FUNCTION.accepts(self.objective) else metrics.for_loss(data, self.objective)
            return own | super()._metrics(data) | offered
        default = DEFAULT_METRICS[self.objective].format(power=self.tweedie_variance_power)
        if self.objective in LOGISTIC:
            return metrics.with_default(
                default, metrics.for_numbers(data, "logit") | metrics.for_log_odds(data)
            )
        names = [default, *self._metric_names()]
        return metrics.with_default(default, metrics.for_numbers(data, self.link_, names) | offered)

    def _score_counts(self) -> tuple[int, ...]:
        return (1 if self.quantiles_ is None else len(self.quantiles_),)

    def _document(self) -> Document:
        return super()._document() | {"quantiles": self.quantiles_}

    def _restore(self, document: Document) -> None:
        has_levels = document.get("quantiles") is not None
        self.quantiles_ = read_array(document, "quantiles", float, None).tolist() if has_levels else None
        require(
            not has_levels or _is_levels(self.quantiles_),
            "its quantiles must differ and lie between 0 and 1.",
        )
        super()._restore(document)
