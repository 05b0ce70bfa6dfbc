"""Predicting: the plain walk down a tree, and the library's."""

from collections.abc import Sequence

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.prediction.predictor import Predictor
from boostlib.runtime.compilation import kernel
from boostlib.runtime.threads import Threads
from boostlib.trees.tree import Tree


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


def in_groups(predictor: Predictor, X: Floats) -> Floats:
    F = np.zeros((len(X), 1))
    predictor.add_to(F, X, Threads(1))
    return F[:, 0]
