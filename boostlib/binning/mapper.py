"""The bin mapper: which columns can be split, and the bins of each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from boostlib.arrays import Array, Floats
from boostlib.binning.distinct import Distinct, batches, distinct_values, read_batch
from boostlib.binning.sketch import QuantileSummary, choose_cuts
from boostlib.runtime.instructions import use_widest_vectors
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Threads

BYTE = 256
GROUPS = 64  # for each bin, in a column of very many values. Cuts fall between groups.


class Bins(NamedTuple):
    """The bins of some columns, one column after another."""

    columns: Array
    sizes: Array  # how many bins each column has for the values that are present
    has_missing: Array
    default: Array
    low: Floats
    high: Floats


class BinMapper(Struct):
    """The *features* are the columns that vary. All their bins are numbered in one run of *slots*.

    A feature's last bin holds its missing values.
    """

    columns: Array  # each feature's column of X
    first_slot: Array  # (features + 1,)
    default: Array  # each feature's commonest bin. Its rows need not be stored: its sums are what the others leave.
    low: Floats  # the least and the greatest training value in each slot
    high: Floats
    is_category: Array  # for each feature. Its values are codes, and each has a bin.

    def __init__(self, bins: Bins, categorical: Sequence[int] = ()) -> None:
        self.columns = bins.columns.astype(np.int64)
        self.is_category = np.isin(self.columns, categorical)
        self.first_slot = np.append(0, np.cumsum(bins.sizes + 1)).astype(np.int64)
        self.default = bins.default.astype(np.int64)
        self.low = np.insert(bins.low, np.cumsum(bins.sizes), np.nan)
        self.high = np.insert(bins.high, np.cumsum(bins.sizes), np.nan)
        self.has_missing = bins.has_missing
        self.most_bins = int(bins.sizes.max(initial=0)) + 1
        self.most_codes = int(self.high[self.first_slot[1:][self.is_category] - 2].max(initial=-1)) + 1
        self.dtype = np.min_scalar_type((bins.sizes - 1 + bins.has_missing).max(initial=0))

    @classmethod
    def fit(
        cls,
        X: Array | scipy.sparse.csc_array,
        w: Floats | None,
        max_bin: int | None,
        threads: Threads,
        categorical: Sequence[int] = (),
    ) -> "BinMapper":
        """Give each column at most `max_bin` bins of about equal weight, or with None a bin for each value."""
        n, d = X.shape
        is_sparse = not isinstance(X, np.ndarray)
        columns = np.flatnonzero(np.diff(X.indptr)) if is_sparse else np.arange(d)  # type: ignore[union-attr]
        total = float(n if w is None else w.sum())

        def fit_batch(chosen: Array) -> Bins:
            limits = np.where(np.isin(chosen, categorical), n, max_bin or n)
            values = distinct_values(read_batch(X, chosen, w), n, total, GROUPS * np.maximum(limits, BYTE))
            return _bins(chosen, values, limits, is_sparse)

        parts = threads.map(
            fit_batch, list(batches(X, columns if len(columns) else np.arange(1), threads.count))
        )
        return cls(Bins(*map(np.concatenate, zip(*parts, strict=True))), categorical)

    @inline
    def missing_bin(self, feature: int) -> int:
        return self.first_slot[feature + 1] - self.first_slot[feature] - 1

    def find_bins(self, feature: int, values: Floats, bins: Array) -> None:
        """Write each value's bin into `bins`: the first whose greatest value is not below it.

        The binary searches advance side by side, so that none has to wait for its own last comparison.
        """
        use_widest_vectors()
        high, missing = self.high[self.first_slot[feature] :], self.missing_bin(feature)
        for i in range(len(values)):
            bins[i] = 0
        size = missing
        while size > 1:
            half = size >> 1
            for i in range(len(values)):
                bins[i] += half * (high[bins[i] + half - 1] < values[i])
            size -= half
        for i in range(len(values)):
            bins[i] = missing if np.isnan(values[i]) else bins[i]


def bin_limit(max_bin: int, has_missing: bool) -> int:
    """How many bins a column gets if it must be cut. Missing values take one of 256, so that a byte is enough."""
    return max_bin - 1 if has_missing and max_bin == BYTE else max_bin


def _bins(columns: Array, values: Distinct, limits: Array, is_sparse: bool) -> Bins:
    """Cut the columns that have more values than their limits, and leave out those that have only one."""
    counts, has_missing = np.diff(values.starts), values.missing > 0
    varies = counts + has_missing > 1
    opens_bin = np.repeat(varies & (counts <= limits), counts)
    for j in np.flatnonzero(counts > limits):
        own = slice(values.starts[j], values.starts[j + 1])
        summary = QuantileSummary.exact(values.low[own], values.weight[own])
        cuts = choose_cuts(summary, bin_limit(limits[j], has_missing[j]))
        opens_bin[own][np.searchsorted(summary.values, cuts)] = True

    kept = np.repeat(varies, counts)
    firsts = np.flatnonzero(opens_bin[kept])
    low = values.low[kept][firsts]
    high = np.maximum.reduceat(values.high[kept], firsts)
    starts = np.searchsorted(firsts, np.cumsum(counts[varies]) - counts[varies])
    sizes = np.diff(starts, append=len(firsts))
    if is_sparse:
        default = np.minimum(np.add.reduceat(high < 0, starts), sizes - 1)
    else:
        default = _heaviest(
            np.add.reduceat(values.weight[kept], firsts), starts, sizes, values.missing[varies]
        )
    return Bins(columns[varies], sizes, has_missing[varies], default, low, high)


def _heaviest(weight: Floats, starts: Array, sizes: Array, missing: Floats) -> Array:
    """Each column's bin of the greatest weight."""
    top = np.maximum.reduceat(weight, starts)
    places = np.flatnonzero(weight == np.repeat(top, sizes))
    return np.where(missing > top, sizes, places[np.searchsorted(places, starts)] - starts)
