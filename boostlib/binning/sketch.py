"""The weighted quantile sketch: a summary of weighted values that can be merged and pruned. Chapter 9."""

from dataclasses import dataclass

import numpy as np

from boostlib.arrays import Array, Floats


@dataclass(frozen=True)
class Summary:
    """Some of the values, in rising order, with bounds on their ranks.

    At least `below[i]` of the weight lies under `values[i]`, at least `weight[i]` on it, and at most
    `through[i]` on or under it. The least and greatest value are always kept.
    """

    values: Array
    below: Floats
    weight: Floats
    through: Floats

    @classmethod
    def of(cls, values: Array, weights: Floats | None = None) -> "Summary":
        """The exact summary of one or more values."""
        if weights is None:
            distinct, counts = np.unique(values, return_counts=True)
            return cls.exact(distinct, counts.astype(np.float64))
        distinct, position = np.unique(values, return_inverse=True)
        return cls.exact(distinct, np.bincount(position, weights))

    @classmethod
    def exact(cls, distinct: Array, weight: Floats) -> "Summary":
        """The same, for values that are already distinct and sorted."""
        through = np.cumsum(weight)
        return cls(distinct, np.concatenate([[0.0], through[:-1]]), weight, through)

    @property
    def total(self) -> float:
        return self.through[-1]

    @property
    def error(self) -> float:
        """ε: no rank is uncertain by more than this share of the weight."""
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

    def merge(self, other: "Summary") -> "Summary":
        """The summary of both sets of values. Ranks add, so its error is at most the larger of the two."""
        values = np.union1d(self.values, other.values)
        return Summary(
            values, *(a + b for a, b in zip(self.bounds(values), other.bounds(values), strict=True))
        )

    def prune(self, b: int) -> "Summary":
        """Keep at most b + 1 values, those nearest to evenly spaced ranks. The error grows by at most 1/b."""
        if len(self.values) <= b + 1:
            return self
        nearest = np.searchsorted(self.borders(), np.arange(1, b) * self.total / b, side="right")
        kept = np.unique([0, *nearest, len(self.values) - 1])
        return Summary(self.values[kept], self.below[kept], self.weight[kept], self.through[kept])

    def borders(self) -> Floats:
        """The estimated rank at which each value gives way to the next."""
        return ((self.below + self.weight)[:-1] + (self.through - self.weight)[1:]) / 2
