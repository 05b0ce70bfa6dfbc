"""New bins for each tree, as `tree_method="approx"` wants them. Chapter 9."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.mapper import BinMapper, Bins, bin_limit
from boostlib.binning.matrix import BinnedMatrix, DenseMatrix, SparseMatrix, compact
from boostlib.binning.sketch import QuantileSummary, choose_cuts, sketch
from boostlib.runtime.compilation import kernel
from boostlib.runtime.threads import Threads

# Using the pool's threads sends the grower's team to sleep, so the work must be worth waking both.
SHARED_ROWS = 2**17


def merge_bins(matrix: BinnedMatrix, h: Floats, max_bin: int, threads: Threads) -> BinnedMatrix:
    """Coarsen a matrix that has a bin for each value, at cuts that divide the rows' weights h evenly."""
    fine, total = matrix.mapper, h.sum()
    sizes = np.diff(fine.first_slot) - 1
    opens_bin = np.ones(len(fine.low), bool)

    def cut(feature: int) -> None:
        rows, bins = matrix.column(feature)
        missing, default = sizes[feature], fine.default[feature]
        weights = h.take(rows)
        present = bins != missing if fine.has_missing[feature] else slice(None)
        summary = sketch(bins[present], weights[present], max_bin)
        if default != missing:
            rest = max(total - weights.sum(), 0.0)
            # As a float, because NumPy takes several times as long over the union of integers.
            summary = summary.merge(QuantileSummary.exact(np.array([float(default)]), np.array([rest])))
        own = opens_bin[fine.first_slot[feature] :][:missing]
        own[:] = False
        own[choose_cuts(summary, bin_limit(max_bin, fine.has_missing[feature])).astype(np.int64)] = True

    threads = threads if matrix.n >= SHARED_ROWS else Threads(1)
    threads.map(cut, np.flatnonzero((sizes > max_bin) & ~fine.is_category).tolist())
    if opens_bin.all():
        return matrix
    slots = np.cumsum(opens_bin) - 1
    merged = slots - np.repeat(slots[fine.first_slot[:-1]], sizes + 1)  # the new bin of each old slot
    return compact(_translated(matrix, _merged_mapper(fine, opens_bin, merged), merged, threads))


def _merged_mapper(fine: BinMapper, opens_bin: Array, merged: Array) -> BinMapper:
    present = ~np.isnan(fine.low)
    low = fine.low[opens_bin & present]
    high = fine.high[np.roll(opens_bin, -1) & present]
    sizes = merged[fine.first_slot[1:] - 1]
    default = merged[fine.first_slot[:-1] + fine.default]
    bins = Bins(fine.columns, sizes, fine.has_missing, default, low, high)
    return BinMapper(bins, fine.columns[fine.is_category].tolist())


def _translated(matrix: BinnedMatrix, mapper: BinMapper, merged: Array, threads: Threads) -> BinnedMatrix:
    first_slot = matrix.mapper.first_slot[:-1]
    if isinstance(matrix, DenseMatrix):
        merged, table = merged.astype(mapper.dtype), np.empty(matrix.table.shape, mapper.dtype)

        def translate(feature: int) -> int:
            _look_up(merged[first_slot[feature] :], matrix.table[feature], table[feature])
            return int(np.count_nonzero(table[feature] != int(mapper.default[feature])))

        return DenseMatrix(mapper, table, np.array(threads.map(translate, range(len(table)))))
    assert isinstance(matrix, SparseMatrix)
    features = np.repeat(np.arange(len(first_slot)), matrix.lengths)
    bins = merged[first_slot[features] + matrix.bins[: matrix.entries]]
    kept = np.flatnonzero(bins != mapper.default[features])
    starts = np.searchsorted(kept, matrix.starts)
    return SparseMatrix(mapper, matrix.n, starts, matrix.rows[kept], bins[kept].astype(np.uint32))


@kernel
def _look_up(merged: Array, bins: Array, new_bins: Array) -> None:
    for row in range(len(bins)):
        new_bins[row] = merged[bins[row]]
