"""polars and Arrow inputs mean what the same pandas frame means."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from boostlib import AutoBoostRegressor, DecisionTreeClassifier, DecisionTreeRegressor, NewtonBoostRegressor

DAYS = [datetime.date(1999, 12, 31), datetime.date(2021, 3, 4), datetime.date(2021, 3, 5), None]
HOURS = pd.DatetimeIndex(["2021-03-04 01:00", "2021-03-04 02:00", "2021-03-04 03:00", None], tz="Asia/Tokyo")
WAITS = pd.to_timedelta([1, 2, 30, None], "s")
TIMES = [datetime.time(1), datetime.time(8, 30), datetime.time(23), None]
PRICES = [Decimal("0.10"), Decimal("2.50"), Decimal("2.51"), None]
WORDS = ["small", "big", "Big", None]
SCALE = pd.Categorical(WORDS, ["small", "middling", "big", "Big"], ordered=True)
CODES = [2**60, 2**60 + 1, 5, None]

SAME = {
    "date": (DAYS, pl.Series(DAYS), pa.array(DAYS, pa.date64())),
    "zone": (HOURS, pl.Series(HOURS.as_unit("ns")), pa.array(HOURS, pa.timestamp("s", "Asia/Tokyo"))),
    "duration": (WAITS, pl.Series(WAITS.as_unit("ms")), pa.array(WAITS, pa.duration("ns"))),
    "time": (TIMES, pl.Series(TIMES), pa.array(TIMES, pa.time32("s"))),
    "decimal": (PRICES, pl.Series(PRICES), pa.array(PRICES)),
    "text": (WORDS, pl.Series(WORDS), pa.array(WORDS, pa.string_view())),
    "dictionary": (WORDS, pl.Series(WORDS, dtype=pl.Categorical), pa.array(WORDS).dictionary_encode()),
    "scale": (SCALE, pl.Series(WORDS, dtype=pl.Enum(list(SCALE.categories))), pa.array(SCALE)),
    "codes": (pd.array(CODES, "Int64"), pl.Series(CODES), pa.array(CODES)),
    "boolean": ([True, False, None], pl.Series([True, False, None]), pa.array([True, False, None])),
}


@pytest.mark.parametrize("name", SAME)
def test_every_type_is_learnt_and_predicted_as_in_pandas(name):
    values, series, array = SAME[name]
    table, y = pa.table({"c": array}), np.arange(len(values))
    frames = [pd.DataFrame({"c": values}), pl.DataFrame({"c": series}), table, table.to_batches()[0]]
    if name != "text":  # pandas cannot compute with a string_view
        frames.append(table.to_pandas(types_mapper=pd.ArrowDtype))
    declared = ["c"] if name == "codes" else None
    models = [DecisionTreeRegressor(categorical_features=declared).fit(X, y) for X in frames]
    for model in models:
        assert model.columns_ == models[0].columns_
        assert list(model.feature_names_in_) == ["c"]
        for X in frames:
            assert_array_equal(model.predict(X), y)
            assert_array_equal(model.tree_.predict(X), y)


@pytest.mark.parametrize(
    ("frame", "series"),
    [(pl.DataFrame, pl.Series), (pa.table, pa.array), (pa.record_batch, lambda v: pa.chunked_array([v]))],
    ids=["polars", "table", "batch"],
)
def test_columns_serve_as_targets_weights_margins_and_groups(frame, series):
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=60), "town": rng.choice(["a", "b"], 60).tolist(), "none": [None] * 60}
    y, w, groups = columns["x"] * 2, rng.integers(0, 3, 60), [f"g{i // 3}" for i in range(60)]

    def predictions(X, column):
        newton = NewtonBoostRegressor(n_estimators=3)
        newton.fit(X, column(y), column(w), base_margin=column(-y), eval_set=[(X, column(y))], verbose=False)
        newton = NewtonBoostRegressor(n_estimators=2).fit(X, column(y), xgb_model=newton)
        auto = AutoBoostRegressor().fit(X, column(y), column(w), groups=column(groups))
        return [newton.predict(X), newton.predict_contributions(X)[:, 0], auto.predict(X)]

    assert_array_equal(predictions(frame(columns), series), predictions(pd.DataFrame(columns), np.array))


@pytest.mark.parametrize("y", [pl.Series(WORDS, dtype=pl.Categorical), pa.array(WORDS).dictionary_encode()])
def test_labels_go_by_value_and_a_null_is_no_label(y):
    X = np.arange(4)[:, None]
    assert DecisionTreeClassifier().fit(X[:3], y[:3]).predict(X[:3]).tolist() == WORDS[:3]
    with pytest.raises(ValueError, match="y is missing"):
        DecisionTreeClassifier().fit(X, y)


def test_other_names_and_a_lazy_frame_are_refused():
    model = DecisionTreeRegressor().fit(pa.table({"a": [0, 1], "b": [1, 0]}), [0, 1])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(pl.DataFrame({"b": [1, 0], "a": [0, 1]}))
    with pytest.raises(ValueError, match="LazyFrame holds no rows yet"):
        model.predict(pl.LazyFrame({"a": [0, 1], "b": [1, 0]}))
