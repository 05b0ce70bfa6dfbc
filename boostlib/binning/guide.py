"""Finding a value's place in a sorted list, in a step or two unless the list is very uneven."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct


class Guide(Struct):
    """Cuts the range of each of some sorted lists into equal *zones*, and knows where in the list each zone begins.

    Every search in a list covers as many places as its fullest zone has, so no branch depends on the value.
    """

    values: Floats  # the lists are parts of it
    lines: Floats  # for each list: its least value, the zones in a unit, and its last zone
    widths: Array  # for each list, the most values in a zone
    firsts: Array  # (lists, zones): where the search begins

    def __init__(self, values: Floats, lists: int, zones: int) -> None:
        self.values = values
        self.lines = np.empty((lists, 3))
        self.widths = np.empty(lists, np.int64)
        self.firsts = np.empty((lists, zones), np.int64)

    def learn(self, k: int, start: int, last: int) -> None:
        """Make list k of the values from `start` to `last`, inclusive."""
        firsts, line = self.firsts[k], self.lines[k]
        zones = min(len(firsts), 4 * (last - start + 1))
        line[0] = self.values[start]
        line[1] = zones / (self.values[last] - line[0])
        line[2] = zones - 1
        for zone in range(zones):
            firsts[zone] = 0
        width = 0
        for i in range(start, last):
            zone = self._zone(self.values[i], line[0], line[1], line[2])
            firsts[zone] += 1
            width = max(width, firsts[zone])
        self.widths[k] = width
        for zone in range(zones):
            count = firsts[zone]
            firsts[zone] = min(start, last - width)
            start += count

    def find(self, k: int, xs: Floats, places: Array) -> None:
        """For each x, write the position in `values` of list k's first that is not below x, or else of its last.

        The binary searches advance side by side, so that none has to wait for its own last comparison.
        """
        firsts, size = self.firsts[k], self.widths[k] + 1
        least, scale, top = self.lines[k, 0], self.lines[k, 1], self.lines[k, 2]
        for i in range(len(xs)):
            places[i] = firsts[self._zone(xs[i], least, scale, top)]
        while size > 1:
            half = size >> 1
            for i in range(len(xs)):
                places[i] += half * (self.values[places[i] + half - 1] < xs[i])
            size -= half

    @inline
    def _zone(self, x: float, least: float, scale: float, top: float) -> int:
        """It never falls as x rises, even if the arithmetic overflows. NaN is in zone 0."""
        zone = (x - least) * scale
        zone = zone if zone > 0.0 else 0.0
        return int(zone if zone < top else top)
