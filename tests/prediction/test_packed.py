"""Packing trees loses nothing."""

import pickle

import numpy as np
import pytest

from boostlib.trees.packed import PackedTrees
from boostlib.trees.tree import Tree


def stump(number: float, words: list[int]) -> Tree:
    """A split on the set of categories in `words`, or else on a threshold."""
    rest = {"sets": np.array(words), "set_starts": np.array([0, *3 * [len(words)]])} if words else {}
    floats = number + np.arange(12.0).reshape(4, 3)
    feature, left, missing_left = np.array([2, -1, -1]), np.array([1, -1, -1]), np.arange(3) < number
    return Tree(feature, floats[0], left, missing_left, floats[1, :, None], floats[2], floats[3], **rest)


@pytest.mark.parametrize("sets", [[[], [], [], []], [[5, 1], [], [3], [6, 0, 2]]])
def test_joined_and_pickled_trees_come_back_the_same(sets):
    trees = [stump(number, words) for number, words in enumerate(sets)]
    joined = PackedTrees.join([PackedTrees.of(trees[:2]), trees[2:3], trees[3:]])
    packed = pickle.loads(pickle.dumps(joined))
    assert len(packed) == 4
    assert packed[1] is packed[1]
    assert not packed.value.flags.writeable
    for tree, copy in zip(trees, packed, strict=True):
        for name, array in vars(tree).items():
            np.testing.assert_array_equal(getattr(copy, name), array, strict=True)
