from itertools import product

import numpy as np
import pytest
from scipy import stats

from boostlib.experiments.scores import holm, over_data_sets, over_folds, over_splits_and_rows


def test_without_overlap_the_test_of_folds_is_students():
    d = np.random.default_rng(0).normal(0.5, size=5)
    plain = stats.ttest_1samp(d, 0)
    assert over_folds(d, 0) == pytest.approx((d.mean(), *plain.confidence_interval(), plain.pvalue))


def test_folds_that_share_their_luck_fool_students_test_but_not_the_corrected_one():
    random = np.random.default_rng(0)
    # The correlation of two folds that the correction supposes is the share of a fold: here a fifth.
    draws = np.sqrt(0.2) * random.normal(size=(1000, 1)) + np.sqrt(0.8) * random.normal(size=(1000, 5))
    assert np.mean(stats.ttest_1samp(draws, 0, axis=1).pvalue < 0.05) > 0.1
    assert 0.03 < np.mean([over_folds(d, 1 / 4).p < 0.05 for d in draws]) < 0.07


@pytest.mark.parametrize(("of_splits", "of_rows"), [(0.3, 0), (0, 2), (0.1, 1)])
def test_the_interval_covers_the_luck_of_splits_and_of_rows(of_splits, of_rows):
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        d = (
            1
            + of_splits * random.normal(size=(3, 1))
            + random.normal(0, of_rows, 100)
            + random.normal(0, 0.1, (3, 100))
        )
        found = over_splits_and_rows(d)
        covered.append(found.low < 1 < found.high)
    assert 0.91 < np.mean(covered) < 0.99


def test_the_test_of_data_sets_counts_signs_and_ignores_their_units():
    b = np.array([1, 10, 100, 1e3, 1e4, 1e5, 1e6])
    a = b * np.array([1.07, 1.06, 1.05, 1.04, 1.03, 1.02, 0.99])
    ranks = np.arange(7, 0, -1)
    as_extreme = [abs(ranks @ signs) >= ranks.sum() - 2 for signs in product((1, -1), repeat=7)]
    assert over_data_sets(a, b) == pytest.approx(np.mean(as_extreme))
    assert over_data_sets(b, b) == 1


def test_holms_p_values_step_down():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])
