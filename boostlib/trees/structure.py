"""The arrays of a fitted tree."""

from dataclasses import dataclass

import numpy as np

from boostlib.arrays import Array, Floats

ALL_PRESENT = np.finfo(np.float64).max  # the threshold that parts present values from missing ones


@dataclass(frozen=True, eq=False)
class TreeStructure:
    """Arrays over the nodes, which are numbered level by level from the root, 0.

    A row at node i goes to node left[i] if x[feature[i]] ≤ threshold[i], and otherwise to left[i] + 1.
    A missing value goes left if missing_left[i]. At a leaf, feature and left are −1.
    """

    feature: Array
    threshold: Floats
    left: Array
    missing_left: Array
    value: Floats  # (nodes, outputs): what a leaf adds to the score, shrinkage included; 0 elsewhere
    cover: Floats  # H, the sum of w·h over the node's rows
    strength: Floats  # √B. Unlike the gain itself, it stays in range whatever the target's unit.

    @property
    def gain(self) -> Floats:
        """Each split's B, without the ½ and before `gamma` is taken off."""
        return self.strength**2

    @property
    def leaves(self) -> Array:
        return np.flatnonzero(self.left < 0)

    @property
    def n_leaves(self) -> int:
        return (len(self.left) + 1) // 2

    @property
    def depths(self) -> Array:
        """The number of splits above each node."""
        depths = np.zeros(len(self.left), np.int64)
        for node in np.flatnonzero(self.left >= 0):
            depths[self.left[node] : self.left[node] + 2] = depths[node] + 1
        return depths

    @property
    def depth(self) -> int:
        return int(self.depths.max())
