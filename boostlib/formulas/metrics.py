"""Measures of a model's quality, under XGBoost's names. Chapter 10.

Each takes targets, the model's output and row weights. The log losses and likelihoods take raw scores, so
nothing is clipped.
"""

import numpy as np
from scipy.special import gammaln

from boostlib.arrays import Array, Floats
from boostlib.formulas.averages import weighted_mean
from boostlib.formulas.losses import (
    GammaLoss,
    LogLoss,
    PoissonLoss,
    PseudoHuberLoss,
    QuantileLoss,
    SideBySide,
    SoftmaxLoss,
    tweedie_loss,
)
from boostlib.formulas.ranking import rank_within


def rmse(y: Array, prediction: Floats, w: Floats) -> float:
    """The root of the mean squared error."""
    unit = np.abs(y - prediction).max() or 1.0  # keeps the squares of huge and tiny errors in range
    return unit * np.sqrt(weighted_mean(((y - prediction) / unit) ** 2, w))


def mae(y: Array, prediction: Floats, w: Floats) -> float:
    """The mean absolute error."""
    return weighted_mean(np.abs(y - prediction), w)


def mape(y: Array, prediction: Floats, w: Floats) -> float:
    """The mean of |y − prediction|/|y|: a fraction, not a percentage."""
    _require("mape", y != 0, "other than 0")
    return weighted_mean(np.abs((y - prediction) / y), w)


def rmsle(y: Array, prediction: Floats, w: Floats) -> float:
    """The `rmse` of ln(1 + y)."""
    _require("rmsle", (y > -1) & (prediction > -1), "and predictions above -1")
    return rmse(np.log1p(y), np.log1p(prediction), w)


def mphe(y: Array, prediction: Floats, w: Floats, slope: float) -> float:
    """The mean pseudo-Huber error."""
    return weighted_mean(PseudoHuberLoss(slope).loss(y, prediction), w)


def quantile(y: Array, prediction: Floats, w: Floats, levels: Floats) -> float:
    """The mean quantile loss, over the rows and over the levels, each of which has a column of predictions."""
    return weighted_mean(SideBySide(tuple(map(QuantileLoss, levels))).loss(y, prediction), w)


def poisson_nloglik(y: Array, F: Floats, w: Floats) -> float:
    """The mean of μ − y ln μ + ln y!, where μ = exp(F)."""
    _require("poisson-nloglik", y >= 0, "of at least 0")
    return weighted_mean(PoissonLoss().loss(y, F) + gammaln(y + 1), w)


def gamma_nloglik(y: Array, F: Floats, w: Floats) -> float:
    """The mean of y/μ + ln μ, which is the negative log-likelihood at the shape 1."""
    _require("gamma-nloglik", y >= 0, "of at least 0")
    return weighted_mean(GammaLoss().loss(y, F), w)


def gamma_deviance(y: Array, F: Floats, w: Floats) -> float:
    """The mean of 2(y/μ − ln(y/μ) − 1): twice the loss beyond that of a perfect prediction."""
    _require("gamma-deviance", y > 0, "above 0")
    log_ratio = np.log(y) - F
    return 2 * weighted_mean(np.expm1(log_ratio) - log_ratio, w)


def tweedie_nloglik(y: Array, F: Floats, w: Floats, power: float) -> float:
    """The mean Tweedie loss."""
    _require("tweedie-nloglik", y >= 0, "of at least 0")
    return weighted_mean(tweedie_loss(power).loss(y, F), w)


def _require(metric: str, is_valid: Array, words: str) -> None:
    if not is_valid.all():
        raise ValueError(f"The metric {metric!r} needs targets {words}. Choose another eval_metric.")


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


