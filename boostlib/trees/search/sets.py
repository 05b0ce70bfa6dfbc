"""Finding a node's best set of categories on one feature. Chapter 19."""

import math

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.mapper import BinMapper
from boostlib.formulas.categories import (
    FEW,
    PRIOR_ROWS,
    category_key,
    dispersion,
    excess_gain,
    log_factorials,
    set_cost,
)
from boostlib.formulas.elementary import log
from boostlib.formulas.splits import ROUNDING, leaf_score, round_for_ties
from boostlib.runtime import loops
from boostlib.runtime.instructions import lowest_set_bit, use_widest_vectors
from boostlib.runtime.loops import set_bit
from boostlib.runtime.methods import inline
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.trees.layouts import GRADIENT, WEIGHT
from boostlib.trees.nodes import GrowingTree, bar_for, beats

_LN4 = float(log(4.0))

RANKS = 64  # with more categories, several get one rank. Sorting thousands took most of the time.


class Dispersion(Struct):
    """Measures the noise in a tree's gradients, which sets the price of a set of categories."""

    tree: GrowingTree
    reducer: Reducer

    def __init__(self, tree: GrowingTree, reducer: Reducer) -> None:
        self.tree = tree
        self.reducer = reducer

    def measure(self, n: int) -> None:
        """Set the tree's σ, from its root n. One thread adds the rows in their order, as sums of floats need."""
        tree, layout, root, total = self.tree, self.tree.layout, self.tree.nodes[n], self.tree.totals[n]
        gradients = tree.gradients()
        stats, repeats, variance = layout.table(tree.stats), gradients.repeats, 0.0
        for k in range(layout.outputs):
            gg = gh = hh = 0.0
            for i in range(len(stats)):
                if layout.is_wide and gradients.weight(i) == 0:  # its lanes were not written
                    continue
                g, h = float(stats[i, GRADIENT + k]), float(stats[i, layout.hessian_lane(k)])
                factor = 1 / repeats[i] if len(repeats) else 1.0  # m rows of g/m have the squares g²/m
                gg += g * g * factor
                gh += g * h * factor
                hh += h * h * factor
            variance += dispersion(
                gg, gh, hh, float(total[GRADIENT + k]), float(total[layout.hessian_lane(k)])
            )
        variance = self.reducer.total(max(variance, 0.0))
        variance /= max(layout.outputs - 1, 1)  # the gradients of K classes have a fixed sum
        if layout.is_entropy:  # 2·ln 2 times its gain is a χ² statistic, whatever the classes' proportions
            variance = hh / total[WEIGHT] / _LN4
        tree.sigma = math.ldexp(math.sqrt(variance), root.h_shift // 2 - root.g_shift)


class Categories(Struct):
    """The categories of one feature that a node has rows of. Its missing values count as one more."""

    feature: int
    count: int
    sums: Array  # (count, lanes)
    bins: Array  # in rising order

    def __init__(self, sums: Array, bins: Array) -> None:
        self.sums = sums
        self.bins = bins


class SetScanner(Struct):
    """Updates one thread's best splits. A candidate is the set of the categories whose `ranks` are below some cut."""

    tree: GrowingTree
    mapper: BinMapper
    thread: int
    found: Categories
    sort_keys: Floats
    ranks: Array
    rank_sums: Array  # (RANKS, lanes)
    rank_sizes: Array
    left: Array
    right: Array
    log_factorial: Floats

    def __init__(self, tree: GrowingTree, mapper: BinMapper, thread: int, found: Categories) -> None:
        self.tree = tree
        self.mapper = mapper
        self.thread = thread
        self.found = found
        self.sort_keys = aligned(mapper.most_codes + 1, dtype=np.float64)
        self.ranks = aligned(mapper.most_codes + 1)
        self.rank_sums = aligned(RANKS, tree.layout.lanes)
        self.rank_sizes = aligned(RANKS)
        self.left, self.right = aligned(2, tree.layout.lanes)
        self.log_factorial = log_factorials(mapper.most_codes + 1)

    def scan(self, n: int) -> None:
        layout, count = self.tree.layout, self.found.count
        if count < 2:
            return
        orders = 1 if layout.has_classes and layout.outputs == 2 else layout.outputs
        if orders > 1 and not self._has_many():  # no one order need hold the best set
            self._try_subsets(n)
            return
        for k in range(orders):
            self._write_sort_keys(n, k)
            if count <= RANKS:
                self._rank_exactly(self.sort_keys[:count])
            else:
                self._rank_roughly(self.sort_keys[:count])
            self._try_prefixes(n)

    @inline
    def _has_many(self) -> bool:
        return self.mapper.missing_bin(self.found.feature) > FEW

    def _write_sort_keys(self, n: int, k: int) -> None:
        use_widest_vectors()
        layout, total, keys = self.tree.layout, self.tree.totals[n], self.sort_keys
        sums, g, h = layout.table(self.found.sums), GRADIENT + k, layout.hessian_lane(k)
        mean = prior = 0.0
        if self._has_many():
            mean, prior = total[g] / total[h], PRIOR_ROWS * (total[h] / self.tree.nodes[n].repeated_rows)
        for i in range(self.found.count):
            keys[i] = category_key(float(sums[i, g]), float(sums[i, h]), mean, prior)

    def _rank_exactly(self, keys: Floats) -> None:
        """Counting has no branch to mispredict, so for a few keys it is quicker than sorting."""
        use_widest_vectors()
        for i in range(len(keys)):
            rank = 0
            for j in range(len(keys)):
                rank += (keys[j] < keys[i]) | ((keys[j] == keys[i]) & (j < i))
            self.ranks[i] = rank

    def _rank_roughly(self, keys: Floats) -> None:
        """The least and the greatest key get a rank of their own. The other ranks are equally wide."""
        use_widest_vectors()
        ranks, first, last = self.ranks, 0, 0
        least = most = keys[0]
        for i in range(len(keys)):
            if keys[i] < least:
                first, least = i, keys[i]
            if keys[i] >= most:
                last, most = i, keys[i]
        scale = (RANKS - 3) / (most - least) if most > least else 0.0
        for i in range(len(keys)):
            ranks[i] = 1 + int((keys[i] - least) * scale)
        ranks[first] = 0
        ranks[last] = RANKS - 1

    def _add_up_ranks(self) -> int:
        """Add up the categories of each rank, and return the number of ranks."""
        layout, used = self.tree.layout, min(self.found.count, RANKS)
        sums, rank_sums = layout.table(self.found.sums), layout.table(self.rank_sums)
        loops.clear(rank_sums[:used])
        loops.clear(self.rank_sizes[:used])
        for i in range(self.found.count):
            layout.add(rank_sums[self.ranks[i]], layout.read(sums[i]))
            self.rank_sizes[self.ranks[i]] += 1
        return used

    def _try_prefixes(self, n: int) -> None:
        """Try each cut of the ranks. Among many categories, a set pays `set_cost` unless it is a single one."""
        layout, node = self.tree.layout, self.tree.nodes[n]
        count, has_many = self.found.count, self._has_many()
        sigma = math.ldexp(self.tree.sigma, node.g_shift - node.h_shift // 2) if has_many else 0.0
        top = bar = bar_for(node, self.tree.splits[self.thread, n])
        best = size = 0
        loops.clear(self.left)
        for cut in range(1, self._add_up_ranks()):
            layout.add(self.left, layout.read(self.rank_sums[cut - 1]))
            size += self.rank_sizes[cut - 1]
            score = self._score(n)
            if has_many and (size == 1 or size == count - 1):
                self._offer(n, cut, score)
                continue
            score -= set_cost(self.log_factorial, count, size) * sigma * sigma
            if score > bar:
                best, top, bar = cut, score, score + ROUNDING * abs(score)
        if best:
            self._offer(n, best, min(top, self._ceiling(n, sigma)) if has_many else top)

    def _ceiling(self, n: int, sigma: float) -> float:
        """The highest score that a set may be credited with."""
        layout, node, total, apart = self.tree.layout, self.tree.nodes[n], self.tree.totals[n], 0.0
        for i in range(self.found.count):
            sums = self.found.sums[i]
            if not layout.is_quadratic:
                apart += layout.score(node, sums) - node.score * (sums[WEIGHT] / total[WEIGHT])
            for k in range(layout.outputs * layout.is_quadratic):
                g, h = GRADIENT + k, layout.hessian_lane(k)
                apart += leaf_score(sums[g] - total[g] / total[h] * sums[h], float(sums[h]), 0.0, 0.0, 0.0)
        return node.score + excess_gain(
            apart, (self.found.count - 1) * max(layout.outputs - 1, 1), sigma * sigma
        )

    def _try_subsets(self, n: int) -> None:
        """Try all subsets, in the order of a Gray code, so that each differs from the last by one category."""
        count, sums, left = self.found.count, self.found.sums, self.left
        top = bar = bar_for(self.tree.nodes[n], self.tree.splits[self.thread, n])
        best = members = 0
        loops.clear(left)
        for code in range(1, 1 << (count - 1)):
            i = lowest_set_bit(code)
            members ^= 1 << i
            sign = 1 if members >> i & 1 else -1
            for lane in range(len(left)):
                left[lane] += sign * sums[i, lane]
            score = self._score(n)
            if score > bar:
                best, top, bar = members, score, score + ROUNDING * abs(score)
        for i in range(count):
            self.ranks[i] = 1 - (best >> i & 1)
        if best:
            self._offer(n, 1, top)

    @inline
    def _score(self, n: int) -> float:
        """The score of the split with the sums `left` on one side, or −∞ if a child is too small."""
        tree, layout, left, right = self.tree, self.tree.layout, self.left, self.right
        node = tree.nodes[n]
        for lane in range(layout.lanes):
            right[lane] = tree.totals[n, lane] - left[lane]
        fits = min(left[WEIGHT], right[WEIGHT]) >= node.min_weight
        if layout.is_counted:
            fits &= min(left[layout.count_lane()], right[layout.count_lane()]) >= tree.limits.min_samples_leaf
        return layout.score(node, left) + layout.score(node, right) if fits else -np.inf

    def _offer(self, n: int, cut: int, score: float) -> None:
        tree, layout, found = self.tree, self.tree.layout, self.found
        split, rounded = tree.splits[self.thread, n], round_for_ties(score + tree.nodes[n].noise)
        if score < bar_for(tree.nodes[n], split) or not beats(rounded, found.feature, 0, split):
            return
        split.score = rounded
        split.feature = found.feature
        split.bin = 0
        members, left, is_low = tree.sets[self.thread, n], tree.lefts[self.thread, n], self._lists_low(n, cut)
        loops.clear(members)
        loops.clear(left)
        for i in range(found.count):
            if (self.ranks[i] < cut) == is_low:
                set_bit(members, found.bins[i])
                layout.add(left, layout.read(found.sums[i]))

    @inline
    def _lists_low(self, n: int, cut: int) -> bool:
        """Whether the set is the side below `cut`. We store the side without missing values, or else the lighter.

        So a category that the node never saw goes where its missing values do.
        """
        found, last, weight = self.found, self.found.count - 1, 0
        if found.bins[last] == self.mapper.missing_bin(found.feature):
            return self.ranks[last] >= cut
        for i in range(found.count):
            weight += found.sums[i, WEIGHT] * (self.ranks[i] < cut)
        return weight <= self.tree.totals[n, WEIGHT] - weight
