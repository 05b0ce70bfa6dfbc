"""A shortcut for wide tables: bound each feature's score on a few coarse bins, and search only the promising ones.

A feature's coarse histogram has two *planes*, one for the rows of either sign of g. They tell how far the left
child's G can stray while a threshold crosses a coarse bin.
"""

from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.matrix import DenseMatrix
from boostlib.binning.sketch import QuantileSummary, choose_cuts
from boostlib.formulas.splits import ROUNDING, highest_score
from boostlib.runtime.instructions import use_widest_vectors
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Threads
from boostlib.runtime.views import aligned
from boostlib.trees.features import FeatureSampler
from boostlib.trees.layouts import GRADIENT, WEIGHT
from boostlib.trees.nodes import bar_for
from boostlib.trees.search.builders import Builder, SparseBuilder
from boostlib.trees.search.histogram import HistogramSearch, Worker
from boostlib.trees.search.scan import CHUNK, ColumnSearch, Scanner

BINS = 32  # coarse bins. The next slot holds the missing values.
PLANE = BINS + 2  # and one is spare, or features would lie 1 kB apart and compete for the same cache lines
SLOTS = 2 * PLANE
PATIENCE = 20  # nanoseconds for each entry that coarse bins may lose before the plain search takes over


class CoarseBins(Struct):
    matrix: DenseMatrix
    default: Array  # the coarse bin that is each feature's default bin
    merged: Array  # (features, BINS): 1 where a coarse bin holds several bins

    def __init__(self, matrix: DenseMatrix, edges: Array, threads: Threads) -> None:
        d = len(matrix.table)
        maps = [_coarse_bins(matrix, feature) for feature in range(d)]
        self.matrix = matrix
        self.default = np.array([bins[at] for bins, at in zip(maps, matrix.mapper.default, strict=True)])
        self.merged = np.array([np.bincount(bins)[:BINS] > 1 for bins in maps], np.int8)
        slot_of = np.concatenate([SLOTS * feature + bins for feature, bins in enumerate(maps)])
        self.builder = SparseBuilder(matrix, SLOTS * np.arange(d + 1), slot_of, edges, threads)


def _coarse_bins(matrix: DenseMatrix, feature: int) -> Array:
    """The coarse bin of each bin. The default bin and the missing values have one each to themselves.

    Coarse bins are narrowest at both ends, where a few rows more or less matter most to the smaller child.
    """
    bins, default = np.arange(matrix.mapper.missing_bin(feature)), matrix.mapper.default[feature]
    counts = np.bincount(matrix.column(feature)[1], minlength=len(bins) + 1)
    counts[default] = matrix.n - matrix.lengths[feature]
    through = np.cumsum(counts[:-1])
    widths = np.diff(np.arcsin(np.sqrt(through / max(through[-1], 1))), prepend=0) * (bins != default)
    starts = np.union1d(choose_cuts(QuantileSummary.exact(bins, widths), BINS - 2), [default, default + 1])
    return np.append(np.searchsorted(starts, bins, "right") - 1, BINS)


class CoarseWorker(Worker):
    rows: Array  # (2, CHUNK + 1)
    bounds: Floats
    prefix: Array
    single: ColumnSearch
    saved: float  # an estimate, in nanoseconds, of what the bounds have gained so far

    def __init__(self, scanner: Scanner, builder: Builder, partials: int, matrix: DenseMatrix) -> None:
        super().__init__(scanner, builder, partials)
        self.rows = aligned(2, CHUNK + 1, dtype=np.uint32)
        self.bounds = aligned(len(builder.first_slot), dtype=np.float64)
        self.prefix = aligned(2, BINS)
        self.single = ColumnSearch(scanner, matrix)