def aucpr(y: Array, score: Floats, w: Floats) -> float:
    """The area under precision against recall. Rows with equal scores come in evenly mixed (Davis and Goadrich).

    Say that rows of weight N, of which T is positive, outscore a level of weight n, of which t is positive.
    A fraction s into that level the precision is (T + st)/(N + sn). Its mean is t/n + (T − Nt/n)·ln(1 + n/N)/n.
    """
    _, level = np.unique(-score, return_inverse=True)
    t, n = np.bincount(level, w * y), np.bincount(level, w)
    if not (t.any() and (t < n).any()):
        raise ValueError("The metric 'aucpr' needs rows of at least two classes.")
    T, N = np.cumsum(t)[:-1], np.cumsum(n)[:-1]
    precision = t / n
    precision[1:] += (T - N * precision[1:]) * np.log1p(n[1:] / N) / n[1:]
    return weighted_mean(precision, t)


def multiclass_aucpr(y: Array, p: Floats, w: Floats) -> float:
    """The plain mean of each class's `aucpr` against the rest."""
    return float(np.mean([aucpr(1.0 * (y == k), p[:, k], w) for k in np.unique(y)]))


def error(y: Array, p: Floats, w: Floats) -> float:
    """The fraction of wrong labels, for two classes. A probability of exactly ½ predicts class 0."""
    return weighted_mean((p > 0.5) != y, w)


def merror(y: Array, p: Floats, w: Floats) -> float:
    """The fraction of rows whose likeliest class is wrong."""
    return weighted_mean(p.argmax(axis=1) != y, w)


def logloss(y: Array, F: Floats, w: Floats) -> float:
    """The mean log loss of the log-odds F."""
    return weighted_mean(LogLoss().loss(y, F), w)


def mlogloss(y: Array, F: Floats, w: Floats) -> float:
    """The mean of −ln p(true class), where p = softmax(F)."""
    return weighted_mean(SoftmaxLoss().loss(y, F), w)


def ndcg(y: Array, F: Floats, w: Floats, query: Array, top: float = np.inf) -> float:
    """Each query's Σ(2ʸ − 1)/log₂(rank + 1) over its `top` rows, as a fraction of the best possible, averaged.

    A query with nothing relevant scores 1. The rows of a query share one weight. Rows with equal scores fraction
    their discounts equally, which is the mean over all their orders.
    """

    def discounted_gain(score: Floats) -> Floats:
        order, rank = rank_within(query, score)
        tie = np.cumsum((rank == 0) | (score[order] != np.roll(score[order], 1))) - 1
        discount = np.bincount(tie, (rank < top) / np.log2(rank + 2)) / np.bincount(tie)
        return np.bincount(query[order], (2.0 ** y[order] - 1) * discount[tie])

    got, best = discounted_gain(F), discounted_gain(y)
    fraction = np.divide(got, best, out=np.ones_like(best), where=best > 0)
    return weighted_mean(fraction, np.bincount(query, w) / np.bincount(query))


def mean_average_precision(y: Array, F: Floats, w: Floats, query: Array, top: float = np.inf) -> float:
    """Each query's precisions at the relevant rows among its `top`, as a fraction of the most possible, averaged.

    A row is relevant if y > 0. Empty queries, weights and equal scores are treated as in `ndcg`.
    """
    order, rank = rank_within(query, F)
    relevant, place = 1.0 * (y[order] > 0), np.arange(len(y))
    begins = (rank == 0) | (F[order] != np.roll(F[order], 1))
    tie = np.cumsum(begins) - 1
    first, size, found = place[begins][tie], np.bincount(tie)[tie], np.bincount(tie, relevant)[tie]
    before = np.cumsum(relevant) - relevant
    # The relevant rows up to here, given that this one is: itself, those above its tie, and a fraction of the tie's.
    hits = 1 + before[first] - before[place - rank] + (place - first) * (found - 1) / np.maximum(size - 1, 1)
    got = np.bincount(query[order], (rank < top) * found / size * hits / (rank + 1))
    most = np.minimum(np.bincount(query[order], relevant), top)
    fraction = np.divide(got, most, out=np.ones_like(most), where=most > 0)
    return weighted_mean(fraction, np.bincount(query, w) / np.bincount(query))
