"""Each column's distinct values and their weights. Columns come in batches, because there may be millions."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from boostlib.arrays import Array, Floats
from boostlib.binning.guide import Guide
from boostlib.runtime.compilation import kernel
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Threads

BATCH_CELLS = 2**20
FEWEST_CELLS = 2**15  # that are worth a batch of their own
CANCELLED = 2.0**-20  # of the total weight. A smaller difference from it may be mostly rounding.
TILE = 256  # rows that stay in the cache while their cells are taken column by column


class Batch(NamedTuple):
    """Column j is values[starts[j]:starts[j + 1]]. One zero stands for all that a sparse column leaves out."""

    starts: Array
    values: Array
    weights: Floats | None  # of the values. Columns that hold every row share the rows' weights.


class Distinct(NamedTuple):
    """Column j's values are in the groups from starts[j] to starts[j + 1], in rising order.

    A group is one value, unless the column has a great many. Then neighbours of little weight share a group.
    """

    starts: Array
    low: Floats
    high: Floats
    weight: Floats
    missing: Floats  # each column's weight of missing values


def batches(X: Array | scipy.sparse.csc_array, columns: Array, threads: Threads) -> list[Array]:
    """Cut `columns` into runs that are small enough to copy, and that the threads can share evenly."""
    stored = np.full(len(columns), len(X)) if isinstance(X, np.ndarray) else np.diff(X.indptr)[columns]
    if (cells := int(stored.sum())) < 2 * FEWEST_CELLS:
        return [columns]
    at_once = threads.count * BATCH_CELLS
    # Each batch reads through all of a dense X, so use the memory that the bins will take.
    if isinstance(X, np.ndarray):
        at_once = min(max(at_once, X.size // X.itemsize), 2 * at_once)
    count = min(threads.count * -(-cells // at_once), cells // FEWEST_CELLS)
    return np.split(columns, np.flatnonzero(np.diff((np.cumsum(stored) - 1) * count // cells)) + 1)


def distinct_values(
    X: Array | scipy.sparse.csc_array, columns: Array, w: Floats | None, total: float, most: Array
) -> Distinct:
    """Return the distinct values of a batch of `columns`, whose rows weigh `total` together.

    If column j has more than most[j] values, join them into about that many groups.
    """
    batch = _dense_batch(X, columns, w) if isinstance(X, np.ndarray) else _sparse_batch(X, columns, w, total)
    groups = (_Groups if w is None else _WeightedGroups)(batch, X.shape[0], total, most)
    groups.fill()
    used = slice(groups.firsts[-1])
    return Distinct(groups.firsts, groups.low[used], groups.high[used], groups.weight[used], groups.missing)


def _dense_batch(X: Array, columns: Array, w: Floats | None) -> Batch:
    values = np.empty((len(columns), len(X)), X.dtype)
    _copy_columns(X, columns, values)
    return Batch(len(X) * np.arange(len(columns) + 1), values.ravel(), w)


@kernel
def _copy_columns(X: Array, columns: Array, values: Array) -> None:
    for first in range(0, len(X), TILE):
        for j in range(len(columns)):
            column = np.uint64(columns[j])
            for row in range(first, min(first + TILE, len(X))):
                values[j, np.uint64(row)] = X[np.uint64(row), column]


def _sparse_batch(X: scipy.sparse.csc_array, columns: Array, w: Floats | None, total: float) -> Batch:
    starts = np.append(X.indptr[columns], X.indptr[columns[-1] + 1]).astype(np.int64)
    stored, lengths = slice(starts[0], starts[-1]), np.diff(starts)
    has_zeros = lengths < X.shape[0]
    ends, weights = starts[1:][has_zeros] - starts[0], None
    if w is not None:
        weights = w[X.indices[stored]]
        rest = total - np.bincount(np.repeat(np.arange(len(columns)), lengths), weights, len(columns))
        weights = np.insert(weights, ends, np.maximum(rest[has_zeros], 0.0))
    return Batch(np.append(0, np.cumsum(lengths + has_zeros)), np.insert(X.data[stored], ends, 0), weights)


def _sort_columns(values: Array, starts: Array, n: int) -> Array:
    kind: Any = "stable" if values.dtype == np.uint8 else "quicksort"  # bytes are sorted by counting them
    if len(values) == n * (len(starts) - 1):
        values.reshape(-1, n).sort(kind=kind)
    else:
        # Many sparse columns have one value and their zero, and a call for each would take most of the time.
        lengths = np.diff(starts)
        pairs = starts[:-1][lengths == 2, None] + np.arange(2)
        values[pairs] = np.sort(values[pairs])
        for j in np.flatnonzero(lengths > 2).tolist():
            values[starts[j] : starts[j + 1]].sort(kind=kind)
    return values


class _Groups(Struct):
    """Fills the arrays of a `Distinct` from a batch's sorted columns."""

    starts: Array
    ordered: Array
    n: int
    total: float
    most: Array
    firsts: Array
    low: Floats
    high: Floats
    weight: Floats
    missing: Floats

    def __init__(self, batch: Batch, n: int, total: float, most: Array) -> None:
        self.starts = starts = batch.starts
        self.ordered = _sort_columns(batch.values, starts, n)
        self.n, self.total, self.most = n, total, most
        self.firsts = np.zeros(len(starts), np.int64)
        # At most `most` groups are full, and twice that too heavy.
        self.low, self.high, self.weight = np.empty((3, np.minimum(starts[1:] - starts[:-1], 4 * most).sum()))
        self.missing = np.empty(len(most))

    @kernel
    def fill(self) -> None:
        for j in range(len(self.most)):
            start, stop = self.starts[j], self.starts[j + 1]
            present = stop
            while present > start and np.isnan(self.ordered[present - 1]):
                present -= 1
            self.missing[j] = self._weigh(start, present, stop)
            self.firsts[j + 1] = self._group(j, start, present, self.n - (stop - start))

    def _group(self, j: int, start: int, stop: int, zeros: int) -> int:
        """Append the groups of ordered[start:stop] and `zeros` more zeros, and return where they end.

        A group has up to `length` values, which weigh at most `light` together.
        """
        ordered, count = self.ordered, 1
        for i in range(start + 1, stop):
            count += ordered[i] != ordered[i - 1]
        length = (count - 1) // self.most[j] + 1
        light = max(self.total - self.missing[j], CANCELLED * self.total) / self.most[j]
        at, members, held, first, seen = self.firsts[j] - 1, length, 0.0, start, 0
        for i in range(start, stop):
            if i + 1 < stop and ordered[i + 1] == ordered[i]:
                continue
            value = ordered[i] + 0.0  # −0 becomes 0
            weight = self._weight(seen, i + 1 - first + (zeros if value == 0.0 else 0))
            if members == length or held + weight > light:
                at, members, held = at + 1, 0, 0.0
                self.low[at] = value
            members, held, first, seen = members + 1, held + weight, i + 1, seen + 1
            self.high[at] = value
            self.weight[at] = held
        return at + 1

    @inline
    def _weigh(self, start: int, present: int, stop: int) -> float:
        """Prepare `_weight` for a column whose missing values begin at `present`, and return their weight."""
        return float(stop - present)

    @inline
    def _weight(self, k: int, rows: int) -> float:
        """The weight of the column's k-th distinct value, which so many rows have."""
        return float(rows)


