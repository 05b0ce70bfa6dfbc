"""Finding a node's best threshold on one feature. Every search ends here, and must match `oracles.best_split`."""

from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.mapper import BinMapper
from boostlib.binning.matrix import DenseMatrix
from boostlib.formulas.sampling import uniform_at
from boostlib.formulas.splits import leaf_score, may_reach, round_for_ties, score_at
from boostlib.runtime import loops
from boostlib.runtime.instructions import add_lanes, running_sums, use_widest_vectors
from boostlib.runtime.methods import inline
from boostlib.runtime.pointers import MethodPointer
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.trees.layouts import GRADIENT, WEIGHT
from boostlib.trees.nodes import LEFT, RIGHT, UNSEEN, GrowingTree, bar_for, beats
from boostlib.trees.search.sets import Categories, SetScanner

COUNT = 2  # the lane of `CountedPairs`

CHUNK = 4096  # rows that are listed at a time


class Scanner(Struct):
    """Updates one thread's best splits. A threshold after the i-th bin has the left sums prefix[i] + offset."""

    tree: GrowingTree
    mapper: BinMapper
    thread: int
    prefix: Array
    offset: Array
    bins: Array  # the bin of each row of `prefix`
    categories: Categories
    scan_sets: MethodPointer

    def __init__(self, tree: GrowingTree, mapper: BinMapper, thread: int) -> None:
        self.tree = tree
        self.mapper = mapper
        self.thread = thread
        self.prefix = aligned(mapper.most_bins + 2, tree.layout.lanes)
        self.offset = aligned(tree.layout.lanes)
        self.bins = aligned(mapper.most_bins + 2, dtype=np.uint32)
        self.categories = Categories(self.prefix, self.bins)
        self.scan_sets = MethodPointer(
            SetScanner(tree, mapper, thread, self.categories).scan if mapper.most_codes else None
        )

    def scan_histogram(self, n: int, feature: int, histogram: Array, has_default: bool) -> None:
        """Scan all bins of a feature for node n. Unless `has_default`, the default bin's sums must be derived."""
        raise NotImplementedError

    def scan_entries(
        self, n: int, feature: int, sums: Array, places: Array, bins: Array, origin: int
    ) -> None:
        """Scan a list in which sums[places[e]] belongs to the bin bins[e] − origin. The bins never fall.

        The default bin may be left out: it gets what remains of the node's total.
        """
        tree, layout, offset = self.tree, self.tree.layout, self.offset
        prefix, default = layout.table(self.prefix), self.mapper.default[feature]
        count, gap = self._running_sums(layout.table(sums), places, bins, origin, default)
        if offset[WEIGHT] < tree.nodes[n].min_weight:  # one child would have to come from these rows alone
            return
        for lane in range(layout.lanes):
            offset[lane] = tree.totals[n, lane] - offset[lane]
            prefix[gap, lane] = prefix[gap - 1, lane] if gap else 0
        self.bins[gap] = default
        if offset[WEIGHT] > 0:
            for i in range(gap):
                for lane in range(layout.lanes):
                    prefix[i, lane] -= offset[lane]
        self._try_sides(n, feature, self.bins[: count + (gap < count or offset[WEIGHT] > 0)])

    def _running_sums(
        self, sums: Array, places: Array, bins: Array, origin: int, default: int
    ) -> tuple[int, int]:
        """Write the running sums of each bin, with a gap for the default bin, and their total into `offset`.

        Returns the number of bins, and the place of the gap.
        """
        raise NotImplementedError

    @inline
    def _try_sides(self, n: int, feature: int, bins: Array) -> None:
        """Missing values sit in the last bin, so they go right. If there are any, try them on the left too."""
        prefix, offset, last = self.tree.layout.table(self.prefix), self.offset, len(bins) - 1
        if last < 1:
            return
        if self.mapper.is_category[feature]:
            self._list_categories(feature, bins)
            self.scan_sets.run(n)
            return
        has_missing = bins[last] == self.mapper.missing_bin(feature)
        has_missing &= prefix[last, WEIGHT] != prefix[last - 1, WEIGHT]
        start, stop = self._draw_threshold(n, feature, last) if self.tree.draws_thresholds else (0, last)
        self._sweep(n, feature, bins, start, stop, RIGHT if has_missing else UNSEEN)
        if has_missing:
            first = start
            while prefix[first, WEIGHT] + offset[WEIGHT] == 0:
                first += 1
            for lane in range(self.tree.layout.lanes):
                offset[lane] += prefix[last, lane] - prefix[last - 1, lane]
            self._sweep(n, feature, bins, min(first, stop), stop, LEFT)

    def _draw_threshold(self, n: int, feature: int, last: int) -> tuple[int, int]:
        """The range of the one threshold to try: the nearer edge of the bin that holds a random quantile of the node.

        It goes by weight and not by bins, so every search draws the same, whichever empty bins it lists.
        """
        tree = self.tree
        total, seed = tree.totals[n, WEIGHT], tree.queue.seeds[tree.index]
        uniform = uniform_at(seed, -1 - n * len(self.mapper.columns) - feature)  # rows count up from 0
        wanted = int(uniform * total)
        i = self._first_to_reach(wanted + 1, last)
        before = self._weight_through(i - 1) if i else 0
        after = self._weight_through(i)
        if after < total and (before == 0 or after - wanted < wanted - before):
            return i, i + 1
        i = self._first_to_reach(before, i)
        return i, i + (before > 0)

    @inline
    def _weight_through(self, i: int) -> int:
        return self.tree.layout.table(self.prefix)[i, WEIGHT] + self.offset[WEIGHT]

    @inline
    def _first_to_reach(self, weight: int, last: int) -> int:
        first, size = 0, last + 1
        while size > 1:
            half = size >> 1
            first += half * (self._weight_through(first + half - 1) < weight)
            size -= half
        return first

    def _list_categories(self, feature: int, bins: Array) -> None:
        """Turn the running sums back into each bin's own, and leave out the empty bins."""
        prefix, offset, count = self.tree.layout.table(self.prefix), self.offset, 0
        for i in range(len(bins)):
            for lane in range(self.tree.layout.lanes):
                through = prefix[i, lane]
                prefix[count, lane] = through + offset[lane]
                offset[lane] = -through
            self.bins[count] = bins[i]
            count += prefix[count, WEIGHT] != 0
        self.categories.feature = feature
        self.categories.count = count

    def _sweep(self, n: int, feature: int, bins: Array, first: int, stop: int, missing: int) -> None:
        """Try a threshold after each of bins[first:stop]."""
        raise NotImplementedError

    def _offer(self, n: int, feature: int, bins: Array, i: int, missing: int, score: float) -> None:
        """Make the threshold after bins[i] the node's best split, if its `score` beats the best so far."""
        tree, prefix = self.tree, self.prefix
        split, rounded = tree.splits[self.thread, n], round_for_ties(score + tree.nodes[n].noise)
        if not beats(rounded, feature, bins[i], split):
            return
        following = i + 1
        while prefix[following, WEIGHT] == prefix[i, WEIGHT]:
            following += 1
        split.score = rounded
        split.feature = feature
        split.bin = bins[i]
        split.next_bin = bins[following]
        split.missing = missing
        for lane in range(tree.layout.lanes):
            tree.lefts[self.thread, n, lane] = prefix[i, lane] + self.offset[lane]


