"""Several trees in one set of arrays. Compiled code writes and reads these, and a `Tree` is made only on demand."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.schema import Schema
from boostlib.trees.structure import NO_SETS
from boostlib.trees.tree import Tree

# The fields are those of a `Tree`, but for `words`.
PACKED_NODE = np.dtype(
    [
        ("feature", np.int64),
        ("left", np.int64),  # within the node's own tree, or −1 at a leaf
        ("threshold", np.float64),
        ("cover", np.float64),
        ("strength", np.float64),
        ("words", np.int64),  # the length of the node's set in `sets`, or 0
        ("missing_left", np.bool_),
    ],
    align=True,
)
_SHARED = ("feature", "left", "threshold", "cover", "strength", "missing_left")


class PackedTrees(Sequence[Tree]):
    """The `nodes` of all trees in a row, with their (nodes, outputs) `value`, and the words of their `sets`.

    Tree t has sizes[t] nodes. The arrays are not checked or copied, and become read-only.
    """

    def __init__(
        self, nodes: Array, value: Floats, sizes: Array, sets: Array, columns: Schema | None
    ) -> None:
        self.nodes, self.value, self.sizes, self.sets, self.columns = nodes, value, sizes, sets, columns
        for array in (nodes, value, sizes, sets):
            array.setflags(False)  # type: ignore[call-arg]  # `write=` takes twice as long

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return PackedTrees, (self.nodes, self.value, self.sizes, self.sets, self.columns)

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "PackedTrees":
        """Pack one or more trees that have the same columns and number of outputs."""
        if isinstance(trees, PackedTrees):
            return trees
        value, sizes = np.concatenate([tree.value for tree in trees]), [len(tree.left) for tree in trees]
        nodes, sets = np.zeros(len(value), PACKED_NODE), np.concatenate([tree.sets for tree in trees])
        for name in _SHARED:
            nodes[name] = np.concatenate([getattr(tree, name) for tree in trees])
        if len(sets):
            words = [np.diff(tree.set_starts) if len(tree.sets) else 0 * tree.left for tree in trees]
            nodes["words"] = np.concatenate(words)
        return cls(nodes, value, np.array(sizes), sets, trees[0].columns)

    @classmethod
    def join(cls, groups: Iterable[Sequence[Tree]]) -> "PackedTrees":
        """The trees of all the groups, which may be packed or not."""
        parts: list[Any] = []
        for kind, run in groupby(groups, type):
            alike = list(run)
            parts += alike if kind is PackedTrees else [cls.of(list(chain(*alike)))]
        if len(parts) == 1:
            return cls.of(parts[0])
        # NumPy would compare the fields of every two record arrays that it concatenates.
        nodes = np.frombuffer(b"".join([part.nodes for part in parts]), PACKED_NODE)
        value, sizes, sets = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("value", "sizes", "sets")
        )
        return cls(nodes, value, sizes, sets, parts[0].columns)

    @property
    def roots(self) -> Array:
        """The first node of each tree."""
        return np.cumsum(self.sizes) - self.sizes

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: Any) -> Any:
        return self._trees[index]

    def __iter__(self) -> Iterator[Tree]:
        return iter(self._trees)

    @cached_property
    def _trees(self) -> list[Tree]:
        trees, first_node, first_word = [], 0, 0
        for size in self.sizes.tolist():
            own = slice(first_node, first_node + size)
            nodes = self.nodes[own]
            arrays = {name: nodes[name].copy() for name in _SHARED}
            starts = np.append(0, np.cumsum(nodes["words"])) if len(self.sets) else np.zeros(1, int)
            sets = self.sets[first_word : first_word + starts[-1]]
            arrays["sets"], arrays["set_starts"] = (sets, starts) if len(sets) else (NO_SETS, NO_SETS)
            trees.append(Tree(value=self.value[own], columns=self.columns, **arrays))
            first_node, first_word = own.stop, first_word + len(sets)
        return trees
