"""The weighted quantile sketch, which can be merged and pruned, and the cuts that it gives. Chapter 9."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.splits import ROUNDING
from boostlib.runtime.compilation import kernel
from boostlib.runtime.threads import spans

SHARD = 2**16  # rows that are summarised at a time
DETAIL = 8  # values that a shard's summary keeps for each bin


@dataclass(frozen=True)
class QuantileSummary:
    """Some of the values, in rising order, with bounds on their ranks.

    At least `below[i]` of the weight lies under `values[i]`, at least `weight[i]` on it, and at most
    `through[i]` on or under it. The least and greatest value are always kept.
    """

    values: Array
    below: Floats
    weight: Floats
    through: Floats

    @classmethod
    def of(cls, values: Array, weights: Floats | None = None) -> "QuantileSummary":
        """The exact summary of one or more values."""
        if weights is None:
            distinct, counts = np.unique(values, return_counts=True)
            return cls.exact(distinct, counts.astype(np.float64))
        if values.dtype.kind == "u" and (size := int(values.max()) + 1) <= 8 * len(values):  # such as bins
            occurs, weight = np.zeros(size, bool), np.zeros(size)
            _add_by_value(values, weights, occurs, weight)
            return cls.exact(np.flatnonzero(occurs).astype(values.dtype), weight[occurs])
        distinct, position = np.unique(values, return_inverse=True)
        return cls.exact(distinct, np.bincount(position, weights))

    @classmethod
    def exact(cls, distinct: Array, weight: Floats) -> "QuantileSummary":
        """The exact summary of values that are already distinct and sorted."""
        through = np.cumsum(weight)
        return cls(distinct, np.concatenate([[0.0], through[:-1]]), weight, through)

    @property
    def total(self) -> float:
        return self.through[-1]

    @property
    def error(self) -> float:
        """ε: no rank is uncertain by more than this fraction of the weight."""
        below, weight, through = self.below, self.weight, self.through
        between = through[1:] - weight[1:] - below[:-1] - weight[:-1]
        return max((through - below - weight).max(), between.max(initial=0)) / self.total

    def bounds(self, x: Array) -> tuple[Floats, Floats, Floats]:
        """`below`, `weight` and `through` for any values x. One that was not kept borrows from its neighbours."""
        after = np.searchsorted(self.values, x)
        at = np.minimum(after, len(self.values) - 1)
        kept = self.values[at] == x
        least = np.concatenate([[0.0], self.below + self.weight])[after]
        most = np.concatenate([self.through - self.weight, [self.total]])[after]
        return (
            np.where(kept, self.below[at], least),
            kept * self.weight[at],
            np.where(kept, self.through[at], most),
        )

    def merge(self, other: "QuantileSummary") -> "QuantileSummary":
        """The summary of both sets of values. Ranks add, so its error is at most the larger of the two."""
        values = np.union1d(self.values, other.values)
        return QuantileSummary(
            values, *(a + b for a, b in zip(self.bounds(values), other.bounds(values), strict=True))
        )

    def prune(self, b: int) -> "QuantileSummary":
        """Keep at most b + 1 values, those nearest to evenly spaced ranks. The error grows by at most 1/b."""
        if len(self.values) <= b + 1:
            return self
        nearest = np.searchsorted(self.borders(), np.arange(1, b) * self.total / b, side="right")
        kept = np.unique([0, *nearest, len(self.values) - 1])
        return QuantileSummary(self.values[kept], self.below[kept], self.weight[kept], self.through[kept])

    def borders(self) -> Floats:
        """The estimated rank at which each value gives way to the next."""
        return ((self.below + self.weight)[:-1] + (self.through - self.weight)[1:]) / 2

    def masses(self) -> Floats:
        """The estimated weight that each value stands for: that between its borders."""
        ranks = np.concatenate([[0.0], self.borders(), self.through[-1:]])
        return ranks[1:] - ranks[:-1]


@kernel
def _add_by_value(values: Array, weights: Floats, occurs: Array, weight: Floats) -> None:
    for i in range(len(values)):
        occurs[values[i]] = True
        weight[values[i]] += weights[i]


def choose_cuts(summary: QuantileSummary, max_bin: int) -> Array:
    """The least value of each of at most `max_bin` bins. With few enough values each has its own."""
    is_cut = np.ones(len(summary.values), bool)
    if len(is_cut) > max_bin:
        mark_cuts(summary.masses(), max_bin, is_cut)
    return summary.values[is_cut]


@kernel
def mark_cuts(mass: Floats, max_bin: int, is_cut: Array) -> None:
    """Mark the values that begin a bin, so that at most `max_bin` bins hold about equal mass.

    A heavy value, such as a blank pixel, gets a bin to itself, and the others share the bins that remain.
    """
    total = 0.0
    for i in range(len(mass)):
        total += mass[i]
    heavy = 2 * total / max_bin * (1 + ROUNDING)

    shared, bins, follows_heavy = 0.0, max_bin + 1, True
    for i in range(len(mass)):
        is_heavy = mass[i] > heavy
        is_cut[i] = is_heavy | follows_heavy
        bins -= is_cut[i]
        shared += 0.0 if is_heavy else mass[i]
        follows_heavy = is_heavy

    i, through = -1, 0.0
    for k in range(1, bins):
        while i < len(mass) - 1 and through <= k * (1 / bins) * shared * (1 + ROUNDING):
            i += 1
            through += 0.0 if mass[i] > heavy else mass[i]
        is_cut[max(i, 1)] = True


def sketch(values: Array, weights: Floats, max_bin: int) -> QuantileSummary:
    """A summary fit for choosing `max_bin` bins, merged from the pruned summaries of shards of the rows."""
    shards = (
        QuantileSummary.of(values[rows], weights[rows]).prune(DETAIL * max_bin)
        for rows in spans(len(values), SHARD)
    )
    return reduce(QuantileSummary.merge, shards)
