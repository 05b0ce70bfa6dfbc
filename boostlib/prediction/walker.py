"""Walkers: the rows stay, and new trees keep coming, as for an `eval_set`.

A predictor prepares its trees once for any rows. Here the trees are walked only once, so X is read as it is.
"""

from typing import Any

import numpy as np
import scipy.sparse

from boostlib.arrays import Array, Floats, Matrix
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import flat
from boostlib.runtime.methods import inline
from boostlib.runtime.pointers import address_of
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Team, Threads
from boostlib.runtime.views import aligned
from boostlib.trees.packed import PackedTrees
from boostlib.trees.walk import check_width, goes_right, is_above

GROUP = 128  # rows that take a step together. Their steps are independent, so the processor overlaps them.
SURE_STEPS = 8  # after every so many, the walk ends if all rows are at leaves
TREE_WORK = 10  # for each row
SPARSE_NODES = 512
CALL_WORK = 2**28  # Ctrl-C gets in between the calls


class LoadedTrees(Struct):
    """The latest trees, with the fields of `Splits`. A leaf is its own left child, and sends every row left."""

    feature: Array
    threshold: Floats
    left: Array
    missing_left: Array
    sets: Array
    set_starts: Array
    value: Floats  # (nodes, outputs), flattened
    roots: Array
    depths: Array
    count: int
    outputs: int
    has_sets: bool

    def __init__(self) -> None:
        self._room = 0
        self._reserve(1)

    def make_room(self, trees: PackedTrees) -> None:
        if (needed := trees.value.size + len(trees.sets) + 1) > self._room:
            self._reserve(needed + needed // 4)

    def _reserve(self, room: int) -> None:
        self._room = room
        self.feature, self.sets, self.set_starts, self.roots, self.depths = np.zeros((5, room), np.int64)
        self.threshold, self.value = np.zeros((2, room))
        self.left, self.missing_left = np.zeros(room, np.uint32), np.zeros(room, np.bool_)

    def load(self, nodes: Array, value: Floats, sizes: Array, sets: Array) -> int:
        """Copy the arrays of `PackedTrees`, and return how many columns they need."""
        self.count, self.outputs, self.has_sets = len(sizes), value.shape[1], len(sets) > 0
        width = 0
        for t in range(len(sizes)):
            root = self.roots[t]
            self.roots[t + 1], self.depths[t] = root + sizes[t], 0
            level_end = next_end = root + 1  # nodes are numbered level by level
            for i in range(root, root + sizes[t]):
                node, is_leaf = nodes[i], nodes[i].left < 0
                self.feature[i] = max(node.feature, 0)
                self.threshold[i] = np.inf if is_leaf else node.threshold
                self.left[i] = i if is_leaf else root + node.left
                self.missing_left[i] = node.missing_left | is_leaf
                self.set_starts[i + 1] = self.set_starts[i] + node.words
                width = max(width, node.feature + 1)
                if i == level_end:
                    self.depths[t] += 1
                    level_end = next_end
                next_end = max(next_end, root + node.left + 2)
        for i in range(value.size):
            self.value[i] = flat(value)[i]
        for i in range(len(sets)):
            self.sets[i] = sets[i]
        return width

    def are_leaves(self, at: Array) -> bool:
        differences = 0
        for i in range(len(at)):
            differences |= self.left[at[i]] ^ at[i]
        return differences == 0

    @inline
    def add_leaves(self, t: int, at: Array, scores: Floats, first: int) -> None:
        """Add the values of tree t's leaves `at` to the (K, n) scores, from the `first` row on."""
        outputs = self.outputs
        for k in range(outputs):
            own, value = scores[t * outputs % len(scores) + k][first:], self.value[k:]
            for i in range(len(at)):
                own[i] += value[at[i] * outputs]


class Walker(Struct):
    """Sends the rows of a dense X down trees, and adds to their (n, K) scores F, whose columns are contiguous."""

    trees: LoadedTrees
    team: Team
    cells: Array  # X, flattened
    row_step: int
    column_step: int
    width: int
    has_missing: bool
    scores: Floats  # (K, n)
    leaves: Array  # (trees, n). If it has any rows, they are filled in place of the scores.
    at: Array  # (threads, GROUP): the rows' nodes
    start: int
    stop: int

    def __init__(self, X: Array, F: Floats, threads: Threads, trees_at_once: int) -> None:
        self.X = X = X if X.flags.forc else np.ascontiguousarray(X)
        self.cells, self.width = X.ravel("K"), X.shape[1]
        self.row_step, self.column_step = (X.shape[1], 1) if X.flags.c_contiguous else (1, len(X))
        self.has_missing = bool(np.isnan(self.cells.min(initial=0)))
        self.trees, self.scores, self.leaves = LoadedTrees(), F.T, np.empty((0, 0), np.uint32)
        self.threads, self.team = threads, threads.team(TREE_WORK * len(X) * trees_at_once)
        self.at = aligned(self.team.size, GROUP, dtype=np.uint32)

    def add(self, trees: PackedTrees) -> None:
        self.trees.make_room(trees)
        n, size = len(self.X), CALL_WORK // (TREE_WORK * len(trees.sizes)) + 1
        for start in range(0, n, size):
            self.threads.wake(self.team)
            needed = self._run(trees.nodes, trees.value, trees.sizes, trees.sets, start, min(start + size, n))
            check_width(self.X, needed)

    @classmethod
    def find_leaves(cls, trees: PackedTrees, X: Array, threads: Threads) -> Array:
        """The (trees, n) array of the leaves that the rows reach."""
        walker = cls(X, np.empty((0, 0)), threads, len(trees))
        walker.leaves = np.empty((len(trees), len(X)), np.uint32)
        walker.add(trees)
        return walker.leaves

    @kernel
    def _run(self, nodes: Array, value: Floats, sizes: Array, sets: Array, start: int, stop: int) -> int:
        needed = self.trees.load(nodes, value, sizes, sets)
        if needed <= self.width:
            for i in range(len(nodes)):
                self.trees.feature[i] *= self.column_step
            self.start, self.stop = start, stop
            self.team.run(address_of(self._walk_share), TREE_WORK * (stop - start) * len(sizes))
        return needed

    def _walk_share(self, thread: int) -> None:
        trees, own = self.trees, self.team.share(thread, self.stop - self.start)
        stop = self.start + own.stop
        for first in range(self.start + own.start, stop, GROUP):
            at = self.at[thread][: stop - first]
            for t in range(trees.count):
                self._walk(t, self.cells[first * self.row_step :], at)
                if len(self.leaves):
                    for i in range(len(at)):
                        self.leaves[t, first + i] = at[i] - trees.roots[t]
                else:
                    trees.add_leaves(t, at, self.scores, first)

    def _walk(self, t: int, cells: Array, at: Array) -> None:
        for i in range(len(at)):
            at[i] = self.trees.roots[t]
        for level in range(1, self.trees.depths[t] + 1):
            self._step(cells, at)
            if level % SURE_STEPS == 0 and self.trees.are_leaves(at):
                break

    @inline
    def _step(self, cells: Array, at: Array) -> None:
        """Move each row down a level. The plainest test that will do is a third quicker than the next."""
        trees: Any = self.trees
        row_step, has_sets, has_missing = self.row_step, trees.has_sets, self.has_missing
        for i in range(len(at)):
            node = at[i]
            x = cells[i * row_step + trees.feature[node]]
            if has_sets:
                is_right = goes_right(trees, node, x)
            elif has_missing:
                is_right = is_above(x, trees.threshold[node], trees.missing_left[node])
            else:
                is_right = x > trees.threshold[node]
            at[i] = trees.left[node] + np.uint32(is_right)


class SparseWalker(Struct):
    """The same for a sparse X. It reads only the entries of the splits' columns.

    Every row is kept at the leaf that it would reach if all its values that are still unread were 0.
    """

    trees: LoadedTrees
    indptr: Array  # X by columns
    indices: Array
    data: Array
    scores: Floats
    at: Array

    def __init__(self, X: Matrix, F: Floats) -> None:
        self.X, columns = X, scipy.sparse.csc_array(X)
        self.indptr, self.indices, self.data = columns.indptr, columns.indices, columns.data
        self.trees, self.scores, self.at = LoadedTrees(), F.T, np.empty(len(F), np.uint32)

    def add(self, trees: PackedTrees) -> None:
        self.trees.make_room(trees)
        ends = np.empty(len(trees.nodes), np.uint32)
        check_width(self.X, self._run(trees.nodes, trees.value, trees.sizes, trees.sets, ends))

    @kernel
    def _run(self, nodes: Array, value: Floats, sizes: Array, sets: Array, ends: Array) -> int:
        needed = self.trees.load(nodes, value, sizes, sets)
        if needed < len(self.indptr):
            for t in range(len(sizes)):
                self._walk(t, flat(ends))
                self.trees.add_leaves(t, self.at, self.scores, 0)
        return needed

    def _walk(self, t: int, ends: Array) -> None:
        """`ends` gets the leaf that zeros reach from each node. The rows that pass the node are kept at it."""
        trees: Any = self.trees
        root, stop = trees.roots[t], trees.roots[t + 1]
        for node in range(stop - 1, root - 1, -1):
            ends[node] = node  # which a leaf then reads
            ends[node] = ends[trees.left[node] + goes_right(trees, node, 0.0)]
        for i in range(len(self.at)):
            self.at[i] = ends[root]
        for node in range(root, stop):
            end, left, feature = ends[node], trees.left[node], trees.feature[node]
            if left != node:
                for e in range(self.indptr[feature], self.indptr[feature + 1]):
                    row = self.indices[e]
                    if self.at[row] == end:
                        self.at[row] = ends[left + goes_right(trees, node, np.float64(self.data[e]))]


def walker_for(X: Matrix, F: Floats, threads: Threads, trees: PackedTrees) -> Walker | SparseWalker | None:
    """The walker for rounds like these `trees`. For large trees and a sparse X the plain walk is quicker."""
    if isinstance(X, np.ndarray):
        return Walker(X, F, threads, len(trees))
    if X.shape[0] * X.shape[1] <= 4 * X.nnz:
        return Walker(X.toarray(), F, threads, len(trees))
    return SparseWalker(X, F) if len(trees.nodes) < SPARSE_NODES * len(trees) else None
