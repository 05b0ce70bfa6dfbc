"""Sending rows down one tree. This is the plain walk, which the predictor must match."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from boostlib.arrays import Array, Floats, Matrix
from boostlib.runtime.compilation import OPTIONS, kernel
from boostlib.runtime.lookup import count_below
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


def find_leaves(tree: TreeStructure, X: Matrix, threads: Threads) -> Array:
    """The leaf that each row reaches."""
    check_width(X, tree.feature.max() + 1)
    matrix = X if isinstance(X, np.ndarray) else Compressed(X.indptr, X.indices, X.data)
    leaves = np.zeros(X.shape[0], np.uint32)

    def walk(rows: slice) -> None:
        splits = tree.feature, tree.threshold, tree.left, tree.missing_left
        _walk(matrix, rows.start, *splits, leaves[rows], np.empty(GROUP, np.uint32))

    if tree.n_leaves > 1:
        threads.map(walk, spans(len(leaves), 2**15))
    return leaves


@kernel
def _walk(
    X: Array | Compressed,
    first_row: int,
    feature: Array,
    threshold: Floats,
    left: Array,
    missing_left: Array,
    at: Array,
    walking: Array,
) -> None:
    """Move each row from the root, where it is `at`, to its leaf. `walking` lists a group's unfinished rows."""
    for start in range(0, len(at), GROUP):
        count = min(GROUP, len(at) - start)
        for i in range(count):
            walking[i] = start + i
        while count:
            walked, count = count, 0
            for i in range(walked):
                row = walking[i]
                node = at[row]
                x = _element(X, first_row + row, feature[node])
                goes_right = (x > threshold[node]) | ((x != x) & (not missing_left[node]))
                at[row] = left[node] + goes_right
                walking[np.uint64(count)] = row
                count += left[at[row]] >= 0


def _element(matrix: Any, i: Any, j: Any) -> Any:
    """matrix[i, j], in a kernel."""


def _dense_element(matrix: Any, i: Any, j: Any) -> Any:
    return matrix[np.uint64(i), np.uint64(j)]


def _compressed_element(matrix: Any, i: Any, j: Any) -> Any:
    stop = matrix.indptr[i + 1]
    at = count_below(matrix.indices, matrix.indptr[i], stop, j)
    return matrix.data[at] if at < stop and matrix.indices[at] == j else 0


@overload(_element, jit_options=OPTIONS | {"forceinline": True}, strict=False)
def _compiled_element(matrix: Any, i: Any, j: Any) -> Any:
    return _dense_element if isinstance(matrix, types.Array) else _compressed_element
