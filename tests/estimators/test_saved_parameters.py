import datetime
import json

import numpy as np
import pandas as pd
import pytest

from boostlib import NewtonBoostRegressor
from boostlib.estimators.parameters import from_json, to_json
from boostlib.parameters import refuse_changed


def through_json(value):
    return from_json(json.loads(json.dumps(to_json(value), allow_nan=False)))


@pytest.mark.parametrize(
    "value",
    [None, "(1,0)", (1, 0, -1), [[0, 1], ["a", "b"]], [(0, 1)], {}, {"own_loss": 1, "dict": -1}, float("nan"),
     {0: 1.0, 2.5: 2, True: 3, "1": 4}, np.array([0.1, 0.9]), np.array([True, False]), np.array(["a", "bc"]),
     {np.datetime64("2020-01-01", "ns"): 2}, {np.timedelta64(1, "D"): 2}],
    ids=repr,
)  # fmt: skip
def test_a_parameter_comes_back_with_its_type(value):
    assert repr(through_json(value)) == repr(value)


def test_other_keys_and_containers_come_back_equal():
    weights = {np.int8(1): np.float32(0.5), b"\xff": 2, np.str_("a"): 3}
    assert through_json(weights) == weights
    assert through_json(pd.Index(["a", "b"])) == ["a", "b"]
    assert list(through_json({pd.Timestamp("2020-01-01"): 2})) == [np.datetime64("2020-01-01")]


def test_what_cannot_be_written_is_refused():
    with pytest.raises(ValueError, match="cannot be written"):
        to_json({datetime.date(2020, 1, 1): 2})


def test_an_array_counts_as_a_change():
    with pytest.raises(ValueError, match=r"(?s)base_score=.*has no effect here"):
        refuse_changed(NewtonBoostRegressor(base_score=np.array([1, 2])), ["base_score"], "here")
