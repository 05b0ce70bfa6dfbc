"""The splits of many trees as *conditions*, each of which is tested only once on a block of rows.

A condition's result is a *mask*, with a bit for each row of the block. Most conditions are "x is above a cut, or
missing". The rows that go right at a threshold are the exclusive or of two masks: that of the threshold, and that
of the missing values if those go left. For a set of categories, take the cuts at which the codes change sides.
"""

from typing import Any

import numpy as np

from boostlib.arrays import Array
from boostlib.prediction.predictor import GREATEST, LEAST, key_of
from boostlib.runtime.instructions import local_array, lowest_set_bit, use_widest_vectors
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.runtime.wide import WIDTH, how_many_below, load, spread, store

BYTES = 8 * WIDTH  # of a mask. Row i has bit i // BYTES of byte i % BYTES.
BLOCK = 8 * BYTES  # rows


class Conditions(Struct):
    """The masks are those of the cuts, the empty one, and one for each set. A mask's *place* is its first word.

    A feature has one *column* of cuts for its thresholds, and one for its sets, with a cut just below each code.
    Every value is above a column's first cut, and only missing values are above its last.
    """

    features: Array  # of each column
    first_cut: Array
    keys: Array  # of the cuts, as a search tree for each column
    levels: Array  # (levels, columns): where each level starts in `keys`, or −1 above the root
    pairs: Array  # (splits, 2): the places of two masks
    sets: Array
    set_starts: Array
    zero_cuts: Array  # for each set, the cut below the code 0

    def __init__(self, splits: Array, sets: Array) -> None:
        """The `splits` are packed nodes."""
        is_set = splits["words"] > 0
        columns, column = np.unique(2 * splits["feature"] + is_set, return_inverse=True)
        self.features, every = columns // 2, np.arange(len(columns))
        self.sets, self.set_starts = sets, np.append(0, np.cumsum(splits["words"][is_set]))
        of_code, codes = _codes(sets, self.set_starts, column[is_set], len(columns))
        given = np.where(is_set, LEAST, key_of(splits["threshold"]))
        of_cut, cuts, number = _distinct(
            np.concatenate([column, of_code, every, every]),
            np.concatenate([given, key_of(1.0 * codes) - 1, np.repeat([LEAST, GREATEST - 1], len(every))]),
        )
        self.first_cut = np.searchsorted(of_cut, np.arange(len(columns) + 1))
        self.keys, self.levels = _search_trees(cuts, np.diff(self.first_cut))
        self.zero_cuts = self.first_cut[column[is_set]] + 1
        empty, self.count = len(cuts), len(cuts) + 1 + len(self.zero_cuts)
        own = np.where(is_set, empty + np.cumsum(is_set), number[: len(splits)])
        missing = np.where(splits["missing_left"] & ~is_set, self.first_cut[column + 1] - 1, empty)
        self.pairs = WIDTH * np.column_stack([own, missing]).astype(np.uint32)

    @inline
    def going_right(self, split: int, masks: Array) -> Any:
        return load(masks, self.pairs[split, 0]) ^ load(masks, self.pairs[split, 1])

    def test(self, X: Array, first: int, count: int, masks: Array, as_bytes: Array) -> None:
        """Fill the `masks`, whose memory is also given `as_bytes`, for `count` rows of X from the `first` on."""
        for column in range(len(self.features)):
            start, stop = self.first_cut[column], self.first_cut[column + 1]
            for cut in range(start, stop):
                store(masks, WIDTH * cut, spread(0))
            self._mark_highest_cuts(X, column, first, count, as_bytes)
            above = spread(0)
            for i in range(stop - start):  # a row that is above a cut is above all lower ones
                above = above | load(masks, WIDTH * (stop - 1 - i))
                store(masks, WIDTH * (stop - 1 - i), above)
        empty = self.first_cut[len(self.features)]
        store(masks, WIDTH * empty, spread(0))
        for s in range(len(self.zero_cuts)):
            store(masks, WIDTH * (empty + 1 + s), self._outside_set(s, masks))

    @inline
    def _outside_set(self, s: int, masks: Array) -> Any:
        """All rows start outside. At each code whose bit differs from the last one's, those from it on change sides."""
        outside, cut, last_bit = spread(-1), self.zero_cuts[s], 0
        for i in range(self.set_starts[s], self.set_starts[s + 1]):
            changes = self.sets[i] ^ (self.sets[i] << 1 | last_bit)
            while changes:
                outside = outside ^ load(masks, WIDTH * (cut + lowest_set_bit(changes)))
                changes &= changes - 1
            cut, last_bit = cut + 64, self.sets[i] >> 63 & 1
        return outside ^ load(masks, WIDTH * cut) if last_bit else outside

    @inline
    def _mark_highest_cuts(self, X: Array, column: int, first: int, count: int, as_bytes: Array) -> None:
        """Set each row's bit in the mask of the highest cut below its value."""
        use_widest_vectors()
        keys, at, feature = local_array(BLOCK), local_array(BLOCK), np.uint64(self.features[column])
        for i in range(count):
            x = np.float64(X[np.uint64(first + i), feature])
            keys[i], at[i] = GREATEST if x != x else key_of(x), 0
        for level in range(len(self.levels)):
            if self.levels[level, column] >= 0:
                cuts = self.keys[self.levels[level, column] :]
                for i in range(count):
                    at[i] = WIDTH * at[i] + how_many_below(load(cuts, WIDTH * at[i]), keys[i]) - 1
        own = as_bytes[BYTES * self.first_cut[column] :]
        for bit in range(8):
            for i in range(min(BYTES, count - BYTES * bit)):
                own[BYTES * at[BYTES * bit + i] + i] |= 1 << bit


def _search_trees(keys: Array, counts: Array) -> tuple[Array, Array]:
    """Arrange the columns' keys in nodes of eight. Each level has the first keys of the nodes in the next."""
    parts: list[Array] = []
    levels, size = [], 0
    while not parts or counts.max(initial=0) > 1:
        padding = -counts % WIDTH
        parts.append(np.insert(keys, np.repeat(np.cumsum(counts), padding), GREATEST))
        padded = counts + padding
        levels.append(np.where(counts > 1, size + np.cumsum(padded) - padded, -1))
        keys, counts, size = parts[-1][::WIDTH], padded // WIDTH, size + len(parts[-1])
    return np.concatenate(parts, out=aligned(size)), np.array(levels[::-1])


def _distinct(columns: Array, cuts: Array) -> tuple[Array, Array, Array]:
    """The distinct pairs of a column and a cut in rising order, and each given pair's number among them."""
    values, rank = np.unique(cuts, return_inverse=True)
    pairs, number = np.unique(columns * len(values) + rank, return_inverse=True)
    return pairs // len(values), values[pairs % len(values)], number


def _codes(sets: Array, starts: Array, column: Array, columns: int) -> tuple[Array, Array]:
    """Pairs of a column and a code: from 0 to the first code beyond all its sets. Set s is on column[s]."""
    last_bits = np.frexp(sets[starts[1:] - 1].view(np.uint64))[1]
    counts = np.zeros(columns, np.int64)
    np.maximum.at(counts, column, 64 * (np.diff(starts) - 1) + last_bits + 1)
    owner = np.repeat(np.arange(columns), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
