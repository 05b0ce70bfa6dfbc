"""Exact SHAP values of a forest, by the integral in `formulas/shapley.py`.

A block of rows follows the `Traversal`. The way down multiplies the factors of the path, and the way back adds up
the leaves below each branch and credits its feature. Every inner loop runs over the rows, so it has no branch and
fills the processor's vectors, and no row's result depends on the block that it is in.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from boostlib.arrays import Array, Floats, Matrix
from boostlib.formulas.shapley import credit_changes, factor_ratios
from boostlib.prediction.ensemble import Forest
from boostlib.prediction.traversal import Traversal
from boostlib.runtime.compilation import jitable, kernel
from boostlib.runtime.instructions import use_widest_vectors
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Threads, spans
from boostlib.runtime.views import aligned
from boostlib.trees.walk import check_width, goes_right, is_above

GONE, LEAVES, STAYS = range(3)  # a row at a branch, in the order of the formulas' results
CACHED_BYTES = 2**18  # for a block's products and sums
MOST_BYTES = 2**25  # for all of a block
ROW_GROUP = 32  # blocks are multiples of this, which is what one turn of a vectorised loop takes
CALL_WORK = 2**26  # products in one compiled call. Ctrl-C gets in between the calls.

_traversals: WeakKeyDictionary[Forest, Traversal] = (
    WeakKeyDictionary()
)  # planning one costs more than a row's values


def contributions(forest: Forest, K: int, X: Matrix, threads: Threads) -> Floats:
    """The (n, K, d + 1) SHAP values of the K scores. The last of each row is the forest's mean."""
    if forest not in _traversals:
        _traversals[forest] = Traversal(forest.packed)
    traversal, (n, d) = _traversals[forest], X.shape
    check_width(X, traversal.features.max(initial=-1) + 1)
    phi = np.zeros((n, K, d + 1))
    phi[:, :, -1] = traversal.means.reshape(-1, K).sum(axis=0)
    step_work = traversal.points * (traversal.value.shape[1] + 1)

    def explain(rows: slice) -> None:
        kind = Row if rows.stop - rows.start == 1 else Block
        block = kind(traversal, K, X[rows][:, traversal.features])
        for steps in spans(len(traversal.steps), CALL_WORK // (step_work * block.x.shape[1])):
            threads.stop_if_closed()
            block.walk(steps.start, steps.stop)
        phi[rows, :, traversal.features] = block.phi.T

    work = n * len(traversal.steps) * step_work
    threads.map(explain, spans(n, _block_size(traversal, K, n, threads)), work)
    return phi


def _block_size(traversal: Traversal, K: int, n: int, threads: Threads) -> int:
    """As many rows as keep the path in the cache, and at least a group if the memory allows."""
    path_bytes = 8 * (traversal.depth + 1) * traversal.points * (traversal.value.shape[1] + 1)
    row_bytes = path_bytes + 8 * len(traversal.features) * (K + 1)
    groups = min(CACHED_BYTES // path_bytes, MOST_BYTES // row_bytes) // ROW_GROUP
    if n > ROW_GROUP:  # counting the cores takes longer than explaining a row
        groups = min(groups, -(-n // (ROW_GROUP * threads.count)))
    return min(ROW_GROUP * max(groups, 1), MOST_BYTES // row_bytes)


@jitable
def _state(earlier: int, takes_branch: bool) -> int:
    return GONE if earlier != STAYS else STAYS if takes_branch else LEAVES


@jitable
def _for_state(state: int, choices: Any) -> float:
    gone, leaves, stays = choices
    return stays if state == STAYS else leaves if state == LEAVES else gone


class Block(Struct):
    """Some rows that walk together. An array's last axis is the rows, and a first axis of depths holds the path."""

    traversal: Traversal
    x: Floats  # (columns, rows)
    states: Array  # (depths, rows)
    products: Floats  # (depths, points, rows): ∏f(t) down to the node
    sums: (
        Floats  # (depths, outputs, points, rows) flattened to three axes: Σ v·∏f(t) over the leaves below it
    )
    phi: Floats  # (columns, K, rows)

    def __init__(self, traversal: Traversal, K: int, X: Matrix) -> None:
        n, columns = X.shape
        depths = traversal.depth + 1
        self.traversal = traversal
        self.x = np.ascontiguousarray((X if isinstance(X, np.ndarray) else X.toarray()).T, np.float64)
        self.states = aligned(depths, n)
        self.products = aligned(depths, traversal.points, n, dtype=np.float64)
        self.sums = aligned(depths, traversal.points * traversal.value.shape[1], n, dtype=np.float64)
        self.phi = aligned(columns, K, n, dtype=np.float64)
        self.states[0] = STAYS
        self.products[0] = 1.0

    @kernel
    def walk(self, start: int, stop: int) -> None:
        use_widest_vectors()
        for step in range(start, stop):
            node = self.traversal.steps[step]
            if node >= 0:
                self._route(node)
                self._descend(node)
            else:
                self._ascend(~node)

    @inline
    def _rows(self) -> int:
        return self.x.shape[1]

    @inline
    def _route(self, node: int) -> None:
        """Find each row's state at the branch to the node."""
        traversal, branch = self.traversal, self.traversal.branches[node]
        split = branch.parent
        x, earlier, states = (
            self.x[traversal.column[split]],
            self.states[branch.earlier],
            self.states[branch.depth],
        )
        is_right = node != traversal.left[split]
        if traversal.set_starts[split] < traversal.set_starts[split + 1]:
            splits: Any = traversal  # which has the fields of `Splits` that the test reads
            for i in range(self._rows()):
                states[i] = _state(earlier[i], goes_right(splits, split, x[i]) == is_right)
            return
        threshold, missing_left = traversal.threshold[split], traversal.missing_left[split]
        for i in range(self._rows()):  # the rest of `goes_right`, in a form that is vectorised
            states[i] = _state(earlier[i], is_above(x[i], threshold, missing_left) == is_right)

    @inline
    def _descend(self, node: int) -> None:
        traversal, branch = self.traversal, self.traversal.branches[node]
        states, rule = self.states[branch.depth], traversal.rules[branch.tree]
        for q in range(traversal.rules[branch.tree + 1] - rule):
            ratios = factor_ratios(branch.z, branch.r, traversal.t[rule + q])
            above, product = self.products[branch.depth - 1, q], self.products[branch.depth, q]
            for i in range(self._rows()):
                product[i] = above[i] * _for_state(states[i], ratios)

    @inline
    def _ascend(self, node: int) -> None:
        """Credit the feature of the branch with the leaves below it, and hand their sum to the parent."""
        traversal, branch = self.traversal, self.traversal.branches[node]
        states, rule = self.states[branch.depth], traversal.rules[branch.tree]
        outputs = traversal.value.shape[1]
        score = branch.tree % self.phi.shape[1] if outputs < self.phi.shape[1] else 0
        is_leaf = traversal.left[node] < 0
        is_first = node == traversal.left[branch.parent]
        for q in range(traversal.rules[branch.tree + 1] - rule):
            gone, leaves, stays = credit_changes(branch.z, branch.r, traversal.t[rule + q])
            w = traversal.w[rule + q]
            credits = w * gone, w * leaves, w * stays
            for k in range(outputs):
                v = traversal.value[node, k] if is_leaf else 1.0
                below = (
                    self.products[branch.depth, q] if is_leaf else self.sums[branch.depth, q * outputs + k]
                )
                total = self.sums[branch.depth - 1, q * outputs + k]
                phi = self.phi[traversal.column[branch.parent], score + k]
                for i in range(self._rows()):
                    term = v * below[i]
                    total[i] = term if is_first else total[i] + term
                    phi[i] += term * _for_state(states[i], credits)


class Row(Block):
    """One row. Compiled without the loops over rows, whose set-up would take a third of its time."""

    @inline
    def _rows(self) -> int:
        return 1
