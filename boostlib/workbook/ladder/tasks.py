"""What the benchmarks time. All the steps of a task give one answer, each by one more idea than the last."""

from collections.abc import Callable
from functools import partial
from typing import Any

from boostlib.arrays import Array
from boostlib.estimators.newton import NewtonBoostRegressor
from boostlib.prediction.masks import MaskPredictor
from boostlib.prediction.predictor import Predictor
from boostlib.runtime.threads import Threads
from boostlib.trees.packed import PackedTrees
from boostlib.workbook.ladder import searches, shortcuts
from boostlib.workbook.ladder.node import SMALL, Node, class_gradients, digit_node, graded_node, table_node
from boostlib.workbook.ladder.trees import (
    Round,
    Shipped,
    class_tree,
    in_groups,
    in_one_loop,
    node_by_node,
    row_by_row,
)

Task = dict[str, Callable[[], Any]]

SHORT = 2000  # rows in the short table
TABLE_DEPTH = 6
TREES = 100  # in the model that predicts


def tasks(X: Array, digits: Array, threads: Threads) -> dict[str, Task]:
    root = digit_node(X, digits, seed=0)
    short, table = table_node(SHORT, seed=0), table_node(len(X), seed=0)
    pure = shortcuts.nearly_pure(digits)
    return {
        f"{len(X):,} images": _large_node(root, threads),
        f"{SMALL} images": _small_node(root[:SMALL]),
        "the root's two children": _siblings(root),
        "a tree of depth 9": {
            "Every bin": Shipped(root, "sparse", 9, Threads(1)).leaves,
            "Coarse bins": Shipped(root, "coarse", 9, Threads(1)).leaves,
        },
        "scanning a mixed node": _class_scans(X, digits),
        "scanning a nearly pure node": _class_scans(X[pure], digits[pure]),
        f"a class tree on {len(X[::5]):,} images": {
            "Storing the sums": class_tree(X[::5], digits[::5], "sparse", 10),
            "Streaming": class_tree(X[::5], digits[::5], "streaming", 10),
        },
        f"a table of {SHORT:,} rows": _table_tree(short, threads),
        f"a table of {len(X):,} rows": _table_tree(table, threads),
        f"40 features of 4 values, {len(X):,} rows": _graded_tree(graded_node(len(X), seed=0)),
        f"10 trees on {SHORT:,} rows": _round(short, threads),
        f"{TREES} trees on {len(X):,} rows": _predictions(table),
    }


def _any_node(node: Node) -> Task:
    return {
        "Running sums": partial(searches.by_sorting, node),
        "Bins": partial(searches.by_bins, node),
        "Compiling": partial(searches.by_compiling, node),
        "Skipping blanks": partial(searches.by_skipping, node),
        "Integers": partial(searches.by_integers, node),
        "No division": partial(searches.by_screening, node),
    }


def _large_node(node: Node, threads: Threads) -> Task:
    return {
        **_any_node(node),
        "Cache blocks": partial(searches.by_blocks, node, Threads(1)),
        "Two threads": partial(searches.by_blocks, node, threads),
        "Shipped grower": Shipped(node, "sparse", 1, threads).split,
    }


def _small_node(node: Node) -> Task:
    return {
        "Brute force": partial(searches.by_brute_force, node),
        **_any_node(node),
        "Touched slots": partial(searches.by_touched_slots, node),
    }


def _siblings(parent: Node) -> Task:
    children = searches.children(parent)
    return {
        "Building both": lambda: tuple(map(searches.by_skipping, children)),
        "Subtraction": partial(searches.by_subtracting, searches.of_entries(parent), *children),
    }


def _class_scans(X: Array, digits: Array) -> Task:
    sums, weights = shortcuts.class_sums(X, digits)
    return {
        "Scoring all": lambda: shortcuts.scan_classes(sums, weights, False)[:2],
        "One allowance": lambda: shortcuts.scan_classes(sums, weights, True)[:2],
        "Two allowances": lambda: shortcuts.scan_by_allowances(sums, weights)[:2],
    }


def _table_tree(table: Node, threads: Threads) -> Task:
    return {
        "Node by node": partial(node_by_node, table, TABLE_DEPTH),
        "One call": in_one_loop(table, TABLE_DEPTH).leaves,
        "Two phases": Shipped(table, "dense", TABLE_DEPTH, Threads(1)).leaves,
        "A team of two": Shipped(table, "dense", TABLE_DEPTH, threads).leaves,
    }


def _graded_tree(table: Node) -> Task:
    return {
        "A byte each": Shipped(table, "dense", TABLE_DEPTH, Threads(1)).leaves,
        "Shared bytes": Shipped(table, "shared", TABLE_DEPTH, Threads(1)).leaves,
    }


def _round(table: Node, threads: Threads) -> Task:
    g = class_gradients(table, 10)
    alone, together = (Round(table.X, g, TABLE_DEPTH, each) for each in (Threads(1), threads))
    return {
        "Tree by tree": lambda: alone.tree_by_tree().tobytes(),
        "A round in one call": lambda: alone.at_once().tobytes(),
        "Two threads take trees": lambda: together.at_once().tobytes(),
    }


def _predictions(table: Node) -> Task:
    X, y = table.X.astype(float), -table.pairs[:, 1]
    trees = NewtonBoostRegressor(n_estimators=TREES, max_depth=TABLE_DEPTH, n_jobs=1).fit(X, y).trees_
    predictor, masks = Predictor(trees), MaskPredictor(PackedTrees.of(trees))
    return {
        "Row by row": lambda: row_by_row(trees, X).tobytes(),
        "No branches": lambda: in_groups(predictor, X).tobytes(),
        "Masks": lambda: in_groups(masks, X).tobytes(),
    }
