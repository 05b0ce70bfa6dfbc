"""Turning the grown nodes into a finished tree, with the sums of its leaves."""

import math
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.mapper import BinMapper
from boostlib.runtime import loops
from boostlib.runtime.loops import list_bits, set_bit, words_for
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.trees.layouts import GRADIENT, WEIGHT
from boostlib.trees.nodes import GrowingTree
from boostlib.trees.packed import PACKED_NODE
from boostlib.trees.structure import NO_SETS

PRECISE = 2.0**24  # a sum is trusted if it is this many times the error that rounding its rows may have made


class GrownTrees(Struct):
    """Where the trees of one call are written. Each has room for `capacity` nodes, so threads need not wait."""

    capacity: int
    nodes: Array
    sums: Floats  # (2, nodes, outputs): G and H at the leaves
    bounds: Floats  # (2, nodes): of the leaves' weights
    sets: Array  # (trees, words)
    sizes: Array  # each tree's number of nodes
    words: Array  # and of words in its sets
    is_precise: Array  # whether rounding has left enough digits in all its sums
    leaves: Array  # (trees, n): the leaf of each row
    listed: Array  # the nodes that are in use
    count: int  # of those

    def __init__(self, trees: int, capacity: int, outputs: int, mapper: BinMapper) -> None:
        self.capacity = capacity
        self.nodes = np.zeros(trees * capacity, PACKED_NODE)
        self.sums = np.empty((2, trees * capacity, outputs))
        self.bounds = np.empty((2, trees * capacity))
        self.sets = np.empty((trees, capacity // 2 * words_for(mapper.most_codes)), np.int64)
        self.sizes, self.words = np.zeros((2, trees), np.int64)
        self.is_precise = np.empty(trees, bool)
        self.leaves = np.empty((0, 0), np.uint16 if capacity <= 2**16 else np.uint32)
        self.listed = np.empty(trees * capacity, np.int64)
        self.has_sets = mapper.most_codes > 0

    def list_nodes(self) -> None:
        self.count = 0
        for t in range(len(self.sizes)):
            for i in range(self.sizes[t]):
                self.listed[self.count + i] = t * self.capacity + i
            self.count += self.sizes[t]

    def all_sets(self) -> Array:
        """The sets of all trees, one after another."""
        if not self.has_sets:
            return NO_SETS
        return np.concatenate([sets[:words] for sets, words in zip(self.sets, self.words, strict=True)])


class Assembly(Struct):
    """Writes the finished tree, whose nodes are numbered level by level."""

    tree: GrowingTree
    mapper: BinMapper
    grown: GrownTrees
    numbers: Array  # each grown node's number, or −1 if it was pruned
    sources: Array  # the reverse
    size: int
    members: Array  # the bins of one set

    def __init__(self, tree: GrowingTree, mapper: BinMapper, grown: GrownTrees) -> None:
        self.tree = tree
        self.mapper = mapper
        self.grown = grown
        self.numbers, self.sources = np.empty((2, len(tree.nodes)), np.int64)
        self.members = aligned(mapper.most_codes)

    def run(self) -> None:
        """Prune weak splits from the leaves up, then number and write the remaining nodes from the root down."""
        nodes = self.tree.nodes
        for i in range(self.tree.size):
            n = self.tree.size - 1 - i
            node = nodes[n]
            self.numbers[n] = -1
            if node.accepted and node.weak:  # it stays only if there is a strong split below it
                node.accepted = nodes[node.left].accepted or nodes[node.left + 1].accepted
        grown, t = self.grown, self.tree.index
        grown.is_precise[t] = True
        grown.words[t] = self.sources[0] = 0
        self.size = 1
        i = 0
        while i < self.size:
            self.numbers[self.sources[i]] = i
            self._write(t * grown.capacity + i, self.sources[i])
            i += 1
        grown.sizes[t] = self.size

    def _write(self, i: int, n: int) -> None:
        """Write the grown node n into place i."""
        node, total, grown = self.tree.nodes[n], self.tree.totals[n], self.grown
        packed = grown.nodes[i]
        packed.cover = math.ldexp(total[WEIGHT], -node.h_shift)
        packed.feature = self.mapper.columns[node.feature] if node.accepted else -1
        packed.threshold = node.threshold if node.accepted else 0.0
        packed.strength = node.strength if node.accepted else 0.0
        packed.missing_left = node.accepted and node.missing_left
        packed.left = self.size if node.accepted else -1
        packed.words = self._write_set(n) if node.accepted and self.mapper.is_category[node.feature] else 0
        grown.bounds[0, i], grown.bounds[1, i] = node.lowest, node.highest
        for k in range(self.tree.layout.outputs):
            grown.sums[0, i, k], grown.sums[1, i, k] = (
                (0.0, 0.0) if node.accepted else self._sums(k, node, total)
            )
        if node.accepted:
            self.sources[self.size] = node.left
            self.sources[self.size + 1] = node.left + 1
            self.size += 2

    def _write_set(self, n: int) -> int:
        """Turn a bit for each bin into a bit for each code, and return the number of words."""
        grown, t = self.grown, self.tree.index
        codes = self.mapper.low[self.mapper.first_slot[self.tree.nodes[n].feature] :]
        bins = list_bits(self.tree.sets[0, n], 0, len(self.members), self.members)
        words = grown.sets[t][grown.words[t] :][: (int(codes[bins[len(bins) - 1]]) >> 6) + 1]
        loops.clear(words)
        for bin_ in bins:
            set_bit(words, int(codes[bin_]))
        grown.words[t] += len(words)
        return len(words)

    def _sums(self, k: int, node: Any, total: Array) -> tuple[float, float]:
        """A leaf's G and H for the output k, from the integers of the search."""
        H_units = total[self.tree.layout.hessian_lane(k)]
        H = math.ldexp(H_units, -node.h_shift)
        G = math.ldexp(total[GRADIENT + k], -node.g_shift) + node.mean * H
        least = PRECISE * self._rounding_error(node, total)
        if not (abs(math.ldexp(G, node.g_shift)) >= least and H_units + node.lam >= least):
            self.grown.is_precise[self.tree.index] = False
        return G, H

    def _rounding_error(self, node: Any, total: Array) -> float:
        """A bound on the rounding error of a node's integer sums: 1 for each row, as equal rows all round one way.

        A final node's rows were never counted, so their number is estimated from its weight.
        """
        if not node.final:
            return node.rows
        fraction = total[WEIGHT] / self.tree.totals[node.parent, WEIGHT]
        return max(fraction * node.rows, math.sqrt(node.rows))