class _WeightedGroups(_Groups):
    values: Array
    weights: Floats
    guide: Guide  # to one column's distinct values
    sums: Floats  # their weights
    tile: Floats
    places: Array

    def __init__(self, batch: Batch, n: int, total: float, most: Array) -> None:
        self.values = batch.values.copy()
        self.weights = np.ascontiguousarray(batch.weights, np.float64)
        super().__init__(batch, n, total, most)
        seen, self.sums = np.empty((2, np.diff(batch.starts).max()))
        self.guide = Guide(seen, 1, min(len(seen), 2**14))
        self.tile, self.places = np.empty(TILE), np.empty(TILE, np.int64)

    def _weigh(self, start: int, present: int, stop: int) -> float:
        """Rows are added in their order, because sums of floats depend on it."""
        last = 0
        self.guide.values[0], self.sums[0] = self.ordered[start], 0.0
        for i in range(start + 1, present):
            last += self.ordered[i] != self.ordered[i - 1]
            self.guide.values[last], self.sums[last] = self.ordered[i], 0.0
        self.guide.learn(0, 0, last)
        shift, missing = 0 if len(self.weights) == len(self.values) else start, 0.0
        for first in range(start, stop, TILE):
            count = min(TILE, stop - first)
            for i in range(count):
                self.tile[i] = self.values[first + i]
            self.guide.find(0, self.tile[:count], self.places)
            for i in range(count):
                if np.isnan(self.tile[i]):
                    missing += self.weights[first + i - shift]
                else:
                    self.sums[self.places[i]] += self.weights[first + i - shift]
        return missing

    @inline
    def _weight(self, k: int, rows: int) -> float:
        return self.sums[k]
