"""Second-order boosting for numbers and for classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.boosting.newton import NewtonBoosting
from boostlib.boosting.state import TrainingState
from boostlib.estimators.booster import BoostedClassifier, BoostedRegressor, Resources
from boostlib.estimators.inputs import Data
from boostlib.estimators.newton_base import LOGISTIC, NewtonBoost
from boostlib.estimators.parameters import FLAG, NOT_NEGATIVE, OWN_LOSS, one_of, parameter, refuse_changed
from boostlib.formulas.losses import LogLoss, SoftmaxLoss, SquaredError
from boostlib.objectives import metrics
from boostlib.objectives.base import Objective
from boostlib.objectives.choice import objective_for
from boostlib.objectives.classification import Logistic, Probability, Softmax
from boostlib.objectives.metrics import Metric
from boostlib.objectives.own_loss import checked, link_of
from boostlib.objectives.regression import Squared
from boostlib.objectives.rescaled import rescaled_if_flat
from boostlib.trees.settings import Settings

SOFTMAX = ("multi:softprob", "multi:softmax")
FOR_NUMBERS: dict[str, tuple[type[Objective], Any]] = {
    "reg:squarederror": (Squared, SquaredError()),
    "reg:logistic": (Probability, LogLoss()),
    "binary:logistic": (Probability, LogLoss()),
    "binary:logitraw": (Logistic, LogLoss()),
}


@dataclass(kw_only=True, eq=False, repr=False)
class NewtonBoostRegressor(NewtonBoost, BoostedRegressor):
    """Second-order boosting for numbers, or with a logistic objective for targets between 0 and 1."""

    objective: Any = parameter("reg:squarederror", one_of(*FOR_NUMBERS) | OWN_LOSS)

    def _objective(self, data: Data, resources: Resources) -> Objective:
        rest = data.y, resources.threads, resources.reducer
        if isinstance(self.objective, str):
            kind, loss = FOR_NUMBERS[self.objective]
            objective = kind(loss, *rest)
        else:
            objective = objective_for(
                checked(self.objective, data.y, self.base_score, second_order=True), *rest
            )
        self.link_ = objective.link
        return objective

    def _targets(self, data: Data) -> Array:
        y = super()._targets(data)
        if isinstance(self.objective, str):
            FOR_NUMBERS[self.objective][0].check_targets(y, self.objective)
        return y

    def _with_curvature(self, objective: Objective, F: Floats, w: Floats) -> Objective:
        objective = super()._with_curvature(objective, F, w)
        return rescaled_if_flat(objective, F, w) if objective.link == "identity" else objective

    def _metrics(self, data: Data) -> dict[str, Metric]:
        if not isinstance(self.objective, str):
            return metrics.for_loss(data, self.objective) | super()._metrics(data)
        offered = metrics.for_log_odds(data) if self.objective in LOGISTIC else super()._metrics(data)
        return metrics.with_default("rmse", offered) if self.objective == "reg:logistic" else offered


@dataclass(kw_only=True, eq=False, repr=False)
class NewtonBoostClassifier(NewtonBoost, BoostedClassifier):
    """Second-order boosting for classes. The default objective becomes softmax when there are more than two.

    `multi_strategy="multi_output_tree"` grows one tree a round, with a weight for each class in each leaf.
    `shrinking_lambda` adds to λ that multiple of the gradient mass which the tree has to explain.
    `calibrate` learns a temperature for the probabilities from held-out rows. It changes no tree and no label.
    """

    objective: Any = parameter("binary:logistic", one_of(*LOGISTIC, *SOFTMAX) | OWN_LOSS)
    multi_strategy: str = parameter("one_output_per_tree", one_of("one_output_per_tree", "multi_output_tree"))
    shrinking_lambda: float = parameter(0.0, NOT_NEGATIVE)
    calibrate: bool = parameter(False, FLAG)

    def check_params(self) -> None:
        super().check_params()
        if self.booster == "gblinear":
            refuse_changed(
                self, ["multi_strategy", "shrinking_lambda", "calibrate"], "with booster='gblinear'"
            )

    def _objective(self, data: Data, resources: Resources) -> Objective:
        K, (threads, reducer, _) = len(self.classes_), resources
        if self.objective in SOFTMAX or (K > 2 and self.objective == "binary:logistic"):
            refuse_changed(self, ["scale_pos_weight"], f"with {K} classes")
            return Softmax(SoftmaxLoss(curvature=2.0), data.y, threads, reducer, classes=K)
        if K > 2:
            raise ValueError(
                f"objective={self.objective!r} needs two classes, but y has {K}. Use 'multi:softprob'."
            )
        link_of(self.objective, ("logit",))
        if self.objective in LOGISTIC:
            return Logistic(LogLoss(), data.y, threads, reducer)
        y = 1.0 * data.y
        return objective_for(
            checked(self.objective, y, self.base_score, second_order=True), y, threads, reducer
        )

    def _start(self, objective: Objective, w: Floats | None) -> Floats:
        if self.base_score is not None and isinstance(objective, Softmax):
            return np.full(objective.classes, self.base_score, float)
        return super()._start(objective, w)

    def _settings(self, data: Data, objective: Objective, scores: int) -> Settings:
        outputs = scores if self.multi_strategy == "multi_output_tree" else 1
        return replace(super()._settings(data, objective, scores), outputs=outputs)

    def _trainer(self) -> NewtonBoosting:
        return replace(super()._trainer(), shrinking_lambda=self.shrinking_lambda)

    def _tree_rounds(self, state: TrainingState, data: Data, resources: Resources) -> Iterator[Any]:
        def pilot(w: Floats, random: np.random.RandomState) -> Iterator[Any]:
            return self._trainer().rounds(replace(state, w=w, F=self.model_.initial(len(w)), random=random))

        rounds = self._trainer().rounds(state)
        return self._calibrated(rounds, pilot, data, resources) if self.calibrate else rounds
