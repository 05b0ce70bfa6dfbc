"""The predictors and walkers against a walk in plain Python."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from boostlib.prediction import masks, predictor, walker
from boostlib.prediction.ensemble import Forest, Sum
from boostlib.runtime.threads import Threads
from boostlib.trees.packed import PackedTrees
from boostlib.trees.structure import ALL_PRESENT
from boostlib.trees.tree import Tree

THRESHOLDS = [-ALL_PRESENT, -2.5, -5e-324, -0.0, 0.0, 0.1, 1.0, 3.0, ALL_PRESENT]
VALUES = [*THRESHOLDS, np.nan, -np.nan, 5e-324, np.nextafter(1, 2), np.nextafter(-2.5, -3), 2.0, 63, 64, 127]


def random_tree(rng, outputs, has_sets=False, sizes=(0, 3, 30)):
    """Any shape from a single leaf to a deep, lopsided tree."""
    left, splits = [-1], rng.choice(sizes)
    for node in range(10**6):
        if node < len(left) and splits and (node == len(left) - 1 or rng.random() < 0.3):
            left[node], splits = len(left), splits - 1
            left += [-1, -1]
        elif node >= len(left):
            break
    left, n = np.array(left), len(left)
    feature = np.where(left < 0, -1, rng.integers(0, 6, n))
    value = rng.normal(size=(n, outputs))
    tree = Tree(feature, rng.choice(THRESHOLDS, n), left, rng.random(n) < 0.5, value, np.ones(n), np.ones(n))
    if not has_sets:
        return tree
    words = np.where(feature >= 4, rng.integers(1, 3, n), 0)  # the last two columns hold codes
    sets, starts = rng.integers(-(2**63), 2**63, words.sum()), np.append(0, np.cumsum(words))
    return replace(tree, sets=sets, set_starts=starts, missing_left=tree.missing_left & (words == 0))


def leaf_of(tree, x):
    node = 0
    while tree.left[node] >= 0:
        value = float(x[tree.feature[node]])
        if len(words := tree.set_of(node)):
            goes_left = 0 <= value < 64 * len(words) and int(words[int(value) // 64]) >> int(value) % 64 & 1
        else:
            goes_left = tree.missing_left[node] if np.isnan(value) else value <= tree.threshold[node]
        node = tree.left[node] + (not goes_left)
    return node


FORMS = {
    "float64": lambda X: X,
    "columns": np.asfortranarray,
    "float32": lambda X: X.clip(-9, 9).astype(np.float32),
    "bytes": lambda X: np.nan_to_num(X).clip(0, 9).astype(np.uint8),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "sparse": scipy.sparse.csr_array,
    "very sparse": lambda X: scipy.sparse.csr_array(np.hstack([X, np.zeros((len(X), 50))])),
}


def expected(trees, X, F):
    """The leaves, and the scores F with the trees added."""
    rows = X if isinstance(X, np.ndarray) else X.toarray()
    leaves, F = [[leaf_of(tree, x) for x in rows] for tree in trees], F.copy()
    for t, tree in enumerate(trees):
        outputs = tree.value.shape[1]
        F[:, t * outputs % F.shape[1] :][:, :outputs] += tree.value[leaves[t]]
    return leaves, F


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("outputs", "K", "has_sets"), [(1, 1, False), (1, 3, False), (3, 3, False), (1, 3, True)]
)
@pytest.mark.parametrize("n", [1, 601])
def test_scores_are_the_sums_of_the_leaves_in_the_order_of_the_trees(
    monkeypatch, form, outputs, K, has_sets, n
):
    monkeypatch.setattr(predictor, "TASK_STEPS", 1)
    monkeypatch.setattr(masks, "TASK_WORK", 1)
    monkeypatch.setattr(walker, "CALL_WORK", 10_000)
    rng = np.random.default_rng(0)
    trees = [random_tree(rng, outputs, has_sets) for _ in range(18)]
    forest = Forest(PackedTrees.of(trees))
    assert_array_equal(forest._predictor.depths, [tree.depth for tree in trees])
    assert forest._predictor.depths.max() > predictor.SURE_STEPS
    X = rng.choice(VALUES, (n, 7))
    if has_sets:
        X[:, 4:] = rng.choice([np.nan, -1, *range(131)], (n, 3))
    X, start = FORMS[form](X), rng.normal(size=(K, n)).T
    leaves, want = expected(trees, X, start)
    methods = [forest, forest._predictor, forest._masks][: 2 if "sparse" in form else 3]
    with Threads(2) as threads:
        for add_to in [forest.add_each_to, *(method.add_to for method in methods)]:
            add_to(got := start.copy(order="F"), X, threads)
            assert_array_equal(got, want)
        assert_array_equal(forest.apply(X, threads), leaves)
        rounds = [Forest(trees[t : t + K // outputs]) for t in range(0, len(trees), K // outputs)]
        *_, got = Sum(np.zeros(K), rounds).staged_from(start.copy(order="F"), 0, X, threads)
        assert_array_equal(got, want)


@pytest.mark.parametrize(("splits", "has_masks"), [(0, True), (255, True), (256, False)])
def test_masks_serve_many_rows_while_a_leaf_fits_in_a_byte(splits, has_masks):
    rng = np.random.default_rng(0)
    trees = [random_tree(rng, 1, sizes=[splits])] + [random_tree(rng, 1, sizes=[3]) for _ in range(40)]
    forest, X, F = Forest(trees), rng.choice(VALUES, (600, 6)), np.zeros((600, 1))
    _, want = expected(trees, X, F)
    forest.add_to(F, X, Threads())
    assert_array_equal(F, want)
    assert ("_masks" in vars(forest), "_predictor" in vars(forest)) == (has_masks, not has_masks)


def stump(threshold=0.0, missing_left=False, codes=()):
    """A split of column 0, at the threshold or else on the set of `codes`. It gives 1 to the rows that go right."""
    bits = sum(1 << int(code) for code in codes)
    sets = np.frombuffer(bits.to_bytes(-(-bits.bit_length() // 64) * 8, "little"), "<i8")
    splits = map(np.array, ([0, -1, -1], [threshold, 0, 0], [1, -1, -1], [missing_left, False, False]))
    starts = np.array([0, *[len(sets)] * 3] if bits else [], int)
    return Tree(*splits, np.array([[0.0], [0], [1]]), np.ones(3), np.ones(3), sets, starts)


def sides_by_masks(stumps, x):
    F = np.zeros((len(x), len(stumps)))
    masks.MaskPredictor(PackedTrees.of(stumps)).add_to(F, x[:, None], Threads())
    return F


@pytest.mark.parametrize(
    "cuts", [1, 6, 7, 62, 63, 510, 511]
)  # with the two ends, they just fill a level or not
@pytest.mark.parametrize("n", [511, 512, 513])
def test_the_search_tree_of_a_column_finds_every_cut(cuts, n):
    rng = np.random.default_rng(0)
    thresholds, missing_left = rng.normal(size=cuts), rng.random(cuts) < 0.5
    x = rng.choice([*thresholds, *np.nextafter(thresholds, 9)], n)
    x[-3:] = np.nan, -9, 9
    want = np.where(np.isnan(x[:, None]), ~missing_left, x[:, None] > thresholds)
    assert_array_equal(sides_by_masks(list(map(stump, thresholds, missing_left)), x), want)


def test_masks_place_infinite_values_and_thresholds():
    x = np.array([-np.inf, -ALL_PRESENT, 0, ALL_PRESENT, np.inf])
    assert_array_equal(sides_by_masks([stump(threshold, True) for threshold in x], x), x[:, None] > x)


SETS = [[0], [62], [63], [64], [63, 64], range(64), range(1, 128), range(0, 1000, 2), [5, 4095]]


@pytest.mark.parametrize("sets", [SETS, *([codes] for codes in SETS)])
def test_masks_send_a_set_left_and_all_else_right_beside_a_threshold_on_its_column(sets):
    x = np.array([np.nan, -1, *range(4200), 1e300])
    want = [x > 63.5, *(~np.isin(x, codes) for codes in sets)]
    stumps = [stump(63.5, True), *(stump(codes=codes) for codes in sets)]
    assert_array_equal(sides_by_masks(stumps, x).T, want)


def test_the_memory_for_masks_does_not_grow_with_the_members_of_sets():
    trees = PackedTrees.of([stump(codes=range(0, 1000, 2))] * 1000)
    masks.MaskPredictor(trees)  # compiles
    tracemalloc.start()
    masks.MaskPredictor(trees)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 * (trees.nodes.nbytes + trees.sets.nbytes)


def test_a_set_among_very_many_categories_gets_no_masks():
    rng = np.random.default_rng(0)
    trees = [random_tree(rng, 1, sizes=[30]) for _ in range(100)]
    assert Forest([*trees, stump(codes=[9])])._rows_for_masks < np.inf
    assert Forest([*trees, stump(codes=[100_000])])._rows_for_masks == np.inf


def test_a_team_walks_appended_rounds_and_refuses_too_few_columns():
    rng = np.random.default_rng(0)
    X, model = rng.normal(size=(5001, 6)), Sum(np.zeros(1))
    with Threads(2) as threads:
        stages = model.staged(X, threads)
        for splits in (0, 3, 30, 3):
            model.rounds.append(Forest([random_tree(rng, 1, sizes=[splits])]))
            F = next(stages)
        assert_array_equal(F, expected(model.trees, X, 0 * F)[1])
        for narrow in (X[:, :2], scipy.sparse.csr_array((9, 2))):
            with pytest.raises(ValueError, match="need a matrix of at least"):
                list(model.staged(narrow, threads))


def test_predicting_adds_nothing_to_a_pickled_model():
    rng = np.random.default_rng(0)
    model = Sum(np.zeros(1), [Forest(PackedTrees.of([random_tree(rng, 1)])) for _ in range(12)])
    before = pickle.dumps(model)
    model.scores(rng.normal(size=(9, 6)), Threads())
    assert pickle.dumps(model) == before


def test_a_forest_that_has_predicted_can_be_pickled_and_refuses_too_few_columns():
    rng = np.random.default_rng(0)
    forest, X = Forest([random_tree(rng, 1) for _ in range(12)]), rng.normal(size=(9, 6))
    first, second = np.zeros((2, 9, 1))
    forest.add_to(first, X, Threads())
    pickle.loads(pickle.dumps(forest)).add_to(second, X, Threads())
    assert_array_equal(first, second)
    with pytest.raises(ValueError, match="at least 6 columns"):
        forest.add_to(first, X[:, :5], Threads())
