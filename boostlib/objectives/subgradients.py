"""The rows that sit at the kink of a loss, on targets in which one value is common. Chapter 3.

At the kink, any slope between those of its two sides is a gradient. The choice is harmless for one row. But where
many rows sit there, the slope of one side asks for the same tree in every round, although its leaves cannot move.
"""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.objectives.base import Leaves, Objective
from boostlib.runtime.reducer import Reducer

COMMON = 0.02  # the share of the weight that makes a target common
NEAR = 0.1  # of the mean residual. Shrunken steps approach the kink without ever reaching it.


class CommonTargets:
    def __init__(self, y: Floats, w: Floats, reducer: Reducer) -> None:
        self.y, self.w, self.reducer = y, w, reducer
        self.total = reducer.add(w.sum())
        values, value = np.unique(y, return_inverse=True)
        weights = np.bincount(value, w)
        # What is common among all rows is common on some machine.
        suspects = reducer.combine(values[weights > COMMON * w.sum()], np.union1d)
        held = reducer.add(np.array([weights[values == suspect].sum() for suspect in suspects]))
        self.is_common = np.isin(y, suspects[held > COMMON * self.total])

    def reached(self, F: Floats) -> tuple[Array, float]:
        """Which rows have a common target that the scores F have all but reached, and how near that is."""
        size = np.abs(self.y - F)
        reach = NEAR * (self.reducer.add((self.w * size).sum()) / self.total)
        return self.is_common & (size <= reach), reach


class Subgradients:
    """Gives the rows at the kink the slopes that cancel the pull on a leaf that cannot move.

    The next tree then looks elsewhere. These are steps towards the least gradient, the steepest way down.
    """

    def __init__(self, objective: Objective, w: Floats, slopes: Floats | None) -> None:
        """`slopes` are the rows' chosen slopes, or NaN. They are updated in place."""
        self.common = CommonTargets(objective.y, w, objective.reducer)
        self.lowest, self.highest = (
            objective.derivatives(np.nextafter(objective.y, side)[:, None])[0][:, 0]
            for side in (-np.inf, np.inf)
        )
        self.slopes = np.full(len(w), np.nan) if slopes is None else slopes

    def gradient(self, g: Floats, F: Floats) -> Floats:
        """The (n, 1) gradient g, with the chosen slopes in the rows that are at the kink."""
        self.at_kink, self.reach = self.common.reached(F[:, 0])
        if (g == g[0]).all():  # no tree could split, so spare it the round
            self.slopes[self.at_kink & np.isnan(self.slopes)] = 0
        self.slopes[~self.at_kink] = np.nan
        return np.where(np.isnan(self.slopes), g[:, 0], self.slopes)[:, None]

    def balance(self, leaves: Leaves, g: Floats, steps: Floats) -> None:
        """Choose new slopes in the leaves whose full `steps` do not leave the kink."""
        pull, holding = leaves.sums(g)[:, 0], leaves.sums(1.0 * self.at_kink)[:, 0]
        stuck = (np.abs(steps.ravel()) <= self.reach) & (holding > 0)
        rows = np.flatnonzero(self.at_kink & stuck[leaves.leaf])
        balanced = g[rows, 0] - pull[leaves.leaf[rows]] / holding[leaves.leaf[rows]]
        self.slopes[rows] = balanced.clip(self.lowest[rows], self.highest[rows])
