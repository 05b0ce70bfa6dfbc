"""A fitted tree."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats, readable
from boostlib.binning.schema import Schema, as_pandas, as_table, labels_of
from boostlib.help import documented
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


def leaf_values(left: Array, values: Floats) -> Floats:
    """A (nodes, outputs) copy of the `values`, with zeros at the splits. Those of the leaves must be finite."""
    values = np.array(values, np.float64, order="C").reshape(len(left), -1)
    if not _keep_leaves(left, values):
        raise ValueError("A leaf's value is not finite. If training has diverged, try a lower learning_rate.")
    return values


@documented()
class Tree(TreeStructure):
    """A fitted tree, which can predict and show itself. As a cell's last line it shows its top levels.

    Its arrays are read-only, and have an entry for each node. Nodes are numbered level by level from the root, 0.

    Attributes:
        feature: The column that each node splits on, or −1 at a leaf.
        threshold: A row goes to the left child if its value in that column is at most this.
        left: The number of the left child, or −1 at a leaf. The right child has the next number.
        missing_left: Whether a missing value goes left.
        value: Of shape (nodes, outputs): what a leaf adds to the scores, and 0 at a split. In a fitted model the
            learning rate is included.
        cover: The sum of the weighted Hessians of the node's training rows.
        strength: The square root of `gain`, which stays in range whatever the target's unit.
        sets, set_starts: The categories that go left, as bits. `categories(node)` lists them.
        columns: The names, kinds and categories of the columns of X.
    """

    @classmethod
    def single_leaf(cls, outputs: int, columns: Schema) -> "Tree":
        """A tree without a split, which adds 0 to each of so many `outputs`, whatever its `columns` hold."""
        leaf, zero = np.array([-1]), np.zeros(1)
        return cls(
            leaf, zero, leaf, np.zeros(1, bool), np.zeros((1, outputs)), np.ones(1), zero, columns=columns
        )

    def with_values(self, value: Floats) -> "Tree":
        """A copy with the same splits, and another `value`: a number, or a row of numbers, for each of `n_nodes`.

        Only the leaves' values count. They are taken as they are, so they may break a monotone constraint.
        """
        value = np.asarray(value, np.float64)
        if value.shape[:1] != (self.n_nodes,) or value.ndim > 2 or not value.size:
            raise ValueError(
                f"value has the shape {value.shape}, but needs an entry for each of the tree's {self.n_nodes} nodes. "
                "Start from np.zeros(tree.n_nodes), and fill it at tree.leaves."
            )
        fields: dict[str, Any] = vars(self) | {"value": leaf_values(self.left, value)}
        return Tree(**fields)

    def scaled(self, values: float, strength: float) -> "Tree":
        """A copy whose `values` and whose `strength` are multiplied by these factors."""
        return replace(self, value=values * self.value, strength=strength * self.strength)

    def apply(self, X: Any) -> Array:
        """The leaf that each row of X reaches."""
        X = as_pandas(X)
        if self.columns is None:
            return find_leaves(self, readable(X), Threads())
        table = as_table(X)
        self.columns.check(table.shape[1], labels_of(X))
        return find_leaves(self, self.columns.encode(table), Threads())

    def predict(self, X: Any) -> Floats:
        """The leaf value of each row of X: a number, or a row of numbers if the tree has several outputs."""
        values = self.value[self.apply(X)]
        return values[:, 0] if values.shape[1] == 1 else values

    def describe(self, feature_names: Sequence[str] | None = None, digits: int = 4) -> str:
        """The whole tree as indented text, which `print(tree)` shows too.

        Numbers get so many significant `digits`, and `feature_names` replace the columns' own names.
        """
        return display.describe(self, feature_names, digits)

    def draw(
        self, feature_names: Sequence[str] | None = None, digits: int = 3, max_depth: int = 4, ax: Any = None
    ) -> Any:
        """Draw the top `max_depth` levels on matplotlib's axes `ax`, or on new ones, and return them.

        `feature_names` and `digits` are as in `describe`.
        """
        return display.draw(self, feature_names, digits, max_depth, ax)

    def __str__(self) -> str:
        return self.describe()

    def __repr__(self) -> str:
        return f"Tree(leaves={self.n_leaves}, depth={self.depth})"

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        """IPython's display. Inside a list or a tuple, a tree takes one line."""
        is_alone = len(printer.stack) == 1
        printer.text(f"{self!r}\n{display.describe(self, None, 4, max_depth=4)}" if is_alone else repr(self))
