import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as reference

from boostlib.datasets.examples import toy
from boostlib.formulas import metrics
from boostlib.formulas.ranking import Ndcg

X, y, binary, classes, w = toy()
TIED = X[:, 0].round(0)
P = softmax(X[:, :3].round(0), axis=1)


@pytest.mark.parametrize(
    ("ours", "arguments", "theirs"),
    [
        (metrics.rmse, (y, TIED), lambda: reference.root_mean_squared_error(y, TIED, sample_weight=w)),
        (metrics.mae, (y, TIED), lambda: reference.mean_absolute_error(y, TIED, sample_weight=w)),
        (metrics.auc, (binary, TIED), lambda: reference.roc_auc_score(binary, TIED, sample_weight=w)),
        (
            metrics.error,
            (binary, expit(TIED)),
            lambda: reference.zero_one_loss(binary, TIED > 0, sample_weight=w),
        ),
        (
            metrics.merror,
            (classes, P),
            lambda: reference.zero_one_loss(classes, P.argmax(axis=1), sample_weight=w),
        ),
        (metrics.logloss, (binary, TIED), lambda: reference.log_loss(binary, expit(TIED), sample_weight=w)),
        (metrics.mlogloss, (classes, np.log(P) + 3), lambda: reference.log_loss(classes, P, sample_weight=w)),
        (
            metrics.multiclass_auc,
            (classes, P),
            lambda: reference.roc_auc_score(
                classes, P, sample_weight=w, multi_class="ovr", average="weighted"
            ),
        ),
    ],
)
def test_metrics_agree_with_scikit_learn(ours, arguments, theirs):
    assert ours(*arguments, w) == pytest.approx(theirs(), rel=1e-12)


@pytest.mark.parametrize("top", [1, 3, 20])
@pytest.mark.parametrize("F", [X[:, 0], TIED, 0 * TIED], ids=["distinct", "tied", "constant"])
def test_ndcg_agrees_with_scikit_learn(top, F):
    query = np.arange(200) // 20
    want = reference.ndcg_score(
        (2**classes - 1).reshape(10, 20), F.reshape(10, 20), k=top, sample_weight=w[:10]
    )
    assert Ndcg(classes, w[query], query, top)(F) == pytest.approx(want, rel=1e-12)


def test_a_confident_mistake_is_not_clipped():
    assert metrics.logloss(np.array([0]), np.array([1000.0]), np.ones(1)) == 1000
    assert metrics.mlogloss(np.array([0]), np.array([[0.0, 1000.0]]), np.ones(1)) == 1000


@pytest.mark.parametrize("margin", [20.0, 40.0, 700.0])
def test_a_tiny_log_loss_keeps_its_digits(margin):
    one, tail = np.ones(1), np.exp(-margin)
    assert metrics.logloss(one, margin * one, one) == pytest.approx(np.log1p(tail), rel=1e-14, abs=0)
    got = metrics.mlogloss(np.array([1]), np.array([[0, margin, 0]]), one)
    assert got == pytest.approx(np.log1p(2 * tail), rel=1e-14, abs=0)


@pytest.mark.parametrize("n", [1, 7, 127, 128, 129, 1000])
def test_a_mean_counts_every_row_once(n):
    a, b, weight = np.random.default_rng(n).integers(1, 100, (3, 2 * n))[:, ::2]
    assert metrics.mae(a, b, weight) == (weight * abs(a - b)).sum() / weight.sum()


@pytest.mark.parametrize("metric", [metrics.rmse, metrics.logloss, metrics.mlogloss])
def test_a_score_that_is_not_a_number_shows_in_the_metric(metric):
    F = (P if metric is metrics.mlogloss else TIED).copy()
    F.flat[5] = np.nan
    assert np.isnan(metric(binary, F, w))


@pytest.mark.parametrize(
    ("metric", "F"), [(metrics.mae, TIED), (metrics.auc, TIED), (metrics.merror, P), (metrics.mlogloss, P)]
)
def test_columns_of_different_lengths_are_refused(metric, F):
    with pytest.raises(ValueError, match="row"):
        metric(binary, F[1:], w)


def test_one_prediction_stands_for_all_rows():
    targets = np.abs(y)
    expected = reference.root_mean_squared_log_error(targets, np.full(len(y), 1.5), sample_weight=w)
    assert metrics.rmsle(targets, 1.5, w) == pytest.approx(expected, rel=1e-12)
