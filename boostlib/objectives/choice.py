"""The objective that serves a loss."""

from typing import Any

from boostlib.arrays import Array
from boostlib.formulas import losses
from boostlib.objectives.base import Objective
from boostlib.objectives.classification import Logistic, LogOdds
from boostlib.objectives.regression import Squared
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Threads

OBJECTIVES: dict[type, type[Objective]] = {
    losses.SquaredError: Squared,
    losses.LogLoss: Logistic,
    losses.ExponentialLoss: LogOdds,
}


def objective_for(loss: Any, y: Array, threads: Threads, reducer: Reducer) -> Objective:
    """A loss that is not listed gets the general objective."""
    return OBJECTIVES.get(type(loss), Objective)(loss, y, threads, reducer)
