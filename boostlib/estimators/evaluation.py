"""The metrics of the user's own that `eval_metric` may list."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from boostlib.arrays import Array
from boostlib.objectives.metrics import Metric

Function = Callable[..., Any]  # function(y_true, y_pred), as in sklearn.metrics


def listed(eval_metric: Any) -> list[Any]:
    if isinstance(eval_metric, list | tuple):
        return list(eval_metric)
    return [eval_metric] if eval_metric else []


def functions(eval_metric: Any) -> dict[str, Function]:
    """The user's functions by name. Namesakes, such as two partials, are numbered from 2."""
    named: dict[str, Function] = {}
    for function in filter(callable, listed(eval_metric)):
        own = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        names = (own if number == 1 else f"{own}_{number}" for number in count(1))
        named[next(name for name in names if name not in named)] = function
    return named


def rewards_the_truth(metric: Metric, perfect: Array, y: Array) -> bool:
    """Whether higher is better: whether good predictions score more than the same ones, given to the wrong rows."""
    good = perfect
    if perfect.dtype.kind == "f":  # a likelihood may refuse a prediction of exactly 0
        good = 0.9 * perfect + 0.1 * perfect.mean(axis=0)
    order, bad = np.argsort(y, kind="stable"), np.empty_like(good)
    bad[order] = good[order[::-1]]
    high, low = float(metric(good)), float(metric(bad))
    return high > low and not np.isclose(high, low, rtol=1e-9, atol=0)
