"""Planning a histogram search: which nodes are built, which are subtracted, and which histograms are kept."""

from typing import Any

import numpy as np

from boostlib.arrays import Array
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.trees.nodes import GrowingTree
from boostlib.trees.search.builders import Builder

# Limits on the additions that a node's rows make to the average slot.
FEW = 0.05  # times the lanes. Below it, the node marks the slots that it touches, and visits no others.
KEPT = 1.0  # above it, subtracting a histogram is quicker than building it
PARALLEL = 8.0  # times the threads. Above it, each thread adds up its own rows, into a partial histogram.

POOL_BYTES = 2**26  # or four for each cell that is added up, if that is more
PARTIAL_BYTES = 2**20  # for each thread
ON_CLUSTER = 2**28, 2**25  # both limits on a cluster, where the partial histograms are one message

JOB = np.dtype(
    [
        ("node", "i8"),  # whose histogram is built
        ("sibling", "i8"),  # whose histogram is then found by subtraction, or −1
        ("partial", "i8"),  # where the threads add up their rows, or −1
        ("keep", "?"),
        ("is_small", "?"),
    ],
    align=True,
)


class HistogramPool(Struct):
    """Histograms that are kept, so that a child's can be subtracted from its parent's."""

    tree: GrowingTree
    histograms: Array  # (places, slots, lanes). Memory that is never used costs nothing.
    places: Array  # each node's place, or −1
    free: Array  # a stack of places
    free_count: int
    first: int  # of the last batch
    size: int

    def __init__(self, tree: GrowingTree, slots: int, capacity: int) -> None:
        self.tree = tree
        self.histograms = aligned(capacity, slots, tree.layout.lanes)
        self.places = aligned(len(tree.nodes))
        self.free = aligned(capacity)

    def follow_tree(self) -> None:
        """Take note of a new batch, and let go of the histograms of nodes that found no split."""
        tree = self.tree
        if tree.first == 0:
            self.first = self.size = 0
            self.free_count = len(self.free)
            for i in range(len(self.free)):
                self.free[i] = len(self.free) - 1 - i
        for n in range(self.size, tree.size):
            self.places[n] = -1
        for n in range(self.first, tree.first):
            node = tree.nodes[n]
            if node.feature < 0 or 0 <= node.left < tree.first:
                self.release(n)
        self.first, self.size = tree.first, tree.size

    @inline
    def holds(self, n: int) -> bool:
        return self.places[n] >= 0

    @inline
    def histogram(self, n: int) -> Array:
        return self.histograms[self.places[n]]

    def acquire(self, n: int) -> bool:
        """Give the node a place, if one is free."""
        if self.free_count == 0:
            return False
        self.free_count -= 1
        self.places[n] = self.free[self.free_count]
        return True

    def release(self, n: int) -> None:
        if self.holds(n):
            self.free[self.free_count] = self.places[n]
            self.free_count += 1
            self.places[n] = -1

    def hand_down(self, parent: int, child: int) -> None:
        self.places[child] = self.places[parent]
        self.places[parent] = -1


class Jobs(Struct):
    """A batch's jobs are done in *waves*: as many at a time as there is room for partial histograms."""

    tree: GrowingTree
    pool: HistogramPool
    few_rows: float
    kept_rows: float
    parallel_rows: float
    room: int  # for partial histograms
    all: Array
    count: int
    start: int  # of the wave
    stop: int
    partials: int  # in the wave
    rows: float  # in the wave, counting a subtraction as the rows that it is worth

    def __init__(self, tree: GrowingTree, builder: Builder, subtracts: bool, is_distributed: bool) -> None:
        slots, threads = max(builder.first_slot[-1], 1), tree.team.size
        rows_to_fill = slots / max(builder.per_row, 1e-9)
        self.few_rows = FEW * tree.layout.lanes * rows_to_fill
        self.kept_rows = KEPT * rows_to_fill if subtracts else np.inf
        self.parallel_rows = PARALLEL * threads * rows_to_fill if threads > 1 else np.inf
        pool_bytes = max(POOL_BYTES, int(4 * builder.per_row * len(tree.order)))
        partial_bytes = PARTIAL_BYTES
        if is_distributed:  # all machines must plan alike, and what is subtracted need not be sent
            self.few_rows = self.kept_rows = self.parallel_rows = 0
            pool_bytes, partial_bytes = ON_CLUSTER

        size = 8 * tree.layout.lanes * slots
        self.tree = tree
        self.pool = HistogramPool(tree, slots, self._room(tree, self.kept_rows, pool_bytes // size))
        self.room = self._room(tree, self.parallel_rows, partial_bytes // size)
        self.all = aligned(len(tree.nodes), dtype=JOB)

    @staticmethod
    def _room(tree: GrowingTree, rows: float, affordable: int) -> int:
        """How many histograms to allocate: one for each leaf that can have `rows` rows, up to `affordable`."""
        return int(min(len(tree.nodes) // 2, len(tree.order) / rows if rows else np.inf, affordable)) + 1

    def plan(self) -> None:
        """List the batch's jobs: build the smaller child and subtract for its sibling, or else build both."""
        tree, pool, nodes = self.tree, self.pool, self.tree.nodes
        pool.follow_tree()
        self.count = self.stop = 0
        if tree.first == 0:
            self._add(0, -1)
            return
        for left in range(tree.first, tree.size, 2):
            small = left + (nodes[left + 1].rows < nodes[left].rows)
            large, parent = 2 * left + 1 - small, nodes[left].parent
            same_scale = not (nodes[small].requantised or nodes[large].requantised)
            if (
                pool.holds(parent)
                and same_scale
                and nodes[large].open
                and nodes[large].rows >= self.kept_rows
            ):
                pool.hand_down(parent, large)
                self._add(small, large)
            else:
                pool.release(parent)
                for n in (large, small):
                    if nodes[n].open:
                        self._add(n, -1)

    def _add(self, n: int, sibling: int) -> None:
        node, job = self.tree.nodes[n], self.all[self.count]
        is_worth_keeping = node.open and node.depth + 1 < self.tree.max_depth and node.rows > self.kept_rows
        job.node = n
        job.sibling = sibling
        job.keep = is_worth_keeping and not self.pool.holds(n) and self.pool.acquire(n)
        job.is_small = node.rows < min(self.few_rows, self.parallel_rows) and not job.keep
        self.count += 1

    def next_wave(self) -> bool:
        """Move on to the next wave, and return whether it has any jobs."""
        self.start = self.stop
        self.partials = 0
        self.rows = 0
        while self.stop < self.count and self.partials < self.room:
            job = self.all[self.stop]
            size = self.tree.nodes[job.node].rows
            job.partial = self.partials if size >= self.parallel_rows else -1
            self.partials += job.partial >= 0
            self.rows += size + (self.kept_rows if job.sibling >= 0 else 0)
            self.stop += 1
        return self.start < self.stop

    @inline
    def wave(self) -> Any:
        return self.all[self.start : self.stop]
