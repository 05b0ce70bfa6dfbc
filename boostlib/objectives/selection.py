"""Exact quantiles of the residuals in all leaves of a tree, by selection in place of sorting. Chapter 3.

`weighted_quantile` defines the result. A counting sort puts each leaf's residuals side by side, in the order of their
rows. Then one thread narrows each leaf down, so no sum depends on the number of threads.
"""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.averages import clipped_mean
from boostlib.formulas.splits import ROUNDING
from boostlib.runtime import loops
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import either, pack_below, use_widest_vectors, weigh_eight
from boostlib.runtime.methods import inline
from boostlib.runtime.pointers import address_of
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Team
from boostlib.runtime.views import aligned

LEAF_TYPE = np.dtype(np.uint16)  # of all but huge trees
NO_WEIGHTS, NO_COUNTS = np.empty(0), np.empty(0, np.uint32)  # compiled code has no None


class Selection(Struct):
    """Finds the quantile q of the residuals y − F. Empty weights stand for weights of 1."""

    team: Team
    y: Floats
    F: Floats
    w: Floats
    counts: Array
    leaf: Array
    q: float
    places: Array  # (threads, groups): where a thread writes its next row of each group
    r: Floats  # the residuals, by group
    weights: Floats  # in the same order
    kept_r: Floats  # those that may still be the quantile
    kept_weights: Floats
    found: Floats  # each leaf's result

    overwrites = True  # whether a leaf's residuals may be lost while its quantile is selected

    def __init__(self, y: Floats, team: Team | None = None, leaf_type: np.dtype = LEAF_TYPE) -> None:
        self.team, self.y = team or Team(1), np.ascontiguousarray(y, np.float64)
        self.r, self.kept_r = self._buffers()
        self.F = self.w = self.weights = self.kept_weights = self.found = NO_WEIGHTS
        self.counts, self.leaf, self.places = NO_COUNTS, np.empty(0, leaf_type), aligned(self.team.size, 0)

    def by_leaf(
        self, F: Floats, w: Floats | None, counts: Array | None, leaf: Array, size: int, q: float
    ) -> Floats:
        """The result in each of `size` nodes, or 0 in one without weight. Rows with a count of 0 are left out."""
        self._take(F, w, q)
        self.counts, self.leaf, self.found = NO_COUNTS if counts is None else counts, leaf, np.zeros(size)
        if self.places.shape[1] <= size:
            self.places = aligned(self.team.size, 16 * (size // 8 + 1))  # with room for larger trees
        self._run()
        return self.found

    def _take(self, F: Floats, w: Floats | None, q: float) -> None:
        self.F, self.q = np.ascontiguousarray(F), q
        self.w = NO_WEIGHTS if w is None else np.ascontiguousarray(w)
        if len(self.weights) != len(self.w):
            self.weights, self.kept_weights = (NO_WEIGHTS, NO_WEIGHTS) if w is None else self._buffers()

    def _buffers(self) -> tuple[Floats, Floats]:
        whole = np.empty(len(self.y))
        return whole, whole if self.overwrites else np.empty_like(whole)

    @kernel
    def _run(self) -> None:
        team, places, start = self.team, self.places, 0
        team.run(address_of(self._count), len(self.y))
        for group in range(len(self.found) + 1):
            for thread in range(team.size):
                places[thread, group], start = start, start + places[thread, group]
        team.run(address_of(self._place), len(self.y))
        team.run(address_of(self._fill_leaves), len(self.y))

    @inline
    def _block(self, thread: int) -> range:
        """A thread's rows. They are consecutive, so that each leaf's rows stay in order."""
        return self.team.share(thread, len(self.y))

    @inline
    def _group(self, i: int) -> int:
        """A row's leaf, or one group beyond the leaves if it has no weight."""
        is_in = (len(self.w) == 0 or self.w[i] > 0) & (len(self.counts) == 0 or self.counts[i] > 0)
        return either(is_in, self.leaf[i], len(self.found))

    def _count(self, thread: int) -> None:
        sizes = self.places[thread]
        loops.clear(sizes[: len(self.found) + 1])
        for i in self._block(thread):
            sizes[self._group(i)] += 1

    def _place(self, thread: int) -> None:
        places = self.places[thread]
        for i in self._block(thread):
            group = self._group(i)
            place = places[group]
            places[group] = place + 1
            self.r[place] = self.y[i] - self.F[i]
            if len(self.w):
                self.weights[place] = self.w[i]

    def _fill_leaves(self, thread: int) -> None:
        """Each thread takes the leaves whose middles lie in its share of the residuals."""
        ends, start = self.places[self.team.size - 1], 0
        for leaf in range(len(self.found)):
            stop = ends[leaf]
            if stop > start and (start + stop) * self.team.size // (2 * ends[len(self.found) - 1]) == thread:
                weights = self.weights[start:stop] if len(self.w) else self.weights
                self.found[leaf] = self._leaf(self.r[start:stop], weights, start)
            start = stop

    def _leaf(self, r: Floats, w: Floats, start: int) -> float:
        return self.quantile(r, w, start) + 0.0  # 0 and −0 are one value

    def quantile(self, r: Floats, w: Floats, start: int) -> float:
        """Weigh the values on each side of a pivot, keep the side that holds the quantile, and repeat."""
        total = self._weigh(r, w, np.inf)[1]
        wanted, floor, ceiling = self.q * total * (1 - ROUNDING), 0.0, total
        while True:
            pivot = self._pivot(r, (wanted - floor) / (ceiling - floor))
            below, up_to = self._weigh(r, w, pivot)
            if floor + below >= wanted:
                side, ceiling = 1.0, floor + below
            elif floor + up_to < wanted:
                side, floor = -1.0, floor + up_to
            else:
                return pivot
            r, w = self._keep(r, w, side, pivot, start)
            if len(r) == 0:  # only rounding or a NaN can do that
                return pivot

    @inline
    def _pivot(self, r: Floats, fraction: float) -> float:
        """The least, middle or greatest of three values, as the quantile lies that `fraction` of the way up.

        Their places are scrambled, so that no order of the rows is slow.
        """
        n = len(r)
        bits = n * 0x2545F4914F6CDD1D
        a, b, c = (
            r[(bits & 0xFFFFF) * n >> 20],
            r[(bits >> 20 & 0xFFFFF) * n >> 20],
            r[(bits >> 40 & 0xFFFFF) * n >> 20],
        )
        low, high = min(a, b), max(a, b)
        if fraction < 0.25:
            return min(low, c)
        return max(high, c) if fraction > 0.75 else max(low, min(high, c))

    def _weigh(self, r: Floats, w: Floats, pivot: float) -> tuple[float, float]:
        """The weights of the values below the pivot, and of those up to it."""
        use_widest_vectors()
        if len(w) == 0:  # integers may be added in any order, so this loop is vectorised
            fewer = more = 0
            for i in range(len(r)):
                fewer += r[i] < pivot
                more += r[i] <= pivot
            return float(fewer), float(more)
        whole, below, up_to = len(r) & ~7, 0.0, 0.0
        for i in range(0, whole, 8):
            parts = weigh_eight(w[i:], r[i:], pivot)
            below, up_to = below + parts[0], up_to + parts[1]
        for i in range(whole, len(r)):
            below += w[i] * (r[i] < pivot)
            up_to += w[i] * (r[i] <= pivot)
        return below, up_to

    def _keep(self, r: Floats, w: Floats, side: float, pivot: float, start: int) -> tuple[Floats, Floats]:
        """The values below the pivot, or for the side −1 above it, and their weights. They are kept from `start` on."""
        kept_r, kept_w = self.kept_r[start:], self.kept_weights[start:] if len(w) else w
        whole, count = len(r) & ~7, 0
        for i in range(0, whole, 8):
            if len(w):
                pack_below(w[i:], r[i:], side, pivot, kept_w[count:])
            count += pack_below(r[i:], r[i:], side, pivot, kept_r[count:])
        for i in range(whole, len(r)):
            if len(w):
                kept_w[count] = w[i]
            kept_r[count] = value = r[i]
            count += side * value < side * pivot
        return kept_r[:count], kept_w[:count]


class HuberSelection(Selection):
    """Huber's δ, and his leaves: one step from the median."""

    delta: float

    overwrites = False

    def size_at(self, F: Floats, w: Floats | None, q: float) -> float:
        """The quantile q of |y − F|. Where that is 0 it would hide the other rows, so it is taken among those."""
        self._take(F, w, q)
        return self._size()

    @kernel
    def _size(self) -> float:
        use_widest_vectors()
        for i in range(len(self.y)):
            self.r[i] = abs(self.y[i] - self.F[i])
        size = self.quantile(self.r, self.w, 0)
        if size > 0:
            return size
        r, w = self._keep(self.r, self.w, -1.0, 0.0, 0)
        return self.quantile(r, w, 0) if len(r) else 0.0

    def _leaf(self, r: Floats, w: Floats, start: int) -> float:
        median = self.quantile(r, w, start)
        return median + clipped_mean(r, w, median, self.delta)
