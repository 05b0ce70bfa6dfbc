"""What the rows contribute to a tree."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct

_NO_HESSIANS, _NO_WEIGHTS, _NO_COUNTS = np.empty((0, 0)), np.empty(0), np.empty(0, np.uint32)


class Gradients(Struct):
    """Row i stands for counts[i] rows, each of which adds w[i]·g[:, i] and w[i]·h[:, i].

    An empty array stands for ones, which then cost no reading. Rows that add nothing are outside the sample.
    Where w[i] includes a whole weight, that is `repeats[i]`. It changes no sum, only how noisy the sums are.
    """

    g: Floats  # (outputs, n)
    h: Floats  # (outputs, n) or (1, n)
    w: Floats
    counts: Array
    repeats: Array
    is_sampled: bool

    def __init__(self) -> None:
        self.take(np.empty((1, 1)), None, None, None, None)

    def take(
        self, g: Floats, h: Floats | None, w: Floats | None, counts: Array | None, repeats: Array | None
    ) -> None:
        """Hold g and h, which have a number or a row of numbers for each row."""
        self.g = _by_output(g)
        self.h = _NO_HESSIANS if h is None else _by_output(h)
        self.w = _NO_WEIGHTS if w is None else np.ascontiguousarray(w, np.float64)
        self.counts = _NO_COUNTS if counts is None else np.ascontiguousarray(counts, np.uint32)
        self.repeats = _NO_COUNTS if repeats is None else np.ascontiguousarray(repeats, np.uint32)

    @inline
    def count(self, i: int) -> int:
        return np.int64(self.counts[i]) if len(self.counts) else 1  # type: ignore[return-value]

    @inline
    def weight(self, i: int) -> float:
        return (self.w[i] if len(self.w) else 1.0) * self.count(i)

    @inline
    def repeated_rows(self, rows: Array) -> int:
        if not len(self.repeats):
            return len(rows)
        total = 0
        for i in rows:
            total += self.repeats[i]
        return total

    @inline
    def hessian(self, k: int, i: int) -> float:
        return self.h[k, i] if len(self.h) else 1.0

    @inline
    def is_even(self) -> bool:
        """Whether H is simply a count of the rows."""
        return len(self.h) == 0 and len(self.w) == 0


def _by_output(derivatives: Floats) -> Floats:
    return np.ascontiguousarray(derivatives.reshape(len(derivatives), -1).T, np.float64)
