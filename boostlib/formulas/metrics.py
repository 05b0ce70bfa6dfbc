"""Measures of a model's quality, under XGBoost's names. Chapter 10.

Each takes targets, the model's output and row weights. The log losses take raw scores, so nothing is clipped.
"""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.averages import weighted_mean
from boostlib.formulas.losses import LogLoss, SoftmaxLoss
from boostlib.formulas.ranking import rank_within


def rmse(y: Array, prediction: Floats, w: Floats) -> float:
    """The root of the mean squared error."""
    unit = np.abs(y - prediction).max() or 1.0  # keeps the squares of huge and tiny errors in range
    return unit * np.sqrt(weighted_mean(((y - prediction) / unit) ** 2, w))


def mae(y: Array, prediction: Floats, w: Floats) -> float:
    """The mean absolute error."""
    return weighted_mean(np.abs(y - prediction), w)


def auc(y: Array, score: Floats, w: Floats) -> float:
    """The chance that a positive row outscores a negative one, a tie counting half."""
    _, level = np.unique(score, return_inverse=True)
    positive, negative = np.bincount(level, w * y), np.bincount(level, w * (1 - y))
    if not (positive.any() and negative.any()):
        raise ValueError("The metric 'auc' needs rows of at least two classes.")
    return weighted_mean(np.cumsum(negative) - negative / 2, positive) / negative.sum()


def multiclass_auc(y: Array, p: Floats, w: Floats) -> float:
    """Each class's `auc` against the rest, averaged by the classes' weights."""
    present = np.unique(y)
    each = np.array([auc(1.0 * (y == k), p[:, k], w) for k in present])
    return weighted_mean(each, np.bincount(y, w)[present])


def error(y: Array, p: Floats, w: Floats) -> float:
    """The share of wrong labels, for two classes. A probability of exactly ½ predicts class 0."""
    return weighted_mean((p > 0.5) != y, w)


def merror(y: Array, p: Floats, w: Floats) -> float:
    """The share of rows whose likeliest class is wrong."""
    return weighted_mean(p.argmax(axis=1) != y, w)


def logloss(y: Array, F: Floats, w: Floats) -> float:
    """The mean log loss of the log-odds F."""
    return weighted_mean(LogLoss().loss(y, F), w)


def mlogloss(y: Array, F: Floats, w: Floats) -> float:
    """The mean of −ln p(true class), where p = softmax(F)."""
    return weighted_mean(SoftmaxLoss().loss(y, F), w)


def ndcg(y: Array, F: Floats, w: Floats, query: Array, top: float = np.inf) -> float:
    """Each query's Σ(2ʸ − 1)/log₂(rank + 1) over its `top` rows, as a share of the best possible, averaged.

    A query with nothing relevant scores 1. The rows of a query share one weight. Rows with equal scores share
    their discounts equally, which is the mean over all their orders.
    """

    def discounted_gain(score: Floats) -> Floats:
        order, rank = rank_within(query, score)
        tie = np.cumsum((rank == 0) | (score[order] != np.roll(score[order], 1))) - 1
        discount = np.bincount(tie, (rank < top) / np.log2(rank + 2)) / np.bincount(tie)
        return np.bincount(query[order], (2.0 ** y[order] - 1) * discount[tie])

    got, best = discounted_gain(F), discounted_gain(y)
    share = np.divide(got, best, out=np.ones_like(best), where=best > 0)
    return weighted_mean(share, np.bincount(query, w) / np.bincount(query))
