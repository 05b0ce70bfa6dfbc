"""The gradient of a loss with a kink, on targets in which one value is common. Chapter 3.

At the kink, any slope between those of its two sides is a gradient. The choice is harmless for one row. But where
many rows sit there, a fixed choice asks for the same tree in every round, although its leaves cannot move.
"""

import numpy as np

from boostlib.arrays import Floats
from boostlib.formulas.averages import weighted_mean
from boostlib.objectives.base import Objective
from boostlib.trees.partition import Partition

COMMON = 0.02  # the share of the weight that makes a target common
NEAR = 0.1  # of the mean residual. Shrunken steps approach the kink without ever reaching it.


class Kinks:
    """Gives the rows at the kink the slopes that cancel the pull on a leaf that cannot move.

    The next tree then looks elsewhere. These are steps towards the least gradient, the steepest way down.
    """

    def __init__(self, objective: Objective, w: Floats) -> None:
        self.y, self.w = objective.y, w
        value = np.unique(self.y, return_inverse=True)[1]
        self.common = np.bincount(value, w)[value] > COMMON * w.sum()
        self.lowest, self.highest = (
            objective.derivatives(np.nextafter(self.y, side)[:, None])[0][:, 0] for side in (-np.inf, np.inf)
        )
        self.slopes = np.full(len(w), np.nan)  # NaN until one is chosen

    def gradient(self, g: Floats, F: Floats) -> Floats:
        """The (n, 1) gradient g, with the chosen slopes in the rows that are at the kink."""
        size = np.abs(self.y - F[:, 0])
        self.reach = NEAR * weighted_mean(size, self.w)
        self.at_kink = self.common & (size <= self.reach)
        if (g == g[0]).all():  # no tree could split, so spare it the round
            self.slopes[self.at_kink & np.isnan(self.slopes)] = 0
        self.slopes[~self.at_kink] = np.nan
        return np.where(np.isnan(self.slopes), g[:, 0], self.slopes)[:, None]

    def balance(self, part: Partition, g: Floats, steps: Floats) -> None:
        """Choose new slopes in the leaves whose full `steps` do not leave the kink."""
        pull, holding = part.sums(g)[:, 0], part.sums(1.0 * self.at_kink)[:, 0]
        stuck = (np.abs(steps.ravel()) <= self.reach) & (holding > 0)
        rows = np.flatnonzero(self.at_kink & stuck[part.leaf])
        balanced = g[rows, 0] - pull[part.leaf[rows]] / holding[part.leaf[rows]]
        self.slopes[rows] = balanced.clip(self.lowest[rows], self.highest[rows])
