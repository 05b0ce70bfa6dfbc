"""The histogram pool: histograms that are kept so that a child's can be subtracted from its parent's."""

from boostlib.arrays import Array
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.trees.nodes import GrowingTree


class HistogramPool(Struct):
    tree: GrowingTree
    histograms: Array  # (places, slots, lanes). Memory that is never used costs nothing.
    places: Array  # each node's place, or −1
    free: Array  # a stack of places
    free_count: int
    first: int  # of the last batch
    size: int

    def __init__(self, tree: GrowingTree, slots: int, capacity: int) -> None:
        self.tree = tree
        self.histograms = aligned(capacity, slots, tree.layout.lanes)
        self.places = aligned(len(tree.nodes))
        self.free = aligned(capacity)

    def follow_tree(self) -> None:
        """Take note of a new batch, and let go of the histograms of nodes that found no split."""
        tree = self.tree
        if tree.first == 0:
            self.first = self.size = 0
            self.free_count = len(self.free)
            for i in range(len(self.free)):
                self.free[i] = len(self.free) - 1 - i
        for n in range(self.size, tree.size):
            self.places[n] = -1
        for n in range(self.first, tree.first):
            node = tree.nodes[n]
            if node.feature < 0 or 0 <= node.left < tree.first:
                self.release(n)
        self.first, self.size = tree.first, tree.size

    @inline
    def holds(self, n: int) -> bool:
        return self.places[n] >= 0

    @inline
    def histogram(self, n: int) -> Array:
        return self.histograms[self.places[n]]

    def acquire(self, n: int) -> bool:
        """Give the node a place, if one is free."""
        if self.free_count == 0:
            return False
        self.free_count -= 1
        self.places[n] = self.free[self.free_count]
        return True

    def release(self, n: int) -> None:
        if self.holds(n):
            self.free[self.free_count] = self.places[n]
            self.free_count += 1
            self.places[n] = -1

    def hand_down(self, parent: int, child: int) -> None:
        self.places[child] = self.places[parent]
        self.places[parent] = -1
