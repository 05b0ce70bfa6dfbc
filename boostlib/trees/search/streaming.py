"""A shortcut for classification trees: find each node's best feature without building histograms.

A histogram of K classes is K times as large, and nearly all of it goes unused, because moving a little weight
between the children changes their score only a little. So stream each sorted column past running class sums,
and score a node only when enough weight has passed for it to have caught up with its best.

No feature may have missing values, and one row must be enough for a leaf.
"""

from typing import Any

import numpy as np

from boostlib.arrays import Array
from boostlib.binning.matrix import DenseMatrix
from boostlib.formulas.splits import round_for_ties, safe_moves
from boostlib.runtime.instructions import flat, prefetch, take_next
from boostlib.runtime.loops import count_below
from boostlib.runtime.methods import inline
from boostlib.runtime.pointers import address_of
from boostlib.runtime.structs import Struct, Structs
from boostlib.runtime.views import aligned
from boostlib.trees.features import FeatureSampler
from boostlib.trees.layouts import GRADIENT, WEIGHT
from boostlib.trees.nodes import GrowingTree, bar_for, beats
from boostlib.trees.search.scan import ColumnSearch, scanner_for
from boostlib.trees.search.sorted import SortedColumns

AHEAD = 32  # how many entries ahead to prefetch

# Where a row adds its weight: to its node's sum for its class, and to one of the node's two allowances.
ROUTE = np.dtype([("allowance", "u4"), ("sum", "u4"), ("weight", "i8")])


