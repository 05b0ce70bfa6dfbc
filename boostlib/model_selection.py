"""Choosing the rows to hold out, so that a model is never scored on a copy of what it trained on.

Every split keeps *groups* of rows whole: a row with its copies, one person's rows, or the rows of one time.

- `find_copies` tells copies from rows that repeat by nature.
- `RowGroups` splits the rows of a fit: to stop early, to calibrate, or into AutoBoost's folds. Its draws follow the
  rows' content, so that shuffling the rows changes nothing.
- `hold_out` and `folds` split a data set for an experiment. Their draws follow the rows' order, as scikit-learn's do.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from boostlib.arrays import Array, Floats, Matrix, repeats_of
from boostlib.formulas.sampling import scrambled

NATURAL = -1
FEW_VALUES = 20  # a column with more, if they are unevenly spaced, holds measurements
WIDEST = 1000  # columns. In a wider table no rows agree by chance.
ENOUGH_TO_CALIBRATE = 15_000  # held-out groups. More would only slow the search for a temperature.
TEST_SHARE = 0.2
TEST_SEED = 12
_TO_VALIDATE = 2  # training rows of a class: one to learn from, and one to score

Fold = tuple[Array, Array]  # the rows to train on, and those to score


def find_copies(X: Matrix, counts: Array | None = None, listed: int = 2) -> Array:
    """Return for each row a number that it shares with its copies, or NATURAL if it repeats by nature.

    A *case* is a set of rows with equal features. Its rows are copies, unless they are a tenth of the table, or chance
    explains half their number and that of most other rows. Then new rows will repeat them too, as in a price list.
    Each row stands for `counts` rows. A case of at most `listed` rows is too small to judge, so its rows are copies.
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
    """Give equal rows one number, in order of appearance. Later columns are hashed only for rows that still tie."""
    hashes, tied, start = np.zeros(X.shape[0], np.uint64), np.arange(X.shape[0]), 0
    while start < X.shape[1] and len(tied):
        cells = scipy.sparse.coo_array(X[:, start : 2 * start + 2][tied], dtype=np.float64)
        cells.eliminate_zeros()
        bits = np.where(np.isnan(cells.data), np.nan, cells.data).view(np.uint64)  # NaN has many spellings
        np.add.at(hashes, tied[cells.row], scrambled(scrambled(bits) + (start + cells.col).astype(np.uint64)))
        tied, start = tied[pd.Index(hashes[tied]).duplicated(keep=False)], 2 * start + 2
    return pd.factorize(hashes)[0]


def _sizes_by_chance(cases: Matrix, sizes: Floats) -> Floats:
    """Estimate how many rows each of the `cases` would have if the columns were independent.

    Measurements never agree by chance. The column of codes with the most values may all but determine others, as a
    product does its brand. It counts once with those, by whichever is less likely.
    """
    columns, main = [], np.zeros(len(sizes), np.uint8)
    cases = cases if isinstance(cases, np.ndarray) else cases.tocsc()
    for j in range(cases.shape[1]):
        values = cases[:, j] if isinstance(cases, np.ndarray) else cases[:, [j]].toarray()[:, 0]
        levels, codes = np.unique(values, return_inverse=True)
        columns.append(codes.astype(np.min_scalar_type(len(levels))))
        if _are_evenly_spaced(levels[~np.isnan(levels)].astype(np.float64)):
            main = max(main, columns[-1], key=np.max)
        elif len(levels) > FEW_VALUES:
            return np.zeros(len(sizes))

    def chance(codes: Array) -> Floats:
        shares = np.bincount(codes, sizes) / sizes.sum()
        return np.where(shares > 0.8, 1, shares)[codes]  # or the zeros of many one-hot columns would add up

    following, others = np.ones((2, len(sizes)))
    for codes in (codes for codes in columns if codes is not main):
        pairs = pd.unique(main * np.int64(len(sizes)) + codes)
        product = following if len(pairs) <= 1.05 * (int(main.max()) + 1) else others
        product *= chance(codes)
    return sizes.sum() * np.minimum(chance(main), following) * others


def _are_evenly_spaced(levels: Floats) -> bool:
    """Tell whether sorted, distinct values are evenly spaced, as are codes, counts, ages and days."""
    steps = np.diff(levels / 2)
    return len(steps) < 2 or bool(np.median(steps) / 1.5 <= np.quantile(steps, 0.1, method="lower"))


class Assignment(NamedTuple):
    """The part `share[i]` of row `rows[i]` lies in fold `fold[i]`. A row that stands for many may lie in several."""

    rows: Array
    fold: Array
    share: Floats


