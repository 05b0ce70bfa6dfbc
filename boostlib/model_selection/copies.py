"""Telling copies of a row from rows that repeat by nature. A *case* is a set of rows with equal features.

A model that is scored on a copy is scored on its memory. But new rows will repeat the cases of a price list, and
a model that is scored only on products that it never saw seems to know nothing.
"""

import numpy as np
import pandas as pd
import scipy.sparse

from boostlib.arrays import Array, Floats, Matrix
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
