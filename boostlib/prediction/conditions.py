"""The splits of many trees as *conditions*, each of which is tested only once on a block of rows.

A condition's result is a *mask*, with a bit for each row of the block. Most conditions are "x is above a cut, or
missing". The rows that go right at any split are then the exclusive or of two masks:

- at a threshold: those of the threshold, and of the cut +∞ if missing values go left, or else the empty mask;
- at a set of categories: two neighbours in a running exclusive or, over the cuts at which the side changes.
"""

from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.prediction.predictor import GREATEST, key_of
from boostlib.runtime.instructions import local_array, use_widest_vectors
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.runtime.wide import WIDTH, how_many_below, load, spread, store

BYTES = 8 * WIDTH  # of a mask. Row i has bit i // BYTES of byte i % BYTES.
BLOCK = 8 * BYTES  # rows


class Conditions(Struct):
    """The masks are those of the cuts, the empty one, and one for each set. A mask's *place* is its first word."""

    features: Array
    first_cut: Array  # of each feature. Its cuts rise from −∞ to +∞.
    keys: Array  # of the cuts, as a search tree for each feature
    levels: Array  # (levels, features): where each level starts in `keys`, or −1 above the root
    terms: Array  # (terms, 2): the places of a cut's mask, and of the set that it belongs to

    def __init__(self, splits: Array, sets: Array) -> None:
        """`pairs` gets the places of the two masks for each of the `splits`, which are packed nodes."""
        feature, words = splits["feature"], splits["words"]
        is_set = words > 0
        owner, change = _changes(sets, words[is_set])
        self.features = np.flatnonzero(np.bincount(feature))
        ends = np.full(len(self.features), np.inf)
        of_cut, cuts, number = _distinct(
            np.concatenate([feature, feature[is_set][owner], self.features, self.features]),
            np.concatenate([np.where(is_set, np.inf, splits["threshold"]), change, -ends, ends]),
        )
        empty = len(cuts)
        starts = np.searchsorted(of_cut, np.arange(feature.max(initial=0) + 2))
        self.first_cut = np.append(starts[self.features], empty)
        self.keys, self.levels = _search_trees(key_of(cuts), np.diff(self.first_cut))
        self.terms = WIDTH * np.column_stack([number[len(splits) :][: len(owner)], empty + 1 + owner])
        self.count = empty + 1 + int(is_set.sum())
        missing = np.where(splits["missing_left"], starts[feature + 1] - 1, empty)
        self.pairs = WIDTH * number[: len(splits)], WIDTH * missing
        self.pairs[0][is_set] = WIDTH * np.arange(empty + 1, self.count)
        self.pairs[1][is_set] = WIDTH * np.arange(empty, self.count - 1)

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
        running = spread(0)
        store(masks, WIDTH * self.first_cut[len(self.features)], running)
        for term in range(len(self.terms)):
            running = running ^ load(masks, self.terms[term, 0])
            store(masks, self.terms[term, 1], running)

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
    """Arrange the features' keys in nodes of eight. Each level has the first keys of the nodes in the next."""
    parts: list[Array] = []
    levels, size = [], 0
    while not parts or counts.max(initial=0) > 1:
        padding = -counts % WIDTH
        parts.append(np.insert(keys, np.repeat(np.cumsum(counts), padding), GREATEST))
        padded = counts + padding
        levels.append(np.where(counts > 1, size + np.cumsum(padded) - padded, -1))
        keys, counts, size = parts[-1][::WIDTH], padded // WIDTH, size + len(parts[-1])
    return np.concatenate(parts, out=aligned(size)), np.array(levels[::-1])


def _distinct(features: Array, cuts: Floats) -> tuple[Array, Floats, Any]:
    """The distinct pairs of a feature and a cut in rising order, and each given pair's number among them."""
    values, rank = np.unique(cuts, return_inverse=True)
    pairs, number = np.unique(features * len(values) + rank, return_inverse=True)
    return pairs // len(values), values[pairs % len(values)], number


def _changes(sets: Array, words: Array) -> tuple[Array, Floats]:
    """The cuts at which sets of so many `words` change sides, and the set of each. At −∞ all turn right."""
    ends = np.cumsum(words + 1)  # with an empty word after each
    bits = np.unpackbits(np.insert(sets, np.cumsum(words), 0).astype("<i8").view(np.uint8), bitorder="little")
    changes, starts = np.flatnonzero(np.diff(bits, prepend=np.uint8(0))), 64 * (ends - words - 1)
    owner = np.searchsorted(starts, changes, "right") - 1
    cuts = np.nextafter((changes - starts[owner]).astype(float), -np.inf)
    firsts = np.searchsorted(changes, starts)
    return np.insert(owner, firsts, np.arange(len(words))), np.insert(cuts, firsts, -np.inf)
