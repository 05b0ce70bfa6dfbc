"""A fitted tree."""

from collections.abc import Sequence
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


@documented()
class Tree(TreeStructure):
    """A fitted tree, which can predict and show itself. As a cell's last line it shows its top levels.

    Its arrays are read-only, and have an entry for each node. Nodes are numbered level by level from the root, 0.

    Attributes:
        feature, threshold, left: A row at node i goes to node left[i] if x[feature[i]] ≤ threshold[i], and otherwise
            to left[i] + 1. At a leaf, feature and left are −1.
        missing_left: Whether a missing value goes left.
        value: A row for each node: what a leaf adds to the scores, the learning rate included, and 0 at a split.
        cover: The sum of the weighted Hessians of the node's training rows.
        gain, strength: What each split gains, without the paper's ½, and the square root of that.
        sets, set_starts: The categories that go left, as bits. `categories(node)` lists them.
        columns: The names, kinds and categories of the columns of X.
        leaves, n_leaves, depths, depth: The leaves' numbers and how many there are, each node's depth, and the
            greatest.
    """

    @classmethod
    def single_leaf(cls, outputs: int, columns: Schema) -> "Tree":
        """A tree without a split, which adds 0 to each of so many `outputs`, whatever its `columns` hold."""
        leaf, zero = np.array([-1]), np.zeros(1)
        return cls(
            leaf, zero, leaf, np.zeros(1, bool), np.zeros((1, outputs)), np.ones(1), zero, columns=columns
        )

    def with_values(self, value: Floats) -> "Tree":
        """A copy with the same splits, and another `value`: a number, or a row of numbers, for each node."""
        value = np.array(value, np.float64, order="C").reshape(len(self.left), -1)
        if not _keep_leaves(self.left, value):
            raise ValueError("Training diverged: a leaf value is not finite. Try a lower learning_rate.")
        fields: dict[str, Any] = vars(self) | {"value": value}
        return Tree(**fields)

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
