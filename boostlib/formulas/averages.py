"""Weighted means and quantiles: the best constants under squared and absolute loss."""

import numpy as np

from boostlib.arrays import Floats, Real
from boostlib.formulas.splits import ROUNDING
from boostlib.runtime.compilation import kernel


def weighted_mean(r: Real, w: Real) -> Real:
    """Σwr/Σw, the constant c with the least Σw(r − c)². Chapter 1."""
    return (w * r).sum() / w.sum()


def weighted_quantile(r: Floats, w: Floats, q: float) -> Real:
    """The least value of r with at least a fraction q of the weight at or below it. Chapter 3.

    This is the lower quantile, so it is always one of the values. For a matrix r it works on each row.
    """
    order = np.argsort(r, axis=-1, kind="stable")
    below = np.cumsum(w[order], axis=-1)
    first = np.argmax(below >= q * below[..., -1:] * (1 - ROUNDING), axis=-1, keepdims=True)
    return np.take_along_axis(r, np.take_along_axis(order, first, -1), -1)[..., 0][()]


@kernel
def clipped_mean(r: Floats, w: Floats, centre: float, delta: float) -> float:
    """Σw·clip(r − centre, −δ, δ)/Σw. An empty w stands for weights of 1. Chapter 3."""
    pull = total = 0.0
    for i in range(len(r)):
        weight = w[i] if len(w) else 1.0
        pull += weight * min(max(r[i] - centre, -delta), delta)
        total += weight
    return pull / total
