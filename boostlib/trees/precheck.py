"""Checking new nodes before their search: may they split, and is their parent's scale fine enough for them?"""

from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.splits import ROUNDING
from boostlib.runtime.methods import inline
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.trees.layouts import GRADIENT, WEIGHT
from boostlib.trees.nodes import GrowingTree

FINE = 2.0**36  # a scale suits a node while some row's integers are still this large
VISIBLE = 2.0**-24  # and while that row's score is at least this fraction of the score of the node's mean
ROWS, COUNT, REPEATED_ROWS = 0, 1, 2  # the columns of `counts`
MIXED, FINE_G, FINE_H, TARGETS = 0, 1, 2, 3  # the columns of `findings`


class Precheck(Struct):
    """The first row or two nearly always settle each question, so one thread checks all nodes."""

    tree: GrowingTree
    reducer: Reducer
    counts: Array  # (nodes, 3)
    findings: Floats  # (nodes, 3 + 2K): 1 for yes, and then one row's targets −g/h, with both signs

    def __init__(self, tree: GrowingTree, reducer: Reducer) -> None:
        self.tree = tree
        self.reducer = reducer
        self.counts = aligned(len(tree.nodes), 3)
        self.findings = aligned(len(tree.nodes), TARGETS + 2 * tree.layout.outputs, dtype=np.float64)

    def run(self) -> None:
        """Inspect the batch, combine the results of all machines, and store each node's number of rows."""
        tree, any_rows = self.tree, False
        for n in tree.batch():
            if not tree.nodes[n].final:
                any_rows = True
                self._inspect(n)
        if any_rows:
            self.reducer.pool(self.counts[tree.first : tree.size], self.findings[tree.first : tree.size])
        for n in tree.batch():
            if not tree.nodes[n].final:
                tree.nodes[n].rows = self.counts[n, ROWS]
                tree.nodes[n].repeated_rows = self.counts[n, REPEATED_ROWS]

    def may_split(self, n: int) -> bool:
        """Whether the node has enough rows, and their targets −g/h are not all equal."""
        findings, outputs = self.findings[n], self.tree.layout.outputs
        if self.tree.nodes[n].final or self.counts[n, COUNT] < self._rows_needed():
            return False
        is_mixed = findings[MIXED] > 0
        for k in range(TARGETS, TARGETS + outputs):  # each machine's rows may agree, and yet not all rows
            is_mixed |= findings[k] != -findings[k + outputs]
        return is_mixed

    @inline
    def is_fine(self, n: int) -> bool:
        """Whether the parent's scale is fine enough for the node."""
        return self.findings[n, FINE_G] > 0 and self.findings[n, FINE_H] > 0

    @inline
    def may_centre(self) -> bool:
        """Whether a constant may be taken from every target. Without penalties and bounds, that changes no gain."""
        limits, layout = self.tree.limits, self.tree.layout
        is_free = limits.lam == 0 and limits.alpha == 0 and limits.max_step == 0
        return is_free and not layout.is_wide and not self.tree.constraints.is_monotone

    @inline
    def _rows_needed(self) -> int:
        return max(self.tree.limits.min_samples_split, 2 * self.tree.limits.min_samples_leaf)

    def _inspect(self, n: int) -> None:
        tree, counts, findings = self.tree, self.counts[n], self.findings[n]
        node = tree.nodes[n]
        counts[ROWS] = counts[COUNT] = counts[REPEATED_ROWS] = 0
        for i in range(len(findings)):
            findings[i] = 0 if i < TARGETS else -np.inf
        is_heavy = n == 0 or tree.totals[n, WEIGHT] >= 2 * node.min_weight * (1 - ROUNDING)
        for thread in range(tree.team.size):
            rows = tree.rows(n, thread)
            if is_heavy and len(rows):
                if counts[ROWS] == 0:
                    self._note_targets(rows[0], findings)
                self._compare_targets(rows, counts, findings)
                if n > 0:
                    self._test_scale(node, tree.totals[n], rows, findings)
            counts[ROWS] += len(rows)
            counts[REPEATED_ROWS] += tree.gradients.repeated_rows(rows)

    @inline
    def _target(self, k: int, i: int) -> float:
        gradients = self.tree.gradients
        return -gradients.g[k, i] / gradients.hessian(min(k, self.tree.layout.hessians - 1), i)

    def _note_targets(self, i: int, findings: Floats) -> None:
        outputs = self.tree.layout.outputs
        for k in range(outputs):
            findings[TARGETS + k] = self._target(k, i)
            findings[TARGETS + outputs + k] = -self._target(k, i)

    def _compare_targets(self, rows: Array, counts: Array, findings: Floats) -> None:
        """Look for a row whose target differs from the first row's, and count rows until there are enough."""
        is_mixed, count, needed = findings[MIXED] > 0, counts[COUNT], self._rows_needed()
        for i in rows:
            if is_mixed and count >= needed:
                break
            count += self.tree.gradients.count(i)
            for k in range(0 if is_mixed else self.tree.layout.outputs):
                is_mixed |= self._target(k, i) != findings[TARGETS + k]
        findings[MIXED] = is_mixed
        counts[COUNT] = count

    def _test_scale(self, node: Any, total: Array, rows: Array, findings: Floats) -> None:
        """Look for rows whose g and h still become large integers in this scale."""
        stats = self.tree.stats
        fine = min(FINE, 2.0**62 / self.tree.nodes[0].rows / 256)  # in a huge table, no row has that many
        mean = total[GRADIENT] / total[WEIGHT] if self.may_centre() else 0.0
        offset_score = mean * mean * total[WEIGHT]
        fine_g = findings[FINE_G] > 0
        fine_h = findings[FINE_H] > 0 or node.lam > fine
        for i in rows:
            if fine_g and fine_h:
                break
            weight = stats[i, WEIGHT]
            fine_h |= weight > fine
            for k in range(self.tree.layout.outputs):
                spread = abs(stats[i, GRADIENT + k] - mean * weight)
                fine_g |= spread > fine and spread * spread / weight > VISIBLE * offset_score
        findings[FINE_G] = fine_g
        findings[FINE_H] = fine_h
