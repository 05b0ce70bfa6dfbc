import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from boostlib.datasets import Dataset, load_adult, load_bike_sharing, load_dataset
from boostlib.experiments.selection.leaks import find_leaks
from boostlib.resources import resource

N = 500
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.lognormal(3, 0.5, (N, 6)).round(2), columns=list("abcdef"))
PRICE = (10 * X.a + RANDOM.lognormal(5, 0.5, N)).round(1)
KIND = pd.cut(PRICE, [0, 300, 450, np.inf], labels=["low", "mid", "high"]).astype(str)
SLIP = np.arange(N) % 100 == 0
NOISE = RANDOM.normal(size=N)


def leaks(frame, y):
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category"))
    y = np.asarray(y)
    classes = None if y.dtype == float else sorted(map(str, set(y)))
    return find_leaks(Dataset("table", frame, y, frame, y, classes))


def named(frame, y):
    return {name for leak in leaks(frame, y) for name in leak.columns}


def test_bike_sharings_two_counts_are_named_with_their_sum():
    (leak,) = find_leaks(load_dataset(resource("data/tables/hour.csv.gz"), "cnt"))
    assert leak.columns == ["casual", "registered"]
    assert leak.how.endswith(": casual + registered")


COPIES = {
    "other units": (PRICE * 0.92, PRICE),
    "logarithm": (np.log(PRICE).round(3), PRICE),
    "rank": (PRICE.rank(ascending=False), PRICE),
    "with slips": (np.sqrt(PRICE).mask(SLIP, 1), PRICE),
    "with blanks": (PRICE.mask(NOISE > 0.5), PRICE),
    "bands": (KIND, PRICE),
    "flag": (PRICE > 400, PRICE),
    "class recoded": (KIND.map({"low": 7, "mid": 3, "high": 5}), KIND),
    "class renamed, with slips": (KIND.str.upper().mask(SLIP, "LOW"), KIND),
    "class cut from it": (PRICE, KIND),
    "filled for one class": (X.b.where(KIND == "high"), KIND == "high"),
}


@pytest.mark.parametrize("copy", COPIES)
def test_a_column_that_is_the_target_in_another_form_is_named_alone(copy):
    column, y = COPIES[copy]
    assert named(X.assign(leak=column), y) == {"leak"}


@pytest.mark.parametrize(
    ("y", "formula"),
    [
        (X.b - X.e, "b − e"),
        (0.5 * X.b + 2 * X.e + 30, "0.5 × b + 2 × e + 30"),
        ((0.5 * X.b + 2 * X.e).round(), None),
        ((X.b * X.e).round(2), None),
        ((703 * X.b / X.e**2).round(2), "703 × b / e^2"),
    ],
)
def test_columns_that_give_the_target_together_are_named(y, formula):
    (leak,) = leaks(X, y)
    assert leak.columns == ["b", "e"]
    assert formula is None or leak.how.partition(": ")[2].startswith(formula)


@pytest.mark.parametrize("zeros", [0.6, 0.9, 0.98])
def test_on_a_mostly_zero_target_a_share_of_it_is_named_and_a_flag_of_its_zeros_is_not(zeros):
    y = PRICE.where(np.arange(N) >= zeros * N, 0)
    assert named(X.assign(claimed=y > 0, kind=np.where(y > 0, "some", "none")), y) == set()
    assert named(X.assign(paid=(0.9 * y).where(y > 0)), y) == {"paid"}
    assert named(X.assign(paid=0.9 * y), y) == {"paid"}


def test_a_sum_is_found_among_more_columns_than_rows_and_beside_blanks():
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(100, 300))).add_prefix("x")
    y = wide.x7 + 2 * wide.x200
    assert named(wide.mask(np.eye(100, 300, dtype=bool)).assign(nothing=np.nan), y) == {"x7", "x200"}


def test_a_class_spread_over_flags_is_named():
    assert named(X.assign(low=KIND == "low", mid=KIND == "mid"), KIND) == {"low", "mid"}


@pytest.mark.parametrize(
    ("frame", "y"),
    [
        (X, X.a + X.b + 0.3 * NOISE),  # R² is 0.9996
        (X, X.a + NOISE),  # and here 0.993
        (X, X.a + NOISE > 20),
        (X.assign(a=X.a > 20), 50 * (X.a > 20) + NOISE),
        (X, np.where(SLIP, X.a, 0)),
        (X, np.arange(N) // 20 + 0.5),
        (pd.DataFrame(RANDOM.normal(size=(12, 500))).add_prefix("x"), NOISE[:12] > 0),
        (pd.DataFrame(RANDOM.normal(size=(40, 500))).add_prefix("x"), NOISE[:40]),
    ],
)
def test_a_strong_feature_or_a_lucky_one_raises_no_alarm(frame, y):
    assert named(frame, y) == set()


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes"])
def test_well_known_tables_raise_no_alarm(name):
    assert named(*getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)) == set()


def test_the_bundled_tables_raise_no_alarm():
    assert find_leaks(load_adult()) == find_leaks(load_bike_sharing()) == []
