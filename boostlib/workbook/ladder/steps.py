"""The searches of one node. Each answers with a feature, and the highest value that goes left."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.splits import leaf_score
from boostlib.runtime.threads import Threads
from boostlib.workbook import oracles
from boostlib.workbook.ladder import histograms
from boostlib.workbook.ladder.node import BINS, BLOCK, LAM, Node
from boostlib.workbook.ladder.scans import Found, list_touched, scan_touched, search


def by_brute_force(node: Node) -> tuple[int, int]:
    h, g = node.pairs.T
    split = oracles.best_split(node.X.astype(float), g, h, lam=LAM, min_child_weight=LAM)
    assert split is not None
    return split.feature, int(node.X[split.left, split.feature].max())


def best_of(feature: int, values: Array, H_L: Floats, G_L: Floats, node: Node) -> Found:
    """The best of one feature's candidates, given the sums to the left of each."""
    H, G, lam = node.totals
    scores = leaf_score(G_L, H_L, lam) + leaf_score(G - G_L, H - H_L, lam)
    scores = np.where(np.minimum(H_L, H - H_L) >= lam, scores, 0)
    return scores.max(), feature, int(values[scores.argmax()])


def winner(found: list[Found]) -> tuple[int, int]:
    """The feature and value of the first among the highest scores."""
    return max(found, key=lambda candidate: candidate[0])[1:]


def by_sorting(node: Node) -> tuple[int, int]:
    found = []
    for feature, x in enumerate(node.columns):
        order = np.argsort(x, kind="stable")
        last = np.flatnonzero(np.diff(x[order], append=BINS))  # the last row of each value
        H_L, G_L = (np.cumsum(lane[order])[last] for lane in node.pairs.T)
        found.append(best_of(feature, x[order[last]], H_L, G_L, node))
    return winner(found)


def by_bins(node: Node) -> tuple[int, int]:
    found = []
    for feature, x in enumerate(node.columns):
        H_L, G_L = (np.cumsum(np.bincount(x, lane, BINS)) for lane in node.pairs.T)
        found.append(best_of(feature, np.arange(BINS), H_L, G_L, node))
    return winner(found)


def by_compiling(node: Node) -> tuple[int, int]:
    return search(histograms.of_cells(node), node.totals)[1:]


def by_skipping(node: Node) -> tuple[int, int]:
    return search(histograms.of_entries(node), node.totals)[1:]


def children(node: Node) -> list[Node]:
    """The two sides of the node's best split, the smaller first."""
    feature, value = by_skipping(node)
    left = node.X[:, feature] <= value
    return sorted([node[left], node[~left]], key=lambda child: len(child.X))


def by_subtracting(parent: Floats, small: Node, large: Node) -> tuple[tuple[int, int], ...]:
    built = histograms.of_entries(small)
    return search(built, small.totals)[1:], search(parent - built, large.totals)[1:]


def by_integers(node: Node) -> tuple[int, int]:
    return search(histograms.of_integers(node), node.integer_totals)[1:]


def screened(node: Node) -> Found:
    return search(histograms.of_integers(node), node.integer_totals, screen=True)


def by_screening(node: Node) -> tuple[int, int]:
    return screened(node)[1:]


def by_touched_slots(node: Node) -> tuple[int, int]:
    histogram, marks = node.clean
    sums = histogram.reshape(-1, 2)
    starts, slots = node.lists
    histograms.add_integers(starts, slots, node.integers, sums)
    touched = np.empty(len(slots), np.int64)
    touched = touched[: list_touched(slots, marks, touched)]
    buffers = np.zeros((BINS, 3), np.int64), np.empty((2, BINS), np.int64)
    return scan_touched(touched, sums, *node.integer_totals, *buffers)[1:]


def by_blocks(node: Node, threads: Threads) -> tuple[int, int]:
    found = threads.map(screened, node.blocks)
    return winner([(score, i * BLOCK + feature, value) for i, (score, feature, value) in enumerate(found)])
