"""Features with few values share a byte, so that one addition serves them all. Chapter 12.

The byte is a number with a digit for each feature. Its histogram is their joint one, and each feature's own
histogram is a marginal sum of that.
"""

import math
from typing import Any

import numpy as np

from boostlib.arrays import Array
from boostlib.binning.mapper import BYTE
from boostlib.binning.matrix import DenseMatrix
from boostlib.runtime import loops
from boostlib.runtime.loops import has_bit
from boostlib.runtime.methods import inline
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.trees.features import FeatureSampler
from boostlib.trees.search.builders import Builder
from boostlib.trees.search.histogram import HistogramSearch, Worker
from boostlib.trees.search.scan import Scanner


def share_bytes(radices: list[int], room: float) -> list[list[int]]:
    """Group the features, which have so many values each, so that the product in a group is at most `room`.

    Each group starts with the largest feature that is left, and takes the smallest ones for as long as they fit.
    """
    rising, groups = sorted(range(len(radices)), key=radices.__getitem__), []
    first = 0
    while first < len(rising):
        groups.append([rising.pop()])
        size = radices[groups[-1][0]]
        while first < len(rising) and size * radices[rising[first]] <= room:
            size *= radices[rising[first]]
            groups[-1].insert(-1, rising[first])
            first += 1
    return groups


class SharedBytes(Struct):
    """Byte b holds the features members[starts[b]:starts[b + 1]], from the highest digit to the lowest."""

    starts: Array
    members: Array
    radices: Array  # each feature's number of bins, with that of missing values only if it has any

    def __init__(self, matrix: DenseMatrix, room: float) -> None:
        self.matrix = matrix
        self.radices = np.diff(matrix.mapper.first_slot) - 1 + matrix.mapper.has_missing
        radices = self.radices.tolist()
        self.groups = share_bytes(radices, min(room, BYTE))
        self.starts = np.cumsum([0, *map(len, self.groups)])
        self.members = np.array([feature for group in self.groups for feature in group], np.int64)
        # A feature that is alone keeps its slots, so that they can be scanned as they are.
        self.sizes = np.array([math.prod(radices[feature] for feature in group) + 1 for group in self.groups])

    def columns(self, rows: slice) -> Array:
        """The bytes of some rows, as a (bytes, rows) array."""
        bins = self.matrix.table[:, rows]
        columns = bins[[group[0] for group in self.groups]]
        for column, group in zip(columns, self.groups, strict=True):
            for feature in group[1:]:
                column *= int(self.radices[feature])
                column += bins[feature]
        return columns

    @inline
    def features(self, byte: int) -> Array:
        return self.members[self.starts[byte] : self.starts[byte + 1]]


class SharedWorker(Worker):
    marginal: Array  # the histogram of one feature
    rests: Array  # (2, BYTE, lanes): the joint histogram of the features after it, before and after a step

    def __init__(self, scanner: Scanner, builder: Builder, partials: int) -> None:
        super().__init__(scanner, builder, partials)
        self.marginal = aligned(BYTE, scanner.tree.layout.lanes)
        self.rests = aligned(2, BYTE, scanner.tree.layout.lanes)


class SharedSearch(HistogramSearch):
    """The builder takes the bytes for its features. Only the scan sees the real ones."""

    shared: SharedBytes

    def __init__(
        self, sampler: FeatureSampler, shared: SharedBytes, builder: Builder, reducer: Reducer
    ) -> None:
        self.shared = shared
        super().__init__(sampler, shared.matrix.mapper, builder, reducer, drawn_only=False)
        self.jobs.few_rows = 0

    def _new_worker(self, scanner: Scanner) -> Worker:
        return SharedWorker(scanner, self.builder, self.jobs.room)

    def _finish_touched(self, job: Any, block: int, features: Array, worker: Any) -> None:
        """Never called, because `few_rows` is 0. Being empty, it costs no compilation."""

    def _scan(self, n: int, block: int, histogram: Array, worker: Any) -> None:
        wanted, mapper = self.sampler.of_node(n), worker.scanner.mapper
        for byte in self._features_to_build(n, block, worker):
            features, joint = self.shared.features(byte), self._part(histogram, block, byte)
            own = joint
            for i in range(len(features)):
                feature = features[i]
                if len(features) > 1:
                    joint = self._peel(
                        joint, self.shared.radices[feature], worker.marginal, worker.rests[i & 1]
                    )
                    own = worker.marginal
                if has_bit(wanted, feature):
                    worker.scanner.scan_histogram(n, feature, own[: mapper.missing_bin(feature) + 1], True)

    def _peel(self, joint: Array, radix: int, marginal: Array, rest: Array) -> Array:
        """Sum a `joint` histogram into the `marginal` of its highest digit, and return that of the other digits."""
        size = len(joint) // radix
        loops.clear(marginal[: radix + 1])
        loops.clear(rest[:size])
        for digit in range(radix):
            block = joint[digit * size :][:size]
            self.tree.layout.add_up(self.tree.layout.table(block), range(size), marginal[digit])
            loops.add(block, rest)
        return rest[:size]
