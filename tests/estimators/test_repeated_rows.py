"""Whatever holds rows out keeps copies together, and still learns tables whose rows repeat by nature."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss

from boostlib import (
    AdaBoostClassifier,
    AutoBoostClassifier,
    AutoBoostRegressor,
    DecisionTreeClassifier,
    GBDTClassifier,
    NewtonBoostClassifier,
    NewtonBoostRegressor,
)
from boostlib.model_selection import NATURAL, RowGroups, find_copies


def sales(products, with_brand, n=3000):
    """Rows that name a product, and perhaps its brand. The product's number is returned too."""
    product = np.random.default_rng(0).integers(products, size=n)
    X = pd.DataFrame({"product": product, "brand": product // 4}).astype("category")
    return X if with_brand else X[["product"]], product


TABLES = pytest.mark.parametrize(("products", "with_brand"), [(40, False), (120, True), (300, False)])


@TABLES
@pytest.mark.parametrize(
    "model",
    [
        AutoBoostClassifier(),
        AdaBoostClassifier(),
        DecisionTreeClassifier(calibrate=True),
        GBDTClassifier(n_iter_no_change=5),
        NewtonBoostClassifier(calibrate=True),
    ],
    ids=repr,
)
def test_a_class_that_follows_from_a_category_is_learnt_and_trusted(model, products, with_brand):
    X, product = sales(products, with_brand)
    y = product % 2
    assert log_loss(y[2400:], model.fit(X[:2400], y[:2400]).predict_proba(X[2400:])) < 0.1


@TABLES
@pytest.mark.parametrize(
    "model",
    [AutoBoostRegressor(), NewtonBoostRegressor(early_stopping_rounds=5, validation_fraction=0.2)],
    ids=repr,
)
def test_a_price_list_is_learnt(model, products, with_brand):
    X, product = sales(products, with_brand)
    y = np.random.default_rng(1).random(products)[product]
    assert model.fit(X[:2400], y[:2400]).score(X[2400:], y[2400:]) > 0.95


@pytest.mark.parametrize("noise", [0.1, 0.5])
def test_noisy_classes_get_about_their_true_probabilities(noise):
    X, product = sales(40, with_brand=False, n=6000)
    truth = np.where(product % 2, 1 - noise, noise)
    y = np.random.default_rng(1).random(6000) < truth
    p = AdaBoostClassifier().fit(X[:3000], y[:3000]).predict_proba(X[3000:])
    assert log_loss(y[3000:], p) < log_loss(y[3000:], truth[3000:]) + 0.02


def customers(n, columns):
    random = np.random.default_rng(0)
    kinds = {
        "income": lambda: random.lognormal(10, 0.5, n).round(2),
        "score": lambda: random.integers(300, 850, n),
        "number": lambda: np.arange(n),
        "age": lambda: random.integers(18, 80, n),
        "answer": lambda: random.integers(5, size=n),
        "flag": lambda: random.random(n) < 0.3,
    }
    return 1.0 * np.column_stack([kinds[name]() for name in columns.split()])


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize(("n", "times"), [(200, (2, 3)), (200, (1, 4)), (200, (5, 20)), (18, (90, 110))])
@pytest.mark.parametrize(
    "columns",
    ["income flag age", "score age flag", "number age answer flag", "age answer answer", 25 * "flag "],
)
def test_rows_that_a_join_has_repeated_are_copies(n, times, columns, container):
    rows = customers(n, columns)
    X = np.random.default_rng(1).permutation(
        rows.repeat(np.random.default_rng(2).integers(*times, n), axis=0)
    )
    assert_array_equal(find_copies(container(X)), pd.factorize(pd.MultiIndex.from_arrays(X.T))[0])


def test_one_measured_column_is_enough_to_make_copies():
    assert_array_equal(find_copies(customers(200, "income").repeat(11, axis=0)), np.arange(2200) // 11)


@pytest.mark.parametrize(
    "columns",
    [
        lambda product, size: [product],
        lambda product, size: [product, product // 4, product // 20],
        lambda product, size: [product, product // 4, np.array([250, 500, 1000, 5000])[size]],
        lambda product, size: [np.array([0.1, 1, 10, 100])[size]],
        lambda product, size: [product == k for k in range(40)],
        lambda product, size: [(product - 19.5) / 11.3, np.where(size, size, np.nan)],
    ],
    ids=["alone", "with what follows from it", "in sizes", "doses", "as flags", "scaled, with blanks"],
)
def test_the_rows_of_a_list_repeat_by_nature_in_spite_of_a_slip(columns):
    random = np.random.default_rng(0)
    X = 1.0 * np.column_stack(columns(random.integers(40, size=3000), random.integers(4, size=3000)))
    X[0, -1] = X[1, -1]
    assert np.mean(find_copies(X) == NATURAL) > 0.99


def test_a_case_that_fills_much_of_the_table_is_divided():
    X = np.vstack([np.zeros((300, 3)), customers(200, "income flag age").repeat(2, axis=0)])
    assert_array_equal(find_copies(X) == NATURAL, np.arange(700) < 300)


def test_blanks_and_zeros_of_either_sign_are_equal():
    X = np.array([[np.nan, 0.0, 1], [-np.nan, -0.0, 1], [0.0, np.nan, 1], [np.nan, 0.0, 2]])
    assert find_copies(X).tolist() == [0, 0, 1, 2]


def test_coin_flips_that_a_join_has_repeated_are_not_learnt_and_the_fit_says_so():
    random = np.random.default_rng(0)
    X = pd.DataFrame(customers(200, "income age"), columns=["income", "age"]).assign(
        name=[f"customer {i}" for i in range(200)]
    )
    rows = np.repeat(np.arange(200), 1 + random.poisson(10, 200))
    X, y = X.iloc[rows], random.integers(2, size=200)[rows]
    with pytest.warns(UserWarning, match=f"{len(y) - 200:,} of the {len(y):,} rows.*groups="):
        model = AutoBoostClassifier().fit(X, y)
    assert model.n_copies_ == len(y) - 200
    assert model.cv_loss_ > 0.65
    assert AutoBoostClassifier().fit(X, y, groups=np.arange(len(y))).cv_loss_ < 0.1


@pytest.mark.parametrize("columns", [3, 2])
@pytest.mark.parametrize(
    "model",
    [
        AutoBoostClassifier(),
        AdaBoostClassifier(),
        DecisionTreeClassifier(calibrate=True),
        GBDTClassifier(),
        GBDTClassifier(n_iter_no_change=5),
        GBDTClassifier(calibrate=True),
        NewtonBoostClassifier(reg_lambda=0, min_child_weight=0),
    ],
    ids=repr,
)
def test_a_tally_is_learnt_as_well_as_the_rows_that_it_counts(model, columns):
    random = np.random.default_rng(0)
    yes = random.binomial(50, random.uniform(0.1, 0.9, 20).repeat(2))
    X, y = np.array(list(np.ndindex(4, 5, 2))).repeat(2, axis=0)[:, :columns], np.tile([0, 1], 40)
    counts = np.column_stack([50 - yes, yes]).ravel()
    rows, labels = X.repeat(counts, axis=0), y.repeat(counts)
    want = log_loss(labels, model.fit(rows, labels).predict_proba(rows))
    assert log_loss(labels, model.fit(X, y, counts).predict_proba(rows)) < want + 0.015 < np.log(2)


@pytest.mark.parametrize(
    "model",
    [AutoBoostRegressor(), NewtonBoostRegressor(early_stopping_rounds=5, validation_fraction=0.2)],
    ids=repr,
)
def test_a_tally_of_ratings_gives_their_means(model):
    random = np.random.default_rng(0)
    counts = np.array([random.multinomial(400, shares) for shares in random.dirichlet(np.ones(5), 30)])
    X, y = np.arange(30.0).repeat(5)[:, None], np.tile([1.0, 2, 3, 4, 5], 30)
    means = counts @ y[:5] / 400
    assert np.std(model.fit(X, y, counts.ravel()).predict(X[::5]) - means) < 0.15 * np.std(means)


def test_whole_weights_are_divided_as_their_rows_would_be():
    X, y, counts = np.arange(400.0)[:, None] // 2, np.arange(400) % 2, np.full(400, 50.0)
    held = counts * RowGroups.of_copies(X, y, counts).for_calibration(y)
    assert_allclose(held, held.round())
    assert (held.mean(), held.var()) == pytest.approx((50 / 4, 50 * 3 / 16), rel=0.2)


@pytest.mark.parametrize("K", [2, 5])
def test_other_weights_are_no_counts_and_a_cases_shares_stay_together(K):
    X, y = np.array(list(np.ndindex(6, 7))).repeat(K, axis=0), np.tile(np.arange(K), 42)
    units = RowGroups.of_copies(X, y, np.random.default_rng(0).uniform(0.1, 900, len(y)))
    assert units.counts.sum() == 42
    assert set(units.for_calibration(y).reshape(42, K).mean(axis=1)) == {0, 1}


def test_class_weights_are_no_counts():
    X, seen = np.arange(60.0)[:, None], []
    model = GBDTClassifier(class_weight={0: 40, 1: 50}, n_iter_no_change=1, n_estimators=1)
    model.set_params(eval_metric=lambda y, p, sample_weight: seen.append(sample_weight) or 0.0)
    model.fit(X, np.arange(60) % 2)
    assert sorted(seen[-1]) == [40] * 3 + [50] * 3


def test_a_price_list_with_survey_weights_is_divided():
    random = np.random.default_rng(1)
    product = random.integers(120, size=3000)
    assert RowGroups.of_copies(product[:, None], product % 2, random.uniform(0.5, 2, 3000)).n_copies == 0


def noisy_table(random, n, shift=0):
    X = random.normal(size=(n, 5))
    return X, expit(X[:, 0] - shift)


def rare_table(random, n):
    return noisy_table(random, n, shift=2)


def price_list(random, n):
    product = random.integers(60, size=n)
    return np.column_stack([product, product // 4]), expit(3 * np.sin(product**2))


@pytest.mark.parametrize(
    ("table", "times"), [(noisy_table, 1), (rare_table, 1), (price_list, 1), (noisy_table, 3)]
)
@pytest.mark.parametrize(
    "model",
    [
        NewtonBoostClassifier(),
        NewtonBoostClassifier(calibrate=True, n_estimators=30),
        AdaBoostClassifier(random_state=0),
        GBDTClassifier(n_iter_no_change=10, random_state=0),
    ],
    ids=repr,
)
def test_removing_one_row_moves_no_result_beyond_noise(model, table, times):
    """Noise is the standard error with which 600 rows measure the loss. A range of five spans up to four such."""
    random = np.random.default_rng(0)
    (X, chance), (X_new, chance_new) = table(random, 600), table(random, 5000)
    X, y = X.repeat(times, axis=0), (random.random(600) < chance).repeat(times)
    y_new, losses = 1 * (random.random(5000) < chance_new), []
    for row in range(5):
        p = model.set_params(n_jobs=1).fit(np.delete(X, row, axis=0), np.delete(y, row)).predict_proba(X_new)
        losses.append(-np.log(p[np.arange(5000), y_new]))
    assert np.ptp(np.mean(losses, axis=1)) < 4 * np.std(losses) / np.sqrt(600)


@pytest.mark.parametrize("seed", range(20))
def test_removing_one_row_changes_the_verdict_on_few_others(seed):
    random = np.random.default_rng(seed)
    cases = customers(
        random.integers(15, 300), " ".join(random.choice(["income", "age", "answer", "flag"], 3))
    )
    X = cases[random.integers(len(cases), size=random.integers(300, 3000))]
    is_natural = find_copies(X) == NATURAL
    for row in range(5):
        assert (
            np.mean((find_copies(np.delete(X, row, axis=0)) == NATURAL) != np.delete(is_natural, row)) < 0.05
        )


def test_removing_one_row_moves_autoboost_little():
    random = np.random.default_rng(0)
    (X, chance), (X_new, _) = noisy_table(random, 600), noisy_table(random, 2000)
    y = random.random(600) < chance
    p = [AutoBoostClassifier(n_jobs=1).fit(X[row:], y[row:]).predict_proba(X_new) for row in range(3)]
    assert np.std(p, axis=0).mean() < 0.5 / np.sqrt(600)  # the standard error of the constant's probability
