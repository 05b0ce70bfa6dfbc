"""Predicting with masks: 512 rows go through a split together, as one bit each.

Number a tree's leaves from left to right, and let beyond[j] be the mask of the rows whose leaf is j or a later one.
A split with the leaves from `low` to before `high` gives that mask for `middle`, the first leaf of its right child.
A row's leaf is the number of masks that have its bit. So the cost follows the splits, and not the depth.
"""

from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.prediction.conditions import BLOCK, Conditions
from boostlib.runtime.compilation import jitable, kernel
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Threads, spans
from boostlib.runtime.views import aligned
from boostlib.runtime.wide import WIDTH, load, look_up, spread, store
from boostlib.trees.packed import PackedTrees
from boostlib.trees.walk import check_width

MOST_LEAVES = 256  # so that a leaf's number is a byte
BATCH = 16  # trees whose values are added while the sums stay in registers
LOWEST_BITS = 0x0101010101010101  # of a word's bytes
TASK_WORK = 100_000


@jitable
def beyond_middle(goes_right: Any, beyond_low: Any, beyond_high: Any) -> Any:
    """The rows that end to the right of all the split's leaves, or among them and go right."""
    return beyond_high | (beyond_low & goes_right)


@kernel
def _span_leaves(left: Array, low: Array, count: Array) -> None:
    """Find each node's first leaf and number of leaves. `low` starts as zeros, and `count` as ones."""
    for node in range(len(left) - 1, -1, -1):
        if left[node] >= 0:
            count[node] = count[left[node]] + count[left[node] + 1]
    for node in range(len(left)):
        if left[node] >= 0:
            low[left[node]] = low[node]
            low[left[node] + 1] = low[node] + count[left[node]]


def work_with_masks(trees: PackedTrees, features: int) -> tuple[float, float]:
    """About how many nanoseconds trees on so many features take for each block, and for each row."""
    of_block = len(trees.nodes) + 20 * len(trees)
    if len(trees.sets):  # each code of a feature's widest set has a mask
        feature, words = trees.nodes["feature"], trees.nodes["words"]
        widest = np.zeros(feature.max() + 1, np.int64)
        np.maximum.at(widest, feature[words > 0], words[words > 0])
        of_block += 10 * len(trees.sets) + 100 * int(widest.sum())
    return of_block, 2.5 * features + 0.2 * len(trees) * trees.value.shape[1]


