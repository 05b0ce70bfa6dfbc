"""Second-order boosting for numbers and for classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.boosting.newton import NewtonBoosting
from boostlib.boosting.objectives import Objective
from boostlib.boosting.robust import rescaled_if_flat
from boostlib.estimators import metrics
from boostlib.estimators.booster import BoostedClassifier, BoostedRegressor
from boostlib.estimators.inputs import Data
from boostlib.estimators.metrics import Metric
from boostlib.estimators.newton_base import LOGISTIC, OF_PROBABILITY, NewtonBoost
from boostlib.estimators.own_loss import checked, link_of
from boostlib.estimators.parameters import FLAG, NOT_NEGATIVE, OWN_LOSS, one_of, parameter, refuse_changed
from boostlib.formulas.losses import LogLoss, SoftmaxLoss, SquaredError
from boostlib.threads import Threads
from boostlib.trees.grower import Grower, Settings

SOFTMAX = ("multi:softprob", "multi:softmax")


@dataclass(kw_only=True, eq=False, repr=False)
class NewtonBoostRegressor(NewtonBoost, BoostedRegressor):
    """Second-order boosting for numbers, or with a logistic objective for targets between 0 and 1."""

    objective: Any = parameter("reg:squarederror", one_of("reg:squarederror", *LOGISTIC) | OWN_LOSS)

    def _objective(self, data: Data, threads: Threads) -> Objective:
        self.link_ = "logit" if self.objective in OF_PROBABILITY else link_of(self.objective)
        if isinstance(self.objective, str):
            return Objective(LogLoss() if self.objective in LOGISTIC else SquaredError(), data.y, threads)
        return Objective(checked(self.objective, data.y, self.base_score, second_order=True), data.y, threads)

    def _targets(self, data: Data, training: bool = False) -> Array:
        y = super()._targets(data)
        if self.objective in LOGISTIC and not 0 <= y.min() <= y.max() <= 1:
            raise ValueError(
                f"objective={self.objective!r} needs y from 0 to 1, not {y.min():g} to {y.max():g}."
            )
        return y

    def _for_newton_steps(self, objective: Objective, F: Floats, w: Floats) -> Objective:
        objective = super()._for_newton_steps(objective, F, w)
        on_own_residuals = not isinstance(self.objective, str) and self.link_ == "identity"
        return rescaled_if_flat(objective, F, w) if on_own_residuals else objective

    def _metrics(self, data: Data) -> dict[str, Metric]:
        if not isinstance(self.objective, str):
            return metrics.for_loss(data, self.objective) | super()._metrics(data)
        offered = metrics.for_log_odds(data) if self.objective in LOGISTIC else metrics.for_numbers(data)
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

    def _objective(self, data: Data, threads: Threads) -> Objective:
        K = len(self.classes_)
        if self.objective in SOFTMAX or (K > 2 and self.objective == "binary:logistic"):
            refuse_changed(self, ["scale_pos_weight"], f"with {K} classes")
            return Objective(SoftmaxLoss(curvature=2.0), data.y, threads)
        if K > 2:
            raise ValueError(
                f"objective={self.objective!r} needs two classes, but y has {K}. Use 'multi:softprob'."
            )
        link_of(self.objective, ("logit",))
        y = 1.0 * data.y
        if self.objective in LOGISTIC:
            return Objective(LogLoss(), y, threads)
        return Objective(checked(self.objective, y, self.base_score, second_order=True), y, threads)

    def _start(self, objective: Objective, data: Data) -> Floats:
        if self.base_score is not None and isinstance(objective.loss, SoftmaxLoss):
            return np.full(len(self.classes_), self.base_score, float)
        return super()._start(objective, data)

    def _settings(self, n: int, d: int, scores: int) -> Settings:
        outputs = scores if self.multi_strategy == "multi_output_tree" else 1
        return replace(super()._settings(n, d, scores), outputs=outputs)

    def _tree_rounds(
        self, trainer: NewtonBoosting, data: Data, F: Floats, random: np.random.RandomState
    ) -> Iterator[Any]:
        def pilot(w: Floats, random: np.random.RandomState) -> Iterator[Any]:
            return replace(trainer, w=w).rounds(self.model_.initial(len(w)), random)

        rounds = trainer.rounds(F, random)
        return (
            self._calibrated(rounds, pilot, data, trainer.objective.threads, random)
            if self.calibrate
            else rounds
        )

    def _trainer(self, objective: Objective, grower: Grower, w: Floats) -> NewtonBoosting:
        return replace(super()._trainer(objective, grower, w), shrinking_lambda=self.shrinking_lambda)
