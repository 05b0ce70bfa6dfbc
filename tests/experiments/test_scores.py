import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from boostlib.experiments import scores
from boostlib.experiments.tables import as_csv

RANDOM = np.random.default_rng(0)
ALONE = np.arange(80)


def test_independent_rows_get_the_textbook_intervals():
    values = RANDOM.normal(size=80)
    assert scores.mean(values, ALONE)[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    for hits in (0, 7, 80):
        wilson = stats.binomtest(hits, 80).proportion_ci(method="wilson")
        assert scores.proportion(hits > ALONE, ALONE)[1:] == pytest.approx(wilson, abs=1e-12)


def test_the_auc_counts_a_tie_as_half():
    is_positive = RANDOM.random(80) < 0.3
    score = (is_positive + RANDOM.normal(size=80)).round()
    assert scores.auc(is_positive, score, ALONE).value == pytest.approx(roc_auc_score(is_positive, score))


def test_copies_of_the_rows_do_not_narrow_an_interval():
    losses = RANDOM.exponential(size=80)
    assert scores.mean_loss(losses.repeat(5), ALONE.repeat(5)) == pytest.approx(
        scores.mean_loss(losses, ALONE)
    )


def test_intervals_cover_the_truth_for_rows_in_groups_unless_the_groups_are_ignored():
    random, groups = np.random.default_rng(1), np.arange(400) // 10
    covered = []
    for _ in range(300):
        z = 0.8 * random.normal(size=40)[groups] + 0.6 * random.normal(size=400)  # standard normal
        is_positive = (random.random(40) < 0.5)[groups]
        covered.append([])
        for draws in (groups, np.arange(400)):
            for estimate, truth in (
                (scores.mean_loss(z**2, draws), 1),
                (scores.proportion(z > 1, draws), stats.norm.sf(1)),
                (scores.auc(is_positive, z + is_positive, draws), stats.norm.cdf(0.5**0.5)),
            ):
                covered[-1].append(estimate.low < truth < estimate.high)
    respected, ignored = np.mean(covered, axis=0).reshape(2, 3)
    assert np.all((respected > 0.91) & (respected < 0.99))
    assert np.all(ignored < 0.75)


@pytest.mark.parametrize("text", ["=1+1", "\u00a0=1+1", "\x0b@x", "-1+1"])
def test_a_rankings_text_stays_text_after_any_kind_of_space(text):
    assert as_csv(pd.DataFrame({"name": [text]})) == f",name\n0,'{text}\n"
