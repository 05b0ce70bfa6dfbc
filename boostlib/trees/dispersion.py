"""Measuring the noise in a tree's gradients, which sets the price of a set of categories."""

import math

from boostlib.formulas.categories import dispersion
from boostlib.formulas.elementary import log
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.structs import Struct
from boostlib.trees.layouts import GRADIENT, WEIGHT
from boostlib.trees.nodes import GrowingTree

_LN4 = float(log(4.0))


class Dispersion(Struct):
    tree: GrowingTree
    reducer: Reducer

    def __init__(self, tree: GrowingTree, reducer: Reducer) -> None:
        self.tree = tree
        self.reducer = reducer

    def measure(self, n: int) -> None:
        """Set the tree's σ, from its root n. One thread adds the rows in their order, as sums of floats need."""
        tree, layout, root, total = self.tree, self.tree.layout, self.tree.nodes[n], self.tree.totals[n]
        stats, repeats, variance = layout.table(tree.stats), tree.gradients.repeats, 0.0
        for k in range(layout.outputs):
            gg = gh = hh = 0.0
            for i in range(len(stats)):
                if layout.is_wide and tree.gradients.weight(i) == 0:  # its lanes were not written
                    continue
                g, h = float(stats[i, GRADIENT + k]), float(stats[i, layout.hessian_lane(k)])
                share = 1 / repeats[i] if len(repeats) else 1.0  # m rows of g/m have the squares g²/m
                gg += g * g * share
                gh += g * h * share
                hh += h * h * share
            variance += dispersion(
                gg, gh, hh, float(total[GRADIENT + k]), float(total[layout.hessian_lane(k)])
            )
        variance = self.reducer.total(max(variance, 0.0))
        variance /= max(layout.outputs - 1, 1)  # the gradients of K classes have a fixed sum
        if layout.is_entropy:  # 2·ln 2 times its gain is a χ² statistic, whatever the classes' shares
            variance = hh / total[WEIGHT] / _LN4
        tree.sigma = math.ldexp(math.sqrt(variance), root.h_shift // 2 - root.g_shift)
