"""Second-order boosting for classes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score

from boostlib.arrays import Array, Floats
from boostlib.boosting.cart import heaviest_class
from boostlib.boosting.newton import NewtonBoosting
from boostlib.estimators.boosted_classifier import BoostedClassifier
from boostlib.estimators.booster import Resources
from boostlib.estimators.calibrated import CALIBRATE
from boostlib.estimators.inputs import Data
from boostlib.estimators.newton_base import LOGISTIC, NewtonBoost
from boostlib.estimators.parameters import (
    FLAG,
    FUNCTION,
    NONE,
    NOT_NEGATIVE,
    OWN_LOSS,
    integer,
    one_of,
    parameter,
    refuse_changed,
    value_of,
)
from boostlib.formulas.losses import LogLoss, SoftmaxLoss
from boostlib.objectives.base import Objective, unwrapped
from boostlib.objectives.classification import Logistic, Softmax
from boostlib.objectives.custom import FunctionObjective, checked, link_of
from boostlib.objectives.registry import objective_for
from boostlib.trees.settings import Settings

SOFTMAX = ("multi:softprob", "multi:softmax")


@dataclass(kw_only=True, eq=False, repr=False)
class NewtonBoostClassifier(NewtonBoost, BoostedClassifier):
    """Second-order boosting for classes. The default objective becomes softmax when there are more than two.

    `multi_strategy="multi_output_tree"` grows one tree a round, with a weight for each class in each leaf.
    `shrinking_lambda` adds to λ that multiple of the gradient mass which the tree has to explain. The scores
    then have no scale of probability, so `calibrate="auto"` calibrates them, and otherwise it does not.
    """

    objective: Any = parameter("binary:logistic", one_of(*LOGISTIC, *SOFTMAX) | OWN_LOSS | FUNCTION)
    multi_strategy: str = parameter("one_output_per_tree", one_of("one_output_per_tree", "multi_output_tree"))
    shrinking_lambda: float = parameter(0.0, NOT_NEGATIVE)
    calibrate: bool | str = parameter("auto", CALIBRATE)
    num_class: int | None = parameter(None, integer(2) | NONE)
    use_label_encoder: bool | None = parameter(None, FLAG | NONE)  # XGBoost ignores it too

    def predict_proba(self, X: Any, *, base_margin: Any = None, iteration_range: Any = None) -> Floats:
        """Each row's probability of each class, in the order of `classes_`. The options are those of `predict`."""
        F = self._scores_from(X, base_margin, iteration_range)
        return self._probabilities(F, self._rounds_in(iteration_range)[1] - 1)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, base_margin: Any = None) -> float:
        """The share of the rows X that get their label y, from their `base_margin` and under `sample_weight`."""
        return accuracy_score(y, self._predicted_for_score(X, base_margin), sample_weight=sample_weight)

    def check_params(self) -> None:
        super().check_params()
        if self.booster == "gblinear":
            refuse_changed(self, ["multi_strategy", "shrinking_lambda"], "with booster='gblinear'")
            self._refuse_calibration("with booster='gblinear'")

    def _calibrates(self) -> bool:
        calibrate = value_of(self, "calibrate")
        return bool(self.shrinking_lambda if calibrate == "auto" else calibrate)

    def _refuse_calibration(self, when: str) -> None:
        if self._calibrates():
            raise ValueError(f"A model cannot be calibrated {when}. Set calibrate=False.")

    def _objective(self, data: Data, resources: Resources) -> Objective:
        K, threads, reducer = len(self.classes_), resources.threads, resources.reducer
        if self.num_class not in (None, K):
            raise ValueError(
                f"num_class={self.num_class}, but y has {K} classes. Leave it out to count them."
            )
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
        if FUNCTION.accepts(self.objective):
            return FunctionObjective.of(self.objective, y, 0.0, threads)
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

    def _score_count(self, objective: Objective) -> int:
        """Not from the start, which rows that lack a class do not have."""
        return objective.classes if isinstance(objective, Softmax) else 1

    def _metric_input(self, F: Floats) -> Array:
        return heaviest_class(F) if self.objective == "multi:softmax" else super()._metric_input(F)

    def _perfect_input(self, y: Array) -> Array:
        return y if self.objective == "multi:softmax" else super()._perfect_input(y)

    def _raw(self, F: Floats) -> Floats:
        return unwrapped(F)  # without the calibration
