"""Every split search against brute force, and against each other where brute force would be too slow."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from boostlib.binning.mapper import BinMapper
from boostlib.binning.matrix import bin_dense, bin_matrix
from boostlib.runtime import threads as threads_module
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Threads
from boostlib.trees import grower, workspace
from boostlib.trees.grower import Grower
from boostlib.trees.queue import Sample
from boostlib.trees.search import builders, choice, jobs
from boostlib.trees.settings import Rules, Settings
from boostlib.workbook import oracles

SEARCHES = ["sorted", "dense", "sparse", "drawn", "shared"]


@pytest.fixture
def grow(monkeypatch):
    """Grow one tree with the given search, whichever would be quickest, and on all the threads that are asked for."""
    monkeypatch.setattr(threads_module, "MEETING", 1)
    monkeypatch.setattr(choice, "_room_in_a_byte", lambda *_: 256)

    def with_search(search, X, g, h, w, n_jobs=1, counts=None, max_bin=256, **settings):
        if search == "shared" and settings.get("outputs", 1) > 1:
            search = "dense"  # only pairs share bytes
        monkeypatch.setattr(grower, "quickest_search", lambda *_: search)
        with Threads(n_jobs) as threads:
            if scipy.sparse.issparse(X):
                matrix = bin_matrix(X, None, max_bin, threads)
            else:
                matrix = bin_dense(X, BinMapper.fit(X, None, max_bin, threads), threads)
            return Grower(matrix, Settings("hist", **settings), threads, Reducer()).grow(
                g, h, w, counts, seed=3
            )

    return with_search


def awkward(rng, n, d, values, missing=0.15):
    """Tied values, a repeated column, and a commonest value that lies anywhere in the order or is missing."""
    X = rng.integers(-values // 2, values // 2, (n, d)).astype(float)
    X = np.where(rng.random((n, d)) < rng.random(d) * 0.8, X[0], X)
    X[rng.random((n, d)) < missing * rng.integers(0, 2, d) * rng.integers(1, 5, d)] = np.nan
    X[:, -1] = X[:, 0]
    return X


def assert_same_tree(first, second):
    for array in ("feature", "threshold", "missing_left", "cover", "strength"):
        assert_array_equal(getattr(first.tree, array), getattr(second.tree, array))
    assert_array_equal(first.leaf, second.leaf)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("outputs", [1, 3])
def test_trees_are_those_of_brute_force_under_ties_missing_values_and_zero_weights(grow, search, outputs):
    rng = np.random.default_rng(outputs)
    for _ in range(40):
        n, lam, least = rng.integers(8, 60), rng.choice([0, 1.5]), rng.choice([0, 4])
        X, w = awkward(rng, n, 4, 6), rng.integers(0, 3, n).astype(float)
        g, h = rng.integers(-3, 4, (n, outputs)) * 1.0, rng.integers(1, 3, (n, outputs)) * 1.0
        rules, used = Rules(lam=lam, min_child_weight=least, needs_gain=True), w > 0
        part = grow(search, X, g, h, w, max_depth=3, rules=rules, outputs=outputs)
        rows = X[used], (w[:, None] * g)[used], (w[:, None] * h)[used]

        leaves = part.leaf[used]
        G, H = part.totals
        weights = -G[leaves] / (H[leaves] + lam)
        assert_allclose(weights, oracles.grow(*rows, 3, lam, least), atol=1e-12)
        if part.tree.n_leaves > 1:
            root = oracles.best_split(*rows, lam, least)
            assert part.tree.feature[0] == root.feature
            assert part.tree.gain[0] == pytest.approx(root.gain)


@pytest.mark.parametrize("search", [*SEARCHES, "streaming"])
def test_a_gini_split_is_that_of_brute_force(grow, search):
    rng = np.random.default_rng(0)
    for _ in range(60):
        n = rng.integers(20, 80)
        X, w = awkward(rng, n, 4, 8, missing=0), rng.integers(1, 4, n).astype(float)
        g = -np.eye(4)[rng.choice(4, n, p=rng.dirichlet([0.7] * 4))]
        tree = grow(search, X, g, np.ones(n), w, max_depth=1, outputs=4, criterion="gini").tree
        if len(np.unique(g, axis=0)) > 1:
            want = oracles.best_split(X, w[:, None] * g, w)
            assert (tree.feature[0], tree.threshold[0]) == (want.feature, want.threshold)


@pytest.mark.parametrize("criterion", ["gini", "error"])
@pytest.mark.parametrize("seed", range(6))
def test_skipping_thresholds_changes_no_tree_of_classes(grow, criterion, seed):
    """Nearly pure nodes and weights of very different sizes, as AdaBoost makes them, test the bound hardest."""
    rng = np.random.default_rng(seed)
    X = awkward(rng, 3000, 12, 100, missing=0)
    y = np.where(rng.random(3000) < 0.05, rng.integers(0, 5, 3000), np.argmax(X[:, :5], axis=1))
    rows = X, -np.eye(5)[y], np.ones(3000), np.exp(seed * rng.normal(size=3000)) * (rng.random(3000) < 0.9)
    settings = {"max_depth": 9, "outputs": 5, "criterion": criterion}
    settings["rules"] = Rules(min_child_weight=seed % 2 * 3)
    assert_same_tree(grow("streaming", *rows, n_jobs=2, **settings), grow("sorted", *rows, **settings))


@pytest.mark.parametrize("cache_bytes", [2**13, 2**20], ids=["many blocks", "one block"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"rules": Rules(lam=1, alpha=0.5, max_step=0.7, min_child_weight=3)},
        {"rules": Rules(min_samples_leaf=7)},
        {"features": (10, 8, 3)},
        {"features": (12, 12, 1), "tries_other_features": True},
        {"max_leaves": 300},
        {"max_leaves": 300, "features": (12, 12, 5)},
    ],
    ids=["plain", "penalties", "counts", "drawn", "persist", "best first", "best first and drawn"],
)
def test_subtraction_blocks_and_threads_change_no_tree(grow, monkeypatch, cache_bytes, settings):
    monkeypatch.setattr(builders, "CACHE_BYTES", cache_bytes)
    monkeypatch.setattr(jobs, "POOL_BYTES", 16 * cache_bytes)
    monkeypatch.setattr(jobs, "PARTIAL_BYTES", cache_bytes)
    rng, n = np.random.default_rng(0), 20_000
    X = awkward(rng, n, 12, 60)
    g = (
        np.nan_to_num(X[:, 0] * X[:, 1]) + rng.normal(size=n) + 1e12 * (X[:, 2] == X[1, 2])
    )  # forces new steps
    rows = X, g, rng.random(n) + 0.1, rng.integers(0, 4, n).astype(float)
    want = grow("sorted", *rows, max_depth=10, **settings)
    assert want.tree.depth == 10
    for search, n_jobs in [("dense", 1), ("dense", 3), ("sparse", 2), ("drawn", 3), ("sorted", 3)]:
        assert_same_tree(grow(search, *rows, n_jobs=n_jobs, max_depth=10, **settings), want)


@pytest.mark.parametrize("seed", range(24))
def test_bounds_from_coarse_bins_change_no_tree(grow, monkeypatch, seed):
    """Alike features and thresholds inside the coarse bins, so that a bound which is too low loses the winner."""
    rng, n = np.random.default_rng(seed), 3000
    monkeypatch.setattr(builders, "CACHE_BYTES", rng.choice([2**13, 2**20]))
    X = awkward(rng, n, 30, rng.choice([20, 200, 2000]))
    p = 1 / (1 + np.exp(rng.normal(2, seed % 4, n)))
    g, h = p - (rng.random(n) < rng.choice([0.02, 0.1, 0.6])), p * (1 - p)
    rows = X, g + (seed % 5 == 0) * 1e12 * (X[:, 2] == X[1, 2]), h, rng.integers(0, 3, n).astype(float)
    rules = Rules(*rng.choice([0, 1.0], 3), min_child_weight=rng.choice([0, 1.0]))
    settings = {"max_depth": 7, "max_bin": rng.choice([256, 1000]), "rules": rules}
    settings["features"] = (30, 30, rng.choice([30, 20]))
    want = grow("sorted", *rows, **settings)
    assert want.tree.n_leaves > 3
    assert_same_tree(grow("coarse", *rows, n_jobs=1 + seed % 3, **settings), want)


def test_a_coarse_search_that_loses_time_hands_over_to_the_plain_one(monkeypatch):
    """Without a penalty and on pure noise, the bounds rule hardly any feature out."""
    monkeypatch.setattr(grower, "quickest_search", lambda *_: "coarse")
    rng, ones = np.random.default_rng(0), np.ones(20_000)
    trees = Grower.of(rng.random((20_000, 10)), None, Settings("hist", max_depth=4), Threads(1))
    assert trees.plan.name == "coarse"
    for _ in range(20):
        trees.grow(rng.normal(size=20_000), ones, ones)
    assert trees.plan.name == "sparse"


@pytest.mark.parametrize("width", [1, 2, 7, 12, 13, 40, 700])
@pytest.mark.parametrize("least", [1, 5])
def test_whole_rows_and_shared_bytes_change_no_tree(grow, width, least):
    """Columns of 2 to 40 values, some with gaps, in tables on both sides of the widths that have code of their own."""
    rng, n = np.random.default_rng(width), 20_000 if width < 100 else 500
    X = rng.integers(0, rng.choice([2, 3, 5, 16, 40], width), (n, width)).astype(float)
    X[(rng.random((n, width)) < 0.1) & (rng.random(width) < 0.3)] = np.nan
    rows = X, np.nan_to_num(X) @ rng.normal(size=width) + rng.normal(size=n), rng.random(n) + 0.1, None
    settings = {
        "max_depth": 5,
        "rules": Rules(min_samples_leaf=least),
        "features": (width, width, width // 2 + 1),
    }
    want = grow("sorted", *rows, **settings)
    assert want.tree.n_leaves > 1
    for search, n_jobs in [("dense", 1), ("shared", 1), ("shared", 3)]:
        assert_same_tree(grow(search, *rows, n_jobs=n_jobs, **settings), want)


@pytest.mark.parametrize("method", ["hist", "approx"])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_the_trees_of_one_call_are_those_of_separate_calls(monkeypatch, method, n_jobs):
    """Also when a call returns after every batch, and when some of the trees outgrow their room."""
    monkeypatch.setattr(threads_module, "MEETING", 1)
    monkeypatch.setattr(workspace, "CALL_WORK", 0)
    monkeypatch.setattr(grower, "FIRST_CAPACITY", 8)
    rng = np.random.default_rng(0)
    X, g, h = awkward(rng, 900, 6, 200), rng.normal(size=(900, 6)), rng.random((900, 6)) + 0.1
    g[:, 2] = h[:, 2]  # a tree without a split
    counts = rng.integers(0, 3, (6, 900))
    settings = Settings(method, max_bin=16, max_depth=5, features=(5, 4, 3))
    with Threads(n_jobs) as threads:
        together = Grower.of(X, None, settings, threads).grow_trees(
            g, h, [Sample(None, c) for c in counts], range(6)
        )
    for t, (part, _, _) in enumerate(together.each()):
        alone = Grower.of(X, None, settings, Threads(1)).grow(g[:, t], h[:, t], None, counts[t], seed=t)
        assert_same_tree(part, alone)
        assert_array_equal(part.totals, alone.totals)
    assert together.sizes.min() == 1
    assert together.sizes.max() > 8


@pytest.mark.parametrize("method", ["exact", "approx", "hist"])
def test_rows_outside_the_sample_reach_the_leaves_that_prediction_gives_them(method):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((2000, 3)) < 0.01, np.nan, rng.lognormal(size=(2000, 3)))
    trees = Grower.of(X, None, Settings(method, max_bin=32, max_depth=9), Threads(1))
    part = trees.grow(rng.normal(size=2000), counts=rng.random(2000) < 0.1)
    assert part.tree.n_leaves > 30
    assert_array_equal(part.leaf, part.tree.apply(X))


def test_counts_stand_for_repeated_rows_with_or_without_a_lane_of_their_own(grow):
    rng = np.random.default_rng(0)
    X, g, counts = awkward(rng, 500, 5, 30), rng.normal(size=500), rng.integers(1, 4, 500)
    settings = {"max_depth": 8, "rules": Rules(min_samples_leaf=9)}
    want = grow("dense", X.repeat(counts, 0), g.repeat(counts), None, np.ones(counts.sum()), **settings)
    assert np.unique(want.leaf, return_counts=True)[1].min() == 9
    for is_unweighted in (True, False):
        got = grow("dense", X, g, None, None, counts=counts, is_unweighted=is_unweighted, **settings)
        assert_array_equal(got.leaf.repeat(counts), want.leaf)


@pytest.mark.parametrize("outlier", [0, 1e9, 1e200])
def test_the_leaves_sums_keep_their_digits_beside_an_outlier(grow, outlier):
    rng = np.random.default_rng(0)
    X, g, h, w = np.arange(100.0)[:, None], rng.normal(size=100), rng.random(100), rng.random(100)
    g[0] += outlier
    part = grow("dense", X, g, h, w, max_depth=1)
    assert (part.known_totals is None) == (outlier > 0)
    for total, values in zip(part.totals, (g, h), strict=True):
        assert_allclose(total[:, 0], np.bincount(part.leaf, w * values), rtol=1e-13)


def test_many_equal_rows_that_all_round_the_same_way_keep_their_digits(grow):
    g = np.append(1e8, np.full(100_000, 0.3))
    part = grow("dense", 1.0 * (g == 0.3)[:, None], g, None, None, max_depth=1)
    assert part.totals[0][2, 0] == pytest.approx(30_000, rel=1e-10)


def test_a_tree_that_outgrows_its_room_is_the_same(grow, monkeypatch):
    rng = np.random.default_rng(0)
    rows = rng.random((600, 3)), rng.normal(size=600), None, None
    want = grow("dense", *rows, features=(3, 3, 2))
    assert want.size > 8 * 64
    monkeypatch.setattr(grower, "FIRST_CAPACITY", 8)
    assert_same_tree(grow("dense", *rows, features=(3, 3, 2)), want)


@pytest.mark.parametrize("search", ["sorted", "dense"])
@pytest.mark.parametrize("leaves", [2, 5, 17])
def test_best_first_growth_is_that_of_brute_force(grow, search, leaves):
    rng = np.random.default_rng(leaves)
    X, g, h = rng.integers(0, 9, (150, 3)) * 1.0, rng.normal(size=150), rng.random(150) + 0.1
    groups = [np.arange(150)]
    while len(groups) < leaves:
        splits = [oracles.best_split(X[rows], g[rows], h[rows]) for rows in groups]
        best = np.argmax([split.gain if split else -1 for split in splits])
        rows = groups.pop(best)
        groups += [rows[splits[best].left], rows[~splits[best].left]]
    part = grow(search, X, g, h, None, max_leaves=leaves)
    assert sorted(rows.tolist() for _, rows in part.members()) == sorted(rows.tolist() for rows in groups)


@pytest.mark.parametrize("search", ["sorted", "sparse"])
def test_a_sparse_matrix_gives_the_tree_of_its_dense_copy(grow, search):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((3000, 40), density=0.04, rng=rng, format="csr")
    X.data = np.where(X.data < 0.1, np.nan, (X.data - 0.5).round(1))
    rows = rng.normal(size=3000), np.ones(3000), np.ones(3000)
    assert_same_tree(grow(search, X, *rows, max_depth=8), grow("sorted", X.toarray(), *rows, max_depth=8))


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("search", SEARCHES[1:])
def test_every_search_draws_the_same_thresholds(grow, search, outputs):
    rng = np.random.default_rng(0)
    X, g = awkward(rng, 500, 6, 40), rng.normal(size=(500, outputs))
    rows = X, g, rng.uniform(0.5, 1, (500, outputs)), rng.integers(0, 3, 500) * 1.0
    settings = {"max_depth": 6, "outputs": outputs, "draws_thresholds": True}
    drawn = grow(search, *rows, n_jobs=2, **settings)
    assert_same_tree(drawn, grow("sorted", *rows, **settings))
    assert drawn.tree.n_leaves > 30


def test_a_drawn_threshold_is_the_edge_nearest_to_a_uniform_quantile():
    X = np.repeat([0.0, 1, 2, 3], [10, 20, 60, 10])[:, None]  # edges at the quantiles 0.1, 0.3 and 0.9
    stumps = Grower.of(X, None, Settings("hist", max_depth=1, draws_thresholds=True), Threads())
    thresholds = [stumps.grow(X[:, 0], seed=seed).tree.threshold[0] for seed in range(2000)]
    values, counts = np.unique(thresholds, return_counts=True)
    assert values.tolist() == [0.5, 1.5, 2.5]
    assert_allclose(counts / 2000, [0.2, 0.4, 0.4], atol=0.03)


def test_an_exchange_that_fails_at_any_point_is_raised_and_nothing_is_read_out_of_bounds():
    """A histogram of one machine's rows does not add up to the totals of all, so it must not be scanned."""
    X = np.arange(200.0)[:, None]
    remaining = np.inf

    def with_a_twin(value, combine):
        nonlocal remaining
        remaining -= 1
        if remaining < 0:
            raise ConnectionError("The other machine is lost.")
        return combine(value, value)

    # Only the threshold after the last bin then seems to leave 200 rows on both sides.
    settings = Settings("hist", max_depth=1, rules=Rules(min_child_weight=200))
    for exchanges in range(5):  # the last is that of the histogram
        remaining = np.inf
        grower = Grower.of(X, None, settings, Threads(1), Reducer(with_a_twin))
        remaining = exchanges
        with pytest.raises(ConnectionError):
            grower.grow(np.linspace(-1, 1, 200))
