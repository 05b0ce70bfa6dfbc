"""Subgradients for the rows that sit at the kink of a loss such as |y − F|. Chapter 3.

At the kink, any slope between those of its two sides is a subgradient. The choice is harmless for one row. But if one
target value is common, many rows sit there, and the slope of one side asks for the same tree in every round, although
its leaves cannot move. `CommonTargets` finds those rows. NewtonBoost gives them the slope 0, in `Quantiles`, and GBDT
the slopes of `Subgradients`.
"""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.objectives.base import Leaves, Objective
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import use_widest_vectors
from boostlib.runtime.methods import inline
from boostlib.runtime.pointers import address_of
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Team

COMMON = 0.02  # the fraction of the weight that makes a target common
NEAR = 0.1  # of the mean residual. Shrunken steps approach the kink without ever reaching it.


def common_values(y: Array, w: Floats | None, reducer: Reducer) -> Array:
    """The values of y that hold more than `COMMON` of the weight w."""
    if w is None or (w == 1).all():  # counting is five times as quick
        values, weights = np.unique(y, return_counts=True)
    else:
        values, value = np.unique(y, return_inverse=True)
        weights = np.bincount(value, w)
    own = len(y) if w is None else w.sum()
    # What is common among all rows is common on some machine.
    candidates = reducer.combine(values[weights > COMMON * own], np.union1d)
    held = reducer.add(np.array([weights[values == candidate].sum() for candidate in candidates]))
    return candidates[held > COMMON * reducer.add(own)]


class CommonTargets(Struct):
    """The rows whose target is a common value. They are at the kink once their score has nearly reached it."""

    team: Team
    y: Floats
    w: Floats
    is_common: Array
    F: Floats
    g: Floats
    sizes: Floats  # w·|y − F|
    reach: float  # how near is nearly

    def __init__(self, objective: Objective, w: Floats | None, values: Array) -> None:
        self.threads, self.reducer = objective.threads, objective.reducer
        self.y = np.ascontiguousarray(objective.y, np.float64)
        self.w = np.ones(len(self.y)) if w is None else np.ascontiguousarray(w)
        self.total = self.reducer.add(self.w.sum())
        self.is_common, self.sizes = np.isin(self.y, values), np.empty(len(self.y))

    def set_slopes(self, g: Floats, F: Floats) -> None:
        """Overwrite g in the rows that are at the kink, given one column of the scores."""
        self.g, self.F, self.team = g, F, self.threads.team(10 * len(g))
        self.threads.wake(self.team)
        self._measure()
        self.reach = NEAR * (self.reducer.add(self.sizes.sum()) / self.total)
        self._set_slopes()

    @kernel
    def _measure(self) -> None:
        self.team.run(address_of(self._fill_sizes), len(self.y))

    @kernel
    def _set_slopes(self) -> None:
        self.team.run(address_of(self._fill_slopes), len(self.y))

    def _fill_sizes(self, thread: int) -> None:
        use_widest_vectors()
        for stretch in self.team.stretches(thread):
            for i in self.team.rows(stretch, len(self.y)):
                self.sizes[i] = self.w[i] * abs(self.y[i] - self.F[i])

    def _fill_slopes(self, thread: int) -> None:
        use_widest_vectors()
        reach = self.reach
        for stretch in self.team.stretches(thread):
            for i in self.team.rows(stretch, len(self.y)):
                self.g[i] = self._slope(i, self.is_common[i] & (abs(self.y[i] - self.F[i]) <= reach))

    @inline
    def _slope(self, i: int, is_at_kink: bool) -> float:
        return 0.0 if is_at_kink else self.g[i]


class _RememberedSlopes(CommonTargets):
    """A row keeps the slope that was chosen for it, for as long as it stays at the kink."""

    slopes: Floats  # or NaN where none is chosen
    is_at_kink: Array
    first_slope: float  # of a row that arrives at the kink
    lowest: Floats  # the slopes on the two sides of each row's kink
    highest: Floats

    def __init__(self, objective: Objective, w: Floats, values: Array, slopes: Floats) -> None:
        super().__init__(objective, w, values)
        self.slopes, self.is_at_kink = slopes, np.empty(len(w), bool)
        self.lowest, self.highest = (
            objective.derivatives(np.nextafter(objective.y, side)[:, None])[0][:, 0].copy()
            for side in (-np.inf, np.inf)
        )

    @inline
    def _slope(self, i: int, is_at_kink: bool) -> float:
        slope, own = self.slopes[i], self.g[i]
        slope = (self.first_slope if np.isnan(slope) else slope) if is_at_kink else np.nan
        self.slopes[i], self.is_at_kink[i] = slope, is_at_kink
        return own if np.isnan(slope) else slope

    @kernel
    def balance(self, leaf: Array, w: Floats, is_stuck: Array, G: Floats, kink_weight: Floats) -> None:
        """Share each stuck leaf's G out among its rows at the kink. G and `kink_weight` start as zeros."""
        use_widest_vectors()
        for i in range(len(leaf)):
            G[leaf[i]] += w[i] * self.g[i]
            kink_weight[leaf[i]] += w[i] * self.is_at_kink[i]
        for j in range(len(G)):
            G[j] = G[j] / kink_weight[j] if is_stuck[j] and kink_weight[j] > 0 else np.nan
        for i in range(len(leaf)):
            balanced = self.g[i] - G[leaf[i]]
            clipped, kept = min(max(balanced, self.lowest[i]), self.highest[i]), self.slopes[i]
            self.slopes[i] = clipped if self.is_at_kink[i] & (not np.isnan(balanced)) else kept


class Subgradients:
    """Chooses subgradients for the rows at the kink, so that the gradients of a leaf that is stuck sum to zero.

    The next tree then looks elsewhere. These are steps towards the least subgradient, the steepest way down.
    """

    def __init__(self, objective: Objective, w: Floats, slopes: Floats | None) -> None:
        """`slopes` holds each row's chosen subgradient from an earlier fit, or NaN. It is updated in place."""
        slopes = np.full(len(w), np.nan) if slopes is None else slopes
        values = common_values(objective.y, w, objective.reducer)
        self.common = _RememberedSlopes(objective, w, values, slopes) if len(values) else None
        if self.common is None:
            slopes[:] = np.nan

    def gradient(self, g: Floats, F: Floats) -> Floats:
        """Write the chosen subgradients into the (n, 1) gradient g, and return it."""
        if self.common:
            # If all gradients are equal no tree could split, so spare it the round.
            self.common.first_slope = 0 if (g == g[0]).all() else np.nan
            self.common.set_slopes(g[:, 0], F[:, 0])
        return g

    def balance(self, leaves: Leaves, g: Floats, steps: Floats) -> None:
        """Choose new subgradients in the leaves whose `steps`, before shrinkage, would not leave the kink."""
        if self.common and (is_stuck := np.abs(steps.ravel()) <= self.common.reach).any():
            self.common.g = g[:, 0]
            self.common.balance(leaves.leaf, leaves.weight, is_stuck, *np.zeros((2, leaves.size)))
