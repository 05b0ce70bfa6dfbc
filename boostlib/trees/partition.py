"""What the grower returns: a tree with empty leaves, and the leaf of every training row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.runtime.compilation import kernel
from boostlib.runtime.reducer import Reducer
from boostlib.trees.constraints import Monotone
from boostlib.trees.tree import Tree


@dataclass(frozen=True)
class Partition:
    """A grown tree, each row's `leaf`, and the g, h, w and counts that it was grown on."""

    tree: Tree
    leaf: Array
    g: Floats
    h: Floats | None
    w: Floats | None
    counts: Array | None
    reducer: Reducer
    known_totals: tuple[Floats, Floats] | None
    monotone: Monotone | None = None

    @property
    def size(self) -> int:
        return len(self.tree.left)

    @cached_property
    def weight(self) -> Floats:
        """Each row's weight in this tree, which is 0 outside its sample."""
        w = np.ones(len(self.leaf)) if self.w is None else self.w
        return w if self.counts is None else w * self.counts

    @property
    def totals(self) -> tuple[Floats, Floats]:
        """Each leaf's G and H, as (nodes, K) arrays: from the search, or added up again if those were imprecise."""
        return self.known_totals or (self.sums(self.g), self.sums(self.h))

    def bounded(self, weights: Floats) -> Floats:
        """Clip the leaves' Newton `weights` to the bounds of the monotone constraints, as the search did."""
        return weights.clip(self.monotone.lowest, self.monotone.highest) if self.monotone else weights

    def filled(self, values: Floats) -> Tree:
        """Return the tree with `values` in its leaves, clipped where they would break a monotone constraint."""
        return self.tree.with_values(self.monotone.in_order(self.tree, values) if self.monotone else values)

    def sums(self, values: Floats | None) -> Floats:
        """The weighted sum of the values over each leaf's rows, as a (nodes, K) array. None stands for ones."""
        values = np.ones((len(self.leaf), 1)) if values is None else values.reshape(len(self.leaf), -1)
        sums = np.zeros((self.size, values.shape[1]))
        _sum_by_leaf(self.leaf, values, self.weight, sums)
        return self.reducer.add(sums)

    def members(self) -> Iterator[tuple[int, Array]]:
        """Yield each leaf with those of its rows that have a positive weight."""
        rows = np.flatnonzero(self.weight > 0)
        leaves = self.leaf[rows].astype(np.min_scalar_type(self.size))  # small integers sort quickly
        rows = rows[np.argsort(leaves, kind="stable")]
        for part in np.split(rows, np.flatnonzero(np.diff(self.leaf[rows])) + 1):
            yield int(self.leaf[part[0]]), part


@kernel
def _sum_by_leaf(leaf: Array, values: Floats, w: Floats, sums: Floats) -> None:
    """One thread adds the rows in their order, because sums of floats depend on it."""
    for i in range(len(leaf)):
        if w[i] > 0:
            for k in range(values.shape[1]):
                sums[leaf[i], k] += w[i] * values[i, k]