class PairScanner(Scanner):
    """For one output. Its loops have no branches, so the processor tries up to eight thresholds at once."""

    every_bin: Array
    scores: Floats

    def __init__(self, tree: GrowingTree, mapper: BinMapper, thread: int) -> None:
        super().__init__(tree, mapper, thread)
        self.every_bin = np.arange(mapper.most_bins, dtype=np.uint32)
        self.scores = aligned(mapper.most_bins + 2, dtype=np.float64)

    def scan_histogram(self, n: int, feature: int, histogram: Array, has_default: bool) -> None:
        layout = self.tree.layout
        histogram, prefix = layout.table(histogram), layout.table(self.prefix)
        if not has_default and not self._fill_default(n, histogram, self.mapper.default[feature]):
            return
        use_widest_vectors()
        if layout.is_counted:
            running_sums(prefix, histogram, 4)
        else:
            running_sums(prefix, histogram, 2)
        for lane in range(layout.lanes):
            self.offset[lane] = 0
        self._try_sides(n, feature, self.every_bin[: len(histogram)])

    @inline
    def _fill_default(self, n: int, histogram: Array, default: int) -> bool:
        """Give the default bin what the others leave of the total. Return whether they weigh enough for a child."""
        use_widest_vectors()
        layout, others = self.tree.layout, self.offset
        for lane in range(layout.lanes):
            others[lane] = -histogram[default, lane]
        layout.add_up(histogram, range(len(histogram)), others)
        for lane in range(layout.lanes):
            histogram[default, lane] = self.tree.totals[n, lane] - others[lane]
        return others[WEIGHT] >= self.tree.nodes[n].min_weight

    @inline
    def _running_sums(
        self, sums: Array, places: Array, bins: Array, origin: int, default: int
    ) -> tuple[int, int]:
        layout, listed = self.tree.layout, self.bins
        prefix = layout.table(self.prefix)
        H = G = rows = count = gap = 0
        previous = -1
        for e in range(len(places)):
            bin_ = bins[e] - origin
            count += bin_ != previous
            gap = count if bin_ <= default else gap
            at = count - (bin_ <= default)
            H += sums[places[e], WEIGHT]
            G += sums[places[e], GRADIENT]
            prefix[at, WEIGHT] = H
            prefix[at, GRADIENT] = G
            if layout.is_counted:
                rows += sums[places[e], COUNT]
                prefix[at, COUNT] = rows
            listed[at] = previous = bin_
        self.offset[WEIGHT] = H
        self.offset[GRADIENT] = G
        if layout.is_counted:
            self.offset[COUNT] = rows
        return count, gap

    @inline
    def _sweep(self, n: int, feature: int, bins: Array, first: int, stop: int, missing: int) -> None:
        node = self.tree.nodes[n]
        bar = bar_for(node, self.tree.splits[self.thread, n])
        lefts = self.prefix[first:stop]
        if self._any_may_reach(n, lefts, bar):
            direction = self.tree.constraints.directions[feature]
            top = (
                self._score_in_order(n, lefts, direction)
                if direction or node.bounded
                else self._score(n, lefts)
            )
            if top >= bar:
                self._offer(n, feature, bins, first + self._first_to_tie(node, top), missing, top)

    @inline
    def _children(self, n: int, left: Array) -> tuple[float, float, float, float, bool]:
        """G and H of both children, and whether both are large enough."""
        tree, offset, total = self.tree, self.offset, self.tree.totals[n]
        H_L, G_L = left[WEIGHT] + offset[WEIGHT], left[GRADIENT] + offset[GRADIENT]
        H_R, G_R = total[WEIGHT] - H_L, total[GRADIENT] - G_L
        fits = float(min(H_L, H_R)) >= tree.nodes[n].min_weight
        if tree.layout.is_counted:
            rows = left[COUNT] + offset[COUNT]
            fits &= min(rows, total[COUNT] - rows) >= tree.limits.min_samples_leaf
        return float(G_L), float(H_L), float(G_R), float(H_R), fits

    @inline
    def _any_may_reach(self, n: int, lefts: Array, bar: float) -> bool:
        """Whether some threshold may score `bar`. On most features none can, and finding that out takes no division."""
        use_widest_vectors()
        lefts, lam, found = self.tree.layout.table(lefts), self.tree.nodes[n].lam, 0
        for i in range(len(lefts)):
            G_L, H_L, G_R, H_R, fits = self._children(n, lefts[i])
            found |= fits & may_reach(G_L, H_L, G_R, H_R, lam, bar)
        return found != 0

    def _score(self, n: int, lefts: Array) -> float:
        """Write each threshold's score, or −∞, and return the highest."""
        use_widest_vectors()
        lefts, node, scores = self.tree.layout.table(lefts), self.tree.nodes[n], self.scores
        lam, alpha, max_step = node.lam, node.alpha, node.max_step
        top = np.float64(-np.inf).view(np.int64)  # positive floats have the order of their bits
        for i in range(len(lefts)):
            G_L, H_L, G_R, H_R, fits = self._children(n, lefts[i])
            score = leaf_score(G_L, H_L, lam, alpha, max_step) + leaf_score(G_R, H_R, lam, alpha, max_step)
            scores[i] = score = score if fits else -np.inf
            top = max(top, np.float64(score).view(np.int64))
        return np.int64(top).view(np.float64)

    def _score_in_order(self, n: int, lefts: Array, direction: int) -> float:
        """As `_score`, for children whose weights must stay within the node's bounds and follow `direction`."""
        use_widest_vectors()
        layout, node, scores = self.tree.layout, self.tree.nodes[n], self.scores
        lefts, lam, alpha = layout.table(lefts), node.lam, node.alpha
        for i in range(len(lefts)):
            G_L, H_L, G_R, H_R, fits = self._children(n, lefts[i])
            w_L, w_R = layout.weight(node, G_L, H_L), layout.weight(node, G_R, H_R)
            score = score_at(w_L, G_L, H_L, lam, alpha) + score_at(w_R, G_R, H_R, lam, alpha)
            scores[i] = score if fits & (direction * (w_R - w_L) >= 0) else -np.inf
        top = -np.inf
        for i in range(len(lefts)):
            top = max(top, scores[i])
        return top

    @inline
    def _first_to_tie(self, node: Any, top: float) -> int:
        rounded, i = round_for_ties(top + node.noise), 0
        while round_for_ties(self.scores[i] + node.noise) != rounded:
            i += 1
        return i


