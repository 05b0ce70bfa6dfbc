"""More rows from the rows that there are: copies that vary as their neighbours do. Chapter 15."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_random_state

from boostlib.arrays import Array
from boostlib.boosting.fitted import Fitted
from boostlib.estimators.newton import NewtonBoostClassifier
from boostlib.estimators.parameters import estimator
from boostlib.estimators.validation import Data, Given
from boostlib.model_selection import RowGroups
from boostlib.parameters import integer, number, parameter
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import spans

LEVELS = 15  # of a feature, in distances. Sums of such small whole numbers are exact on every machine.
POOL = 10_000  # the most rows of a class among which neighbours are sought, which keeps the time linear
_BATCH = 512


def neighbours(X: Array, y: Array, count: int) -> Array:
    """For each row, the `count` nearest other rows of its class. A small class repeats them."""
    low, high = np.fmin.reduce(X).astype(float), np.fmax.reduce(X).astype(float)
    scale = LEVELS / np.where(high > low, high - low, 1)
    found = np.empty((len(X), count), np.intp)
    for label in np.unique(y):
        members = np.flatnonzero(y == label)
        for pool in np.array_split(members, -(-len(members) // POOL)):
            levels = np.nan_to_num(np.rint((X[pool] - low) * scale)).astype(np.float32)
            found[pool] = pool[_nearest(levels, count)]
    return found


def _nearest(points: Array, count: int) -> Array:
    n, squares = len(points), (points**2).sum(axis=1, dtype=float)
    known, nearest = max(1, min(count, n - 1)), []
    for rows in spans(n, _BATCH):
        # The squared distance, less a row's own square. Among equals the first row wins.
        order = n * (squares - 2 * points[rows] @ points.T) + np.arange(n)
        np.fill_diagonal(order[:, rows], np.inf)
        nearest.append(np.sort(np.argpartition(order, known - 1)[:, :known]))
    return np.concatenate(nearest)[:, np.arange(count) % known]


def jittered(x: Array, u: Array, v: Array, step: float) -> Array:
    """x + step·(u − v), for two neighbours u and v of x. Where either is missing, x stays."""
    return x + step * np.nan_to_num(np.subtract(u, v, dtype=np.result_type(x, np.float32)))


def jittered_copy(X: Array, near: Array, step: float, random: np.random.RandomState) -> Array:
    """A copy of every row, within each feature's range and of X's type."""
    first, second = near[np.arange(len(X)), random.randint(near.shape[1], size=(2, len(X)))]
    copy, low, high = np.empty_like(X), np.fmin.reduce(X), np.fmax.reduce(X)
    for rows in spans(len(X), _BATCH):
        moved = jittered(X[rows], X[first[rows]], X[second[rows]], step).clip(low, high)
        copy[rows] = moved if X.dtype.kind == "f" else np.rint(moved)
    return copy


@estimator
class JitterBoostClassifier(NewtonBoostClassifier):
    """Learns from each row and from `copies` jittered copies of it. Categories are not jittered.

    The fitted model is an ordinary sum of trees. Sparse rows are made dense.

    Parameters:
        copies: The number of jittered copies of each training row.
        jitter: A copy moves by this multiple of the difference between two of its row's neighbours.
        n_neighbours: The number of nearest rows of the same class from which those two are drawn.
    """

    copies: int = parameter(0, integer(0))
    jitter: float = parameter(0.8, number("from 0 to 10", lambda value: 0 <= value <= 10))
    n_neighbours: int = parameter(10, integer(1))

    def _prepare(self, given: Given, reducer: Reducer, earlier: Fitted | None = None) -> Data:
        data = super()._prepare(given, reducer, earlier)
        if not self.copies:
            return data
        if reducer.is_distributed:
            raise ValueError("A row's neighbours may be on another machine, so a cluster needs copies=0.")
        if self.validation_fraction:
            raise ValueError("Rows to stop early by must not be jittered. Pass them as eval_set.")
        times = 1 + self.copies
        X: Any = data.X
        X = X.toarray() if issparse(X) else X
        numbers = np.delete(np.arange(X.shape[1]), data.inputs.schema.categorical)
        more = data._replace(X=X).take(np.tile(np.arange(len(X)), times))
        # A copy carries a trace of its neighbours. So they must be on its own side of the pilot's holdout.
        is_held = self._row_groups(more).for_calibration(more.y)[: len(X)] > 0
        own, random = X[:, numbers], check_random_state(self.random_state)
        near = neighbours(own, 2 * data.y + is_held, self.n_neighbours)
        for copy in np.split(more.X, times)[1:]:
            copy[:, numbers] = jittered_copy(own, near, self.jitter, random)
        return more

    def _row_groups(self, data: Data) -> RowGroups:
        """A copy joins the group of its row, or the pilot would be judged on what it has all but seen."""
        if (versions := self._versions()) == 1:
            return super()._row_groups(data)
        keys, counts = super()._row_groups(data.take(np.arange(len(data.y) // versions)))
        return RowGroups(np.tile(keys, versions), np.pad(np.minimum(counts, 1), (0, len(data.y) - len(keys))))

    def _versions(self) -> int:
        """How many training rows each given row has become."""
        return 1 + self.copies
