"""Growing whole trees, a batch of nodes at a time."""

import math
from typing import Any

import numpy as np

from boostlib.arrays import Array
from boostlib.binning.mapper import BinMapper
from boostlib.formulas.splits import ROUNDING, threshold_between
from boostlib.runtime import loops
from boostlib.runtime.loops import count_below
from boostlib.runtime.methods import inline
from boostlib.runtime.pointers import MethodPointer
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.structs import Struct
from boostlib.trees.assembly import Assembly
from boostlib.trees.features import FeatureSampler
from boostlib.trees.frontier import Frontier
from boostlib.trees.layouts import GRADIENT, WEIGHT
from boostlib.trees.nodes import FULL, GROWING, GROWN, LEFT, UNSEEN, GrowingTree
from boostlib.trees.structure import ALL_PRESENT


class Growth(Struct):
    """The loop over the batches of nodes, with the stages that it calls. `Workspace` fills in the fields."""

    tree: GrowingTree
    mapper: BinMapper
    reducer: Reducer
    sampler: FeatureSampler
    frontier: Frontier
    assembly: Assembly
    place_rows: MethodPointer  # Partitioner.place_rows
    prepare: MethodPointer  # Quantiser.prepare
    measure_noise: MethodPointer  # Dispersion.measure
    search: MethodPointer  # the `find` of one of the searches
    label_rows: MethodPointer  # Partitioner.label_rows
    sides: Array  # (nodes, 2, lanes): the sums on both sides of each node's split
    tries_other_features: bool

    def grow(self) -> None:
        """Grow trees from the queue, until it is empty or this call has run for long enough."""
        tree = self.tree
        while tree.status <= GROWING and not self.reducer.has_failed and tree.queue.allows_a_batch():
            if tree.status == GROWN:
                tree.index = tree.queue.take()
                if tree.index >= len(tree.queue.seeds):
                    return
                self._add_root()
            self.grow_batch()

    def grow_batch(self) -> None:
        """Search the newest nodes, and give some of them children. If none gets any, finish the tree."""
        tree = self.tree
        self.place_rows.run(tree.first)
        self.prepare.run(tree.first)
        if tree.status != GROWING or self.reducer.has_failed:
            return
        self._find_splits()
        parents = self.frontier.choose()
        if not len(parents):
            self.assembly.run()
            self.label_rows.run(tree.size)
            tree.status = GROWN
        elif tree.size + 2 * len(parents) > len(tree.nodes):
            tree.status = FULL
        else:
            tree.first = tree.size
            for n in parents:
                self._add_children(n)

    def _add_root(self) -> None:
        root = self.tree.nodes[0]
        root.parent = root.left = root.feature = -1
        root.depth = 0
        root.final = root.accepted = root.bounded = False
        root.lowest, root.highest = -np.inf, np.inf
        self.tree.status = GROWING
        self.tree.first = 0
        self.tree.size = 1

    def _add_children(self, n: int) -> None:
        tree = self.tree
        left = tree.size
        for child in (left, left + 1):
            tree.nodes[child] = tree.nodes[n]  # for the scale and the rules
            node = tree.nodes[child]
            node.parent = n
            node.left = node.feature = -1
            node.depth += 1
            node.accepted = False
            node.final = node.depth == tree.max_depth or self.frontier.is_last
        loops.copy(self.sides[n], tree.totals[left:])
        tree.nodes[n].left = left
        tree.size += 2
        if tree.constraints.directions[tree.nodes[n].feature]:
            self._bound_children(n)

    def _bound_children(self, n: int) -> None:
        """Enforce a monotone split: no leaf below it may cross the midpoint of the two children's weights."""
        tree, node, middle = self.tree, self.tree.nodes[n], 0.0
        for child in range(2):
            side = self.sides[n, child]
            middle += tree.layout.weight(node, float(side[GRADIENT]), float(side[WEIGHT])) / 2
        falls = tree.constraints.directions[node.feature] < 0
        below, above = tree.nodes[node.left + falls], tree.nodes[node.left + 1 - falls]
        below.highest = above.lowest = math.ldexp(middle, node.h_shift - node.g_shift)
        below.bounded = above.bounded = True

    def _find_splits(self) -> None:
        tree, any_open = self.tree, False
        for n in tree.batch():
            any_open |= tree.nodes[n].open
            for thread in range(tree.team.size):
                tree.splits[thread, n].score = 0
        if not any_open or self.sampler.per_node == 0:
            return
        if tree.first == 0:
            self.measure_noise.run(0)
        self.sampler.draw()
        self.search.run(tree.first)
        if (
            self._accept_splits()
            and self.tries_other_features
            and self.sampler.per_node < self.sampler.per_tree
        ):
            self.sampler.allows_all = True
            self.search.run(tree.first)
            self._accept_splits()

    def _accept_splits(self) -> bool:
        """Record each open node's best split, and close it. Return whether some node found none and stays open."""
        tree, any_open = self.tree, False
        for n in tree.batch():
            node = tree.nodes[n]
            if not node.open:
                continue
            winner = tree.best_thread(n)
            node.open = tree.splits[winner, n].score == 0
            any_open |= node.open
            if not node.open:
                self._divide_total(n, tree.lefts[winner, n])
                self._record_split(n, tree.splits[winner, n])
                loops.copy(tree.sets[winner, n], tree.sets[0, n])
        return any_open

    def _divide_total(self, n: int, left: Array) -> None:
        for lane in range(self.tree.layout.lanes):
            self.sides[n, 0, lane] = left[lane]
            self.sides[n, 1, lane] = self.tree.totals[n, lane] - left[lane]

    def _record_split(self, n: int, split: Any) -> None:
        """Give the node this split, if it gains enough."""
        tree, limits = self.tree, self.tree.limits
        node, left, right = tree.nodes[n], self.sides[n, 0], self.sides[n, 1]
        gain, rounding = tree.layout.gain(node, left, right), ROUNDING * split.score
        node.weak = self._strength(node, max(gain + rounding, 0.0)) < math.sqrt(limits.min_gain)
        if (limits.needs_gain and gain <= rounding) or (node.weak and not limits.prune_late):
            return
        node.feature = split.feature
        node.strength = self._strength(node, gain) if gain > rounding else 0.0
        if self.mapper.is_category[split.feature]:
            node.missing_left, node.threshold = False, 0.0
            return
        # Missing values that the node never saw follow its heavier child.
        left_is_heavier = left[WEIGHT] >= right[WEIGHT] * (1 - ROUNDING)
        node.missing_left = left_is_heavier if split.missing == UNSEEN else split.missing == LEFT
        self._place_threshold(node, split)

    @inline
    def _strength(self, node: Any, gain: float) -> float:
        """√gain, converted from the node's scale to the units of g and h. The root stays in range for any target."""
        return math.ldexp(math.sqrt(gain), node.h_shift // 2 - node.g_shift)

    def _place_threshold(self, node: Any, split: Any) -> None:
        """Put the threshold midway between the two children's rows."""
        first = self.mapper.first_slot[split.feature]
        low, high = self.mapper.low[first:], self.mapper.high[first:]
        if np.isnan(low[split.next_bin]):
            node.bin, node.threshold = split.next_bin - 1, ALL_PRESENT
            return
        node.bin, node.threshold = split.bin, threshold_between(high[split.bin], low[split.next_bin])
        if self.tree.is_sampled:
            self._respect_bins(node, low, high, split.next_bin)

    @inline
    def _respect_bins(self, node: Any, low: Array, high: Array, next_bin: int) -> None:
        """Cut through no bin: rows outside the sample may lie between the children, and they go by their bins."""
        reached = count_below(high, node.bin, next_bin, node.threshold)
        node.bin = reached if low[reached] <= node.threshold else reached - 1
        if high[node.bin] > node.threshold:
            node.threshold = threshold_between(high[node.bin], low[node.bin + 1])
