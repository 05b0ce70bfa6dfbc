"""Measures of a model's quality, under XGBoost's names. Chapter 10.

Each takes targets, the model's output and row weights. The log losses and likelihoods take raw scores, so
nothing is clipped. The usual ones are compiled, as they run after every round: `@mean_over_rows` turns the formula for
one row into the weighted mean over all rows, and gives it the argument w.
"""

import numpy as np
from scipy.special import gammaln

from boostlib.arrays import Array, Floats
from boostlib.formulas.averages import weighted_mean
from boostlib.formulas.elementary import exp, log
from boostlib.formulas.losses import (
    GammaLoss,
    PoissonLoss,
    PseudoHuberLoss,
    QuantileLoss,
    SideBySide,
    tweedie_loss,
)
from boostlib.runtime.compilation import jitable, kernel
from boostlib.runtime.instructions import use_widest_vectors
from boostlib.runtime.sums import mean_over_rows


@mean_over_rows
def mse(y: float, prediction: float) -> float:
    """The mean squared error."""
    return (y - prediction) ** 2


def rmse(y: Array, prediction: Floats, w: Floats) -> float:
    """The root of the mean squared error."""
    if 1e-200 < (plain := mse(y, prediction, w)) < np.inf:
        return np.sqrt(plain)
    unit = np.abs(y - prediction).max() or 1.0  # keeps the squares of huge and tiny errors in range
    return unit * np.sqrt(mse((y - prediction) / unit, np.zeros(len(y)), w))


@mean_over_rows
def mae(y: float, prediction: float) -> float:
    """The mean absolute error."""
    return abs(y - prediction)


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


def _by_level(metric: str, y: Array, score: Floats, w: Floats) -> tuple[Floats, Floats]:
    """The weights of the positive and of the negative rows at each distinct score, from the highest down."""
    if not y.shape == score.shape == w.shape:
        raise ValueError(f"The metric {metric!r} needs one target, score and weight for each row.")
    falling, (positive, negative) = -score, np.zeros((2, len(y)))
    levels = _add_by_level(y, falling, w, falling.argsort(), np.empty(len(y), np.intp), positive, negative)
    if not levels:
        raise ValueError(f"The metric {metric!r} needs rows of at least two classes.")
    return positive[:levels], negative[:levels]


@kernel
def _add_by_level(
    y: Array, score: Floats, w: Floats, order: Array, level: Array, positive: Floats, negative: Floats
) -> int:
    """Return the number of levels, or 0 if a class has no weight."""
    last, previous = 0, score[order[0]]
    for row in order:
        last += score[row] != previous
        level[row], previous = last, score[row]
    has_positive = has_negative = False
    for row in range(len(y)):  # not in the order of the sort, whose ties depend on the processor
        positive[level[row]] += w[row] * y[row]
        negative[level[row]] += w[row] * (1 - y[row])
        has_positive |= w[row] * y[row] != 0
        has_negative |= w[row] * (1 - y[row]) != 0
    return last + 1 if has_positive and has_negative else 0


def auc(y: Array, score: Floats, w: Floats) -> float:
    """The chance that a positive row outscores a negative one, a tie counting half."""
    return share_of_points(*_by_level("auc", y, score, w))


@kernel
def share_of_points(positive: Floats, negative: Floats) -> float:
    """The positives' share of the points, from both classes' weights at each score, from the highest down."""
    points = positives = negatives = 0.0
    for level in range(len(positive)):
        points += negative[level] * (positives + positive[level] / 2)
        positives, negatives = positives + positive[level], negatives + negative[level]
    return points / positives / negatives


def multiclass_auc(y: Array, p: Floats, w: Floats) -> float:
    """Each class's `auc` against the rest, averaged by the classes' weights."""
    present = np.unique(y)
    each = np.array([auc(1.0 * (y == k), p[:, k], w) for k in present])
    return weighted_mean(each, np.bincount(y, w)[present])


