"""Searching a single feature, for the shortcuts that have ruled out most of the others."""

from boostlib.arrays import Array
from boostlib.binning.matrix import DenseMatrix
from boostlib.runtime import cells
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.trees.search.scan import Scanner

CHUNK = 4096  # rows that are listed at a time


class ColumnSearch(Struct):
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
        for share in range(tree.team.size):
            rows = tree.rows(n, share)
            for first in range(0, len(rows), CHUNK):
                count = 0
                for row in rows[
                    first : first + CHUNK
                ]:  # listing the entries first spares an unpredictable branch
                    listed[count] = row
                    count += column[row] != default
                for row in listed[:count]:
                    layout.add(histogram[column[row]], layout.read(stats[row]))
        self.scanner.scan_histogram(n, feature, histogram, False)
        cells.clear(histogram)
