"""Monotone and interaction constraints."""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.mapper import BinMapper
from boostlib.runtime.compilation import kernel
from boostlib.runtime.loops import words_for
from boostlib.runtime.structs import Struct
from boostlib.trees.settings import Settings


class Constraints(Struct):
    """The constraints of `Settings`, translated from the columns of X to the mapper's features."""

    is_monotone: bool
    directions: Array  # 1 where the score may only rise with the feature, −1 where it may only fall, or 0
    groups: Array  # a row of bits for each. The features on a path must all lie in one.

    def __init__(self, settings: Settings, mapper: BinMapper) -> None:
        self.directions = directions_of(mapper.columns, settings.monotone)
        self.is_monotone = bool(self.directions.any())
        members = np.zeros((len(settings.interactions), 64 * words_for(len(mapper.columns))), bool)
        for row, group in zip(members, settings.interactions, strict=True):
            row[: len(mapper.columns)] = np.isin(mapper.columns, group)
        self.groups = np.packbits(members, axis=1, bitorder="little").view("<i8").astype(np.int64)


def directions_of(columns: Array, monotone: dict[int, int]) -> Array:
    directions = np.zeros(len(columns), np.int8)
    for column, direction in monotone.items():
        directions[columns == column] = direction
    return directions


class Monotone(NamedTuple):
    """The monotone constraints on the nodes of some grown trees."""

    directions: Array
    lowest: Floats  # (nodes, 1): the bounds of each leaf's Newton weight
    highest: Floats

    def in_order(self, nodes: Array, sizes: Array, values: Floats) -> Floats:
        """The leaves' values, clipped where they break the order of some split.

        The bounds keep Newton steps in order. Other leaf rules, and a guard that shortens a step, may not.
        """
        values = np.array(values, np.float64).reshape(len(nodes))
        arrays = (
            nodes["left"].copy(),
            self.directions,
            nodes["cover"].copy(),
            values,
            *np.empty((4, len(nodes))),
        )
        for first, stop in pairwise([0, *accumulate(sizes.tolist())]):
            _clip_into_order(*(array[first:stop] for array in arrays))
        return values[:, None]


@kernel
def _clip_into_order(
    left: Array,
    direction: Array,
    cover: Floats,
    value: Floats,
    least: Floats,
    most: Floats,
    low: Floats,
    high: Floats,
) -> None:
    """Where two subtrees overlap, they meet midway between their means. Clipping keeps the order within each."""
    for node in range(len(left) - 1, -1, -1):
        low[node], high[node] = -np.inf, np.inf
        least[node] = most[node] = value[node]
        if left[node] < 0:
            continue
        below, above = left[node] + (direction[node] < 0), left[node] + (direction[node] >= 0)
        least[node], most[node] = min(least[below], least[above]), max(most[below], most[above])
        if direction[node] and most[below] > least[above]:
            middle = min(max(value[below] / 2 + value[above] / 2, least[above]), most[below])
            high[below] = low[above] = middle
            least[node], most[node] = min(least[below], middle), max(most[above], middle)
        fraction = cover[below] / (cover[below] + cover[above]) if cover[below] else 0.0
        value[node] = fraction * value[below] + (1 - fraction) * value[above]
    for node in range(len(left)):
        value[node] = min(max(value[node], low[node]), high[node])
        for child in range(left[node], left[node] + 2 * (left[node] >= 0)):
            low[child] = min(max(low[child], low[node]), high[node])
            high[child] = min(max(high[child], low[node]), high[node])
