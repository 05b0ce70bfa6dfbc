"""XGBoost's form of an objective of one's own: a function from (y, F) to the gradient and the Hessian."""

import inspect
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from boostlib.arrays import Floats
from boostlib.objectives.base import Objective
from boostlib.objectives.own_loss import CheckedLoss
from boostlib.runtime.threads import Threads


class FunctionObjective(Objective):
    """There is no loss to search or to guard a step with. So it starts and steps as XGBoost does."""

    @classmethod
    def of(cls, function: Callable[..., Any], y: Floats, start: float, threads: Threads) -> Objective:
        name = getattr(function, "__name__", "objective")
        if "sample_weight" in inspect.signature(function).parameters:  # the grower applies the real ones
            function = partial(function, sample_weight=np.ones(len(y)))
        loss: Any = SimpleNamespace(__name__=name, derivatives=function, start=lambda y, w: start)
        return cls(CheckedLoss(loss, second_order=True), y, threads)

    def _safe_step(self, F: Floats) -> float:
        return np.inf
