"""The sorted search: one pass along a presorted column serves every node of a batch. Chapter 9."""

import numpy as np

from boostlib.arrays import Array
from boostlib.binning.mapper import BinMapper
from boostlib.binning.matrix import BinnedMatrix
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import take_next
from boostlib.runtime.loops import has_bit
from boostlib.runtime.pointers import address_of
from boostlib.runtime.structs import Struct, Structs
from boostlib.runtime.threads import Threads
from boostlib.runtime.views import aligned
from boostlib.trees.features import FeatureSampler
from boostlib.trees.layouts import WEIGHT
from boostlib.trees.nodes import GrowingTree
from boostlib.trees.search.scan import Scanner, scanner_for

TASK_ENTRIES = 2**13


class SortedColumns(Struct):
    """Feature f has the entries from starts[f] to starts[f + 1], in the order of their bins."""

    mapper: BinMapper
    starts: Array
    rows: Array
    bins: Array
    edges: Array  # cut the features into tasks of about equal length

    def __init__(self, matrix: BinnedMatrix, threads: Threads) -> None:
        self.mapper = matrix.mapper
        self.starts = np.append(0, np.cumsum(matrix.lengths))
        self.rows, self.bins = np.empty((2, matrix.entries), np.uint32)
        cuts = np.searchsorted(self.starts, np.arange(0, matrix.entries, TASK_ENTRIES))
        self.edges = np.union1d(cuts, [0, len(matrix.lengths)])

        def sort(tasks: Array) -> None:
            rows, bins = np.empty((2, matrix.n + 1), np.uint32)
            self._sort(matrix, tasks, rows, bins, np.empty(matrix.mapper.most_bins + 1, np.int64))

        threads.map(sort, np.array_split(np.arange(len(self.edges) - 1), 1 + matrix.entries // 2**19))

    @kernel
    def _sort(self, matrix: BinnedMatrix, tasks: Array, rows: Array, bins: Array, cursors: Array) -> None:
        """Sort by counting."""
        for task in tasks:
            for feature in range(self.edges[task], self.edges[task + 1]):
                length, size = matrix.lengths[feature], self.mapper.missing_bin(feature) + 1
                matrix.list_entries(feature, rows, bins)
                cursors[0] = self.starts[feature]
                for bin_ in range(size):
                    cursors[bin_ + 1] = 0
                for e in range(length):
                    cursors[bins[e] + 1] += 1
                for bin_ in range(size):
                    cursors[bin_ + 1] += cursors[bin_]
                for e in range(length):
                    self.rows[cursors[bins[e]]] = rows[e]
                    self.bins[cursors[bins[e]]] = bins[e]
                    cursors[bins[e]] += 1


class NodeBuckets(Struct):
    """One thread's buffers. A column's entries are distributed to their nodes, which keeps them sorted."""

    scanner: Scanner
    rows: Array
    bins: Array
    cursors: Array  # each node's next free place
    met: Array  # the nodes that the column has met

    def __init__(self, scanner: Scanner) -> None:
        tree = scanner.tree
        self.scanner = scanner
        self.rows, self.bins = aligned(2, len(tree.order), dtype=np.uint32)
        self.cursors = aligned(len(tree.nodes), dtype=np.uint32)
        self.met = aligned(len(tree.nodes) + 1)


class SortedSearch(Struct):
    tree: GrowingTree
    sampler: FeatureSampler
    columns: SortedColumns
    all_buckets: Structs
    node_of_row: Array  # the last open node that it was in
    starts: Array  # each node's first place in the buckets
    heaviest: Array  # each thread's heaviest row in the batch, as a fraction of a child's least weight
    shortest: float  # a column with fewer entries cannot fill a child
    cursor: Array  # the next task

    def __init__(self, sampler: FeatureSampler, columns: SortedColumns) -> None:
        tree = self.tree = sampler.tree
        self.sampler = sampler
        self.columns = columns
        scanners = [scanner_for(tree, columns.mapper, thread) for thread in range(tree.team.size)]
        self.all_buckets = Structs([NodeBuckets(scanner) for scanner in scanners])
        self.node_of_row = aligned(len(tree.order), dtype=np.int32)
        self.starts = aligned(len(tree.nodes), dtype=np.uint32)
        self.heaviest = aligned(tree.team.size, dtype=np.float64)
        self.cursor = aligned(1)

    def find(self, first: int) -> None:
        """Search the open nodes of the batch."""
        tree, rows = self.tree, 0
        for n in tree.batch():
            self.starts[n] = rows
            rows += tree.nodes[n].rows if tree.nodes[n].open else 0
        tree.team.run(address_of(self._label_rows), rows)
        self.shortest = np.inf
        for heaviest in self.heaviest:
            self.shortest = min(self.shortest, 1 / heaviest - 1e-6)
        self.cursor[0] = 0
        tree.team.run(address_of(self._do_tasks), 3 * len(self.columns.rows))

    def _label_rows(self, thread: int) -> None:
        """Write `node_of_row` and `heaviest` for the thread's rows."""
        tree, heaviest = self.tree, 0.0
        if tree.first == 0:
            for row in tree.rows(0, tree.team.size + thread):
                self.node_of_row[row] = -1
        for n in tree.batch():
            node, top = tree.nodes[n], 0
            if node.open or (self.sampler.allows_all and not node.final):
                for row in tree.rows(n, thread):
                    self.node_of_row[row] = n if node.open else -1
                    top = max(top, tree.stats[row, WEIGHT])
                heaviest = max(heaviest, top / node.min_weight)
        self.heaviest[thread] = heaviest

    def _do_tasks(self, thread: int) -> None:
        columns, buckets, wanted = self.columns, self.all_buckets[thread], self.sampler.of_batch()
        shortest = self.shortest
        for n in self.tree.batch():
            buckets.cursors[n] = self.starts[n]
        task = take_next(self.cursor, 0)
        while task < len(columns.edges) - 1:
            for feature in range(columns.edges[task], columns.edges[task + 1]):
                entries = columns.starts[feature + 1] - columns.starts[feature]
                if entries >= shortest and has_bit(wanted, feature):
                    self._search_column(feature, buckets)
            task = take_next(self.cursor, 0)

    def _search_column(self, feature: int, buckets: NodeBuckets) -> None:
        columns, cursors, starts, first, met = self.columns, buckets.cursors, self.starts, self.tree.first, 0
        for e in range(columns.starts[feature], columns.starts[feature + 1]):
            row = columns.rows[e]
            n = self.node_of_row[row]
            if n >= first:
                at = cursors[n]
                buckets.rows[at] = row
                buckets.bins[at] = columns.bins[e]
                cursors[n] = at + 1
                buckets.met[met] = n
                met += at == starts[n]
        for n in buckets.met[:met]:
            if self.sampler.allows(n, feature):
                rows, bins = buckets.rows[starts[n] : cursors[n]], buckets.bins[starts[n] : cursors[n]]
                buckets.scanner.scan_entries(n, feature, self.tree.stats, rows, bins, 0)
            cursors[n] = starts[n]