class VectorScanner(Scanner):
    """For several outputs. A score costs far more, so it skips empty bins and thresholds that cannot win."""

    occupied: Array
    children: Array  # (2, lanes)

    def __init__(self, tree: GrowingTree, mapper: BinMapper, thread: int) -> None:
        super().__init__(tree, mapper, thread)
        self.occupied = aligned(mapper.most_bins + 1, dtype=np.uint32)
        self.children = aligned(2, tree.layout.lanes)

    def scan_histogram(self, n: int, feature: int, histogram: Array, has_default: bool) -> None:
        occupied, default, count = self.occupied, self.mapper.default[feature], 0
        for bin_ in range(len(histogram)):
            occupied[count] = bin_
            count += (histogram[bin_, WEIGHT] != 0) & (bin_ != default)
        self.scan_entries(n, feature, histogram, occupied[:count], occupied[:count], 0)

    @inline
    def _running_sums(
        self, sums: Array, places: Array, bins: Array, origin: int, default: int
    ) -> tuple[int, int]:
        prefix, offset = self.prefix, self.offset
        for lane in range(len(offset)):
            offset[lane] = 0
        count = gap = 0
        previous, running = -1, offset
        for e in range(len(places)):
            bin_ = bins[e] - origin
            count += bin_ != previous
            gap = count if bin_ <= default else gap
            at = count - (bin_ <= default)
            add_lanes(prefix[at], running, sums[places[e]])
            running = prefix[at]
            self.bins[at] = previous = bin_
        for lane in range(len(offset)):
            offset[lane] = running[lane]
        return count, gap

    def _sweep(self, n: int, feature: int, bins: Array, first: int, stop: int, missing: int) -> None:
        tree, layout, prefix, offset = self.tree, self.tree.layout, self.prefix, self.offset
        node, total, left, right = tree.nodes[n], tree.totals[n], self.children[0], self.children[1]
        bar, count_lane = bar_for(node, tree.splits[self.thread, n]), layout.count_lane()
        due, previous = node.min_weight, 0
        for i in range(first, stop):
            weight, rows = prefix[i, WEIGHT] + offset[WEIGHT], prefix[i, count_lane] + offset[count_lane]
            if weight < due or weight == previous or rows < tree.limits.min_samples_leaf:
                continue
            if (
                total[WEIGHT] - weight < node.min_weight
                or total[count_lane] - rows < tree.limits.min_samples_leaf
            ):
                return
            for lane in range(layout.lanes):
                left[lane] = prefix[i, lane] + offset[lane]
                right[lane] = total[lane] - left[lane]
            score, previous = layout.score(node, left) + layout.score(node, right), weight
            if score >= bar:
                self._offer(n, feature, bins, i, missing, score)
                bar = bar_for(node, tree.splits[self.thread, n])
            if layout.is_steady:
                due = weight + (bar - score) / 2


