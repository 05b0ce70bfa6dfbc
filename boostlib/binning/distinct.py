"""Each column's distinct values and their weights. Columns come in batches, because there may be millions."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from boostlib.arrays import Array, Floats
from boostlib.runtime.compilation import jitable, kernel
from boostlib.runtime.loops import count_below
from boostlib.runtime.threads import spans

BATCH_CELLS = 2**20
RUNS = 2**12
CANCELLED = 2.0**-20  # of the total weight. A smaller difference from it may be mostly rounding.
COPIED_ROWS = 2**10  # they stay in the cache while their cells are taken column by column


class Batch(NamedTuple):
    """Column j stores values[starts[j]:starts[j + 1]]. Its other rows are zeros."""

    starts: Array
    values: Array
    weights: Floats  # of the values, or empty


class Distinct(NamedTuple):
    """Column j's values are in the groups from starts[j] to starts[j + 1], in rising order.

    A group is one value, unless the column has a great many. Then neighbours of little weight share a group.
    """

    starts: Array
    low: Floats
    high: Floats
    weight: Floats
    missing: Floats  # each column's weight of missing values


def batches(X: Array | scipy.sparse.csc_array, columns: Array, parts: int) -> Iterator[Array]:
    """Cut `columns` into runs that are small enough to copy, and into at least `parts` unless they are tiny."""
    stored = np.full(len(columns), len(X)) if isinstance(X, np.ndarray) else np.diff(X.indptr)[columns]
    size = np.clip(stored.sum() // parts + 1, 2**16, BATCH_CELLS)
    yield from np.split(columns, np.flatnonzero(np.diff((np.cumsum(stored) - 1) // size)) + 1)


def read_batch(X: Array | scipy.sparse.csc_array, columns: Array, w: Floats | None) -> Batch:
    if isinstance(X, np.ndarray):
        values = np.empty((len(columns), len(X)), X.dtype)
        for rows in spans(len(X), COPIED_ROWS):
            values[:, rows] = X[rows, columns[0] : columns[-1] + 1].T
        weights = np.empty(0) if w is None else np.tile(w, len(columns))
        return Batch(len(X) * np.arange(len(columns) + 1), values.ravel(), weights)
    starts = np.append(X.indptr[columns], X.indptr[columns[-1] + 1]).astype(np.int64)
    stored = slice(starts[0], starts[-1])
    weights = np.empty(0) if w is None else w[X.indices[stored]]
    return Batch(starts - starts[0], X.data[stored].copy(), weights)


def distinct_values(batch: Batch, n: int, total: float, most: Array) -> Distinct:
    """Return the distinct values of the batch's columns, which have n rows of the weight `total`.

    If column j has more than most[j] values, join them into about that many groups.
    """
    starts, values, weights = batch
    ordered = values.copy() if len(weights) else values
    kind: Any = "stable" if values.dtype == np.uint8 else "quicksort"  # bytes are sorted by counting them
    lengths = np.diff(starts)
    for j in np.flatnonzero(lengths > 1):
        ordered[starts[j] : starts[j + 1]].sort(kind=kind)

    size = np.minimum(lengths + 1, 4 * most).sum()  # at most `most` groups are full, and twice that too heavy
    low, high, weight = np.empty((3, size))
    found = Distinct(np.zeros_like(starts), low, high, weight, np.zeros(len(lengths)))
    room = lengths.max() + 1 if len(weights) else RUNS  # weighing needs all the values of a column at once
    _summarise(batch, ordered, n, total, most, np.empty(room, values.dtype), np.empty(room), found)
    used = slice(found.starts[-1])
    return found._replace(low=low[used], high=high[used], weight=weight[used])


@kernel
def _summarise(
    batch: Batch,
    ordered: Array,
    n: int,
    total: float,
    most: Array,
    seen: Array,
    weight: Floats,
    found: Distinct,
) -> None:
    """Fill `found`. The buffers `seen` and `weight` take as many values at a time as they have room for."""
    for j in range(len(batch.starts) - 1):
        start, stop = batch.starts[j], batch.starts[j + 1]
        present, zeros = stop, n - (stop - start)
        while present > start and np.isnan(ordered[present - 1]):
            present -= 1
        found.missing[j] = stop - present
        length = -(-_count_distinct(ordered, start, present, zeros) // most[j])
        i, end, members = start, found.starts[j], length
        while i < present or zeros:
            count, i, zeros = _count_runs(ordered, i, present, zeros, seen, weight)
            if len(batch.weights):
                found.missing[j] = _weigh(batch, start, stop, n, total, seen[:count], weight)
            light = max(total - found.missing[j], CANCELLED * total) / most[j]
            end, members = _group(seen[:count], weight, length, light, found, end, members)
        found.starts[j + 1] = end


@jitable
def _count_distinct(ordered: Array, start: int, stop: int, zeros: int) -> int:
    """Count the distinct values among ordered[start:stop] and `zeros` more zeros."""
    if start == stop:
        return int(zeros > 0)
    count = 1 + (zeros > 0 and ordered[count_below(ordered, start, stop - 1, 0)] != 0)
    for i in range(start + 1, stop):
        count += ordered[np.uint64(i)] != ordered[np.uint64(i - 1)]
    return count


@jitable
def _count_runs(
    ordered: Array, i: int, stop: int, zeros: int, seen: Array, counts: Floats
) -> tuple[int, int, int]:
    """List in `seen` the next distinct values among ordered[i:stop] and `zeros` more zeros, with their `counts`.

    Return how many it has listed, the new i, and the zeros that are left.
    """
    count = 0
    while (i < stop or zeros) and count < len(seen):
        value = ordered[i] if i < stop and not (zeros and ordered[i] > 0) else 0
        first = i
        while i < stop and ordered[i] == value:
            i += 1
        seen[count] = value
        counts[count] = i - first
        if value == 0:
            counts[count] += zeros
            zeros = 0
        count += 1
    return count, i, zeros


@jitable
def _weigh(batch: Batch, start: int, stop: int, n: int, total: float, seen: Array, weight: Floats) -> float:
    """Write the weight of each value in `seen`, and return that of the missing values. Rows are added in order."""
    for i in range(len(seen)):
        weight[i] = 0
    stored = missing = 0.0
    for i in range(start, stop):
        stored += batch.weights[i]
        if np.isnan(batch.values[i]):
            missing += batch.weights[i]
        else:
            weight[count_below(seen, 0, len(seen), batch.values[i])] += batch.weights[i]
    if stop - start < n:
        weight[count_below(seen, 0, len(seen), 0)] += max(total - stored, 0.0)
    return missing


@jitable
def _group(
    seen: Array, weight: Floats, length: int, light: float, found: Distinct, at: int, members: int
) -> tuple[int, int]:
    """Append `seen` to `found`, joining up to `length` neighbours that weigh at most `light` together.

    The groups in `found` end at `at`, and the last has `members` values. Return those two numbers afterwards.
    """
    for i in range(len(seen)):
        if members == length or found.weight[at - 1] + weight[i] > light:
            found.low[at] = seen[i] + 0.0  # −0 becomes 0
            found.weight[at] = 0
            at += 1
            members = 0
        found.high[at - 1] = seen[i] + 0.0
        found.weight[at - 1] += weight[i]
        members += 1
    return at, members
