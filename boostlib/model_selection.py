"""Telling copies of a row from rows that repeat by nature. A *case* is a set of rows with equal features.

A model that is scored on a copy is scored on its memory. But new rows will repeat the cases of a price list, and
a model that is scored only on products that it never saw seems to know nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from boostlib.arrays import Array, Floats, Matrix, repeats_of
from boostlib.formulas.sampling import scrambled

NATURAL = -1
FEW_VALUES = 20  # a column with more, if they are unevenly spaced, holds measurements
WIDEST = 1000  # columns. In a wider table no rows agree by chance.


def find_copies(X: Matrix, counts: Array | None = None, listed: int = 2) -> Array:
    """For each row, a number that it shares with its copies, or NATURAL if its case repeats by nature.

    Equal rows are copies, unless they are a tenth of the table, or chance would give half as many: of them, and
    of most other rows.
    A row stands for its `counts`. A case of at most `listed` rows is too small to tell, and so is kept together.
    """
    case = _equal_rows(X)
    sizes = np.bincount(case, counts)
    is_natural = sizes >= max(10, sizes.sum() / 10)
    if ((sizes > listed) & ~is_natural).any() and X.shape[1] <= WIDEST:
        explained = _sizes_by_chance(X[np.unique(case, return_index=True)[1]], sizes) >= sizes / 2
        if sizes[explained].sum() > sizes.sum() / 2:
            is_natural |= explained & (sizes > listed)
    return np.where(is_natural[case], NATURAL, case)


def _equal_rows(X: Matrix) -> Array:
    """Number the cases in their order. More and more columns are hashed, but only of the rows that still tie."""
    hashes, tied, start = np.zeros(X.shape[0], np.uint64), np.arange(X.shape[0]), 0
    while start < X.shape[1] and len(tied):
        cells = scipy.sparse.coo_array(X[:, start : 2 * start + 2][tied], dtype=np.float64)
        cells.eliminate_zeros()
        bits = np.where(np.isnan(cells.data), np.nan, cells.data).view(np.uint64)  # NaN has many spellings
        np.add.at(hashes, tied[cells.row], scrambled(scrambled(bits) + (start + cells.col).astype(np.uint64)))
        tied, start = tied[pd.Index(hashes[tied]).duplicated(keep=False)], 2 * start + 2
    return pd.factorize(hashes)[0]


def _sizes_by_chance(cases: Matrix, sizes: Floats) -> Floats:
    """How many rows each case would have if the columns were independent.

    Measurements never agree by chance. The most varied column of codes counts once with the columns that all but
    follow from it, as a product does with its brand: by the less likely of the two.
    """
    columns, key = [], np.zeros(len(sizes), np.uint8)
    cases = cases if isinstance(cases, np.ndarray) else cases.tocsc()
    for j in range(cases.shape[1]):
        values = cases[:, j] if isinstance(cases, np.ndarray) else cases[:, [j]].toarray()[:, 0]
        levels, codes = np.unique(values, return_inverse=True)
        columns.append(codes.astype(np.min_scalar_type(len(levels))))
        if _are_codes(levels[~np.isnan(levels)].astype(np.float64)):
            key = max(key, columns[-1], key=np.max)
        elif len(levels) > FEW_VALUES:
            return np.zeros(len(sizes))

    def chance(codes: Array) -> Floats:
        shares = np.bincount(codes, sizes) / sizes.sum()
        return np.where(shares > 0.8, 1, shares)[codes]  # or the many zeros of one-hot columns would add up

    following, others = np.ones((2, len(sizes)))
    for codes in (codes for codes in columns if codes is not key):
        pairs = pd.unique(key * np.int64(len(sizes)) + codes)
        product = following if len(pairs) <= 1.05 * (int(key.max()) + 1) else others
        product *= chance(codes)
    return sizes.sum() * np.minimum(chance(key), following) * others


def _are_codes(levels: Floats) -> bool:
    """Whether sorted, distinct values are evenly spaced, as are categories, counts, ages and days."""
    steps = np.diff(levels / 2)
    return len(steps) < 2 or bool(np.median(steps) / 1.5 <= np.quantile(steps, 0.1, method="lower"))


ENOUGH_TO_CALIBRATE = 15_000  # held-out units. More would only slow the search for a temperature.


class Assignment(NamedTuple):
    """That `share` of each of the `rows` lies in that `fold`. A row that stands for many may lie in several."""

    rows: Array
    fold: Array
    share: Floats


class RowGroups(NamedTuple):
    """Rows with equal `keys` are one unit. A row adds `counts` observations to the evidence, and a copy none."""

    ids: Array
    counts: Array

    @classmethod
    def of_groups(cls, groups: Array) -> "RowGroups":
        numbers, labels = pd.factorize(groups)
        if len(labels) < 2:
            raise ValueError("groups must hold at least two groups, so that one can be held out.")
        keys = np.argsort(scrambled(np.arange(len(labels)))).astype(np.uint64)  # the numbers, shuffled
        return cls(keys[numbers], np.ones(len(groups), np.int64))

    @classmethod
    def of_copies(cls, X: Matrix, y: Array, w: Floats) -> "RowGroups":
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
        count = max(4, len(pd.unique(self.ids)) // ENOUGH_TO_CALIBRATE)
        return self._held_out(self.ids % count == 0, y, 1 / count, 0)

    def _held_out(self, is_held: Array, strata: Array, share: float, seed: int) -> Floats:
        """The first of two folds. A stratum, such as a class, is never held out whole."""
        rows, fold, shares = self._assigned(1 - is_held, [share, 1 - share], seed)
        held = np.bincount(rows, shares * (fold == 0))
        return held * np.isin(strata, strata[held < 1])

    def _assigned(self, fold: Array, chances: Sequence[float], seed: int) -> Assignment:
        """Each row lies in its unit's fold. Of a row that stands for many, each draws a fold by the chances."""
        single, many = np.flatnonzero(self.counts <= 1), np.flatnonzero(self.counts > 1)
        many, random = many[np.argsort(self.ids[many])], np.random.RandomState(seed)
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
        keys, first, unit = np.unique(self.ids, return_index=True, return_inverse=True)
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


