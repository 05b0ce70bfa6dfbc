"""The gradient boosting estimators."""

import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from boostlib.arrays import Floats
from boostlib.boosting.gbdt import GradientBoosting
from boostlib.boosting.models import Sum
from boostlib.boosting.state import TrainingState
from boostlib.estimators.boosted_classifier import BoostedClassifier
from boostlib.estimators.boosted_regressor import BoostedRegressor
from boostlib.estimators.booster import Booster, Resources
from boostlib.estimators.calibrated import CALIBRATE
from boostlib.estimators.cart import DEPTH, TreeParameters
from boostlib.estimators.class_weights import ClassWeighted
from boostlib.estimators.constraints import DIRECTIONS, read_directions
from boostlib.estimators.inputs import Data
from boostlib.estimators.parameters import (
    FLAG,
    FRACTION,
    NONE,
    NOT_NEGATIVE,
    OWN_LOSS,
    POSITIVE,
    PROPER_FRACTION,
    integer,
    one_of,
    parameter,
    refuse_changed,
)
from boostlib.estimators.watched import Stopping
from boostlib.formats.model_file import Document, read_array
from boostlib.formulas import losses
from boostlib.objectives import metrics
from boostlib.objectives.base import Objective
from boostlib.objectives.classification import Softmax
from boostlib.objectives.custom import checked, link_of
from boostlib.objectives.metrics import Metric
from boostlib.objectives.registry import objective_for
from boostlib.objectives.regression import Huber


@dataclass(kw_only=True, eq=False, repr=False)
class GBDT(Booster, TreeParameters):
    """`line_search="leaf"` gives each leaf its own step, and "tree" scales the whole tree by one step."""

    learning_rate: float = parameter(0.1, POSITIVE)
    subsample: float = parameter(1.0, FRACTION)
    init: str | None = parameter(None, one_of("zero") | NONE)
    line_search: str = parameter("leaf", one_of("leaf", "tree"))
    monotonic_cst: Any = parameter(None, DIRECTIONS | NONE)
    verbose: int = parameter(0, integer(0) | FLAG)
    n_iter_no_change: int | None = parameter(None, integer(1) | NONE)
    validation_fraction: float = parameter(0.1, PROPER_FRACTION)
    tol: float = parameter(1e-4, NOT_NEGATIVE)
    warm_start: bool = parameter(False, FLAG)

    def check_params(self) -> None:
        super().check_params()
        if self.n_iter_no_change:
            refuse_changed(self, ["early_stopping_rounds"], "beside n_iter_no_change")

    @property
    def n_estimators_(self) -> int:
        """scikit-learn's name for `n_rounds_`."""
        return self.n_rounds_

    def _begin(self, data: Data, resources: Resources) -> Iterator[Any]:
        objective, outset = self._objective(data, resources), resources.outset

        def start() -> Floats:
            best = objective.start(data.given_w)
            return np.zeros_like(best) if self.init == "zero" else best

        model = self.model_ = outset.model(start)
        F = outset.advanced(model.initial(len(data.y)), data.X, resources.threads)
        state = TrainingState(
            objective,
            self._grower(data, resources.threads),
            data.given_w,
            F,
            resources.random,
            self._slopes(data),
        )
        trainer = GradientBoosting(self.learning_rate, self.subsample, one_step=self.line_search == "tree")
        return self._tree_rounds(trainer.rounds, state, data, resources)

    def _slopes(self, data: Data) -> Floats | None:
        return None

    def _warm_model(self) -> Self | None:
        return self if hasattr(self, "model_") and self.warm_start else None

    def _rounds_to_add(self) -> int:
        if self.n_estimators < self.n_rounds_:
            raise ValueError(
                f"n_estimators={self.n_estimators} is fewer than the {self.n_rounds_} rounds that warm_start keeps. "
                "It counts all rounds, not the new ones."
            )
        return self.n_estimators - self.n_rounds_

    def _seeds_drawn(self) -> int:
        return super()._seeds_drawn() + (self.n_rounds_ if self.subsample < 1 else 0)

    def _stopping(self) -> Stopping:
        if self.n_iter_no_change is None:
            return super()._stopping()
        return Stopping(self.n_iter_no_change, self.tol, self.validation_fraction, despite_eval_set=True)

    def _objective(self, data: Data, resources: Resources) -> Objective:
        raise NotImplementedError

    def _constraints(self) -> tuple[dict[int, int], tuple[list[int], ...]]:
        return self._monotone(), ()

    def _monotone(self) -> dict[int, int]:
        assert isinstance(self.model_, Sum)
        return read_directions(self.monotonic_cst, self.columns_, len(self.model_.start), "monotonic_cst")

    def _shows_progress(self) -> bool:
        return self.verbose > 0


