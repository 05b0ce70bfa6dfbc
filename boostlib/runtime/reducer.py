"""Combining sums and maxima over the machines of a cluster: an all-reduce."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.runtime import loops
from boostlib.runtime.instructions import flat
from boostlib.runtime.pointers import PythonPointer
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned

MESSAGE = 2**22  # numbers in one exchange

# exchange(value, combine) waits for every machine's value, and returns them folded by combine(a, b).
Exchange = Callable[[Any, Callable[[Any, Any], Any]], Any]


class Reducer(Struct):
    """Every machine runs the same training loop on its own rows, and calls its reducer for a sum over all rows.

    So all take the same decisions. On a single machine there is no `exchange`, and each value comes back unchanged.
    """

    is_distributed: bool
    has_failed: bool
    send: PythonPointer
    sums: Array
    peaks: Floats
    lengths: Array  # of the sums and the peaks that are in use

    def __init__(self, exchange: Exchange | None = None, places: list[range] | None = None) -> None:
        self.exchange = exchange
        self.places = places  # where this machine's runs of rows lie among all rows
        self.is_distributed = exchange is not None
        self.sums = aligned(MESSAGE * self.is_distributed)
        self.peaks = aligned(MESSAGE * self.is_distributed, dtype=np.float64)
        self.lengths = aligned(2)
        self.send = PythonPointer(self._send)

    def combine(self, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
        """Return all machines' `value`, folded by combine(a, b)."""
        return self.exchange(value, combine) if self.exchange else value

    def add(self, value: Any) -> Any:
        return self.combine(value, np.add)

    def check(self) -> None:
        """Raise the error of a failed exchange. Compiled code cannot raise, and only stops."""
        if self.has_failed:
            raise self.error

    def add_up(self, sums: Array) -> None:
        """For compiled code: replace integers by their sums over the machines."""
        self.pool(sums, self.peaks[:0])

    def total(self, x: float) -> float:
        """For compiled code: the sum over the machines of a float that is not negative, to 12 digits."""
        if not self.is_distributed:
            return x
        # Work in the last element of each buffer, which so short a message leaves alone.
        sums, peaks = self.sums[MESSAGE - 1 :], self.peaks[MESSAGE - 1 :]
        peaks[0] = x
        self.pool(sums[:0], peaks)
        exponent = math.frexp(peaks[0])[1] - 48
        sums[0] = int(math.ldexp(x, -exponent))
        self.add_up(sums)
        return math.ldexp(float(sums[0]), exponent)

    def pool(self, sums: Array, peaks: Floats) -> None:
        """For compiled code: in one exchange, replace `sums` by their sums and `peaks` by their maxima."""
        if not self.is_distributed:
            return
        all_sums, all_peaks = flat(sums), flat(peaks)
        for start in range(0, max(len(all_sums), len(all_peaks)), MESSAGE):
            some_sums = all_sums[min(start, len(all_sums)) : start + MESSAGE]
            some_peaks = all_peaks[min(start, len(all_peaks)) : start + MESSAGE]
            self.lengths[0] = len(some_sums)
            self.lengths[1] = len(some_peaks)
            loops.copy(some_sums, self.sums)
            loops.copy(some_peaks, self.peaks)
            self.send.run(0)
            loops.copy(self.sums[: len(some_sums)], some_sums)
            loops.copy(self.peaks[: len(some_peaks)], some_peaks)

    def _send(self, _: int) -> None:
        if self.has_failed:
            return
        sums, peaks = self.sums[: self.lengths[0]], self.peaks[: self.lengths[1]]
        try:
            sums[:], peaks[:] = self.combine((sums.copy(), peaks.copy()), _sums_and_peaks)
        except BaseException as error:
            self.has_failed, self.error = True, error


def _sums_and_peaks(first: tuple[Array, Floats], second: tuple[Array, Floats]) -> tuple[Array, Floats]:
    return first[0] + second[0], np.maximum(first[1], second[1])