class Workspace(Struct):
    """What one thread writes while it predicts a block."""

    masks: Array
    mask_bytes: Array
    beyond: Array
    digits: Array  # a mask for each binary digit of the leaves' numbers
    leaf_words: Array
    leaves: Array  # (BATCH, BLOCK), the same memory as bytes
    sums: Floats  # (K, BLOCK)

    def __init__(self, conditions: int, K: int) -> None:
        self.masks, self.beyond = aligned(WIDTH * conditions), aligned(WIDTH * (MOST_LEAVES + 1))
        self.digits, self.leaf_words = aligned(WIDTH * 8), aligned(BATCH, BLOCK // 8)
        self.mask_bytes, self.leaves = self.masks.view(np.uint8), self.leaf_words.view(np.uint8)
        self.sums = aligned(K, BLOCK, dtype=np.float64)
        self.beyond[:WIDTH] = -1


class MaskPredictor(Struct):
    conditions: Conditions
    bounds: Array  # (splits, 3): the places in `beyond` of low, middle and high
    first_leaf: Array  # of each tree
    value: Floats  # (outputs, leaves)

    def __init__(self, trees: PackedTrees) -> None:
        left, sizes = trees.nodes["left"], trees.sizes
        splits, leaves = np.flatnonzero(left >= 0), np.flatnonzero(left < 0)
        left = np.where(left < 0, -1, left + np.repeat(trees.roots, sizes))
        low, count = np.zeros_like(left), np.ones_like(left)
        _span_leaves(left, low, count)
        self.conditions = Conditions(trees.nodes.take(splits), trees.sets)
        bounds = low[splits], low[left[splits] + 1], (low + count)[splits]
        self.bounds = WIDTH * np.column_stack(bounds).astype(np.uint32)
        self.first_leaf = np.append(0, np.cumsum((sizes + 1) // 2))
        self.value = np.empty((trees.value.shape[1], len(leaves)))
        self.value.T[low[leaves] + np.repeat(self.first_leaf[:-1], (sizes + 1) // 2)] = trees.value[leaves]
        of_block, of_row = work_with_masks(trees, len(self.conditions.features))
        self.task_rows = BLOCK * int(1 + TASK_WORK // (of_block + BLOCK * of_row))

    def add_to(self, F: Floats, X: Array, threads: Threads) -> None:
        """Add the trees' outputs to the (n, K) scores F."""
        check_width(X, self.conditions.features.max(initial=-1) + 1)
        spare: list[Workspace] = []

        def add(rows: slice) -> None:
            try:
                space = spare.pop()
            except IndexError:
                space = Workspace(self.conditions.count, F.shape[1])
            self._add(X, F, rows.start, rows.stop, space)
            spare.append(space)

        threads.map(add, spans(len(F), self.task_rows))

    @kernel
    def _add(self, X: Array, F: Floats, start: int, stop: int, space: Workspace) -> None:
        for first in range(start, stop, BLOCK):
            count = min(BLOCK, stop - first)
            self.conditions.test(X, first, count, space.masks, space.mask_bytes)
            for k in range(F.shape[1]):
                for i in range(count):
                    space.sums[k, i] = F[np.uint64(first + i), k]
            self._add_trees(count, space)
            for k in range(F.shape[1]):
                for i in range(count):
                    F[np.uint64(first + i), k] = space.sums[k, i]

    def _add_trees(self, count: int, space: Workspace) -> None:
        """A batch's trees add to the same scores, so they lie a round apart. Each score gets its trees in order."""
        trees, outputs = len(self.first_leaf) - 1, len(self.value)
        a_round = len(space.sums) // outputs
        for group in range(a_round):
            for first in range(group, trees, BATCH * a_round):
                size = min(BATCH, (trees - 1 - first) // a_round + 1)
                for b in range(size):
                    self._count_masks(self._split(first + b * a_round, space), space, space.leaf_words[b])
                for k in range(outputs):
                    sums, value = space.sums[group * outputs + k], self.value[k]
                    for row in range(0, count, WIDTH):
                        total = load(sums, row)
                        for b in range(size):
                            own = value[self.first_leaf[first + b * a_round] :]
                            total = total + look_up(own, space.leaves[b], row)
                        store(sums, row, total)

    @inline
    def _split(self, t: int, space: Workspace) -> int:
        """Fill `beyond` for tree t, and return its number of leaves."""
        beyond, leaves = space.beyond, self.first_leaf[t + 1] - self.first_leaf[t]
        store(beyond, WIDTH * leaves, spread(0))
        for s in range(self.first_leaf[t] - t, self.first_leaf[t + 1] - t - 1):
            low, middle, high = self.bounds[s, 0], self.bounds[s, 1], self.bounds[s, 2]
            goes_right = self.conditions.going_right(s, space.masks)
            store(beyond, middle, beyond_middle(goes_right, load(beyond, low), load(beyond, high)))
        return leaves

    @inline
    def _count_masks(self, leaves: int, space: Workspace, numbers: Array) -> None:
        """Write each row's leaf as a byte. Its digit d is the parity of the masks at the multiples of 2ᵈ."""
        parity = spread(0)
        for d in range(7, -1, -1):
            j = 1 << d
            while j < leaves:  # the even multiples are in already
                parity = parity ^ load(space.beyond, WIDTH * j)
                j += 2 << d
            store(space.digits, WIDTH * d, parity)
        for bit in range(8):
            number = spread(0)
            for d in range(8):
                number = number | (((load(space.digits, WIDTH * d) >> bit) & LOWEST_BITS) << d)
            store(numbers, WIDTH * bit, number)
