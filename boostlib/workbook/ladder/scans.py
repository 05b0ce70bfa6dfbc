"""Finding the best split in a histogram."""

from typing import Any

import numpy as np

from boostlib.arrays import Array
from boostlib.formulas.splits import leaf_score, may_reach
from boostlib.runtime.compilation import jitable, kernel
from boostlib.runtime.instructions import use_widest_vectors
from boostlib.runtime.loops import list_bits, set_bit
from boostlib.workbook.ladder.node import BINS, SLOTS

Found = tuple[float, int, int]  # the children's score, the feature, and the highest value that goes left


@jitable
def running_sums(bins: Array, H: Any, G: Any, left: Array) -> None:
    """left[:, b] = the sums of bins 0 to b: the node's totals, less the bins above b. Bin 0 is never read."""
    for b in range(len(bins) - 1, -1, -1):
        left[0, b], left[1, b] = H, G
        if b:
            H, G = H - bins[b, 0], G - bins[b, 1]


@jitable
def improve(best: Found, feature: int, left: Array, count: int, H: Any, G: Any, lam: float) -> Found:
    for b in range(count):
        H_L, G_L = float(left[0, b]), float(left[1, b])
        H_R, G_R = float(H - left[0, b]), float(G - left[1, b])
        if min(H_L, H_R) >= lam:
            score = leaf_score(G_L, H_L, lam) + leaf_score(G_R, H_R, lam)
            if score > best[0]:
                best = score, feature, b
    return best


@jitable
def any_may_reach(bar: float, left: Array, H: Any, G: Any, lam: float) -> bool:
    use_widest_vectors()
    found = 0
    for b in range(left.shape[1]):
        H_L, G_L = float(left[0, b]), float(left[1, b])
        H_R, G_R = float(H - left[0, b]), float(G - left[1, b])
        found |= (min(H_L, H_R) >= lam) & may_reach(G_L, H_L, G_R, H_R, lam, bar)
    return found != 0


@kernel
def scan(histogram: Array, H: Any, G: Any, lam: float, left: Array, screen: bool) -> Found:
    best = 0.0, 0, 0
    for feature in range(len(histogram)):
        running_sums(histogram[feature, :BINS], H, G, left)
        if not screen or any_may_reach(best[0] * (1 - 1e-12), left, H, G, lam):
            best = improve(best, feature, left, BINS, H, G, lam)
    return best


def search(histogram: Array, totals: tuple[Any, Any, float], screen: bool = False) -> Found:
    return scan(histogram, *totals, np.empty((2, BINS), histogram.dtype), screen)


@kernel
def list_touched(slots: Array, marks: Array, touched: Array) -> int:
    """Write the distinct `slots` into `touched` in rising order, by way of a bit for each. Returns how many."""
    for slot in slots:
        set_bit(marks, slot)
    count = len(list_bits(marks, 0, 64 * len(marks), touched))
    for word in range(len(marks)):
        marks[word] = 0
    return count


@kernel
def scan_touched(
    touched: Array, sums: Array, H: int, G: int, lam: float, packed: Array, left: Array
) -> Found:
    """Scan and clear the touched slots alone. `packed` takes one feature's h, g and bin for each."""
    best, i = (0.0, 0, 0), 0
    while i < len(touched):
        feature, count = touched[i] // SLOTS, 1  # after bin 0
        while i < len(touched) and touched[i] < SLOTS * (feature + 1):
            slot = touched[i]
            packed[count, 0] = sums[slot, 0]
            packed[count, 1] = sums[slot, 1]
            packed[count, 2] = slot % SLOTS
            sums[slot, 0] = sums[slot, 1] = 0
            i, count = i + 1, count + 1
        running_sums(packed[:count], H, G, left)
        score, _, at = improve(best, feature, left, count, H, G, lam)
        if score > best[0]:
            best = score, feature, packed[at, 2]
    return best
