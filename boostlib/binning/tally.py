"""The distinct values of long columns that have few. Counting them in a hash table spares copying and sorting."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.distinct import TILE, Distinct
from boostlib.runtime.compilation import kernel
from boostlib.runtime.structs import Struct

LONG = 2**13  # rows. Shorter columns are sorted as quickly.
MOST_COLUMNS = 32  # at a time, so that their tables stay in the cache
ROOM = 2**12  # values of one column
HASH_BITS = 15
PLACES = 2**HASH_BITS  # with eight for each value, few collide
GOLDEN = 0x1E3779B97F4A7C15  # multiplying by it mixes a key's bits into the highest


def tally(X: Array, columns: Array, w: Floats | None) -> tuple[Array, Distinct]:
    """Return those of the `columns` that have few distinct values, and their values."""
    table = _Tally(columns, min(ROOM, len(X) // 8), w)
    table.add_rows(X)
    few = np.flatnonzero(table.counts < table.keys.shape[1])
    values, weights, missing = [np.empty(0)], [np.empty(0)], np.zeros(len(few))
    for k, j in enumerate(few):
        seen, weight = table.keys[j, 1 : table.counts[j]].view(np.float64), table.weight[j, 1:]
        order = seen.argsort()
        present = seen.searchsorted(np.nan, sorter=order)
        values.append(seen[order[:present]])
        weights.append(weight[order[:present]])
        if present < len(order):
            missing[k] = weight[order[present:]].sum()
    starts, low = np.cumsum([*map(len, values)]), np.concatenate(values)
    return columns[few], Distinct(starts, low, low, np.concatenate(weights), missing)


class _Tally(Struct):
    """Each column numbers its values from 1, as it meets them. It gives up when it runs out of numbers."""

    columns: Array
    w: Floats  # or empty
    numbers: Array  # (columns, places): the hash tables, with 0 in a free place
    keys: Array  # (columns, room): the bits of the values
    weight: Floats  # (columns, room)
    counts: Array  # each column's next number

    def __init__(self, columns: Array, room: int, w: Floats | None) -> None:
        self.columns = columns
        self.w = np.empty(0) if w is None else np.ascontiguousarray(w, np.float64)
        self.numbers = np.zeros((len(columns), PLACES), np.uint16)
        self.keys = np.empty((len(columns), room), np.int64)
        self.weight = np.empty((len(columns), room))
        self.counts = np.ones(len(columns), np.int64)

    @kernel
    def add_rows(self, X: Array) -> None:
        for first in range(0, len(X), TILE):
            for j in range(len(self.columns)):
                if self.counts[j] < self.keys.shape[1]:
                    self._add(X, j, first, min(first + TILE, len(X)))

    def _add(self, X: Array, j: int, start: int, stop: int) -> None:
        numbers, keys, weight, column = self.numbers[j], self.keys[j], self.weight[j], self.columns[j]
        for row in range(start, stop):
            key = np.float64(X[np.uint64(row), np.uint64(column)] + 0.0).view(np.int64)  # −0 becomes 0
            place = (((key ^ (key >> 32)) * GOLDEN) >> (64 - HASH_BITS)) & (PLACES - 1)
            while numbers[place] and keys[numbers[place]] != key:
                place = (place + 1) & (PLACES - 1)
            if not numbers[place]:
                number = numbers[place] = self.counts[j]
                keys[number] = key
                weight[number] = 0.0
                self.counts[j] = number + 1
                if number + 1 == len(keys):
                    return
            weight[numbers[place]] += self.w[row] if len(self.w) else 1.0