class RowGroups(NamedTuple):
    """The groups of a fit's rows. Rows with equal `ids` are held out together.

    `counts` tells how many independent observations each row adds: 0 for a copy, and w for a whole weight w.
    """

    ids: Array
    counts: Array

    @classmethod
    def of_groups(cls, groups: Array) -> "RowGroups":
        """Make the groups from the user's labels."""
        numbers, labels = pd.factorize(groups)
        if len(labels) < 2:
            raise ValueError("groups must hold at least two groups, so that one can be held out.")
        ids = np.argsort(scrambled(np.arange(len(labels)))).astype(np.uint64)  # the numbers, shuffled
        return cls(ids[numbers], np.ones(len(groups), np.int64))

    @classmethod
    def of_copies(cls, X: Matrix, y: Array, w: Floats) -> "RowGroups":
        """Group each row with its copies. A whole weight `w` means that many rows, and any other weight one."""
        counts, targets = repeats_of(w).astype(np.int64), len(pd.unique(y))
        # With other weights, the table may list the same features once for each target.
        listed = targets if targets <= FEW_VALUES and (counts != w).any() else 2
        is_natural, ids = find_copies(X, counts, listed) == NATURAL, row_hashes(X, w)
        ids[is_natural] = _distinct_hashes(ids[is_natural], y[is_natural])
        return cls(ids, np.where(is_natural, counts, ~pd.Index(ids).duplicated()))

    @property
    def n_copies(self) -> int:
        """The number of rows that are held out with an earlier one, because they repeat it."""
        return int((self.counts == 0).sum())

    def folds(self, strata: Array, count: int, seed: int) -> Assignment:
        """Deal the groups into `count` folds, spreading each of the `strata` evenly."""
        return self._assign(self._shuffled(strata, seed)[0] % count, [1 / count] * count, seed)

    def for_stopping(self, strata: Array, share: float, seed: int) -> Floats:
        """Return the part of each row to hold out: `share` of each stratum's groups, at least one but never all."""
        place, stratum = self._shuffled(strata, seed)
        _, start, sizes = np.unique(stratum, return_index=True, return_counts=True)
        wanted = np.minimum(np.maximum(np.rint(share * sizes), 1), sizes - 1)
        return self._held_out(place < (start + wanted).repeat(sizes)[place], strata, share, seed)

    def for_calibration(self, y: Array) -> Floats:
        """Return the part of each row to hold out: about a quarter of the groups, or fewer if those are enough."""
        count = max(4, len(pd.unique(self.ids)) // ENOUGH_TO_CALIBRATE)
        return self._held_out(self.ids % count == 0, y, 1 / count, 0)

    def _held_out(self, is_held: Array, strata: Array, share: float, seed: int) -> Floats:
        """Turn `is_held` into the part of each row that is held out. No stratum is held out whole."""
        rows, fold, shares = self._assign(1 - is_held, [share, 1 - share], seed)
        held = np.bincount(rows, shares * (fold == 0))
        return held * np.isin(strata, strata[held < 1])

    def _assign(self, fold: Array, chances: Sequence[float], seed: int) -> Assignment:
        """Put each row in its `fold`. A row that stands for many is divided among the folds by the `chances`."""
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

    def _shuffled(self, strata: Array, seed: int) -> tuple[Array, Array]:
        """Order the groups by stratum, and at random within one. Return each row's place, and each place's stratum."""
        ids, first, group = np.unique(self.ids, return_index=True, return_inverse=True)
        return _places(strata[first], scrambled(ids + scrambled(np.array([seed]))))[group], np.sort(
            strata[first]
        )


def _distinct_hashes(hashes: Array, y: Array) -> Array:
    """Give each row a hash of its own, from its place among the rows that share one, ordered by `y`."""
    order = np.lexsort((y, hashes))
    places = np.empty_like(hashes)
    places[order] = np.arange(len(y)) - np.searchsorted(hashes[order], hashes[order])
    return scrambled(hashes + places)


def row_hashes(X: Matrix, w: Floats) -> Array:
    """Hash each row's ranks in the features. Like a tree, the hash sees only the order of a feature's values.

    Of a wide table it reads more and more features, in a scattered order, until rows seldom share a hash.
    """
    n, d = X.shape
    salts = scrambled(np.arange(d))
    order, hashes = np.argsort(salts), np.zeros(n, np.uint64)
    start, stop = 0, 32
    while start < d:
        features = order[start:stop]
        hashes += _hashed_ranks(X[:, features], salts[features])
        shares = np.bincount(np.unique(hashes, return_inverse=True)[1], w / w.sum())
        if (shares * shares).sum() < 1e-3 and n < 10 * len(shares):
            break
        start, stop = stop, 2 * stop
    return scrambled(hashes)


def _stored_columns(X: Matrix) -> Iterator[tuple[int, Array | slice, Array]]:
    """Yield each column that has stored values, with their rows and the values."""
    if isinstance(X, np.ndarray):
        yield from ((j, slice(None), values) for j, values in enumerate(X.T))
        return
    columns = scipy.sparse.csc_array(X)
    for j in np.flatnonzero(np.diff(columns.indptr)).tolist():
        stored = slice(columns.indptr[j], columns.indptr[j + 1])
        yield j, columns.indices[stored], columns.data[stored]


def _hashed_ranks(X: Matrix, salts: Array) -> Array:
    """Sum hash(feature, rank) − hash(feature, 0) for each row, in time proportional to the stored values."""
    n = X.shape[0]
    hashes, of_zeros = np.zeros(n, np.uint64), np.zeros_like(salts)
    for j, rows, values in _stored_columns(X):
        levels, ranks = np.unique(np.append(values, 0) if len(values) < n else values, return_inverse=True)
        of_levels = scrambled(np.arange(len(levels), dtype=np.uint64) + salts[j])
        of_levels -= of_levels[:1]
        if len(values) < n:
            of_zeros[j] = of_levels[ranks[-1]]
        hashes[rows] += of_levels[ranks[: len(values)]] - of_zeros[j]
    return hashes + of_zeros.sum()


def hold_out(groups: Array, share: float, seed: int, by_time: bool = False) -> Fold:
    """Hold out about `share` of the rows, in whole `groups`: at random, or `by_time` those with the highest numbers.

    Return the kept and the held-out rows. Where each row is a group, this is scikit-learn's `train_test_split`.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    # NumPy promises that RandomState's stream, unlike Generator's, will never change.
    drawn = np.arange(len(sizes))[::-1] if by_time else np.random.RandomState(seed).permutation(len(sizes))
    order = np.argsort(np.argsort(drawn)[group], kind="stable")
    cuts = sizes[drawn].cumsum()[:-1]
    count = cuts[np.abs(cuts - math.ceil(share * len(groups))).argmin()] if share and len(cuts) else 0
    return order[count:], order[:count]


def hold_out_test(groups: Array, labels: Array | None, by_time: bool) -> Fold:
    """Return the training and test rows. If one draw leaves a side short of a class, draw within each class."""
    train, test = hold_out(groups, TEST_SHARE, TEST_SEED, by_time)
    if labels is None or by_time:
        return train, test
    counts = np.bincount(labels)
    tested = np.bincount(labels[test], minlength=len(counts))
    can_spare = counts > _TO_VALIDATE
    if np.where(can_spare, (tested > 0) & (counts - tested >= _TO_VALIDATE), tested == 0).all():
        return train, test
    strata, is_test = _rarest_class(groups, labels), np.zeros(len(groups), bool)
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        is_test[rows[hold_out(groups[rows], TEST_SHARE, TEST_SEED)[1]]] = True
    is_test &= ~np.isin(groups, groups[~can_spare[labels]])
    return (np.flatnonzero(~is_test), np.flatnonzero(is_test)) if is_test.any() else (train, test)


def folds(groups: Array, labels: Array | None, count: int, seed: int, by_time: bool = False) -> list[Fold]:
    """Return up to `count` folds of cross-validation, among which the classes in `labels` are spread evenly.

    By time, the folds score stretches of the later half, the latest first, and train only on what came before.
    """
    if by_time:
        part = 2 * count - 1 - stretches(groups, 2 * count)
        pairs = [(part > k, part == k) for k in np.unique(part)[:count]]
    else:
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        strata = np.zeros(len(first)) if labels is None else _rarest_class(groups, labels)[first]
        part = _places(strata, np.random.RandomState(seed).permutation(len(first)))[group] % count
        pairs = [(part != k, part == k) for k in np.unique(part)]
    return [(np.flatnonzero(train), np.flatnonzero(scored)) for train, scored in pairs if train.any()]


def _places(strata: Array, draws: Array) -> Array:
    """Sort groups by stratum and then by their random `draws`, and return each one's place.

    Dealing the places out in turn gives stratified folds, and the first of each stratum are a stratified holdout.
    """
    return np.argsort(np.lexsort((draws, strata)))


def stretches(times: Array, count: int) -> Array:
    """Cut the `times` into up to `count` stretches with about equally many rows, and number each row's stretch."""
    earlier_rows = np.searchsorted(np.sort(times), times)
    return earlier_rows * count // len(times)


def _rarest_class(groups: Array, labels: Array) -> Array:
    """Return for each row the rarest class in its group, as a rank among the classes."""
    _, label, counts = np.unique(labels, return_inverse=True, return_counts=True)
    _, group = np.unique(groups, return_inverse=True)
    rarest = np.full(group.max() + 1, len(counts))
    np.minimum.at(rarest, group, np.argsort(np.argsort(counts, kind="stable"))[label])
    return rarest[group]
