"""Code that runs between rounds, by XGBoost's protocol: early stopping, printing, and the user's own callbacks."""

import inspect
import math
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from boostlib.boosting.fitted import Curves
from boostlib.prediction.ensemble import Model


@dataclass
class Progress:
    """What a callback gets as `model`, in the words of XGBoost's booster.

    If `best_iteration` is set when training ends, the later rounds are discarded.
    """

    model: Model
    trainer: Any  # whose `learning_rate` can be set, or None: GBDT and AdaBoost keep one rate
    save_model: Callable[[str | os.PathLike[str]], None]
    best_iteration: int | None = None
    best_score: float | None = None
    notes: dict[str, Any] = field(default_factory=dict)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """XGBoost's and Optuna's callbacks take whatever is no `xgboost.Booster` for the folds of `xgboost.cv`."""
        return getattr(sys.modules.get("xgboost"), "Booster", Progress)

    def num_boosted_rounds(self) -> int:
        return len(self.model.rounds)

    def set_param(self, params: str | Mapping[str, Any], value: Any = None) -> None:
        """Set the learning rate of the following rounds."""
        for name, rate in ({params: value} if isinstance(params, str) else dict(params)).items():
            if name not in ("learning_rate", "eta"):
                raise ValueError(f"A callback can change learning_rate, but not {name}.")
            if self.trainer is None:
                raise ValueError("Only NewtonBoost's learning_rate can be changed by a callback.")
            if not (isinstance(rate, Real) and 0 <= float(rate) < math.inf):
                raise ValueError(f"A callback set learning_rate={rate!r}. Give a number of at least 0.")
            self.trainer.learning_rate = float(rate)

    def attr(self, key: str) -> Any:
        return self.notes.get(key)

    def set_attr(self, **notes: Any) -> None:
        self.notes |= notes
        if notes.get("best_iteration") is not None:
            self.best_iteration = int(notes["best_iteration"])
        if notes.get("best_score") is not None:
            self.best_score = float(notes["best_score"])

    def __getitem__(self, rounds: slice) -> "Progress":
        """The model of the first rounds. Returned from `after_training`, it becomes the result."""
        kept = range(self.num_boosted_rounds())[rounds]
        if not isinstance(kept, range) or not kept or kept != range(len(kept)):
            raise ValueError(f"A callback can keep the first rounds, as in model[:10], but not {rounds!r}.")
        return Progress(self.model, self.trainer, self.save_model, kept[-1], self.best_score, self.notes)


class Callback:
    """`epoch` counts this fit's rounds from 0. A true result before or after a round stops training."""

    def before_training(self, model: Progress) -> Progress:
        return model

    def before_iteration(self, model: Progress, epoch: int, evals_log: Curves) -> bool:
        return False

    def after_iteration(self, model: Progress, epoch: int, evals_log: Curves) -> bool:
        return False

    def after_training(self, model: Progress) -> Progress:
        return model


METHODS = ("before_training", "before_iteration", "after_iteration", "after_training")


def is_callback(value: Any) -> bool:
    return not isinstance(value, type) and (callable(value) or any(hasattr(value, name) for name in METHODS))


def stops_early(callback: Any) -> bool:
    """Whether it is XGBoost's EarlyStopping."""
    return hasattr(callback, "stopping_history")


def as_callback(given: Any) -> Callback:
    """A callback with all four methods, from an object with some, or from a function to call after each round."""
    if stops_early(given):
        given.stopping_history.clear()  # or a second fit would have to beat the best score of the first
    methods = {name: method for name in METHODS if callable(method := getattr(given, name, None))}
    try:
        if not methods:
            inspect.signature(given).bind("model", "epoch", "evals_log")
    except TypeError:
        raise ValueError(
            f"The callback {given!r} does not take (model, epoch, evals_log), as XGBoost's do. "
            "In place of LightGBM's early_stopping, give early_stopping_rounds."
        ) from None
    callback = Callback()
    vars(callback).update(methods or {"after_iteration": given})
    return callback


@dataclass
class EarlyStopping(Callback):
    """Stops when the last metric on the last set has not improved by `tol` of its first value for some `rounds`."""

    rounds: int
    maximize: bool
    tol: float = 0.0
    earlier_score: float | None = None  # of the model that is being continued

    def before_training(self, model: Progress) -> Progress:
        self.best = self.to_beat = math.inf
        self.least_gain, self.waited = 0.0, 0
        if self.earlier_score is not None:
            self._judge(model, self.earlier_score)
        return model

    def after_iteration(self, model: Progress, epoch: int, evals_log: Curves) -> bool:
        *_, curves = evals_log.values()
        *_, curve = curves.values()
        self._judge(model, curve[-1])
        return self.waited >= self.rounds

    def _judge(self, model: Progress, score: float) -> None:
        loss = -score if self.maximize else score
        if self.best == math.inf and math.isfinite(loss):
            self.least_gain = self.tol * abs(loss)
        if loss < self.best:
            self.best = loss
            model.set_attr(best_iteration=model.num_boosted_rounds() - 1, best_score=score)
        self.waited += 1
        if loss < self.to_beat:
            self.to_beat = loss - self.least_gain
            self.waited = 0


@dataclass
class Printer(Callback):
    """Prints the metrics of every `period`-th round, and of the last."""

    period: int
    unprinted: str = ""

    def after_iteration(self, model: Progress, epoch: int, evals_log: Curves) -> bool:
        self.unprinted = f"[{epoch}]" + "".join(
            f"\t{rows}-{name}:{curve[-1]:.5f}"
            for rows in evals_log
            for name, curve in evals_log[rows].items()
        )
        if epoch % self.period == 0:
            self._print()
        return False

    def after_training(self, model: Progress) -> Progress:
        if self.unprinted:
            self._print()
        return model

    def _print(self) -> None:
        print(self.unprinted, flush=True)
        self.unprinted = ""