def scanner_for(tree: GrowingTree, mapper: BinMapper, thread: int) -> Any:
    return (VectorScanner if tree.layout.is_wide else PairScanner)(tree, mapper, thread)


class ColumnSearch(Struct):
    """Searches a single feature, for the shortcuts that have ruled out most of the others."""

    scanner: Scanner
    matrix: DenseMatrix
    listed: Array
    histogram: Array  # all zero between uses

    def __init__(self, scanner: Scanner, matrix: DenseMatrix) -> None:
        self.scanner = scanner
        self.matrix = matrix
        self.listed = aligned(CHUNK + 1, dtype="u4")
        self.histogram = aligned(matrix.mapper.most_bins, scanner.tree.layout.lanes)

    def search(self, n: int, feature: int) -> None:
        """Build one feature's histogram from its column, and scan it."""
        tree, mapper, listed = self.scanner.tree, self.matrix.mapper, self.listed
        layout, column, default = tree.layout, self.matrix.table[feature], mapper.default[feature]
        stats = layout.table(tree.stats)
        histogram = layout.table(self.histogram)[: mapper.missing_bin(feature) + 1]
        for thread in range(tree.team.size):
            rows = tree.rows(n, thread)
            for first in range(0, len(rows), CHUNK):
                count = 0
                # Listing the entries first spares an unpredictable branch.
                for row in rows[first : first + CHUNK]:
                    listed[count] = row
                    count += column[row] != default
                for row in listed[:count]:
                    layout.add(histogram[column[row]], layout.read(stats[row]))
        self.scanner.scan_histogram(n, feature, histogram, False)
        loops.clear(histogram)
