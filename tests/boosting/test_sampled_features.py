"""`colsample_bynode`: how many features a node draws."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits

from boostlib import NewtonBoostClassifier

X, y = load_digits(return_X_y=True)
SETTINGS = {"multi_strategy": "multi_output_tree", "n_estimators": 3, "max_depth": 3, "n_jobs": 1}


def scores(**sampling):
    return NewtonBoostClassifier(**SETTINGS, **sampling).fit(X, y).decision_function(X)


@pytest.mark.parametrize(("per_level", "drawn"), [(64, 8), (32, 5), (1, 1)])
def test_sqrt_draws_the_whole_part_of_the_root_of_a_levels_features(per_level, drawn):
    level = {"colsample_bylevel": per_level / 64}
    expected = scores(colsample_bynode=drawn / per_level, **level)
    assert_array_equal(scores(colsample_bynode="sqrt", **level), expected)
    assert not np.array_equal(scores(colsample_bynode=(drawn + 1) / 64), expected)


def test_another_word_is_refused():
    with pytest.raises(ValueError, match=r"colsample_bynode='log2'.*'sqrt'"):
        scores(colsample_bynode="log2")


def test_a_float_leaf_size_is_a_share_of_all_rows():
    x = np.arange(200.0)[:, None]
    model = NewtonBoostClassifier(n_estimators=1, max_depth=1, min_child_weight=0, min_samples_leaf=0.101)
    assert model.fit(x, x[:, 0] >= 5).trees_[0].threshold[0] == 20.5  # 21 rows, and not the best split's 5
