"""The frontier: the leaves that have a split to offer, and the order in which they are taken."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.splits import round_for_ties
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.trees.nodes import GrowingTree


class Frontier(Struct):
    tree: GrowingTree
    chosen: Array
    max_leaves: int
    is_last: bool  # the children of the chosen nodes will be leaves

    def __init__(self, tree: GrowingTree, max_leaves: int) -> None:
        self.tree = tree
        self.max_leaves = max_leaves
        self.chosen = aligned(len(tree.nodes))

    def choose(self) -> Array:
        """Return the nodes that get children next. Call it after the batch has been searched."""
        raise NotImplementedError


class DepthWise(Frontier):
    """Every split is taken until the tree has `max_leaves`, so each batch is a level of the tree."""

    def choose(self) -> Array:
        count, leaves = 0, (self.tree.size + 1) // 2
        for n in self.tree.batch():
            if self.tree.nodes[n].feature >= 0 and leaves + count < self.max_leaves:
                self.tree.nodes[n].accepted = True
                self.chosen[count] = n
                count += 1
        self.is_last = leaves + count == self.max_leaves
        return self.chosen[:count]


class BestFirst(Frontier):
    """The split of the greatest gain is taken, until the tree has `max_leaves`. Among equal gains, the shallowest.

    A search that walks whole columns costs as much for two nodes as for all. With such a search the frontier is
    `eager`: all its nodes get children in one batch, though some may never be accepted. The tree is the same.
    """

    eager: bool
    leaves: int
    waiting: int  # the node whose children are being searched, or −1
    heap: Array
    length: int
    priorities: Floats  # each node's gain, as its root, rounded for ties

    def __init__(self, tree: GrowingTree, max_leaves: int, eager: bool) -> None:
        super().__init__(tree, max_leaves)
        self.eager = eager
        self.heap = aligned(len(tree.nodes))
        self.priorities = aligned(len(tree.nodes), dtype=np.float64)

    def choose(self) -> Array:
        nodes = self.tree.nodes
        if self.tree.first == 0:
            self.leaves = 1
            self.length = 0
            self._offer(0)
        else:
            self._offer_children(self.waiting)
        while self.length and self.leaves < self.max_leaves:
            n = self._pop()
            nodes[n].accepted = True
            self.leaves += 1
            if nodes[n].left < 0:
                return self._expand(n)
            self._offer_children(n)
        return self.chosen[:0]

    def _expand(self, n: int) -> Array:
        self.waiting = self.chosen[0] = n
        self.is_last = self.leaves == self.max_leaves
        count = 1
        if self.eager and not self.is_last:
            for other in self.heap[: self.length]:
                if self.tree.nodes[other].left < 0:
                    self.chosen[count] = other
                    count += 1
        return self.chosen[:count]

    def _offer_children(self, n: int) -> None:
        self._offer(self.tree.nodes[n].left)
        self._offer(self.tree.nodes[n].left + 1)

    def _offer(self, n: int) -> None:
        if self.tree.nodes[n].feature < 0:
            return
        self.priorities[n] = round_for_ties(self.tree.nodes[n].strength)
        at = self.length
        self.length += 1
        while at and self._precedes(n, self.heap[(at - 1) >> 1]):
            self.heap[at] = self.heap[(at - 1) >> 1]
            at = (at - 1) >> 1
        self.heap[at] = n

    def _pop(self) -> int:
        heap = self.heap
        self.length -= 1
        top, last, at = heap[0], heap[self.length], 0
        while 2 * at + 1 < self.length:
            child = 2 * at + 1
            if child + 1 < self.length and self._precedes(heap[child + 1], heap[child]):
                child += 1
            if not self._precedes(heap[child], last):
                break
            heap[at] = heap[child]
            at = child
        heap[at] = last
        return top

    @inline
    def _precedes(self, a: int, b: int) -> bool:
        nodes = self.tree.nodes
        if self.priorities[a] != self.priorities[b]:
            return self.priorities[a] > self.priorities[b]
        if nodes[a].depth != nodes[b].depth:
            return nodes[a].depth < nodes[b].depth
        while nodes[a].parent != nodes[b].parent:  # then the leftmost
            a, b = nodes[a].parent, nodes[b].parent
        return a < b
