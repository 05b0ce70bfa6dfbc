"""The bin mapper and the binned matrix."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from boostlib.binning import distinct, tally
from boostlib.binning.guide import Guide
from boostlib.binning.mapper import BinMapper
from boostlib.binning.matrix import DenseMatrix, SparseMatrix, bin_matrix
from boostlib.binning.sketch import QuantileSummary, choose_cuts
from boostlib.runtime.compilation import kernel
from boostlib.runtime.threads import Threads


def all_bins(matrix, feature):
    bins = np.full(matrix.n, matrix.mapper.default[feature])
    rows, listed = matrix.column(feature)
    bins[rows] = listed
    return bins


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("filled", "kind"), [(0.9, DenseMatrix), (0.05, SparseMatrix)])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_row_lies_in_the_bin_that_its_columns_cuts_give(monkeypatch, storage, filled, kind, weighted):
    monkeypatch.setattr(distinct, "BATCH_CELLS", 2**16)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 20)).round(2) * (rng.random((9000, 20)) < filled)
    X[:, 3], X[:, 4], X[:, 5], X[::50, 6] = 0, np.nan, 7, np.nan
    w = rng.integers(1, 5, 9000) * 1.0 if weighted else None
    matrix = bin_matrix(storage(X), w, 16, Threads(2))
    mapper = matrix.mapper
    assert type(matrix) is kind
    assert mapper.columns.tolist() == [0, 1, 2, *range(6, 20)]
    for feature, x in enumerate(X.T[mapper.columns]):
        present = ~np.isnan(x)
        cuts = choose_cuts(QuantileSummary.of(x[present], w[present] if weighted else None), 16)
        want = np.where(present, np.searchsorted(cuts, x, "right") - 1, len(cuts))
        assert_array_equal(all_bins(matrix, feature), want)
        slots = slice(*mapper.first_slot[feature : feature + 2])
        assert_array_equal(mapper.low[slots], [*cuts, np.nan])
        assert_array_equal(mapper.high[slots], [*(x[want == b].max() for b in range(len(cuts))), np.nan])


def test_a_column_of_very_many_values_is_cut_evenly_and_keeps_its_heavy_value_apart():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=100_000) * (rng.random(100_000) < 0.7), rng.integers(1, 3, 100_000)
    bins = all_bins(bin_matrix(x[:, None], 1.0 * w, 256, Threads(1)), 0)
    assert_array_equal(bins == bins[x == 0][0], x == 0)
    assert np.bincount(bins, w * (x != 0)).max() < 1.05 * w[x != 0].sum() / 253
    assert_array_equal(all_bins(bin_matrix(x.repeat(w)[:, None], None, 256, Threads(1)), 0), bins.repeat(w))


@pytest.mark.parametrize(
    ("values", "dtype", "bins"), [(255, np.uint8, 255), (256, np.uint16, 256), (999, np.uint8, 255)]
)
def test_missing_values_take_a_bin_only_from_a_column_that_must_be_cut(values, dtype, bins):
    matrix = bin_matrix(np.append(np.arange(values), np.nan)[:, None], None, 256, Threads(1))
    assert matrix.table.dtype == dtype
    assert_array_equal(np.unique(matrix.table), np.arange(bins + 1))


@pytest.mark.parametrize("heavy", [0.5, np.nan])
@pytest.mark.parametrize("weight", [1e9, 1e30])
def test_one_very_heavy_row_leaves_the_others_their_bins(heavy, weight):
    x, w = np.append(heavy, np.random.default_rng(0).random(80_000)), np.append(weight, np.ones(80_000))
    bins = all_bins(bin_matrix(x[:, None], w, 256, Threads(1)), 0)
    assert np.sum(bins == bins[0]) == 1
    assert len(np.unique(bins)) > 250


def awkward_columns(n):
    """Columns 0, 3 and 8 have too many values to be counted, and 2 and 5 do not vary."""
    rng, room = np.random.default_rng(0), n // 8 - 2
    extremes = [0.0, -0.0, 5e-324, -5e-324, 1.7e308, -1.7e308, np.nan, -np.nan]
    columns = [rng.normal(size=n), rng.choice(extremes, n), np.full(n, np.nan), np.arange(n) % (room + 1)]
    columns += [np.arange(n) % room, np.ones(n), np.where(rng.random(n) < 0.7, np.nan, 4)]
    return np.column_stack([*columns, rng.normal(size=n).round(2), np.arange(n) * (np.arange(n) > 0.8 * n)])


@pytest.mark.parametrize("weighted", [False, True])
def test_counting_finds_the_distinct_values_or_gives_up(weighted):
    X = awkward_columns(tally.LONG)
    w = np.random.default_rng(1).integers(0, 4, len(X)) if weighted else np.ones(len(X), int)
    few, found = tally.tally(X, np.arange(9), 1.0 * w if weighted else None)
    assert few.tolist() == [1, 2, 4, 5, 6, 7]
    for k, x in enumerate(X.T[few]):
        own, values = slice(*found.starts[k : k + 2]), np.unique(x[~np.isnan(x)])
        assert_array_equal(found.low[own], values)
        assert_array_equal(found.weight[own], (x == values[:, None]) @ w)
        assert found.missing[k] == np.isnan(x) @ w


@pytest.mark.parametrize("max_bin", [2, 256, None])
@pytest.mark.parametrize("weighted", [False, True])
def test_counting_and_sorting_choose_the_same_bins(monkeypatch, max_bin, weighted):
    X = awkward_columns(tally.LONG)
    w = np.random.default_rng(1).random(len(X)) if weighted else None
    with Threads(2) as threads:
        counted = BinMapper.fit(X, w, max_bin, threads)
    monkeypatch.setattr(tally, "LONG", np.inf)
    sorted_ = BinMapper.fit(X, w, max_bin, Threads(1))
    for name in ("columns", "first_slot", "default", "low", "high", "has_missing"):
        assert getattr(counted, name).tobytes() == getattr(sorted_, name).tobytes()


@kernel
def find_in_guide(guide, start, last, xs, places):
    guide.learn(0, start, last)
    guide.find(0, xs, places)


LISTS = {
    "one": [3.0],
    "even": np.arange(300.0),
    "uneven": 10.0 ** np.arange(-300, 300),
    "range overflows": [-1.7e308, -1, 0, 1, 1.7e308],
    "scale overflows": 5e-324 * np.arange(-9, 9),
    "neighbours": 1 + 2.0**-52 * np.arange(99),
}


@pytest.mark.parametrize("values", LISTS.values(), ids=LISTS)
@pytest.mark.parametrize("zones", [1, 7, 1024])
def test_a_guide_finds_what_a_binary_search_finds(values, zones):
    xs = np.r_[values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf), -0.0, np.inf, -np.inf]
    places = np.empty(len(xs), np.int64)
    find_in_guide(Guide(np.r_[np.nan, values, np.nan], 1, zones), 1, len(values), xs, places)
    assert_array_equal(places - 1, np.searchsorted(values, xs).clip(max=len(values) - 1))


def test_empty_columns_are_no_features():
    X = scipy.sparse.csr_array(([1.0, 2.0], ([0, 1], [5, 2**22 - 1])), (3, 2**22))
    assert bin_matrix(X, None, 256, Threads(1)).mapper.columns.tolist() == [5, 2**22 - 1]