def aucpr(y: Array, score: Floats, w: Floats) -> float:
    """The area under precision against recall. Rows with equal scores come in evenly mixed (Davis and Goadrich)."""
    return mean_precision(*_by_level("aucpr", y, score, w))


@kernel
def mean_precision(positive: Floats, negative: Floats) -> float:
    """The mean precision at the positive rows, from both classes' weights at each score, from the highest down.

    Say that rows of weight N, of which T is positive, outscore a level of weight n, of which t is positive.
    A fraction s into that level the precision is (T + st)/(N + sn). Its mean is t/n + (T − Nt/n)·ln(1 + n/N)/n.
    """
    area = T = N = 0.0
    for level in range(len(positive)):
        t, n = positive[level], positive[level] + negative[level]
        if t:
            area += t * (t / n + ((T - N * (t / n)) * _log1p(n / N) / n if N else 0.0))
        T, N = T + t, N + n
    return area / T


def multiclass_aucpr(y: Array, p: Floats, w: Floats) -> float:
    """The plain mean of each class's `aucpr` against the rest."""
    return float(np.mean([aucpr(1.0 * (y == k), p[:, k], w) for k in np.unique(y)]))


@mean_over_rows
def error(y: float, p: float) -> float:
    """The fraction of wrong labels, for two classes. A probability of exactly ½ predicts class 0."""
    return (p > 0.5) != y


def merror(y: Array, p: Floats, w: Floats) -> float:
    """The fraction of rows whose likeliest class is wrong."""
    return _share_unequal(y, _likeliest(p), w)


@mean_over_rows
def _share_unequal(a: int, b: int) -> float:
    return a != b


def _likeliest(F: Floats) -> Array:
    """Each row's argmax. NumPy's argmax is several times slower on rows as short as these."""
    best = np.zeros(len(F), np.intp)
    _raise_top(F.T, best, F[:, 0].astype(np.float64))
    return best


@kernel
def _raise_top(F: Floats, best: Array, top: Floats) -> None:
    for k in range(1, len(F)):
        for i in range(len(top)):
            score, highest, leader = F[k, i], top[i], best[i]
            top[i], best[i] = max(highest, score), k if score > highest else leader


@mean_over_rows
def logloss(y: float, F: float) -> float:
    """The mean log loss of the log-odds F: −ln p = max(−F, 0) + ln(1 + exp(−|F|)), and 1 − p is p at −F."""
    return y * max(-F, 0.0) + (1 - y) * max(F, 0.0) + _log1p(exp(-abs(F)))


def mlogloss(y: Array, F: Floats, w: Floats) -> float:
    """The mean of −ln p_y = (top − F_y) + ln Σₖ exp(Fₖ − top), where top is the row's highest score."""
    if len(y) != len(F):
        raise ValueError(f"There are {len(y)} targets, but {len(F)} rows of scores.")
    behind, excess = np.zeros((2, len(y)))
    _add_classes(y, F.T, F.max(axis=1), behind, excess)
    return _mean_surprise(behind, excess, w)


@kernel
def _add_classes(y: Array, F: Floats, top: Floats, behind: Floats, excess: Floats) -> None:
    """top − F_y, and Σₖ exp(Fₖ − top) − 1. Taking the 1 from the true class keeps the digits of a tiny loss."""
    use_widest_vectors()
    for k in range(len(F)):
        for i in range(len(y)):
            gap = top[i] - F[k, i]
            behind[i] += gap if y[i] == k else 0.0
            excess[i] += exp(-gap) - (y[i] == k)


@mean_over_rows
def _mean_surprise(behind: float, excess: float) -> float:
    return behind + _log1p(excess)


@jitable
def _log1p(x: float) -> float:
    """ln(1 + x). The second term puts back what the rounding of 1 + x lost."""
    grown = 1 + x
    return log(grown) + (x - (grown - 1)) / grown
