"""The binned matrix: every row's bin for every feature, stored by feature. The grower never sees X itself."""

from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np
import scipy.sparse

from boostlib.arrays import Array, Floats, Matrix
from boostlib.binning.distinct import TILE
from boostlib.binning.guide import Guide
from boostlib.binning.mapper import BinMapper
from boostlib.runtime.compilation import kernel
from boostlib.runtime.loops import count_below
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Threads, spans

ENTRY_BYTES = 8
ZONES = 1024  # of a guide to one feature's bins


class BinnedMatrix(Struct):
    """The bins of n rows. An *entry* is a cell outside its feature's default bin."""

    mapper: BinMapper
    n: int
    lengths: Array  # each feature's number of entries

    @cached_property
    def entries(self) -> int:
        return int(self.lengths.sum())

    def bins_of(self, feature: int, rows: Array, bins: Array) -> None:
        """Write into `bins` the bins of `rows`, which come in rising order."""
        raise NotImplementedError

    def list_entries(self, feature: int, rows: Array, bins: Array) -> None:
        """Write a feature's entries into `rows` and `bins`, in the order of the rows. Both need room for one more."""
        raise NotImplementedError

    def column(self, feature: int) -> tuple[Array, Array]:
        """A feature's entries: their rows and their bins."""
        rows, bins = np.empty((2, self.lengths[feature] + 1), np.uint32)
        self._list_entries(feature, rows, bins)
        return rows[:-1], bins[:-1]

    @kernel
    def _list_entries(self, feature: int, rows: Array, bins: Array) -> None:
        self.list_entries(feature, rows, bins)


class DenseMatrix(BinnedMatrix):
    table: Array  # (features, n), usually of bytes

    def __init__(self, mapper: BinMapper, table: Array, lengths: Array) -> None:
        self.mapper = mapper
        self.table = table
        self.n = table.shape[1]
        self.lengths = lengths

    @inline
    def bins_of(self, feature: int, rows: Array, bins: Array) -> None:
        column = self.table[feature]
        for i in range(len(rows)):
            bins[i] = column[rows[i]]

    def list_entries(self, feature: int, rows: Array, bins: Array) -> None:
        column, default, count = self.table[feature], self.mapper.default[feature], np.uint64(0)
        for row in range(len(column)):
            rows[count] = row  # writing every cell spares a branch that cannot be predicted
            bins[count] = column[row]
            count += np.uint64(column[row] != default)


class SparseMatrix(BinnedMatrix):
    """Feature f has the entries from starts[f] to starts[f + 1]."""

    starts: Array
    rows: Array
    bins: Array

    def __init__(self, mapper: BinMapper, n: int, starts: Array, rows: Array, bins: Array) -> None:
        self.mapper = mapper
        self.n = n
        self.starts = starts
        self.rows = rows
        self.bins = bins
        self.lengths = np.diff(starts)

    def bins_of(self, feature: int, rows: Array, bins: Array) -> None:
        at, stop, default = self.starts[feature], self.starts[feature + 1], self.mapper.default[feature]
        if not len(rows):
            return
        at = count_below(self.rows, at, stop, rows[0])
        stop = count_below(self.rows, at, stop, rows[len(rows) - 1] + 1)
        # Look up each item of the shorter list in the longer one.
        if len(rows) <= stop - at:
            for i in range(len(rows)):
                e = count_below(self.rows, at, stop - 1, rows[i])
                bins[i] = self.bins[e] if self.rows[e] == rows[i] else default
            return
        for i in range(len(rows)):
            bins[i] = default
        for e in range(at, stop):
            i = count_below(rows, 0, len(rows) - 1, self.rows[e])
            bins[i] = self.bins[e] if rows[i] == self.rows[e] else bins[i]

    def list_entries(self, feature: int, rows: Array, bins: Array) -> None:
        start = self.starts[feature]
        for i in range(self.lengths[feature]):
            rows[i] = self.rows[start + i]
            bins[i] = self.bins[start + i]

    @kernel
    def fill(self, table: Array) -> None:
        for feature in range(len(table)):
            for row in range(self.n):
                table[feature, row] = self.mapper.default[feature]
            for e in range(self.starts[feature], self.starts[feature + 1]):
                table[feature, self.rows[e]] = self.bins[e]


def bin_matrix(
    X: Matrix, w: Floats | None, max_bin: int | None, threads: Threads, categorical: Sequence[int] = ()
) -> BinnedMatrix:
    """Choose X's bins, and store it in the smaller of the two forms."""
    if isinstance(X, np.ndarray):
        return compact(bin_dense(X, BinMapper.fit(X, w, max_bin, threads, categorical), threads))
    columns = scipy.sparse.csc_array(X)
    return compact(bin_sparse(columns, BinMapper.fit(columns, w, max_bin, threads, categorical)))


