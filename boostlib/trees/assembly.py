"""Turning the grown nodes into a finished tree, with the sums of its leaves."""

import math
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.mapper import BinMapper
from boostlib.binning.schema import Schema
from boostlib.runtime import loops
from boostlib.runtime.loops import list_bits, set_bit, words_for
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.trees.constraints import Monotone, directions_of
from boostlib.trees.layouts import GRADIENT, WEIGHT
from boostlib.trees.nodes import GrowingTree
from boostlib.trees.structure import NO_SETS
from boostlib.trees.tree import Tree

PRECISE = 2.0**24  # a sum is trusted if it is this many times the error that rounding its rows may have made


class Assembly(Struct):
    """The arrays of a `Tree`, whose nodes are numbered level by level."""

    tree: GrowingTree
    mapper: BinMapper
    numbers: Array  # each grown node's number, or −1 if it was pruned
    sources: Array  # the reverse
    size: int
    feature: Array
    threshold: Floats
    left: Array
    missing_left: Array
    cover: Floats
    strength: Floats
    sets: Array
    set_starts: Array
    members: Array  # the bins of one set
    bounds: Floats  # (2, nodes): of the leaves' weights
    G: Floats  # (nodes, outputs), at the leaves
    H: Floats
    is_precise: bool

    def __init__(self, tree: GrowingTree, mapper: BinMapper, columns: Schema | None) -> None:
        capacity = len(tree.nodes)
        self.tree = tree
        self.mapper = mapper
        self.numbers, self.sources, self.feature, self.left = np.empty((4, capacity), np.int64)
        self.threshold, self.cover, self.strength = np.empty((3, capacity))
        self.missing_left = np.empty(capacity, bool)
        self.columns = columns
        self.sets = aligned(capacity * words_for(mapper.most_codes))
        self.set_starts = aligned(capacity + 1)
        self.members = aligned(mapper.most_codes)
        self.bounds = np.empty((2, capacity))
        self.G, self.H = np.empty((2, capacity, tree.layout.outputs))

    def result(self) -> tuple[Tree, tuple[Floats, Floats] | None]:
        """Return the tree with empty leaves, and the leaves' G and H, or None if rounding has made some imprecise."""
        used, words = slice(self.size), self.set_starts[self.size]
        tree = Tree(
            feature=self.feature[used].copy(),
            threshold=self.threshold[used].copy(),
            left=self.left[used].copy(),
            missing_left=self.missing_left[used].copy(),
            value=np.zeros((self.size, 1)),
            cover=self.cover[used].copy(),
            strength=self.strength[used].copy(),
            sets=self.sets[:words].copy() if words else NO_SETS,
            set_starts=self.set_starts[: self.size + 1].copy() if words else NO_SETS,
            columns=self.columns,
        )
        return tree, (self.G[used].copy(), self.H[used].copy()) if self.is_precise else None

    def monotone(self, by_column: dict[int, int]) -> Monotone:
        lowest, highest = self.bounds[:, : self.size, None].copy()
        return Monotone(directions_of(self.feature[: self.size], by_column), lowest, highest)

    def run(self) -> None:
        """Prune weak splits from the leaves up, then number and write the remaining nodes from the root down."""
        nodes = self.tree.nodes
        for i in range(self.tree.size):
            n = self.tree.size - 1 - i
            node = nodes[n]
            self.numbers[n] = -1
            if node.accepted and node.weak:  # it stays only if there is a strong split below it
                node.accepted = nodes[node.left].accepted or nodes[node.left + 1].accepted
        self.is_precise = True
        self.sources[0] = 0
        self.size = 1
        i = 0
        while i < self.size:
            self._write(i, self.sources[i])
            i += 1

    def _write(self, i: int, n: int) -> None:
        """Write the grown node n as the tree's node i."""
        node, total = self.tree.nodes[n], self.tree.totals[n]
        self.numbers[n] = i
        self.cover[i] = math.ldexp(total[WEIGHT], -node.h_shift)
        self.feature[i] = self.mapper.columns[node.feature] if node.accepted else -1
        self.threshold[i] = node.threshold if node.accepted else 0.0
        self.strength[i] = node.strength if node.accepted else 0.0
        self.missing_left[i] = node.accepted and node.missing_left
        self.left[i] = self.size if node.accepted else -1
        self.bounds[0, i], self.bounds[1, i] = node.lowest, node.highest
        self.set_starts[i + 1] = self.set_starts[i]
        if node.accepted and self.mapper.is_category[node.feature]:
            self._write_set(i, n)
        for k in range(self.tree.layout.outputs):
            self.G[i, k] = self.H[i, k] = 0
            if not node.accepted:
                self._write_sums(i, k, node, total)
        if node.accepted:
            self.sources[self.size] = node.left
            self.sources[self.size + 1] = node.left + 1
            self.size += 2

    def _write_set(self, i: int, n: int) -> None:
        """Turn a bit for each bin into a bit for each code."""
        codes = self.mapper.low[self.mapper.first_slot[self.tree.nodes[n].feature] :]
        bins = list_bits(self.tree.sets[0, n], 0, len(self.members), self.members)
        self.set_starts[i + 1] += (int(codes[bins[len(bins) - 1]]) >> 6) + 1
        words = self.sets[self.set_starts[i] : self.set_starts[i + 1]]
        loops.clear(words)
        for bin_ in bins:
            set_bit(words, int(codes[bin_]))

    def _write_sums(self, i: int, k: int, node: Any, total: Array) -> None:
        H_units = total[self.tree.layout.hessian_lane(k)]
        self.H[i, k] = math.ldexp(H_units, -node.h_shift)
        self.G[i, k] = math.ldexp(total[GRADIENT + k], -node.g_shift) + node.mean * self.H[i, k]
        error = self._rounding_error(node, total)
        self.is_precise &= abs(math.ldexp(self.G[i, k], node.g_shift)) >= PRECISE * error
        self.is_precise &= H_units + node.lam >= PRECISE * error

    def _rounding_error(self, node: Any, total: Array) -> float:
        """A bound on the rounding error of a node's integer sums: 1 for each row, as equal rows all round one way.

        A final node's rows were never counted, so their number is estimated from its weight.
        """
        if not node.final:
            return node.rows
        fraction = total[WEIGHT] / self.tree.totals[node.parent, WEIGHT]
        return max(fraction * node.rows, math.sqrt(node.rows))
