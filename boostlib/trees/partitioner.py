"""Sending the rows down the tree. Each thread moves only the rows that it owns."""

import numpy as np

from boostlib.arrays import Array
from boostlib.binning.matrix import BinnedMatrix
from boostlib.runtime import loops
from boostlib.runtime.instructions import local_array, pack_sixteen, use_widest_vectors
from boostlib.runtime.loops import has_bit
from boostlib.runtime.methods import inline
from boostlib.runtime.pointers import address_of
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.trees.assembly import GrownTrees
from boostlib.trees.nodes import GrowingTree

CHUNK = 1024  # rows whose bins are read together. In a loop of their own, the scattered reads overlap.


class Partitioner(Struct):
    tree: GrowingTree
    matrix: BinnedMatrix
    reducer: Reducer
    spare: Array  # as long as the tree's `order`
    sides: Array  # (threads, CHUNK)
    numbers: Array  # each node's number in the finished tree, or −1
    grown: GrownTrees

    def __init__(
        self, tree: GrowingTree, matrix: BinnedMatrix, reducer: Reducer, numbers: Array, grown: GrownTrees
    ) -> None:
        self.tree = tree
        self.matrix = matrix
        self.reducer = reducer
        self.spare = aligned(matrix.n, dtype=np.uint32)
        self.sides = aligned(tree.team.size, CHUNK, dtype=np.uint32)
        self.numbers = numbers
        self.grown = grown

    def place_rows(self, first: int) -> None:
        """Give each node of the batch that starts at node `first` its rows."""
        tree, work = self.tree, 0
        if first == 0:
            tree.team.run(address_of(self._list_rows), len(tree.order) / 2)
            tree.is_sampled = self._any_left_out()
            return
        for n in range(first, tree.size, 2):
            work += 0 if tree.nodes[n].final else tree.nodes[n].rows
        tree.team.run(address_of(self._split_rows), work)

    def label_rows(self, size: int) -> None:
        """Write each row's leaf into the grown trees' `leaves`."""
        self.tree.team.run(address_of(self._label_rows), len(self.tree.order))

    def _any_left_out(self) -> bool:
        left_out = local_array(1)
        left_out[0] = 0
        for thread in range(self.tree.team.size):
            left_out[0] += len(self.tree.rows(0, self.tree.team.size + thread))
        self.reducer.add_up(left_out)
        return left_out[0] > 0

    def _list_rows(self, thread: int) -> None:
        """List the thread's rows at the root: first those in the sample, and then the others."""
        use_widest_vectors()
        tree, team, gradients = self.tree, self.tree.team, self.tree.gradients()
        order, sides, n, start = tree.order, self.sides[thread], len(tree.order), 0
        for earlier in range(thread):
            for stretch in team.stretches(earlier):
                start += team.rows(stretch, n).stop - team.rows(stretch, n).start
        stop = kept = moved = start
        for stretch in team.stretches(thread):
            rows = team.rows(stretch, n)
            for first in range(rows.start, rows.stop, CHUNK):
                chunk = order[stop : stop + min(CHUNK, rows.stop - first)]
                for i in range(len(chunk)):
                    chunk[i] = first + i
                stop += len(chunk)
                if len(gradients.w) or len(gradients.counts):
                    for i in range(len(chunk)):
                        sides[i] = gradients.weight(first + i) == 0
                    kept, moved = self._move(chunk, sides, kept, moved)
                else:
                    kept = stop
        loops.copy(self.spare[start:moved], tree.order[kept:])
        self._set_bounds(thread, 0, start, kept)
        self._set_bounds(team.size + thread, 0, kept, stop)

    def _split_rows(self, thread: int) -> None:
        tree = self.tree
        for left in range(tree.first, tree.size, 2):
            if not tree.nodes[left].final:
                for which in range(thread, tree.list_count(), tree.team.size):
                    self._split(left, which, self.sides[thread])

    def _split(self, left: int, which: int, sides: Array) -> None:
        """Divide a parent's rows in the list `which` between its children, `left` and `left` + 1."""
        tree = self.tree
        parent = tree.nodes[left].parent
        start, stop = tree.bounds[which, parent, 0], tree.bounds[which, parent, 1]
        kept = moved = start
        for first in range(start, stop, CHUNK):
            chunk = tree.order[first : min(first + CHUNK, stop)]
            self._decide(parent, chunk, sides)
            kept, moved = self._move(chunk, sides, kept, moved)
        loops.copy(self.spare[start:moved], tree.order[kept:])
        self._set_bounds(which, left, start, kept)
        self._set_bounds(which, left + 1, kept, stop)

    def _move(self, rows: Array, sides: Array, kept: int, moved: int) -> tuple[int, int]:
        """Append the rows of side 0 to order[:kept], and the others to spare[:moved]. Returns both new ends."""
        order, spare, whole = self.tree.order, self.spare, len(rows) & ~15
        for i in range(0, whole, 16):
            count = pack_sixteen(rows[i:], sides[i:], order[kept:], spare[moved:])
            kept += 16 - count
            moved += count
        for i in range(whole, len(rows)):
            order[kept] = spare[moved] = rows[i]  # writing both sides spares an unpredictable branch
            kept += 1 - sides[i]
            moved += sides[i]
        return kept, moved

    @inline
    def _decide(self, n: int, rows: Array, sides: Array) -> None:
        """Write into `sides` a 0 for each row that goes left at node n, and a 1 for the others."""
        use_widest_vectors()
        node, members = self.tree.nodes[n], self.tree.sets[0, n]
        self.matrix.bins_of(node.feature, rows, sides)
        if self.matrix.mapper.is_category[node.feature]:
            for i in range(len(rows)):
                sides[i] = not has_bit(members, sides[i])
            return
        top = np.uint32(node.bin)
        exception = np.uint32(self.matrix.mapper.missing_bin(node.feature) if node.missing_left else 0)
        for i in range(len(rows)):
            sides[i] = (sides[i] > top) & (sides[i] != exception)

    @inline
    def _set_bounds(self, which: int, n: int, start: int, stop: int) -> None:
        self.tree.bounds[which, n, 0] = start
        self.tree.bounds[which, n, 1] = stop

    def _label_rows(self, thread: int) -> None:
        tree, leaf, sides = self.tree, self.grown.leaves[self.tree.index], self.sides[thread]
        for n in range(tree.size):
            node, number = tree.nodes[n], self.numbers[n]
            if number < 0 or node.final:
                continue
            for which in range(thread, tree.list_count(), tree.team.size):
                rows = tree.rows(n, which)
                if not node.accepted:
                    for row in rows:
                        leaf[row] = number
                elif tree.nodes[node.left].final:  # the last split needs no partition
                    left = self.numbers[node.left]
                    for chunk in range(0, len(rows), CHUNK):
                        some = rows[chunk : chunk + CHUNK]
                        self._decide(n, some, sides)
                        for i in range(len(some)):
                            leaf[some[i]] = left + sides[i]
