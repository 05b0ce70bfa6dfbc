"""Three ways to add a node's rows into its histogram."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import add_tuple
from boostlib.workbook.ladder.node import Node


@kernel
def add_cells(columns: Array, pairs: Floats, histogram: Floats) -> None:
    for feature, x in enumerate(columns):
        for i in range(len(x)):
            histogram[feature, x[i], 0] += pairs[i, 0]
            histogram[feature, x[i], 1] += pairs[i, 1]


@kernel
def add_entries(starts: Array, slots: Array, pairs: Floats, histogram: Floats) -> None:
    for i in range(len(pairs)):
        h, g = pairs[i, 0], pairs[i, 1]
        for slot in slots[starts[i] : starts[i + 1]]:
            histogram[slot, 0] += h
            histogram[slot, 1] += g


@kernel
def add_integers(starts: Array, slots: Array, pairs: Array, histogram: Array) -> None:
    for i in range(len(pairs)):
        pair = pairs[i, 0], pairs[i, 1]
        for slot in slots[starts[i] : starts[i + 1]]:
            add_tuple(histogram[slot], pair)


def of_cells(node: Node) -> Floats:
    histogram = node.histogram()
    add_cells(node.columns, node.pairs, histogram)
    return histogram


def of_entries(node: Node) -> Floats:
    histogram = node.histogram()
    add_entries(*node.lists, node.pairs, histogram.reshape(-1, 2))
    return histogram


def of_integers(node: Node) -> Array:
    histogram = node.histogram(np.int64)
    add_integers(*node.lists, node.integers, histogram.reshape(-1, 2))
    return histogram
