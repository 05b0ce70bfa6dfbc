"""Single trees, for regression and for classification. Chapter 1."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.splits import ROUNDING
from boostlib.trees.grower import Grower
from boostlib.trees.partition import Partition
from boostlib.trees.tree import Tree


def leaf_means(part: Partition, y: Floats) -> Floats:
    """The weighted mean of y in each leaf, as a (nodes, K) array."""
    weight = part.sums(None)
    return part.sums(y) / np.where(weight > 0, weight, 1.0)


def regression_tree(
    grower: Grower, y: Floats, w: Floats | None, seed: int = 0, counts: Array | None = None
) -> tuple[Tree, Floats]:
    """The least-squares tree, and its prediction for each row. A row contributes g = −wy and h = w."""
    part = grower.grow(-y, None, w, counts, seed)
    mean = leaf_means(part, y)[:, 0]
    mean += leaf_means(part, y - mean[part.leaf])[:, 0]  # removes the rounding, so a pure leaf is exact
    return part.tree.with_values(mean), mean[part.leaf]


def classification_tree(grower: Grower, y: Array, w: Floats, seed: int = 0) -> tuple[Tree, Array]:
    """The tree of class shares, and its class for each row. A row contributes gₖ = −w·[y = k] and h = w."""
    is_class = 1.0 * (y == np.arange(grower.settings.outputs)[:, None]).T
    part = grower.grow(-is_class, None, w, seed=seed)
    shares = leaf_means(part, is_class)
    return part.tree.with_values(shares), heaviest_class(shares)[part.leaf]


def heaviest_class(weights: Floats) -> Array:
    """For each row of class weights, the heaviest class. Of classes that tie up to rounding, the first."""
    top = weights.max(axis=1, keepdims=True)
    return np.argmax(weights >= top - ROUNDING * np.abs(top), axis=1)
