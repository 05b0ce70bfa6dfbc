"""New bins for each tree, as `tree_method="approx"` wants them. Chapter 9."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.mapper import BinMapper, Bins, bin_limit
from boostlib.binning.matrix import BinnedMatrix, DenseMatrix, SparseMatrix, compact
from boostlib.binning.sketch import QuantileSummary, choose_cuts, sketch
from boostlib.runtime.threads import Threads


def merge_bins(matrix: BinnedMatrix, h: Floats, max_bin: int, threads: Threads) -> BinnedMatrix:
    """Coarsen a matrix that has a bin for each value, at cuts that divide the rows' weights h evenly."""
    fine, total = matrix.mapper, h.sum()
    sizes = np.diff(fine.first_slot) - 1
    opens_bin = np.ones(len(fine.low), bool)

    def cut(feature: int) -> None:
        rows, bins = matrix.column(feature)
        missing, default = sizes[feature], fine.default[feature]
        present = bins != missing
        summary = sketch(bins[present], h[rows[present]], max_bin)
        if default != missing:
            rest = max(total - h[rows].sum(), 0.0)
            summary = summary.merge(QuantileSummary.of(np.array([default]), np.array([rest])))
        own = opens_bin[fine.first_slot[feature] :][:missing]
        own[:] = False
        own[choose_cuts(summary, bin_limit(max_bin, fine.has_missing[feature])).astype(np.int64)] = True

    threads.map(cut, np.flatnonzero((sizes > max_bin) & ~fine.is_category).tolist(), matrix.n)
    if opens_bin.all():
        return matrix
    slots = np.cumsum(opens_bin) - 1
    merged = slots - np.repeat(slots[fine.first_slot[:-1]], sizes + 1)  # the new bin of each old slot
    return compact(_translated(matrix, _merged_mapper(fine, opens_bin, merged), merged))


def _merged_mapper(fine: BinMapper, opens_bin: Array, merged: Array) -> BinMapper:
    present = ~np.isnan(fine.low)
    low = fine.low[opens_bin & present]
    high = fine.high[np.roll(opens_bin, -1) & present]
    sizes = merged[fine.first_slot[1:] - 1]
    default = merged[fine.first_slot[:-1] + fine.default]
    bins = Bins(fine.columns, sizes, fine.has_missing, default, low, high)
    return BinMapper(bins, fine.columns[fine.is_category].tolist())


def _translated(matrix: BinnedMatrix, mapper: BinMapper, merged: Array) -> BinnedMatrix:
    first_slot = matrix.mapper.first_slot[:-1]
    if isinstance(matrix, DenseMatrix):
        merged = merged.astype(mapper.dtype)
        table = [merged[first:][bins] for first, bins in zip(first_slot, matrix.table, strict=True)]
        return DenseMatrix(mapper, np.array(table))
    assert isinstance(matrix, SparseMatrix)
    features = np.repeat(np.arange(len(first_slot)), matrix.lengths)
    bins = merged[first_slot[features] + matrix.bins[: matrix.entries]]
    kept = np.flatnonzero(bins != mapper.default[features])
    starts = np.searchsorted(kept, matrix.starts)
    return SparseMatrix(mapper, matrix.n, starts, matrix.rows[kept], bins[kept].astype(np.uint32))
