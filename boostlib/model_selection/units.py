"""The rows that a fit holds out for itself: to stop early, to calibrate, or as AutoBoost's folds.

Rows go in *units*, which are never divided: a group of the user's, or a row with its copies. Without groups, the
draw follows the rows' content and not their order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from boostlib.arrays import Array, Floats, Matrix, repeats_of
from boostlib.formulas.sampling import scrambled
from boostlib.model_selection.copies import FEW_VALUES, NATURAL, find_copies

ENOUGH_TO_CALIBRATE = 15_000  # held-out units. More would only slow the search for a temperature.


class Assignment(NamedTuple):
    """That `share` of each of the `rows` lies in that `fold`. A row that stands for many may lie in several."""

    rows: Array
    fold: Array
    share: Floats


class Units(NamedTuple):
    """Rows with equal `keys` are one unit. A row adds `counts` observations to the evidence, and a copy none."""

    keys: Array
    counts: Array

    @classmethod
    def of_groups(cls, groups: Array) -> "Units":
        numbers, labels = pd.factorize(groups)
        if len(labels) < 2:
            raise ValueError("groups must hold at least two groups, so that one can be held out.")
        keys = np.argsort(scrambled(np.arange(len(labels)))).astype(np.uint64)  # the numbers, shuffled
        return cls(keys[numbers], np.ones(len(groups), np.int64))

    @classmethod
    def of_copies(cls, X: Matrix, y: Array, w: Floats) -> "Units":
        """A whole weight w means that many rows. Any other row is one, whatever it weighs."""
        counts, targets = repeats_of(w).astype(np.int64), len(pd.unique(y))
        # Other weights may be shares, in a table that lists each case once for each target.
        listed = targets if targets <= FEW_VALUES and (counts != w).any() else 2
        is_natural, keys = find_copies(X, counts, listed) == NATURAL, content_keys(X, w)
        keys[is_natural] = _numbered(keys[is_natural], y[is_natural])
        return cls(keys, np.where(is_natural, counts, ~pd.Index(keys).duplicated()))

    @property
    def n_copies(self) -> int:
        """The rows that are held out with an earlier one, because they repeat it."""
        return int((self.counts == 0).sum())

    def folds(self, strata: Array, count: int, seed: int) -> Assignment:
        """So many folds, among which each stratum is dealt out evenly."""
        return self._assigned(self._lined_up(strata, seed)[0] % count, [1 / count] * count, seed)

    def for_stopping(self, strata: Array, share: float, seed: int) -> Floats:
        """How much of each row is held out: that share of each stratum's units, at least one but never all."""
        place, stratum = self._lined_up(strata, seed)
        _, start, sizes = np.unique(stratum, return_index=True, return_counts=True)
        wanted = np.minimum(np.maximum(np.rint(share * sizes), 1), sizes - 1)
        return self._held_out(place < (start + wanted).repeat(sizes)[place], strata, share, seed)

    def for_calibration(self, y: Array) -> Floats:
        """How much of each row is held out: about a quarter of the units, or enough of them."""
        count = max(4, len(pd.unique(self.keys)) // ENOUGH_TO_CALIBRATE)
        return self._held_out(self.keys % count == 0, y, 1 / count, 0)

    def _held_out(self, is_held: Array, strata: Array, share: float, seed: int) -> Floats:
        """The first of two folds. A stratum, such as a class, is never held out whole."""
        rows, fold, shares = self._assigned(1 - is_held, [share, 1 - share], seed)
        held = np.bincount(rows, shares * (fold == 0))
        return held * np.isin(strata, strata[held < 1])

    def _assigned(self, fold: Array, chances: Sequence[float], seed: int) -> Assignment:
        """Each row lies in its unit's fold. Of a row that stands for many, each draws a fold by the chances."""
        single, many = np.flatnonzero(self.counts <= 1), np.flatnonzero(self.counts > 1)
        many, random = many[np.argsort(self.keys[many])], np.random.RandomState(seed)
        drawn = np.reshape(
            [random.multinomial(n, chances) / n for n in self.counts[many]], (-1, len(chances))
        )
        row, own_fold = drawn.nonzero()
        return Assignment(
            np.append(single, many[row]),
            np.append(fold[single], own_fold),
            np.append(np.ones(len(single)), drawn[row, own_fold]),
        )

    def _lined_up(self, strata: Array, seed: int) -> tuple[Array, Array]:
        """Order the units by stratum, and at random within one. Returns each row's place, and each place's stratum."""
        keys, first, unit = np.unique(self.keys, return_index=True, return_inverse=True)
        order = np.lexsort((scrambled(keys + scrambled(np.array([seed]))), strata[first]))
        return np.argsort(order)[unit], strata[first][order]


def _numbered(keys: Array, y: Array) -> Array:
    """A key of its own for each row, from its place among the rows that share one."""
    order = np.lexsort((y, keys))
    places = np.empty_like(keys)
    places[order] = np.arange(len(y)) - np.searchsorted(keys[order], keys[order])
    return scrambled(keys + places)


def content_keys(X: Matrix, w: Floats) -> Array:
    """A hash of each row's ranks in the features. Like a tree, it sees only the order of a feature's values.

    Of a wide table it reads more and more features, in a scattered order, until rows seldom share a key.
    """
    n, d = X.shape
    salts = scrambled(np.arange(d))
    order, keys = np.argsort(salts), np.zeros(n, np.uint64)
    start, stop = 0, 32
    while start < d:
        features = order[start:stop]
        keys += _hashed_ranks(scipy.sparse.csc_array(X[:, features]), salts[features])
        shares = np.bincount(np.unique(keys, return_inverse=True)[1], w / w.sum())
        if (shares * shares).sum() < 1e-3 and n < 10 * len(shares):
            break
        start, stop = stop, 2 * stop
    return scrambled(keys)


def _hashed_ranks(columns: scipy.sparse.csc_array, salts: Array) -> Array:
    """Each row's sum of hash(feature, rank) − hash(feature, 0), in a time that follows the stored values."""
    n = columns.shape[0]
    keys, of_zeros = np.zeros(n, np.uint64), np.zeros_like(salts)
    for j in np.flatnonzero(np.diff(columns.indptr)):
        stored = slice(columns.indptr[j], columns.indptr[j + 1])
        rows, values = columns.indices[stored], columns.data[stored]
        levels = np.unique(np.append(values, 0) if len(rows) < n else values)
        hashes = scrambled(np.arange(len(levels), dtype=np.uint64) + salts[j])
        hashes -= hashes[:1]
        if len(rows) < n:
            of_zeros[j] = hashes[np.searchsorted(levels, 0)]
        keys[rows] += hashes[np.searchsorted(levels, values)] - of_zeros[j]
    return keys + of_zeros.sum()
