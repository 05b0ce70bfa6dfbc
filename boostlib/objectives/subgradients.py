"""Subgradients for the rows that sit at the kink of a loss such as |y − F|. Chapter 3.

At the kink, any slope between those of its two sides is a subgradient. The choice is harmless for one row. But if one
target value is common, many rows sit there, and the slope of one side asks for the same tree in every round, although
its leaves cannot move. `CommonTargets` finds those rows. NewtonBoost gives them the slope 0, in `Quantiles`, and GBDT
the slopes of `Subgradients`.
"""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.objectives.base import Leaves, Objective
from boostlib.runtime.reducer import Reducer

COMMON = 0.02  # the fraction of the weight that makes a target common
NEAR = 0.1  # of the mean residual. Shrunken steps approach the kink without ever reaching it.


class CommonTargets:
    """The rows whose target y is a value that holds more than `COMMON` of the weight w."""

    def __init__(self, y: Floats, w: Floats, reducer: Reducer) -> None:
        self.y, self.w, self.reducer = y, w, reducer
        self.total = reducer.add(w.sum())
        values, value = np.unique(y, return_inverse=True)
        weights = np.bincount(value, w)
        # What is common among all rows is common on some machine.
        candidates = reducer.combine(values[weights > COMMON * w.sum()], np.union1d)
        held = reducer.add(np.array([weights[values == candidate].sum() for candidate in candidates]))
        self.is_common = np.isin(y, candidates[held > COMMON * self.total])

    def at_kink(self, F: Floats) -> tuple[Array, float]:
        """Return which rows have a common target that their score F has nearly reached, and how near that means."""
        size = np.abs(self.y - F)
        reach = NEAR * (self.reducer.add((self.w * size).sum()) / self.total)
        return self.is_common & (size <= reach), reach


class Subgradients:
    """Chooses subgradients for the rows at the kink, so that the gradients of a leaf that is stuck sum to zero.

    The next tree then looks elsewhere. These are steps towards the least subgradient, the steepest way down.
    """

    def __init__(self, objective: Objective, w: Floats, slopes: Floats | None) -> None:
        """`slopes` holds each row's chosen subgradient from an earlier fit, or NaN. It is updated in place."""
        self.common = CommonTargets(objective.y, w, objective.reducer)
        self.lowest, self.highest = (
            objective.derivatives(np.nextafter(objective.y, side)[:, None])[0][:, 0]
            for side in (-np.inf, np.inf)
        )
        self.slopes = np.full(len(w), np.nan) if slopes is None else slopes

    def gradient(self, g: Floats, F: Floats) -> Floats:
        """Return the (n, 1) gradient g, with the chosen subgradients in the rows that are at the kink."""
        self.is_at_kink, self.reach = self.common.at_kink(F[:, 0])
        if (g == g[0]).all():  # no tree could split, so spare it the round
            self.slopes[self.is_at_kink & np.isnan(self.slopes)] = 0
        self.slopes[~self.is_at_kink] = np.nan
        return np.where(np.isnan(self.slopes), g[:, 0], self.slopes)[:, None]

    def balance(self, leaves: Leaves, g: Floats, steps: Floats) -> None:
        """Choose new subgradients in the leaves whose `steps`, before shrinkage, would not leave the kink."""
        G, kink_weight = leaves.sums(g)[:, 0], leaves.sums(1.0 * self.is_at_kink)[:, 0]
        stuck = (np.abs(steps.ravel()) <= self.reach) & (kink_weight > 0)
        rows = np.flatnonzero(self.is_at_kink & stuck[leaves.leaf])
        balanced = g[rows, 0] - G[leaves.leaf[rows]] / kink_weight[leaves.leaf[rows]]
        self.slopes[rows] = balanced.clip(self.lowest[rows], self.highest[rows])