class CoarseSearch(HistogramSearch):
    coarse: CoarseBins

    def __init__(self, sampler: FeatureSampler, coarse: CoarseBins, reducer: Reducer) -> None:
        self.coarse = coarse
        super().__init__(sampler, coarse.matrix.mapper, coarse.builder, reducer, drawn_only=False)
        self.jobs.few_rows = 0

    def is_losing(self) -> bool:
        """Whether the bounds rule out so little that the plain search would be quicker."""
        return sum(worker.saved for worker in self.workers.members) < -PATIENCE * self.coarse.matrix.entries

    def _new_worker(self, scanner: Scanner) -> Worker:
        return CoarseWorker(scanner, self.builder, self.jobs.room, self.coarse.matrix)

    def _finish_touched(self, job: Any, block: int, features: Array, worker: Any) -> None:
        """Never called, because `few_rows` is 0. Being empty, it costs no compilation."""

    def _add_rows(self, block: int, features: Array, rows: Array, histogram: Array, worker: Any) -> None:
        layout = self.tree.layout
        stats, plain, negative = layout.table(self.tree.stats), worker.rows[0], worker.rows[1]
        for chunk in range(0, len(rows), CHUNK):
            some, count = rows[chunk : chunk + CHUNK], 0
            for i in range(len(some)):
                plain[i - count] = negative[count] = some[i]
                count += stats[some[i], GRADIENT] < 0
            self.builder.add(layout, block, features, plain[: len(some) - count], stats, histogram)
            self.builder.add(layout, block, features, negative[:count], stats, histogram[PLANE:])
        worker.saved += len(rows) * self.builder.per_row / self.builder.count / 3

    def _scan(self, n: int, block: int, histogram: Array, worker: Any) -> None:
        """Search the feature with the highest bound, and so on, until the best split is above all other bounds."""
        tree, slope = self.tree, self._slope(n)
        features = self.builder.features(block, self.sampler.of_node(n), worker.features)
        bounds = worker.bounds[: len(features)]
        for i in range(len(features)):
            bounds[i] = self._bound(n, features[i], self._part(histogram, block, features[i]), slope, worker)
        worker.saved += len(features) * SLOTS / 2
        count, top = self._keep_contenders(n, features, bounds, worker)
        while count:
            worker.single.search(n, features[top])
            worker.saved -= 1.5 * tree.nodes[n].rows
            bounds[top] = 0
            count, top = self._keep_contenders(n, features[:count], bounds, worker)

    def _keep_contenders(self, n: int, features: Array, bounds: Floats, worker: Any) -> tuple[int, int]:
        """Move the features that could still win to the front. Returns how many, and the place of the likeliest."""
        bar = bar_for(self.tree.nodes[n], self.tree.splits[worker.scanner.thread, n])
        count, top, highest = 0, 0, 0.0
        for i in range(len(features)):
            bound = bounds[i]
            features[count] = features[i]
            bounds[count] = bound
            if bound > highest:
                top, highest = count, bound
            count += (bound >= bar) & (bound > 0)
        return count, top

    def _slope(self, n: int) -> float:
        """The slope of node n's parallelograms: its own G/H, but from 0 to the least g/h in the first plane."""
        tree = self.tree
        stats, slope = tree.layout.table(tree.stats), tree.totals[n, GRADIENT] / tree.totals[n, WEIGHT]
        if slope <= 0:
            return 0.0
        for thread in range(tree.team.size):
            for row in tree.rows(n, thread):
                g, h = stats[row, GRADIENT], stats[row, WEIGHT]
                if (g >= 0) & (g < slope * h):
                    slope = g / h
        return slope

    def _bound(self, n: int, feature: int, sums: Array, slope: float, worker: Any) -> float:
        """A score that none of the feature's thresholds exceeds.

        Take `slope`·h from each row's g. What is left has one sign in each plane, so within a coarse bin the sums
        (H_L, G_L) stay inside a parallelogram. The score is convex, and so is highest at one of its corners.
        """
        use_widest_vectors()
        node, sums = self.tree.nodes[n], self.tree.layout.table(sums)
        H, G, lam = self.tree.totals[n, WEIGHT], self.tree.totals[n, GRADIENT], node.lam
        least = max(1, int(min(node.min_weight, 2.0**62)))
        H_rest, G_rest = H, G
        for i in range(SLOTS):
            H_rest -= sums[i, WEIGHT]
            G_rest -= sums[i, GRADIENT]
        if H - H_rest < least:
            return 0.0
        default, H_through, G_through = self.coarse.default[feature], worker.prefix[0], worker.prefix[1]
        sums[default, WEIGHT], sums[default, GRADIENT] = H_rest, G_rest
        H_L = G_L = 0
        for i in range(BINS):
            H_L += sums[i, WEIGHT] + sums[PLANE + i, WEIGHT]
            G_L += sums[i, GRADIENT] + sums[PLANE + i, GRADIENT]
            H_through[i] = H_L
            G_through[i] = G_L
        sums[default, WEIGHT] = sums[default, GRADIENT] = 0

        highest, merged = 0, self.coarse.merged[feature]
        for side in range(1 + (H_L < H)):  # missing values, if there are any, are tried on both sides
            for i in range(BINS):
                H_end = H_through[i] + side * (H - H_L)
                G_end = float(G_through[i] + side * (G - G_L))
                mask = -np.int64(merged[i])  # a single bin has no threshold inside it
                h_up, h_down = sums[i, WEIGHT] & mask, sums[PLANE + i, WEIGHT] & mask
                up, down = float(sums[i, GRADIENT] & mask), float(sums[PLANE + i, GRADIENT] & mask)
                slack = ROUNDING * (abs(G_end) + abs(G) + up - down + slope * h_down)
                above = up - slope * h_up + slack
                below = down - slope * h_down - slack
                H_low = max(H_end - h_up - h_down, least)
                H_high = min(H_end, H - least)
                G_low = G_end - slope * (H_end - H_low)
                G_high = G_end - slope * (H_end - H_high)
                low = highest_score(G_low - above, G_low - below, H_low, G, H - H_low, lam)
                high = highest_score(G_high - above, G_high - below, H_high, G, H - H_high, lam)
                # Positive floats have the order of their bits, and a maximum of integers vectorises.
                bits: Any = max(np.float64(low).view(np.int64), np.float64(high).view(np.int64))
                highest = max(highest, bits & -np.int64(H_low <= H_high))
        return np.int64(highest).view(np.float64)
