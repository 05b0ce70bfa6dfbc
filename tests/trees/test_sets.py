"""Splits on sets of categories, against all subsets and between the searches."""

import math
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy

from boostlib.binning.schema import Column, Schema
from boostlib.formulas.categories import FEW, PRICE, dispersion, log_factorials, set_cost
from boostlib.prediction.ensemble import Forest
from boostlib.runtime import threads as threads_module
from boostlib.runtime.threads import Threads
from boostlib.trees import grower
from boostlib.trees.grower import Grower
from boostlib.trees.settings import Rules, Settings


def grow(X, g, h=None, w=None, categorical=(0,), method="hist", n_jobs=1, **settings):
    listed = {j: Column(j, "category", tuple(range(int(np.nanmax(X[:, j])) + 1))) for j in categorical}
    settings = Settings(method, columns=Schema(X.shape[1], None, listed), **settings)
    with Threads(n_jobs) as threads:
        return Grower.of(X, None, settings, threads).grow(g, h, w, seed=1)


def codes(rng, n, count, missing=0.0):
    x = rng.choice(count, n, p=rng.dirichlet([2] * count)).astype(float)
    return np.where(rng.random(n) < missing, np.nan, x)


def best_gain(x, score):
    """Over all ways to part the values of x, of which NaN is one."""
    x = np.nan_to_num(x, nan=-1)
    values = np.unique(x)
    sides = (np.isin(x, some) for k in range(1, len(values) // 2 + 1) for some in combinations(values, k))
    return max(score(left) + score(~left) for left in sides) - score(x == x)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("count", [2, 3, 5, 8, FEW])
def test_the_split_is_the_best_of_all_subsets(count, outputs):
    rng = np.random.default_rng(count)
    for trial in range(2 if count == FEW else 12):
        x, lam = codes(rng, 90, count, missing=trial % 2 * 0.1), rng.choice([0, 2.0])
        g, h, w = rng.normal(size=(90, outputs)), rng.random((90, outputs)) + 0.1, rng.random(90)

        def score(rows, g=g, h=h, w=w, lam=lam):
            return ((w[rows] @ g[rows]) ** 2 / (w[rows] @ h[rows] + lam)).sum()

        part = grow(x[:, None], g, h, w, max_depth=1, outputs=outputs, rules=Rules(lam=lam, needs_gain=True))
        want, left = max(best_gain(x, score), 0), part.tree.apply(x[:, None]) == 1
        assert part.tree.gain[0] == pytest.approx(want)
        assert not want or score(left) + score(~left) - score(left | ~left) == pytest.approx(want)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_split_of_classes_is_the_best_of_all_subsets(criterion, classes):
    rng = np.random.default_rng(classes)
    for _ in range(10):
        x, is_class = codes(rng, 120, 7, missing=0.1), np.eye(classes)[rng.integers(0, classes, 120)]

        def score(rows, is_class=is_class):
            shares = is_class[rows].mean(axis=0)
            return -rows.sum() * (1 - shares @ shares if criterion == "gini" else entropy(shares, base=2))

        tree = grow(x[:, None], -is_class, max_depth=1, outputs=classes, criterion=criterion).tree
        assert tree.gain[0] == pytest.approx(best_gain(x, score))


@pytest.mark.parametrize("count", [13, 64, 65, 300, 20_000])
def test_two_groups_among_many_categories_are_parted_by_one_split(count):
    rng = np.random.default_rng(0)
    x, is_high = rng.permutation(np.arange(count).repeat(5)), rng.permutation(count) < 0.3 * count
    part = grow(1.0 * x[:, None], is_high[x] + rng.normal(0, 0.05, len(x)), max_depth=1)
    assert_array_equal(part.leaf == 1, is_high[x])
    assert part.tree.categories(0) == np.flatnonzero(is_high).tolist()


@pytest.mark.parametrize("criterion", ["gain", "gini", "entropy"])
@pytest.mark.parametrize("rows", [1, 3, 20])
def test_many_categories_of_noise_lose_to_a_weak_signal(criterion, rows):
    rng, n = np.random.default_rng(rows), 6000
    X = np.column_stack([rng.integers(0, n // rows, n), rng.random(n)])
    y = rng.random(n) < 0.1 + 0.06 * (X[:, 1] > 0.5)
    g = y - y.mean() if criterion == "gain" else -np.eye(2)[1 * y]
    tree = grow(X, g, max_depth=1, outputs=g.ndim, criterion=criterion).tree
    assert tree.feature[0] == 1
    means, counts = np.bincount(X[:, 0].astype(int), y - y.mean()), np.bincount(X[:, 0].astype(int))
    if criterion == "gain":  # Fisher's order alone would have chosen the noise
        assert means[means > 0].sum() ** 2 / counts[means > 0].sum() > tree.gain[0]


def test_the_price_of_a_set_counts_the_sets_of_its_size():
    for size in (1, 2, 17, 39):
        assert set_cost(log_factorials(40), 40, size) == pytest.approx(
            PRICE * math.log(math.comb(40, size) / 40)
        )


def test_the_dispersion_is_what_a_random_split_gains():
    rng = np.random.default_rng(0)
    h = rng.random(2000) + 0.1
    g = h * rng.normal(3, 2, 2000)
    left = rng.random((3000, 2000)) < 0.3
    gains = (left @ g) ** 2 / (left @ h) + (~left @ g) ** 2 / (~left @ h) - g.sum() ** 2 / h.sum()
    assert dispersion(g @ g, g @ h, h @ h, g.sum(), h.sum()) == pytest.approx(gains.mean(), rel=0.1)


@pytest.mark.parametrize(
    "settings",
    [{}, {"rules": Rules(lam=1, min_samples_leaf=7)}, {"max_leaves": 60}, {"outputs": 3}],
    ids=["plain", "counts", "best first", "vectors"],
)
def test_searches_and_threads_change_no_tree_and_rows_reach_their_leaves(monkeypatch, settings):
    monkeypatch.setattr(threads_module, "MEETING", 1)
    rng, n, K = np.random.default_rng(0), 8000, settings.get("outputs", 1)
    X = np.column_stack(
        [codes(rng, n, count, missing) for count, missing in [(4, 0), (9, 0.6), (40, 0), (200, 0.1)]]
    )
    X = np.column_stack([X, rng.integers(0, 30, n)])
    X[X[:, 2] == 5, 2] = 6  # a code without rows has no bin
    g = rng.normal(size=(n, K)) + sum(
        rng.normal(size=(201, K))[np.nan_to_num(x, nan=200).astype(int)] for x in X.T
    )
    rows = X, g, rng.random((n, K)) + 0.1, rng.integers(0, 3, n).astype(float), range(4)
    parts = []
    for search, n_jobs in [("sorted", 1), ("dense", 1), ("dense", 3), ("sparse", 2), ("drawn", 3)]:
        monkeypatch.setattr(grower, "quickest_search", lambda *_, search=search: search)
        parts.append(grow(*rows, n_jobs=n_jobs, max_depth=8, **settings))
    want = parts[0]
    assert set(want.tree.feature) == {-1, 0, 1, 2, 3, 4}
    for part in parts:
        for array in ("feature", "threshold", "sets", "set_starts", "strength"):
            assert_array_equal(getattr(part.tree, array), getattr(want.tree, array))
        assert_array_equal(part.leaf, part.tree.apply(X))

    tree, F = want.tree.with_values(rng.normal(size=want.size)), np.zeros((n, 1))
    Forest([tree] * 3).add_to(F, X, Threads(1))
    assert_allclose(F[:, 0], 3 * tree.value[want.leaf, 0])


@pytest.mark.parametrize("method", ["exact", "approx", "hist"])
def test_max_bin_merges_no_categories(method):
    x = np.arange(10.0).repeat(3)[:, None]
    assert grow(x, x[:, 0] % 3 == 1, method=method, max_bin=2, max_depth=1).tree.categories(0) == [1, 4, 7]


def test_a_category_that_a_node_never_saw_goes_with_its_missing_values():
    x = np.array([0, 0, 0, 0, 1, np.nan, 2])[:, None]
    tree = grow(x, np.array([0.0, 0, 0, 0, 1, 1, 9]), w=np.array([1.0] * 6 + [0]), max_depth=1).tree
    assert tree.apply(x[3:]).tolist() == [1, 2, 2, 2]