class Stream(Struct):
    """One thread's walk along the columns.

    Each node of the batch has a row of `cells`, after a spare first row. They are laid out like its sums, but
    the lanes of the weight and the count hold the *allowances* of its heaviest class and of the others. These
    start below zero, and the node is scored when one gets there.
    """

    tree: GrowingTree
    columns: SortedColumns
    single: ColumnSearch
    routes: Array
    heaviest: Array  # the lane of each node's heaviest class
    cells: Array
    fresh: Array  # the cells that each walk starts from
    spent: Array  # the allowances that have just run out
    rest: Array  # one row of lanes

    def __init__(self, single: ColumnSearch, columns: SortedColumns, routes: Array, heaviest: Array) -> None:
        tree = self.tree = single.scanner.tree
        self.columns = columns
        self.single = single
        self.routes = routes
        self.heaviest = heaviest
        self.cells, self.fresh = aligned(2, len(tree.nodes) + 1, tree.layout.lanes)
        self.spent = aligned(2 * len(tree.nodes) + 2, dtype=np.uint32)
        self.rest = aligned(tree.layout.lanes)

    def begin(self) -> None:
        self.fresh[0, WEIGHT] = -1
        for n in self.tree.batch():
            self._restart(n)

    def search(self, feature: int) -> None:
        """Improve the score and the feature, though not the threshold, of each node's best split."""
        start, stop = self.columns.starts[feature], self.columns.starts[feature + 1]
        middle = count_below(self.columns.bins, start, stop, self.columns.mapper.default[feature])
        # The default bin's rows are not listed, so walk towards it from either end.
        self._walk(feature, start, middle, 1)
        self._walk(feature, stop - 1, middle - 1, -1)

    def _walk(self, feature: int, e: int, end: int, direction: int) -> None:
        tree, cells, fresh = self.tree, flat(self.cells), flat(self.fresh)
        if e == end:
            return
        for i in range((tree.size - tree.first + 1) * tree.layout.lanes):
            cells[i] = fresh[i]
        while e != end:
            e, count = self._add_until_spent(e, end, direction)
            for allowance in self.spent[:count]:
                if cells[allowance] >= 0:
                    self._score(tree.first + allowance // np.uint32(tree.layout.lanes) - 1, feature)

    @inline
    def _add_until_spent(self, e: int, end: int, direction: int) -> tuple[int, int]:
        """Add entries to the end of the first bin in which allowances run out. Returns the next e, and how many."""
        rows, bins, cells, count = self.columns.rows, self.columns.bins, flat(self.cells), 0
        while e != end:
            prefetch(self.routes, rows[min(np.uint64(e + AHEAD * direction), np.uint64(len(rows) - 1))])
            route = self.routes[rows[e]]
            allowance, weight = route.allowance, route.weight
            cells[route.sum] -= weight
            cells[allowance] = reading = cells[allowance] + weight
            if np.uint64(reading) < np.uint64(weight):  # it has just passed zero
                self.spent[count] = allowance
                count += 1
                if count == 1:
                    beyond = e + direction
                    while beyond != end and bins[beyond] == bins[e]:
                        beyond += direction
                    end = beyond
            e += direction
        return e, count

    def _score(self, n: int, feature: int) -> None:
        """Score the split of the rows that have passed from the node's others, and renew its allowances."""
        tree, layout = self.tree, self.tree.layout
        passed, rest = self.cells[n - self.tree.first + 1], self.rest
        node, split, total = tree.nodes[n], self._best(n), tree.totals[n]
        weight, score = 0, np.inf
        for lane in range(GRADIENT, GRADIENT + layout.outputs):
            weight -= passed[lane]
            rest[lane] = total[lane] - passed[lane]
        passed[WEIGHT] = weight
        rest[WEIGHT] = total[WEIGHT] - weight
        if rest[WEIGHT] > 0:
            score = layout.score(node, passed) + layout.score(node, rest)
            if score >= bar_for(node, split) and min(weight, rest[WEIGHT]) >= node.min_weight:
                rounded = round_for_ties(score + node.noise)
                if beats(rounded, feature, 0, split):
                    split.score = rounded
                    split.feature = feature
                    split.bin = 0
                    self._restart(n)
        self._allow(n, passed, rest, score)

    def _restart(self, n: int) -> None:
        """Set the node's allowances for the start of a walk, when no row has passed."""
        self._allow(n, self.fresh[n - self.tree.first + 1], self.tree.totals[n], self.tree.nodes[n].score)

    @inline
    def _allow(self, n: int, cells: Array, rest: Array, score: float) -> None:
        """Set the allowances in `cells` to run out before the rows that leave `rest` can lift `score` to the best."""
        layout, weight = self.tree.layout, float(rest[WEIGHT])
        lack = max(bar_for(self.tree.nodes[n], self._best(n)) - score, 0.0)
        others = float(rest[WEIGHT] + rest[self.heaviest[n]]) if layout.is_gini else weight
        of_heaviest, of_others = safe_moves(lack, weight, others)
        cells[WEIGHT] = -max(1, int(of_heaviest))
        cells[layout.count_lane()] = -max(1, int(of_others))

    @inline
    def _best(self, n: int) -> Any:
        return self.tree.splits[self.single.scanner.thread, n]


class StreamingSearch(Struct):
    tree: GrowingTree
    streams: Structs
    routes: Array
    heaviest: Array
    cursors: Array  # the next feature, and the next node

    def __init__(self, sampler: FeatureSampler, matrix: DenseMatrix, columns: SortedColumns) -> None:
        tree = self.tree = sampler.tree
        self.routes = aligned(matrix.n, dtype=ROUTE)
        self.heaviest = aligned(len(tree.nodes))
        self.cursors = aligned(2, 8)
        scanners = [scanner_for(tree, matrix.mapper, thread) for thread in range(tree.team.size)]
        singles = [ColumnSearch(scanner, matrix) for scanner in scanners]
        self.streams = Structs([Stream(single, columns, self.routes, self.heaviest) for single in singles])

    def find(self, first: int) -> None:
        """Search the open nodes of the batch."""
        tree = self.tree
        for n in tree.batch():
            self.heaviest[n] = GRADIENT
            for lane in range(GRADIENT, GRADIENT + tree.layout.outputs):
                if tree.totals[n, lane] < tree.totals[n, self.heaviest[n]]:
                    self.heaviest[n] = lane
        self.cursors[0, 0] = 0
        self.cursors[1, 0] = first
        tree.team.run(address_of(self._route_rows), 5 * len(self.routes))
        tree.team.run(address_of(self._choose_features), np.inf)
        tree.team.run(address_of(self._choose_thresholds), 5 * len(self.routes))

    def _route_rows(self, thread: int) -> None:
        """Rows outside the open nodes add nothing, to the spare row of cells."""
        tree, layout, routes = self.tree, self.tree.layout, self.routes
        for stretch in tree.team.stretches(thread):
            for row in tree.team.rows(stretch, len(routes)):
                routes[row].allowance = routes[row].sum = routes[row].weight = 0
        for n in tree.batch():
            if not tree.nodes[n].open:
                continue
            origin = (n - tree.first + 1) * layout.lanes
            for row in tree.rows(n, thread):
                own = 0
                for lane in range(GRADIENT, GRADIENT + layout.outputs):
                    own += lane * (tree.stats[row, lane] != 0)
                routes[row].allowance = origin + (WEIGHT if own == self.heaviest[n] else layout.count_lane())
                routes[row].sum = origin + own
                routes[row].weight = tree.stats[row, WEIGHT]

    def _choose_features(self, thread: int) -> None:
        stream = self.streams[thread]
        stream.begin()
        feature = take_next(self.cursors[0], 0)
        while feature < len(stream.columns.starts) - 1:
            stream.search(feature)
            feature = take_next(self.cursors[0], 0)

    def _choose_thresholds(self, thread: int) -> None:
        tree, n = self.tree, take_next(self.cursors[1], 0)
        while n < tree.size:
            best = tree.splits[tree.best_thread(n), n]
            feature, is_found = best.feature, best.score > 0
            for other in range(tree.team.size):
                tree.splits[other, n].score = 0
            if is_found:
                self.streams[thread].single.search(n, feature)
            n = take_next(self.cursors[1], 0)
