"""One tree in XGBoost's layout."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formats.model_file import Document
from boostlib.formats.xgboost.features import Features
from boostlib.formats.xgboost.precision import LARGEST, SMALLEST, as_json, next_above
from boostlib.trees.tree import Tree

NO_PARENT = 2**31 - 1


def write_trees(tree: Tree, values: Floats, features: Features, sparse: bool) -> list[Document]:
    """A tree with the same splits for each column of the (nodes, outputs) leaf values.

    XGBoost has vector leaves too, but can neither explain them nor split them on categories.
    """
    is_split = tree.left >= 0
    is_set = np.isin(tree.feature, features.columns.categorical)
    sets = {node: _set(tree, node, features) for node in np.flatnonzero(is_set).tolist()}
    conditions = next_above(tree.threshold)

    # XGBoost sends a set's members right. JSON has no infinity to send all values left, but all can go right.
    is_swapped = np.where(is_set, ~tree.missing_left, is_split & np.isinf(conditions))
    conditions[is_swapped | is_set] = -LARGEST
    default_left = tree.missing_left
    if sparse:
        default_left = tree.threshold >= 0
        default_left[list(sets)] = [(0 in codes) == is_swapped[node] for node, codes in sets.items()]

    order = np.arange(len(is_split))  # the node at each place, and so also the place of each node
    order[tree.left[is_swapped]] += 1
    order[tree.left[is_swapped] + 1] -= 1
    parents = np.full(len(order), NO_PARENT)
    parents[tree.left[is_split]] = parents[tree.left[is_split] + 1] = order[is_split]
    set_nodes = sorted(sets, key=order.__getitem__)
    sizes = [len(sets[node]) for node in set_nodes]
    splits = {
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(len(features.columns)),
            "num_nodes": str(len(order)),
            "size_leaf_vector": "1",
        },
        "parents": parents.tolist(),
        "left_children": tree.left[order].tolist(),
        "right_children": (tree.left + is_split)[order].tolist(),
        "split_indices": np.where(is_split, tree.feature, 0)[order].tolist(),
        "split_type": is_set[order].astype(int).tolist(),
        "default_left": (is_split & (default_left != is_swapped))[order].astype(int).tolist(),
        "categories_nodes": order[set_nodes].tolist(),
        "categories_sizes": sizes,
        "categories_segments": np.cumsum([0, *sizes])[:-1].tolist(),
        "categories": [code for node in set_nodes for code in sets[node].tolist()],
        "sum_hessian": as_json(_covers(tree)[order]),
        "loss_changes": as_json(np.minimum(tree.strength, 2.0**63)[order] ** 2),
    }
    shown, is_split = np.array(as_json(conditions[order])), is_split[order]
    return [
        splits | {"base_weights": leaves, "split_conditions": np.where(is_split, shown, leaves).tolist()}
        for leaves in map(as_json, values[order].T)
    ]


def _set(tree: Tree, node: int, features: Features) -> Array:
    """XGBoost's codes of the categories that do not go where missing values do."""
    codes, left = features.codes[tree.feature[node]], tree.codes(node)
    return np.sort(np.delete(codes, left) if tree.missing_left[node] else codes[left])


def _covers(tree: Tree) -> Floats:
    """XGBoost's SHAP values divide by the covers, and need only their ratios. So keep them well inside the range."""
    root = tree.cover[0]
    return np.maximum(tree.cover if root == 0 or 2.0**-30 < root < 2.0**60 else tree.cover / root, SMALLEST)