TEST_SHARE = 0.2
TEST_SEED = 12
_TO_VALIDATE = 2  # training rows of a class: one to learn from, and one to score

Fold = tuple[Array, Array]  # the rows to train on, and those to score


def hold_out(groups: Array, share: float, seed: int, by_time: bool = False) -> Fold:
    """Return the kept and the held-out rows, each in the order of the draw.

    Where each row is a group, this is scikit-learn's `train_test_split`.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    # NumPy promises that RandomState's stream, unlike Generator's, will never change.
    drawn = np.arange(len(sizes))[::-1] if by_time else np.random.RandomState(seed).permutation(len(sizes))
    order = np.argsort(np.argsort(drawn)[group], kind="stable")
    cuts = sizes[drawn].cumsum()[:-1]
    count = cuts[np.abs(cuts - math.ceil(share * len(groups))).argmin()] if share and len(cuts) else 0
    return order[count:], order[:count]


def hold_out_test(groups: Array, labels: Array | None, by_time: bool) -> Fold:
    """The training and test rows. If the draw leaves a side short of a class, each class gives its share."""
    train, test = hold_out(groups, TEST_SHARE, TEST_SEED, by_time)
    if labels is None or by_time:
        return train, test
    counts = np.bincount(labels)
    tested = np.bincount(labels[test], minlength=len(counts))
    can_spare = counts > _TO_VALIDATE
    if np.where(can_spare, (tested > 0) & (counts - tested >= _TO_VALIDATE), tested == 0).all():
        return train, test
    strata, is_test = _rarest(groups, labels), np.zeros(len(groups), bool)
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        is_test[rows[hold_out(groups[rows], TEST_SHARE, TEST_SEED)[1]]] = True
    is_test &= ~np.isin(groups, groups[~can_spare[labels]])
    return (np.flatnonzero(~is_test), np.flatnonzero(is_test)) if is_test.any() else (train, test)


def folds(groups: Array, labels: Array | None, count: int, seed: int, by_time: bool = False) -> list[Fold]:
    """Up to `count` folds of cross-validation, in which the classes are spread evenly.

    By time, the folds score stretches of the later half, the latest first, and train only on what came before.
    """
    if by_time:
        part = 2 * count - 1 - stretches(groups, 2 * count)
        pairs = [(part > k, part == k) for k in np.unique(part)[:count]]
    else:
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        luck = np.random.RandomState(seed).permutation(len(first))
        order = np.argsort(luck) if labels is None else np.lexsort((luck, _rarest(groups, labels)[first]))
        part = (np.argsort(order) % count)[group]
        pairs = [(part != k, part == k) for k in np.unique(part)]
    return [(np.flatnonzero(train), np.flatnonzero(scored)) for train, scored in pairs if train.any()]


def stretches(times: Array, count: int) -> Array:
    """Number each row's stretch of time, of up to `count` with about as many rows each."""
    earlier_rows = np.searchsorted(np.sort(times), times)
    return earlier_rows * count // len(times)


def _rarest(groups: Array, labels: Array) -> Array:
    """For each row, the rarest class in its group, as a rank among the classes."""
    _, label, counts = np.unique(labels, return_inverse=True, return_counts=True)
    _, group = np.unique(groups, return_inverse=True)
    rarest = np.full(group.max() + 1, len(counts))
    np.minimum.at(rarest, group, np.argsort(np.argsort(counts, kind="stable"))[label])
    return rarest[group]
