"""The predictor: many trees, packed once, and walked by eight rows at a time without a branch.

The rows' values are first copied into a *tile* as integer keys of the same order. A feature has one column of the
tile for the splits that send missing values left, where those get the least key, and one for the other splits.
So a step down a tree is one comparison of integers, whatever the type and layout of X.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats, Matrix
from boostlib.runtime.compilation import jitable, kernel
from boostlib.runtime.instructions import flat, local_array
from boostlib.runtime.loops import count_below, has_bit
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Threads, spans
from boostlib.trees.packed import PackedTrees
from boostlib.trees.tree import Tree
from boostlib.trees.walk import check_width

GROUP = 8  # rows that walk together. Their steps are independent, so the processor overlaps them.
TILE_BYTES = 2**18
SURE_STEPS = 8  # in a deeper tree, the walk ends when a step has moved no row
TASK_STEPS = 2**22
STEP_WORK = 0.5  # nanoseconds
LEAST, GREATEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


@jitable
def key_of(x: Any) -> Any:
    """An integer that has the place of the float x among all floats."""
    bits = np.float64(x + 0.0).view(np.int64)  # −0 becomes 0
    return bits ^ ((bits >> 63) & GREATEST)


@kernel
def _measure_depths(left: Array, edges: Array, depths: Array) -> None:
    """Nodes are numbered level by level, so a level ends with the children of the last split above it."""
    for t in range(len(depths)):
        end = following = edges[t] + 1
        for node in range(edges[t], edges[t + 1]):
            if node == end:
                depths[t] += 1
                end = following
            if left[node] != node:
                following = left[node] + 2


class Predictor(Struct):
    features: Array  # of each column of the tile, in rising order
    missing_keys: Array
    # The nodes of all trees. A leaf is its own left child, and sends every row left.
    place: Array  # where its column starts in a group's part of the tile
    threshold: Array
    left: Array
    value: Floats
    roots: Array
    depths: Array

    def __init__(self, trees: Sequence[Tree]) -> None:
        packed = PackedTrees.of(trees)
        feature, threshold, left, missing_left = (
            packed.nodes[name].copy() for name in ("feature", "threshold", "left", "missing_left")
        )
        self.value, sizes, is_leaf = packed.value, packed.sizes, left < 0
        columns, column = np.unique(np.where(is_leaf, 0, 2 * feature + missing_left), return_inverse=True)
        self.features = columns // 2
        self.missing_keys = np.where(columns % 2, LEAST, GREATEST)
        self.place = (GROUP * column).astype(np.uint32)
        self.threshold = np.where(is_leaf, GREATEST, key_of(threshold))
        self.roots = packed.roots
        self.left = np.where(is_leaf, np.arange(len(left)), left + np.repeat(self.roots, sizes)).astype(
            np.uint32
        )
        self.depths = np.zeros(len(trees), np.int64)
        _measure_depths(self.left, np.append(self.roots, len(left)), self.depths)
        self.steps = int(self.depths.sum()) + len(trees) * self.value.shape[1] + len(columns)
        self.groups = int(np.clip(TILE_BYTES // (8 * GROUP * len(columns)), 4, 16))

    def add_to(self, F: Floats, X: Matrix, threads: Threads) -> None:
        """Add the trees' outputs to the (n, K) scores F."""
        check_width(X, self.features[-1] + 1)

        def add(rows: slice) -> None:
            groups = min(self.groups, -(-(rows.stop - rows.start) // GROUP))
            tile = np.empty((groups, len(self.features), GROUP), np.int64)
            scores = np.empty((groups, GROUP, F.shape[1]))
            if isinstance(X, np.ndarray):
                self._add_dense(X, F, rows.start, rows.stop, tile, scores)
            else:
                self._add_sparse(X.indptr, X.indices, X.data, F, rows.start, rows.stop, tile, scores)

        size = GROUP * self.groups
        tasks = spans(len(F), size * (1 + TASK_STEPS // (size * self.steps)))
        threads.map(add, tasks)

    @kernel
    def _add_dense(self, X: Array, F: Floats, start: int, stop: int, tile: Array, scores: Floats) -> None:
        for first in range(start, stop, GROUP * len(tile)):
            count = min(GROUP * len(tile), stop - first)
            for group in range(-(-count // GROUP)):
                for column in range(len(self.features)):
                    feature = np.uint64(self.features[column])
                    for i in range(GROUP):
                        row = min(first + GROUP * group + i, stop - 1)
                        tile[group, column, i] = self._key(column, X[np.uint64(row), feature])
            self._add_tile(tile, count, F, first, scores)

    @kernel
    def _add_sparse(
        self,
        indptr: Array,
        indices: Array,
        data: Array,
        F: Floats,
        start: int,
        stop: int,
        tile: Array,
        scores: Floats,
    ) -> None:
        keys = flat(tile)
        for i in range(len(keys)):
            keys[i] = 0
        for first in range(start, stop, GROUP * len(tile)):
            count = min(GROUP * len(tile), stop - first)
            for is_set in (True, False):  # the second pass leaves the tile zero again
                for i in range(count):
                    for e in range(indptr[first + i], indptr[first + i + 1]):
                        column = count_below(self.features, 0, len(self.features), indices[e])
                        while column < len(self.features) and self.features[column] == indices[e]:
                            tile[i // GROUP, column, i % GROUP] = self._key(column, data[e]) if is_set else 0
                            column += 1
                if is_set:
                    self._add_tile(tile, count, F, first, scores)

    @inline
    def _key(self, column: int, x: Any) -> int:
        return self.missing_keys[column] if x != x else key_of(np.float64(x))

    def _add_tile(self, tile: Array, count: int, F: Floats, first: int, scores: Floats) -> None:
        """Add to the `count` rows of F from the `first` on. `scores` holds them meanwhile."""
        K, outputs, sums = F.shape[1], self.value.shape[1], flat(scores)
        padded = -(-count // GROUP) * GROUP
        for i in range(padded):
            for k in range(K):
                sums[i * K + k] = F[first + min(i, count - 1), k]
        at, column = local_array(GROUP), 0
        for t in range(len(self.roots)):
            for group in range(padded // GROUP):
                self._walk(t, flat(tile)[group * GROUP * len(self.features) :], at)
                self._add_leaves(at, sums[group * GROUP * K + column :], K)
            column = column + outputs if column + outputs < K else 0
        for i in range(count):
            for k in range(K):
                F[first + i, k] = sums[i * K + k]

    @inline
    def _walk(self, t: int, keys: Array, at: Array) -> None:
        for i in range(GROUP):
            at[i] = self.roots[t]
        for _ in range(min(self.depths[t], SURE_STEPS)):
            self._step(keys, at)
        for _ in range(SURE_STEPS, self.depths[t]):
            if not self._step(keys, at):
                break

    @inline
    def _step(self, keys: Array, at: Array) -> bool:
        """Move each row down a level, and tell whether any has moved."""
        moved = 0
        for i in range(GROUP):
            node = at[i]
            at[i] = self.left[node] + np.int64(self._goes_right(node, keys[self.place[node] + i]))
            moved |= at[i] ^ node
        return moved != 0

    @inline
    def _goes_right(self, node: int, key: int) -> bool:
        return key > self.threshold[node]

    @inline
    def _add_leaves(self, at: Array, sums: Floats, K: int) -> None:
        outputs = self.value.shape[1]
        if outputs == 1:
            for i in range(GROUP):
                sums[i * K] += flat(self.value)[at[i]]
            return
        for i in range(GROUP):
            for k in range(outputs):
                sums[i * K + k] += self.value[at[i], k]


class SetPredictor(Predictor):
    """For trees with splits on sets of categories. The key of a category is its code.

    Every node has a run of bits that ends in a 0, which stands for all further keys. A key goes right if it is
    above the threshold and its bit is 0. Thresholds have no other bit, and sets have the least threshold.
    """

    is_code: Array  # for each column of the tile
    bits: Array
    first_bit: Array
    last_bit: Array  # counted from the first

    def __init__(self, trees: Sequence[Tree]) -> None:
        packed = PackedTrees.of(trees)
        super().__init__(packed)
        words = packed.nodes["words"]
        is_set = words > 0
        self.bits = np.insert(packed.sets, np.cumsum(words[is_set]), 0)
        self.first_bit = np.where(
            is_set, 64 * (np.cumsum(words + is_set) - words - 1), 64 * len(self.bits) - 1
        )
        self.last_bit = (64 * words).astype(np.uint64)
        self.is_code = np.isin(np.arange(len(self.features)), self.place[is_set] // GROUP)
        self.threshold[is_set] = LEAST

    @inline
    def _key(self, column: int, x: Any) -> int:
        if x != x:
            return self.missing_keys[column]
        return np.int64(x) if self.is_code[column] else key_of(np.float64(x))  # type: ignore[return-value]

    @inline
    def _goes_right(self, node: int, key: int) -> bool:
        bit = self.first_bit[node] + np.int64(min(np.uint64(key), self.last_bit[node]))
        return (key > self.threshold[node]) & (not has_bit(self.bits, bit))
