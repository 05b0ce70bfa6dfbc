"""Each row's weighted median, kept up to date as votes arrive, at a cost of log(rounds) for each."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.splits import ROUNDING
from boostlib.runtime.compilation import jitable, kernel

ENTRY = np.dtype([("key", np.float64), ("vote", np.float64)], align=True)


class RunningMedian:
    """A row has two heaps, which grow from the two ends of its line of `entries`.

    The lower one holds the predictions up to the median, and the upper one the negatives of the others.
    """

    def __init__(self, n: int) -> None:
        self.entries = np.zeros((n, 1), ENTRY)
        self.lower_size = np.zeros(n, np.int64)
        self.lower_votes = np.zeros(n)
        self.count = 0
        self.total = 0.0

    def add(self, predictions: Floats, vote: float) -> Floats:
        """Take one more learner's predictions, and return what `weighted_median` gives for all so far."""
        if self.count == self.entries.shape[1]:
            self.entries = np.hstack([self.entries, self.entries])  # each heap stays at its own end
        self.total += vote
        half = self.total / 2 * (1 - ROUNDING)
        _insert(self.entries, self.lower_size, self.lower_votes, self.count, predictions, vote, half)
        self.count += 1
        return self.entries["key"][:, 0].copy()


@jitable
def _push(heap: Array, size: int, key: float, vote: float) -> None:
    while size > 0 and heap[(size - 1) // 2].key < key:
        heap[size] = heap[(size - 1) // 2]
        size = (size - 1) // 2
    heap[size].key = key
    heap[size].vote = vote


@jitable
def _pop(heap: Array, size: int) -> tuple[float, float]:
    """Remove the entry with the greatest key."""
    top = heap[0].key, heap[0].vote
    last, hole = size - 1, 0
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        if child + 1 < last and heap[child + 1].key > heap[child].key:
            child += 1
        if heap[child].key <= heap[last].key:
            break
        heap[hole] = heap[child]
        hole = child
    heap[hole] = heap[last]
    return top


@kernel
def _insert(
    entries: Array, sizes: Array, votes: Floats, count: int, predictions: Floats, vote: float, half: float
) -> None:
    for i in range(len(entries)):
        lower, upper = entries[i], entries[i, ::-1]
        if count == 0 or predictions[i] <= lower[0].key:
            _push(lower, sizes[i], predictions[i], vote)
            sizes[i] += 1
            votes[i] += vote
        else:
            _push(upper, count - sizes[i], -predictions[i], vote)
        while sizes[i] <= count and votes[i] < half:
            key, moved = _pop(upper, count + 1 - sizes[i])
            _push(lower, sizes[i], -key, moved)
            sizes[i] += 1
            votes[i] += moved
        while sizes[i] > 1 and votes[i] - lower[0].vote >= half:
            key, moved = _pop(lower, sizes[i])
            _push(upper, count + 1 - sizes[i], -key, moved)
            sizes[i] -= 1
            votes[i] -= moved