@dataclass(kw_only=True, eq=False, repr=False)
class GBDTRegressor(BoostedRegressor, GBDT):
    """Gradient boosting for numbers. `alpha` is the quantile of the quantile loss, or of Huber's δ."""

    max_depth: int | None = parameter(3, DEPTH)
    loss: Any = parameter(
        "squared_error", one_of("squared_error", "absolute_error", "huber", "quantile") | OWN_LOSS
    )
    alpha: float = parameter(0.9, PROPER_FRACTION)

    def check_params(self) -> None:
        super().check_params()
        if self.loss == "squared_error" and self.alpha != GBDTRegressor.alpha:
            # Not an error, because scikit-learn's estimator checks set alpha on any regressor that has one.
            warnings.warn(f"alpha={self.alpha} has no effect with loss='squared_error'.", stacklevel=2)
        elif self.loss not in ("huber", "quantile"):
            refuse_changed(self, ["alpha"], f"with loss={self.loss!r}")

    def _slopes(self, data: Data) -> Floats | None:
        """The slopes at a kink are kept with a hash of their targets, so that a warm start goes on from them."""
        if self.loss in ("squared_error", "huber"):
            return None
        targets, slopes = getattr(self, "slopes_", (None, np.empty(0)))
        own = zlib.crc32(data.y.tobytes())
        self.slopes_ = own, slopes.copy() if targets == own else np.full(len(data.y), np.nan)
        return self.slopes_[1]

    def _loss(self) -> losses.Loss:
        named: dict[str, losses.Loss] = {
            "squared_error": losses.SquaredError(),
            "absolute_error": losses.AbsoluteError(),
            "huber": losses.HuberLoss(np.inf),  # each round sets its own δ
            "quantile": losses.QuantileLoss(self.alpha),
        }
        return named[self.loss] if isinstance(self.loss, str) else self.loss

    def _objective(self, data: Data, resources: Resources) -> Objective:
        if self.loss == "huber":
            objective: Objective = Huber(self._loss(), data.y, resources.threads, quantile=self.alpha)
        else:
            objective = objective_for(
                checked(self._loss(), data.y), data.y, resources.threads, resources.reducer
            )
        self.link_ = objective.link
        return objective

    def _metrics(self, data: Data) -> dict[str, Metric]:
        # Early stopping must follow what is being minimised: a good 0.9 quantile has a poor rmse.
        offered = super()._metrics(data)
        if self.loss == "squared_error":
            return offered
        if self.loss in ("absolute_error", "huber"):
            return metrics.with_default("mae", offered)
        return metrics.for_loss(data, self._loss()) | offered


@dataclass(kw_only=True, eq=False, repr=False)
class GBDTClassifier(ClassWeighted, BoostedClassifier, GBDT):
    """Gradient boosting for classes: trees fitted to the gradient, with a Newton step in each leaf."""

    max_depth: int | None = parameter(3, DEPTH)
    loss: Any = parameter("log_loss", one_of("log_loss", "exponential") | OWN_LOSS)
    calibrate: bool | str = parameter("auto", CALIBRATE)

    def _objective(self, data: Data, resources: Resources) -> Objective:
        K, threads, reducer = len(self.classes_), resources.threads, resources.reducer
        self.half_log_odds_ = self.loss == "exponential"
        if K > 2 and self.loss != "log_loss":
            raise ValueError(f"loss={self.loss!r} needs two classes, but y has {K}. Use loss='log_loss'.")
        if K > 2:
            return Softmax.friedmans(data.y, threads, K)
        link_of(self.loss, ("logit",))
        y = 1.0 * data.y
        if self.loss == "exponential":
            return objective_for(losses.ExponentialLoss(), 2 * y - 1, threads, reducer)
        loss = losses.LogLoss() if self.loss == "log_loss" else checked(self.loss, y)
        return objective_for(loss, y, threads, reducer)

    def _calibrates(self) -> bool:
        return self.calibrate is True

    def _log_odds_per_score(self) -> float:
        return 2.0 if self.half_log_odds_ else 1.0

    def _document(self) -> Document:
        return super()._document() | {"half_log_odds": self.half_log_odds_}

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        self.half_log_odds_ = bool(read_array(document, "half_log_odds", bool))
