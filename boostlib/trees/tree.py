"""A fitted tree."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats, readable
from boostlib.binning.schema import Schema, as_pandas, as_table, labels_of
from boostlib.runtime.compilation import kernel
from boostlib.runtime.threads import Threads
from boostlib.trees import display
from boostlib.trees.structure import TreeStructure
from boostlib.trees.walk import find_leaves


@kernel
def _keep_leaves(left: Array, value: Floats) -> bool:
    """Zero the values of the splits, and tell whether those of the leaves are finite."""
    is_finite = True
    for node in range(len(left)):
        for k in range(value.shape[1]):
            value[node, k] = value[node, k] if left[node] < 0 else 0.0
            is_finite &= np.isfinite(value[node, k])
    return is_finite


class Tree(TreeStructure):
    """A tree that can predict and show itself."""

    @classmethod
    def single_leaf(cls, outputs: int, columns: Schema) -> "Tree":
        """A tree without a split, which adds 0 to each of so many `outputs`, whatever its `columns` hold."""
        leaf, zero = np.array([-1]), np.zeros(1)
        return cls(
            leaf, zero, leaf, np.zeros(1, bool), np.zeros((1, outputs)), np.ones(1), zero, columns=columns
        )

    def with_values(self, value: Floats) -> "Tree":
        """The same splits with other leaf values: a number, or a row of numbers, for each node."""
        value = np.array(value, np.float64, order="C").reshape(len(self.left), -1)
        if not _keep_leaves(self.left, value):
            raise ValueError("Training diverged: a leaf value is not finite. Try a lower learning_rate.")
        fields: dict[str, Any] = vars(self) | {"value": value}
        return Tree(**fields)

    def apply(self, X: Any) -> Array:
        """The leaf that each row reaches."""
        X = as_pandas(X)
        if self.columns is None:
            return find_leaves(self, readable(X), Threads())
        table = as_table(X)
        self.columns.check(table.shape[1], labels_of(X))
        return find_leaves(self, self.columns.encode(table), Threads())

    def predict(self, X: Any) -> Floats:
        """Each row's leaf value: a number, or a row of numbers if the tree has several outputs."""
        values = self.value[self.apply(X)]
        return values[:, 0] if values.shape[1] == 1 else values

    def describe(self, feature_names: Sequence[str] | None = None, digits: int = 4) -> str:
        """The tree as indented text. `print(tree)` shows the same."""
        return display.describe(self, feature_names, digits)

    def draw(
        self, feature_names: Sequence[str] | None = None, digits: int = 3, max_depth: int = 4, ax: Any = None
    ) -> Any:
        """Draw the top `max_depth` levels with matplotlib, and return the axes."""
        return display.draw(self, feature_names, digits, max_depth, ax)

    def __str__(self) -> str:
        return self.describe()
