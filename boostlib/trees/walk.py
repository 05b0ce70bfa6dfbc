"""Sending rows down one tree. This is the plain walk, which the predictor must match."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from boostlib.arrays import Array, Floats, Matrix
from boostlib.runtime.compilation import OPTIONS, jitable, kernel
from boostlib.runtime.instructions import either, flat
from boostlib.runtime.loops import count_below, has_bit
from boostlib.runtime.threads import Threads, spans
from boostlib.trees.structure import TreeStructure

GROUP = 512  # rows that walk together: their steps are independent, so the processor overlaps them


class Compressed(NamedTuple):
    """A matrix in compressed sparse row form, with sorted indices. Absent entries are zero."""

    indptr: Array
    indices: Array
    data: Array


def check_width(X: Matrix, needed: int) -> None:
    """Kernels do not check bounds, so make sure that X has every column that a split reads."""
    if X.shape[1] < needed:
        raise ValueError(
            f"X has shape {X.shape}, but these trees need a matrix of at least {needed} columns."
        )


class Splits(NamedTuple):
    """The arrays of a tree that decide where a row goes."""

    feature: Array
    threshold: Floats
    left: Array
    missing_left: Array
    sets: Array
    set_starts: Array

    @classmethod
    def of(cls, tree: TreeStructure) -> "Splits":
        return cls(*(getattr(tree, name).ravel() for name in cls._fields))


@jitable
def is_above(x: Any, threshold: float, missing_left: bool) -> bool:
    """Whether x goes right at a threshold."""
    return (x > threshold) | ((x != x) & (not missing_left))


@jitable
def goes_right(splits: Splits, node: Any, x: Any) -> bool:
    """Whether the value x of the node's feature goes to the right child. No branch depends on the node."""
    above = is_above(x, splits.threshold[node], splits.missing_left[node])
    if not len(splits.sets):
        return above
    first, bits = splits.set_starts[node], 64 * (splits.set_starts[node + 1] - splits.set_starts[node])
    is_listed = (x >= 0) & (x < bits)
    is_in = is_listed & has_bit(splits.sets, either(is_listed, 64 * first + np.int64(x), 0))
    return (not is_in) & (above | (bits > 0))


def find_leaves(tree: TreeStructure, X: Matrix, threads: Threads) -> Array:
    """The leaf that each row reaches."""
    check_width(X, tree.feature.max() + 1)
    matrix = X if isinstance(X, np.ndarray) else Compressed(X.indptr, X.indices.ravel(), X.data)
    leaves = np.zeros(X.shape[0], np.uint32)

    def walk(rows: slice) -> None:
        _walk(matrix, rows.start, Splits.of(tree), leaves[rows], np.empty(GROUP, np.uint32))

    if tree.n_leaves > 1:
        threads.map(walk, spans(len(leaves), 2**15))
    return leaves


@kernel
def _walk(
    X: Array | Compressed,
    first_row: int,
    arrays: Splits,
    at: Array,
    walking: Array,
) -> None:
    """Move each row's node in `at` from the root to its leaf. `walking` lists a group's unfinished rows."""
    # As views, or each call of `goes_right` would count references to them, which takes ten times as long as it does.
    feature, threshold, left, missing_left, sets, starts = arrays
    splits = Splits(flat(feature), flat(threshold), flat(left), flat(missing_left), flat(sets), flat(starts))
    for start in range(0, len(at), GROUP):
        count = min(GROUP, len(at) - start)
        for i in range(count):
            walking[i] = start + i
        while count:
            walked, count = count, 0
            for i in range(walked):
                row = walking[i]
                node = at[row]
                x = _element(X, first_row + row, splits.feature[node])
                at[row] = splits.left[node] + goes_right(splits, node, x)
                walking[np.uint64(count)] = row
                count += splits.left[at[row]] >= 0


def _element(matrix: Any, i: Any, j: Any) -> Any:
    """matrix[i, j], in a kernel."""


def _dense_element(matrix: Any, i: Any, j: Any) -> Any:
    return matrix[np.uint64(i), np.uint64(j)]


def _compressed_element(matrix: Any, i: Any, j: Any) -> Any:
    stop = matrix.indptr[i + 1]
    at = count_below(flat(matrix.indices), matrix.indptr[i], stop, j)
    return matrix.data[at] if at < stop and matrix.indices[at] == j else 0


@overload(_element, jit_options=OPTIONS | {"forceinline": True}, strict=False)
def _compiled_element(matrix: Any, i: Any, j: Any) -> Any:
    return _dense_element if isinstance(matrix, types.Array) else _compressed_element
