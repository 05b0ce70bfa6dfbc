"""Quantiles by selection, against NumPy's by sorting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from boostlib import GBDTRegressor, NewtonBoostRegressor
from boostlib.objectives.selection import HuberSelection, Selection
from boostlib.runtime.threads import Team

N, SIZE = 3000, 40
random = np.random.default_rng(0)
AWKWARD = [0.0, -0.0, 5e-324, -5e-324, 1, np.nextafter(1, 2), -1, 1e308, -1e308, np.inf, -np.inf]
VALUES = {
    "normal": random.normal(size=N),
    "sorted": np.arange(N) / 7,
    "ties": 1.0 * random.integers(0, 4, N),
    "constant": np.full(N, 2.5),
    "awkward": random.choice(AWKWARD, N),
}
LEAF = np.minimum(random.geometric(0.2, N), SIZE - 1).astype(np.uint16)  # from hundreds of rows to none
REPEATS, DRAWN, ZEROS = random.integers(0, 4, N), random.integers(0, 2, N).astype(np.uint32), np.zeros(N)


def lower_quantile(values, q):
    return np.quantile(values, q, method="inverted_cdf") if len(values) else 0


@pytest.mark.parametrize("r", VALUES.values(), ids=VALUES)
@pytest.mark.parametrize("threads", [1, 3])
def test_each_leaf_gets_the_lower_quantile_of_its_repeated_rows(r, threads):
    selection = Selection(r, Team(threads), LEAF.dtype)
    for w, counts, repeats in [
        (None, None, 1),
        (REPEATS / 10, None, REPEATS),
        (None, DRAWN, DRAWN),
        (REPEATS / 10, DRAWN, REPEATS * DRAWN),
        (ZEROS, None, 0),
    ]:
        for q in (1e-9, 0.25, 0.5, 0.875, 1 - 1e-9):
            want = [lower_quantile(r.repeat(repeats * (j == LEAF)), q) for j in range(SIZE)]
            assert_array_equal(selection.by_leaf(ZEROS, w, counts, LEAF, SIZE, q), want)


def test_a_larger_tree_may_follow_a_smaller_one():
    r = VALUES["normal"]
    selection = Selection(r, Team(2), LEAF.dtype)
    assert selection.by_leaf(ZEROS, None, None, 0 * LEAF, 1, 0.5) == lower_quantile(r, 0.5)
    assert_array_equal(selection.by_leaf(ZEROS + 1, None, None, np.arange(N, dtype=np.uint16), N, 0.5), r - 1)


def test_it_ends_on_residuals_that_are_not_numbers():
    r = np.where(DRAWN, np.nan, VALUES["normal"])
    found = Selection(r, Team(1), LEAF.dtype).by_leaf(ZEROS, None, None, LEAF, SIZE, 0.5)
    assert (np.isnan(found) | np.isin(found, [0, *r])).all()


@pytest.mark.parametrize("repeats", [None, REPEATS], ids=["plain", "weighted"])
def test_hubers_delta_and_leaves(repeats):
    r, w = VALUES["normal"], None if repeats is None else repeats / 10
    copies = 1 if repeats is None else repeats
    selection = HuberSelection(r, Team(2), LEAF.dtype)
    assert selection.size_at(ZEROS, w, 0.875) == lower_quantile(np.abs(r).repeat(copies), 0.875)
    mostly_fitted = np.where(LEAF < 12, r, 0)
    assert selection.size_at(mostly_fitted, w, 0.5) == lower_quantile(
        np.abs(r).repeat(copies * (LEAF >= 12)), 0.5
    )
    assert selection.size_at(r, w, 0.5) == 0

    selection.delta = 0.6
    found = selection.by_leaf(ZEROS, w, None, LEAF, SIZE, 0.5)
    for j in range(1, 15):
        own = r.repeat(copies * (j == LEAF))
        median = lower_quantile(own, 0.5)
        assert_allclose(found[j], median + np.clip(own - median, -0.6, 0.6).mean(), atol=1e-14)


@pytest.mark.parametrize(
    "model",
    [
        GBDTRegressor(loss="huber", subsample=0.7),
        GBDTRegressor(loss="absolute_error"),
        NewtonBoostRegressor(objective="reg:quantileerror", quantile_alpha=[0.2, 0.5, 0.9]),
    ],
    ids=["huber", "absolute", "quantiles"],
)
def test_the_threads_change_no_bit(model):
    random = np.random.default_rng(1)
    X, w = random.normal(size=(30_000, 4)), random.uniform(size=30_000)
    y = np.maximum(X[:, 0] + random.normal(size=len(X)), 0)
    one, three = (
        model.set_params(n_estimators=5, random_state=0, n_jobs=n_jobs).fit(X, y, w).predict(X)
        for n_jobs in (1, 3)
    )
    assert_array_equal(one, three)
