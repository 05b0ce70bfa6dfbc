"""LambdaMART's weights, and queries given by their sizes."""

import itertools

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import ndcg_score

from boostlib import NewtonBoostRanker
from boostlib.datasets.examples import toy
from boostlib.formulas.ranking import NdcgLoss
from boostlib.objectives.ranking import Pairwise
from boostlib.runtime.threads import Threads

X, _, _, y, w = toy()
SIZES = [70, 1, 9, 40, 30, 50]
QID = np.repeat(np.arange(6), SIZES)


def test_a_pair_weighs_as_much_as_swapping_it_changes_ndcg():
    relevance, F = np.array([2, 0, 1, 0, 3.5, 1]), np.random.default_rng(0).normal(size=6)
    want = np.zeros(6)
    for a, b in itertools.permutations(range(6), 2):
        swapped = F.copy()
        swapped[[a, b]] = F[[b, a]]
        change = ndcg_score([2**relevance - 1], [F]) - ndcg_score([2**relevance - 1], [swapped])
        want[[a, b]] += (relevance[a] > relevance[b]) * abs(change) * expit(F[b] - F[a]) * np.array([-1, 1])
    loss = NdcgLoss(np.zeros(6, int), by_score=False, by_query=False)
    g, _ = Pairwise(loss, relevance, Threads()).derivatives(F[:, None])
    assert_allclose(g[:, 0], want, rtol=1e-12)


@pytest.mark.parametrize("by_query", [False, True])
@pytest.mark.parametrize("by_score", [False, True])
def test_rank_ndcg_agrees_with_xgboost_in_every_round(by_query, by_score):
    settings = {
        "objective": "rank:ndcg",
        "lambdarank_normalization": by_query,
        "lambdarank_score_normalization": by_score,
        "base_score": 0.0,
        "n_estimators": 4,
        "max_depth": 3,
        "min_child_weight": 0.1,
        "tree_method": "exact",
        "n_jobs": 1,
    }
    relevance = np.where(QID == 2, 0, y)  # one query has nothing relevant
    ours, theirs = (
        kind(**settings).fit(X, relevance, group=SIZES, sample_weight=w[:6])
        for kind in (NewtonBoostRanker, xgboost.XGBRanker)
    )
    assert min(tree.n_leaves for tree in ours.trees_) > 3
    paired = X[~np.isin(QID, [1, 2])]  # rows without a pair have g = h = 0, so splits on either side tie
    for m, F in enumerate(ours.staged_predict(paired), 1):
        assert_allclose(F, theirs.predict(paired, iteration_range=(0, m)), rtol=0, atol=1e-5)


def test_sizes_name_the_same_queries_as_qid():
    held_out = {"eval_set": [(X[:80], y[:80])]}
    by_size = NewtonBoostRanker(n_estimators=3).fit(X, y, group=SIZES, eval_group=[SIZES[:3]], **held_out)
    by_name = NewtonBoostRanker(n_estimators=3).fit(X, y, qid=QID, eval_qid=[QID[:80]], **held_out)
    assert_array_equal(by_size.predict(X), by_name.predict(X))
    assert by_size.evals_result_ == by_name.evals_result_
    assert by_size.score(X, y, group=SIZES) == by_name.score(X, y, QID)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": SIZES, "qid": QID}, "not both"),
        ({"group": SIZES[1:]}, "add up to 130, but y has 200"),
        ({"group": QID + 1}, "pass qid"),
        *(({"group": bad}, "number of rows") for bad in ([201, -1], [99.5, 100.5], ["a"], 200, [np.nan])),
        ({"group": SIZES, "eval_set": [(X, y)]}, "eval_group"),
    ],
)
def test_wrong_sizes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        NewtonBoostRanker().fit(X, y, **options)


def test_a_frames_column_qid_names_the_queries_and_is_no_feature():
    features = pd.DataFrame(X, columns=list("abcd"))
    frame = features.assign(qid=QID)
    got = NewtonBoostRanker(n_estimators=3).fit(frame, y, eval_set=[(frame, y)])
    want = NewtonBoostRanker(n_estimators=3).fit(
        features, y, qid=QID, eval_set=[(features, y)], eval_qid=[QID]
    )
    assert (got.evals_result_, got.score(frame, y)) == (want.evals_result_, want.score(features, y, QID))
    assert_array_equal(got.predict(frame), want.predict(features))
    assert_array_equal(got.predict(features), want.predict(features))