def compact(matrix: BinnedMatrix) -> BinnedMatrix:
    """Return the matrix as a table if that takes less memory, and otherwise as lists of entries."""
    mapper, d = matrix.mapper, len(matrix.lengths)
    is_dense = d * matrix.n <= ENTRY_BYTES * matrix.entries
    if is_dense and isinstance(matrix, SparseMatrix):
        table = np.empty((d, matrix.n), mapper.dtype)
        matrix.fill(table)
        return DenseMatrix(mapper, table, matrix.lengths)
    if not is_dense and isinstance(matrix, DenseMatrix):
        rows, bins = map(np.concatenate, zip(*map(matrix.column, range(d)), strict=True))
        return SparseMatrix(mapper, matrix.n, np.append(0, np.cumsum(matrix.lengths)), rows, bins)
    return matrix


def bin_dense(X: Array, mapper: BinMapper, threads: Threads) -> DenseMatrix:
    d = len(mapper.columns)
    table = np.empty((d, len(X)), mapper.dtype)
    guide = Guide(mapper.high, d, min(ZONES, 1 + len(X) // 32))
    _learn_features(guide, mapper)

    def bin_rows(rows: slice) -> Array:
        lengths = np.zeros(d, np.int64)
        _Tile(mapper, guide).bin_rows(X, rows.start, rows.stop, table, lengths)
        return lengths

    cells = min(max(X.size // 8, 2**16), 2**20)
    parts = threads.map(bin_rows, spans(len(X), max(TILE, cells // X.shape[1])), X.size)
    return DenseMatrix(mapper, table, reduce(np.add, parts))


def bin_sparse(X: scipy.sparse.csc_array, mapper: BinMapper) -> SparseMatrix:
    starts = np.zeros(len(mapper.columns) + 1, np.int64)
    rows, bins = np.empty((2, X.nnz + 1), np.uint32)
    _Tile(mapper, Guide(mapper.high, 1, ZONES)).bin_stored(X.indptr, X.indices, X.data, starts, rows, bins)
    return SparseMatrix(mapper, X.shape[0], starts, rows, bins)


@kernel
def _learn_features(guide: Guide, mapper: BinMapper) -> None:
    for feature in range(len(mapper.columns)):
        guide.learn(feature, mapper.first_slot[feature], mapper.first_slot[feature + 1] - 2)


class _Tile(Struct):
    """Bins a few values of one column at a time. A value's bin is the first whose greatest value is not below it."""

    mapper: BinMapper
    guide: Guide
    values: Floats
    bins: Array

    def __init__(self, mapper: BinMapper, guide: Guide) -> None:
        self.mapper = mapper
        self.guide = guide
        self.values = np.empty(TILE)
        self.bins = np.empty(TILE, np.int64)

    @kernel
    def bin_rows(self, X: Array, start: int, stop: int, table: Array, lengths: Array) -> None:
        """Fill these rows of the table, and add their entries to `lengths`."""
        for first in range(start, stop, TILE):
            count = min(TILE, stop - first)
            for feature in range(len(table)):
                column = np.uint64(self.mapper.columns[feature])
                for i in range(count):
                    self.values[i] = X[np.uint64(first + i), column]
                lengths[feature] += self._find_bins(feature, feature, count)
                for i in range(count):
                    table[feature, np.uint64(first + i)] = self.bins[i]

    @kernel
    def bin_stored(
        self, indptr: Array, indices: Array, data: Array, starts: Array, rows: Array, bins: Array
    ) -> None:
        mapper, kept = self.mapper, 0
        for feature in range(len(mapper.columns)):
            self.guide.learn(0, mapper.first_slot[feature], mapper.first_slot[feature + 1] - 2)
            stop = indptr[mapper.columns[feature] + 1]
            for first in range(indptr[mapper.columns[feature]], stop, TILE):
                count = min(TILE, stop - first)
                for i in range(count):
                    self.values[i] = data[first + i]
                self._find_bins(feature, 0, count)
                for i in range(count):
                    rows[kept] = indices[first + i]
                    bins[kept] = self.bins[i]
                    kept += self.bins[i] != mapper.default[feature]
            starts[feature + 1] = kept

    def _find_bins(self, feature: int, k: int, count: int) -> int:
        """Bin the first `count` values by the guide's list k, and return how many are entries."""
        self.guide.find(k, self.values[:count], self.bins)
        first, missing = self.mapper.first_slot[feature], self.mapper.first_slot[feature + 1] - 1
        default, entries = self.mapper.default[feature], 0
        for i in range(count):
            self.bins[i] = (missing if np.isnan(self.values[i]) else self.bins[i]) - first
            entries += self.bins[i] != default
        return entries
