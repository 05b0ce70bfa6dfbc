"""Rows in the order of their scores, query by query, kept from one round to the next."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.runtime.compilation import jitable
from boostlib.runtime.loops import copy
from boostlib.runtime.structs import Struct

RUN = 128  # rows are sorted by insertion in runs of this length, which are then merged


@jitable
def _precedes(score: float, row: int, other_score: float, other_row: int) -> bool:
    return score > other_score or (score == other_score and row < other_row)


class QueryOrder(Struct):
    """Sorts each query's rows by falling score. Equal scores go by row, so the result never depends on earlier calls.

    A round of boosting moves few rows far, so starting from the last order saves most of the work.
    """

    starts: Array  # query k has the places from starts[k] to starts[k + 1]
    rows: Array  # by place
    scores: Floats  # by place
    spare_rows: Array
    spare_scores: Floats

    def __init__(self, query: Array) -> None:
        """`query` numbers each row's query from 0."""
        sizes = np.bincount(query)
        self.count, self.longest = len(sizes), int(sizes.max())
        self.starts = np.append(0, sizes.cumsum())
        self.rows, self.scores = np.argsort(query, kind="stable"), np.empty(len(query))
        spare = len(query) if self.longest > RUN else 0
        self.spare_rows, self.spare_scores = np.empty(spare, np.intp), np.empty(spare)

    def sort(self, query: int, F: Floats) -> tuple[Array, Floats]:
        """One query's rows from first to last, and their scores. Threads may sort different queries at once."""
        start, stop = self.starts[query], self.starts[query + 1]
        for run in range(start, stop, RUN):
            self._insert(run, min(run + RUN, stop), F)
        width = RUN
        while width < stop - start:
            for middle in range(start + width, stop, 2 * width):
                self._merge(middle - width, middle, min(middle + width, stop))
            width *= 2
        return self.rows[start:stop], self.scores[start:stop]

    def _insert(self, start: int, stop: int, F: Floats) -> None:
        rows, scores = self.rows, self.scores
        for i in range(start, stop):
            place, row, score = i, rows[i], F[rows[i]]
            while place > start and _precedes(score, row, scores[place - 1], rows[place - 1]):
                rows[place], scores[place] = rows[place - 1], scores[place - 1]
                place -= 1
            rows[place], scores[place] = row, score

    def _merge(self, start: int, middle: int, stop: int) -> None:
        rows, scores, left_rows, left_scores = self.rows, self.scores, self.spare_rows, self.spare_scores
        while start < middle and _precedes(scores[start], rows[start], scores[middle], rows[middle]):
            start += 1
        copy(rows[start:middle], left_rows[start:middle])
        copy(scores[start:middle], left_scores[start:middle])
        left, right = start, middle
        while left < middle:
            place = left + right - middle
            if right < stop and _precedes(scores[right], rows[right], left_scores[left], left_rows[left]):
                rows[place], scores[place] = rows[right], scores[right]
                right += 1
            else:
                rows[place], scores[place] = left_rows[left], left_scores[left]
                left += 1
