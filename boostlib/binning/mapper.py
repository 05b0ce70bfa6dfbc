"""The bin mapper: which columns can be split, and the bins of each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from boostlib.arrays import Array, Floats
from boostlib.binning import tally
from boostlib.binning.distinct import Distinct, batches, distinct_values
from boostlib.binning.sketch import QuantileSummary, mark_cuts
from boostlib.runtime.compilation import kernel
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Threads, spans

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
        self.is_category = _is_among(self.columns, categorical)
        self.first_slot = np.concatenate([[0], (bins.sizes + 1).cumsum()], dtype=np.int64)
        self.default = bins.default.astype(np.int64)
        is_present = np.ones(self.first_slot[-1], bool)
        is_present[self.first_slot[1:] - 1] = False
        self.low, self.high = np.full((2, len(is_present)), np.nan)
        self.low[is_present], self.high[is_present] = bins.low, bins.high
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

        def limits(chosen: Array) -> Array:
            return np.where(_is_among(chosen, categorical), n, max_bin or n)

        def by_counting(chosen: slice) -> tuple[Array, Bins]:
            few, values = tally.tally(X, columns[chosen], w)
            return few, _bins(few, values, limits(few), w is not None, is_sparse)

        def by_sorting(chosen: Array) -> Bins:
            most = limits(chosen)
            values = distinct_values(X, chosen, w, total, GROUPS * np.maximum(most, BYTE))
            return _bins(chosen, values, most, w is not None, is_sparse)

        parts: list[Bins] = []
        if not is_sparse and n >= tally.LONG and d:
            counted = threads.map(by_counting, spans(d, min(-(-d // threads.count), tally.MOST_COLUMNS)))
            columns = np.delete(columns, np.concatenate([few for few, _ in counted]))
            parts = [bins for _, bins in counted]
        if len(columns) or not parts:
            parts += threads.map(by_sorting, batches(X, columns if len(columns) else np.arange(1), threads))
        return cls(_joined(parts), categorical)

    @inline
    def missing_bin(self, feature: int) -> int:
        return self.first_slot[feature + 1] - self.first_slot[feature] - 1


def bin_limit(max_bin: Any, has_missing: Any) -> Any:
    """How many bins a column gets if it must be cut. Missing values take one of 256, so that a byte is enough."""
    return max_bin - (has_missing & (max_bin == BYTE))


def _is_among(columns: Array, chosen: Sequence[int]) -> Array:
    return np.isin(columns, chosen) if len(chosen) else np.zeros(len(columns), bool)


def _joined(parts: list[Bins]) -> Bins:
    """The bins of all the parts, in the order of their columns."""
    if len(parts) == 1:
        return parts[0]
    bins = Bins(*map(np.concatenate, zip(*parts, strict=True)))
    if (bins.columns[:-1] < bins.columns[1:]).all():
        return bins
    order, slots = bins.columns.argsort(), bins.columns.repeat(bins.sizes).argsort(kind="stable")
    columns, sizes, has_missing, default = (by_column[order] for by_column in bins[:4])
    return Bins(columns, sizes, has_missing, default, bins.low[slots], bins.high[slots])


def _bins(columns: Array, values: Distinct, limits: Array, is_weighted: bool, is_sparse: bool) -> Bins:
    """Cut the columns that have more values than their limits, and leave out those that have only one."""
    counts, has_missing = values.starts[1:] - values.starts[:-1], values.missing > 0
    masses = values.weight  # as `choose_cuts` rounds them, which leaves counts as they are
    if is_weighted:
        masses = masses.copy()
        for j in np.flatnonzero(counts > limits):
            own = slice(values.starts[j], values.starts[j + 1])
            masses[own] = QuantileSummary.exact(values.low[own], values.weight[own]).masses()
    varies = counts + has_missing > 1
    limits = np.where(counts > limits, bin_limit(limits, has_missing), limits)
    opens_bin = np.ones(len(masses) + 1, bool)
    _cut_columns(values.starts, masses, limits, opens_bin)

    edges = opens_bin.nonzero()[0]
    starts = edges.searchsorted(values.starts)
    sizes = starts[1:] - starts[:-1]
    kept = slice(None) if varies.all() else varies.repeat(sizes)
    low, high = values.low[edges[:-1][kept]], values.high[edges[1:][kept] - 1]
    sizes = sizes[varies]
    starts = sizes.cumsum() - sizes
    if is_sparse:
        default = np.minimum(np.add.reduceat(high < 0, starts), sizes - 1)
    else:
        weight = np.add.reduceat(values.weight, edges[:-1])[kept]
        default = _heaviest(weight, starts, sizes, values.missing[varies])
    return Bins(columns[varies], sizes, has_missing[varies], default, low, high)


@kernel
def _cut_columns(starts: Array, masses: Floats, limits: Array, opens_bin: Array) -> None:
    for j in range(len(limits)):
        start, stop = starts[j], starts[j + 1]
        if stop - start > limits[j]:
            mark_cuts(masses[start:stop], limits[j], opens_bin[start:stop])


def _heaviest(weight: Floats, starts: Array, sizes: Array, missing: Floats) -> Array:
    """Each column's bin of the greatest weight."""
    top = np.maximum.reduceat(weight, starts)
    places = (weight == top.repeat(sizes)).nonzero()[0]
    return np.where(missing > top, sizes, places[places.searchsorted(starts)] - starts)
