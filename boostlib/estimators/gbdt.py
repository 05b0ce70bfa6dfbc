"""The gradient boosting estimators."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostlib.arrays import Floats
from boostlib.boosting.gbdt import GradientBoosting
from boostlib.boosting.models import Sum
from boostlib.boosting.objectives import Objective
from boostlib.estimators import metrics
from boostlib.estimators.booster import BoostedClassifier, BoostedRegressor, Booster
from boostlib.estimators.cart import DEPTH, TreeParameters
from boostlib.estimators.inputs import Data
from boostlib.estimators.metrics import Metric
from boostlib.estimators.model_file import Document, read_array
from boostlib.estimators.own_loss import checked, link_of
from boostlib.estimators.parameters import (
    FLAG,
    FRACTION,
    NONE,
    OWN_LOSS,
    POSITIVE,
    integer,
    number,
    one_of,
    parameter,
    refuse_changed,
)
from boostlib.formulas import losses
from boostlib.threads import Threads


@dataclass(kw_only=True, eq=False, repr=False)
class GBDT(Booster, TreeParameters):
    """`line_search="leaf"` gives each leaf its own step, and "tree" scales the whole tree by one step."""

    learning_rate: float = parameter(0.1, POSITIVE)
    subsample: float = parameter(1.0, FRACTION)
    init: str | None = parameter(None, one_of("zero") | NONE)
    line_search: str = parameter("leaf", one_of("leaf", "tree"))
    verbose: int = parameter(0, integer(0) | FLAG)

    def _boost(
        self,
        objective: Objective,
        data: Data,
        random: np.random.RandomState,
        huber_quantile: float | None = None,
    ) -> Iterator[Any]:
        start = objective.start(data.given_w)
        model = self.model_ = Sum(np.zeros_like(start) if self.init == "zero" else start)
        grower, one_step = self._grower(data, objective.threads), self.line_search == "tree"
        trainer = GradientBoosting(
            objective, grower, data.w, self.learning_rate, self.subsample, one_step, huber_quantile
        )
        return trainer.rounds(model.initial(len(data.y)), random)

    def _shows_progress(self) -> bool:
        return self.verbose > 0


@dataclass(kw_only=True, eq=False, repr=False)
class GBDTRegressor(BoostedRegressor, GBDT):
    """Gradient boosting for numbers. `alpha` is the quantile of the quantile loss, or of Huber's δ."""

    max_depth: int | None = parameter(3, DEPTH)
    loss: Any = parameter(
        "squared_error", one_of("squared_error", "absolute_error", "huber", "quantile") | OWN_LOSS
    )
    alpha: float = parameter(0.9, number("between 0 and 1", lambda value: 0 < value < 1))

    def check_params(self) -> None:
        super().check_params()
        if self.loss == "squared_error" and self.alpha != GBDTRegressor.alpha:
            # Not an error, because scikit-learn's estimator checks set alpha on any regressor that has one.
            warnings.warn(f"alpha={self.alpha} has no effect with loss='squared_error'.", stacklevel=2)
        elif self.loss not in ("huber", "quantile"):
            refuse_changed(self, ["alpha"], f"with loss={self.loss!r}")

    def _loss(self) -> losses.Loss:
        named: dict[str, losses.Loss] = {
            "squared_error": losses.SquaredError(),
            "absolute_error": losses.AbsoluteError(),
            "huber": losses.HuberLoss(np.inf),  # each round sets its own δ
            "quantile": losses.QuantileLoss(self.alpha),
        }
        return named[self.loss] if isinstance(self.loss, str) else self.loss

    def _begin(self, data: Data, threads: Threads, random: np.random.RandomState) -> Iterator[Any]:
        self.link_ = link_of(self.loss)
        objective = Objective(checked(self._loss(), data.y), data.y, threads)
        return self._boost(objective, data, random, self.alpha if self.loss == "huber" else None)

    def _metrics(self, data: Data) -> dict[str, Metric]:
        # Early stopping must follow what is being minimised: a good 0.9 quantile has a poor rmse.
        offered = super()._metrics(data)
        if self.loss == "squared_error":
            return offered
        if self.loss in ("absolute_error", "huber"):
            return metrics.with_default("mae", offered)
        return metrics.for_loss(data, self._loss()) | offered


@dataclass(kw_only=True, eq=False, repr=False)
class GBDTClassifier(BoostedClassifier, GBDT):
    """Gradient boosting for classes: trees fitted to the gradient, with a Newton step in each leaf."""

    max_depth: int | None = parameter(3, DEPTH)
    loss: Any = parameter("log_loss", one_of("log_loss", "exponential") | OWN_LOSS)

    def _begin(self, data: Data, threads: Threads, random: np.random.RandomState) -> Iterator[Any]:
        self.half_log_odds_ = self.loss == "exponential"
        return self._boost(self._objective(data, threads), data, random)

    def _objective(self, data: Data, threads: Threads) -> Objective:
        K = len(self.classes_)
        if K > 2 and self.loss != "log_loss":
            raise ValueError(f"loss={self.loss!r} needs two classes, but y has {K}. Use loss='log_loss'.")
        if K > 2:
            return Objective(losses.SoftmaxLoss(curvature=K / (K - 1)), data.y, threads)
        link_of(self.loss, ("logit",))
        y = 1.0 * data.y
        if self.loss == "exponential":
            return Objective(losses.ExponentialLoss(), 2 * y - 1, threads)
        return Objective(losses.LogLoss() if self.loss == "log_loss" else checked(self.loss, y), y, threads)

    def _margin(self, F: Floats, stage: int = -1) -> Floats:
        return super()._margin(2 * F if self.half_log_odds_ else F, stage)

    def _document(self) -> Document:
        return super()._document() | {"half_log_odds": self.half_log_odds_}

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        self.half_log_odds_ = bool(read_array(document, "half_log_odds", bool))
