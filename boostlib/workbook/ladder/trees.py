"""Whole trees: growing them and predicting with them, plainly and with the library."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.splits import leaf_score
from boostlib.prediction.masks import MaskPredictor
from boostlib.prediction.predictor import Predictor
from boostlib.runtime.compilation import kernel
from boostlib.runtime.threads import Threads
from boostlib.trees.grower import Grower
from boostlib.trees.queue import Sample
from boostlib.trees.search.choice import plan_search
from boostlib.trees.settings import Rules, Settings
from boostlib.trees.tree import Tree
from boostlib.workbook.ladder import searches
from boostlib.workbook.ladder.node import LAM, Node

RULES = Rules(lam=LAM, min_child_weight=LAM, needs_gain=True)

Leaves = tuple[float, ...]  # each leaf's G, in rising order: enough to tell two trees apart


def node_by_node(node: Node, depth: int) -> Leaves:
    """Grow a tree with a compiled search, and Python in between."""
    H, G, lam = node.totals
    if depth == 0:
        return (G,)
    score, feature, value = searches.search(searches.of_cells(node), node.totals, screen=True)
    if score <= leaf_score(G, H, lam):
        return (G,)
    left = node.X[:, feature] <= value
    return tuple(sorted(node_by_node(node[left], depth - 1) + node_by_node(node[~left], depth - 1)))


def grower_with(search: str, X: Array, settings: Settings, threads: Threads) -> Grower:
    """The library's grower, with the named search instead of the one that it would choose."""
    grower = Grower.of(X, None, settings, threads)
    if grower.plan.name != search:
        grower.plan = plan_search(search, grower.matrix, grower.layout, settings, grower.reducer, threads)
    return grower


class Shipped:
    """The library's grower on a node's rows, which it bins just once."""

    def __init__(self, node: Node, search: str, depth: int, threads: Threads) -> None:
        self.node = node
        self.h, self.g = node.pairs.T.copy()
        self.grower = grower_with(search, node.X, Settings("hist", max_depth=depth, rules=RULES), threads)

    def split(self) -> tuple[int, int]:
        tree = self.grower.grow(self.g, self.h).tree
        x = self.node.columns[tree.feature[0]]
        return int(tree.feature[0]), int((x * (x <= int(tree.threshold[0]))).max())

    def leaves(self) -> Leaves:
        part = self.grower.grow(self.g, self.h)
        return tuple(np.sort(part.totals[0][part.tree.leaves, 0]).tolist())


def in_one_loop(node: Node, depth: int) -> Shipped:
    """The "dense" search with its plain builder, which the library keeps for trees that draw few features."""
    shipped = Shipped(node, "dense", depth, Threads(1))
    grower = shipped.grower
    few = replace(grower.settings, features=(1, 1, 1))  # only to choose the builder. The tree gets them all.
    grower.plan = plan_search("dense", grower.matrix, grower.layout, few, grower.reducer, grower.threads)
    return shipped


class Round:
    """A tree for each column of g. Both ways to grow them return every row's leaf in each tree."""

    def __init__(self, X: Array, g: Floats, depth: int, threads: Threads) -> None:
        self.g = g
        self.samples, self.seeds = [Sample()] * g.shape[1], [0] * g.shape[1]
        self.grower = Grower.of(X, None, Settings("hist", max_depth=depth, rules=RULES), threads)

    def tree_by_tree(self) -> Array:
        return np.array([self.grower.grow(column).leaf for column in self.g.T])

    def at_once(self) -> Array:
        return self.grower.grow_trees(self.g, None, self.samples, self.seeds).leaves


def class_grower(X: Array, search: str, depth: int) -> Grower:
    """Grows Gini trees for ten classes."""
    settings = Settings("hist", max_depth=depth, outputs=10, criterion="gini")
    return grower_with(search, X, settings, Threads(1))


def class_tree(X: Array, digits: Array, search: str, depth: int) -> Callable[[], bytes]:
    """Bin the images now, and return what grows a Gini tree on them and tells each row's leaf."""
    grower, g = class_grower(X, search, depth), -np.eye(10)[digits]
    return lambda: grower.grow(g).leaf.tobytes()


@kernel
def walk(X: Floats, feature: Array, threshold: Floats, left: Array, value: Floats, F: Floats) -> None:
    for i in range(len(X)):
        node = 0
        while left[node] >= 0:
            node = left[node] if X[i, feature[node]] <= threshold[node] else left[node] + 1
        F[i, 0] += value[node, 0]


def row_by_row(trees: Sequence[Tree], X: Floats) -> Floats:
    F = np.zeros((len(X), 1))
    for tree in trees:
        walk(X, tree.feature, tree.threshold, tree.left, tree.value, F)
    return F[:, 0]


def in_groups(predictor: Predictor | MaskPredictor, X: Floats) -> Floats:
    F = np.zeros((len(X), 1))
    predictor.add_to(F, X, Threads(1))
    return F[:, 0]
