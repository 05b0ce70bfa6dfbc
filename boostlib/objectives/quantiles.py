"""Absolute and quantile loss in NewtonBoost. As in XGBoost, h is taken as 1 and a leaf holds a quantile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.losses import AbsoluteError, QuantileLoss
from boostlib.formulas.splits import ROUNDING
from boostlib.objectives.base import Leaves, Objective, within
from boostlib.objectives.subgradients import CommonTargets
from boostlib.runtime.reducer import Reducer

_SIGN = np.uint64(2**63)


@dataclass(eq=False)
class Quantiles(Objective):
    """Its loss is a `SideBySide`, so F has a column for each quantile."""

    has_unit_hessian = True

    def __post_init__(self) -> None:
        # Not a cached property, for the reason given in `LogMean`.
        self._common = CommonTargets(self.y, np.ones(len(self.y)) if self.w is None else self.w, self.reducer)

    def start(self, w: Floats | None) -> Floats:
        w = np.ones(len(self.y)) if w is None else w
        if self.reducer.is_distributed:
            one_leaf = np.zeros(len(w), np.intp)
            return np.ravel([self._pooled(part, self.y, w, one_leaf, 1) for part in self.loss.parts])
        return np.array([part.leaf(self.y, w) for part in self.loss.parts])

    def derivatives(self, F: Floats) -> tuple[Floats, Floats]:
        """Rows at a common target get the subgradient 0. Unlike GBDT's `Subgradients`, that needs no memory."""
        g = np.empty_like(F)
        for k, part in enumerate(self.loss.parts):
            g[:, k] = part.derivatives(self.y, F[:, k])[0]
            g[F[:, k] == self.y, k] += 1  # XGBoost's slope at the kink: 0, or 1 − q for a quantile
            g[self._common.at_kink(F[:, k])[0], k] = 0
        return g, np.broadcast_to(1.0, F.shape)

    def leaf_weights(
        self, newton: Floats, leaves: Leaves, F: Floats, scores: slice, max_step: float
    ) -> Floats:
        part, r, w = self.loss.parts[scores.start], self.y - F[:, scores.start], leaves.weight
        if self.reducer.is_distributed:
            return within(self._pooled(part, r, w, leaves.leaf, leaves.size), max_step)
        weights = np.zeros_like(newton)
        if not w.any():  # a small sample may be empty
            return weights
        is_unweighted = ((w == 0) | (w == w.max())).all()
        for leaf, rows in leaves.members():
            weights[leaf] = (
                _unweighted_quantile(r[rows], _level(part)) if is_unweighted else part.leaf(r[rows], w[rows])
            )
        return within(weights, max_step)

    def guard(self, steps: Floats, leaves: Leaves, F: Floats, scores: slice) -> Floats:
        return steps

    def _pooled(
        self, part: AbsoluteError | QuantileLoss, r: Floats, w: Floats, leaf: Array, size: int
    ) -> Floats:
        return pooled_quantiles(r, w, _level(part), leaf, size, self.reducer)[:, None]


def _level(loss: AbsoluteError | QuantileLoss) -> float:
    return loss.q if isinstance(loss, QuantileLoss) else 0.5


def _unweighted_quantile(r: Floats, q: float) -> float:
    """`weighted_quantile` for equal weights. It selects without sorting, which halves the time of a fit."""
    k = math.ceil(q * len(r) * (1 - ROUNDING)) - 1
    return np.partition(r, k)[k] + 0.0  # which of 0 and −0 is selected depends on the processor


def uncrossing_order(F: Floats, levels: Sequence[float]) -> Array:
    """For each row, the columns of F to read so that its scores rise with their levels.

    Quantiles that are fitted apart may cross. Sorting them never raises a row's total loss.
    """
    return np.argsort(F, axis=1, kind="stable")[:, np.argsort(np.argsort(levels))]


def pooled_quantiles(r: Floats, w: Floats, q: float, group: Array, size: int, reducer: Reducer) -> Floats:
    """The exact `weighted_quantile` of r on a cluster, in each of `size` groups, or 0 for a group without weight.

    Only sums cross between machines: each of eight exchanges weighs the 256 values that its next byte may have.
    """
    codes, group, groups = _sortable(r), group.astype(np.intp), np.arange(size)
    totals = reducer.add(np.bincount(group, w, size))
    wanted, found = q * totals * (1 - ROUNDING), np.zeros(size, np.uint64)
    for shift in range(56, -1, -8):
        byte = (codes >> shift & 255).astype(np.intp)
        weights = reducer.add(np.bincount(256 * group + byte, w, 256 * size))
        below = np.c_[np.zeros(size), weights.reshape(size, 256).cumsum(axis=1)]
        wanted = np.minimum(wanted, below[:, -1])  # which rounding could exceed
        chosen = np.argmax(below[:, 1:] >= wanted[:, None], axis=1)
        wanted -= below[groups, chosen]
        found |= chosen.astype(np.uint64) << shift
        is_left = byte == chosen[group]
        codes, group, w = codes[is_left], group[is_left], w[is_left]
    return np.where(totals > 0, _number(found), 0.0)


def _sortable(r: Floats) -> Array:
    """Integers that sort as the floats r do. The bits of a negative float rise as it falls."""
    bits = (r + 0.0).view(np.uint64)  # −0 becomes 0
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def _number(codes: Array) -> Floats:
    """The inverse of `_sortable`."""
    return np.where(codes & _SIGN, codes ^ _SIGN, ~codes).view(np.float64)
