import numpy as np
import pytest
from numpy.testing import assert_array_equal

from boostlib.formulas.adaboost import weighted_median
from boostlib.prediction.running_median import RunningMedian

RANDOM = np.random.default_rng(0)
VOTES = {"equal": np.full(70, 0.1), "varied": RANDOM.lognormal(0, 2, 70), "deciding": 3.0 ** np.arange(70)}


@pytest.mark.parametrize("votes", VOTES.values(), ids=VOTES)
@pytest.mark.parametrize("decimals", [0, 9], ids=["tied", "distinct"])
def test_it_agrees_with_sorting_after_every_vote(votes, decimals):
    predictions = np.random.default_rng(1).normal(size=(50, 70)).round(decimals)
    predictions[0], predictions[1] = np.arange(70), -np.arange(70)
    median = RunningMedian(50)
    for m, vote in enumerate(votes, 1):
        assert_array_equal(
            median.add(predictions[:, m - 1], vote), weighted_median(predictions[:, :m], votes[:m])
        )
