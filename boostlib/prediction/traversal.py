"""A depth-first traversal of a forest, with all that SHAP values need and that does not depend on the row."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.shapley import branch_fraction, quadrature
from boostlib.runtime.compilation import kernel
from boostlib.runtime.structs import Struct
from boostlib.trees.packed import PackedTrees

# The branch from a node's parent to the node. z and r are those of `formulas/shapley.py`.
BRANCH = np.dtype(
    [
        ("tree", np.int32),
        ("depth", np.int32),
        ("earlier", np.int32),  # the depth of the last branch above it on the same feature, or else 0
        ("distinct", np.int32),  # features on the path so far
        ("parent", np.int64),
        ("z", np.float64),
        ("r", np.float64),
    ]
)


class Traversal(Struct):
    """The nodes of all trees are numbered in one series."""

    column: Array  # the place of a split's feature in `features`
    threshold: Floats
    left: Array
    missing_left: Array
    sets: Array
    set_starts: Array
    value: Floats
    branches: Array
    steps: Array  # a node's number on the way down to it, and its complement ~node on the way back
    means: Floats  # (trees, outputs): the leaves' values, weighted by their cover
    rules: Array  # tree m is integrated with the t and w from rules[m] to rules[m + 1]
    t: Floats
    w: Floats

    def __init__(self, trees: PackedTrees) -> None:
        feature, self.threshold, left, self.missing_left, cover = (
            trees.nodes[name].copy() for name in ("feature", "threshold", "left", "missing_left", "cover")
        )
        self.value, self.sets, sizes, roots = trees.value, trees.sets, trees.sizes, trees.roots
        self.features = np.unique(feature[left >= 0])
        self.column = np.searchsorted(self.features, feature)
        self.left = np.where(left < 0, -1, left + np.repeat(roots, sizes))
        self.set_starts = np.append(0, np.cumsum(trees.nodes["words"]))
        self.branches = np.zeros(len(left), BRANCH)
        self.branches["tree"] = np.repeat(np.arange(len(trees)), sizes)
        self.steps = np.empty(2 * (len(left) - len(trees)), np.int64)
        self.means = np.zeros((len(trees), self.value.shape[1]))
        self.t = self.w = np.empty(0)
        self.rules = np.zeros(len(trees) + 1, np.int64)

        path = np.empty((sizes.max() + 1) // 2, np.int64)
        self._survey(roots, cover, path, np.empty(len(path)), np.zeros(len(self.features), np.int64))
        points = (np.maximum.reduceat(self.branches["distinct"], roots).clip(1) + 1) // 2
        self.t, self.w = np.hstack([quadrature(count) for count in points.tolist()])
        self.rules[1:] = np.cumsum(points)
        self.points = int(points.max())
        self.depth = int(self.branches["depth"].max())

    @kernel
    def _survey(self, roots: Array, cover: Floats, path: Array, reach: Floats, latest: Array) -> None:
        """Fill `branches`, `steps` and `means`.

        For each depth, `path` holds the node and `reach` its share of the root's cover. For each column, `latest`
        holds the depth of the last branch on it.
        """
        step = 0
        for root in roots:
            node = path[0] = root
            reach[0] = 1.0
            while True:
                if self.left[node] >= 0:
                    parent, node = node, self.left[node]
                else:
                    self._add_to_mean(node, reach[self.branches[node].depth])
                    step, node = self._climb(step, node, root, latest)
                    if node == root:
                        break
                    parent = self.branches[node - 1].parent
                self._describe(node, parent, cover, path, latest)
                depth = self.branches[node].depth
                reach[depth] = reach[depth - 1] * self.branches[node].r
                self.steps[step] = node
                step += 1

    def _add_to_mean(self, leaf: int, reach: float) -> None:
        for k in range(self.value.shape[1]):
            self.means[self.branches[leaf].tree, k] += reach * self.value[leaf, k]

    def _climb(self, step: int, node: int, root: int, latest: Array) -> tuple[int, int]:
        """Go back from a leaf. Return the next step, and the next node to visit or else the root."""
        while node != root:
            branch = self.branches[node]
            latest[self.column[branch.parent]] = branch.earlier
            self.steps[step] = ~node
            step += 1
            if node == self.left[branch.parent]:
                return step, node + 1
            node = branch.parent
        return step, root

    def _describe(self, node: int, parent: int, cover: Floats, path: Array, latest: Array) -> None:
        branch, above = self.branches[node], self.branches[parent]
        earlier = latest[self.column[parent]]
        last = self.branches[path[earlier]]
        sibling = node + 1 if node == self.left[parent] else node - 1
        branch.parent = parent
        branch.depth = above.depth + 1
        branch.earlier = earlier
        branch.distinct = above.distinct + (earlier == 0)
        branch.z = last.z * last.r if earlier else 1.0
        branch.r = branch_fraction(cover[node], cover[sibling])
        path[branch.depth] = node
        latest[self.column[parent]] = branch.depth
