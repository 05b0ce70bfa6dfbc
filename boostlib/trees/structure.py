"""The arrays of a fitted tree."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.schema import Schema

ALL_PRESENT = np.finfo(np.float64).max  # the threshold that parts present values from missing ones
NO_SETS = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class TreeStructure:
    """The arrays of a `Tree`, which describes them.

    A split on a set of categories has a bit for each code, in sets[set_starts[i]:set_starts[i + 1]]. The codes
    whose bits are set go left, and all else goes right. In a tree without such splits both arrays are empty.

    The arrays are read-only, because a predictor keeps a packed copy of them.
    """

    feature: Array
    threshold: Floats
    left: Array
    missing_left: Array
    value: Floats
    cover: Floats
    strength: Floats
    sets: Array = field(default_factory=lambda: NO_SETS)
    set_starts: Array = field(default_factory=lambda: NO_SETS)
    columns: Schema | None = None  # what the features mean

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()  # copies of arrays are writable

    def set_of(self, node: Any) -> Array:
        """The node's set of categories as 64-bit masks, or none."""
        return self.sets[self.set_starts[node] : self.set_starts[node + 1]] if len(self.sets) else NO_SETS

    def codes(self, node: int) -> Array:
        """The codes of the categories that go left at the node."""
        if self.columns and self.left[node] >= 0 and (column := self.columns[self.feature[node]]).ordered:
            return np.flatnonzero(np.arange(len(column.categories)) <= self.threshold[node])
        return np.flatnonzero(
            np.unpackbits(self.set_of(node).astype("<i8").view(np.uint8), bitorder="little")
        )

    def categories(self, node: int) -> list[Any]:
        """The categories that go left at the node. Other nodes have none."""
        codes = self.codes(node).tolist()
        return (
            [self.columns[self.feature[node]].categories[code] for code in codes] if self.columns else codes
        )

    @property
    def gain(self) -> Floats:
        """Each split's gain as XGBoost has it, before `gamma` is taken off: twice the fall in the quadratic model."""
        return self.strength**2

    @property
    def n_nodes(self) -> int:
        """The number of splits and leaves together."""
        return len(self.left)

    @property
    def leaves(self) -> Array:
        """The nodes that are leaves."""
        return np.flatnonzero(self.left < 0)

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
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
        """The most splits above any leaf."""
        return int(self.depths.max())
