"""AdaBoost: SAMME for classes (chapter 5), AdaBoost.R2 for regression (chapter 6) and AdaBoost.MH (chapter 17).

With two classes SAMME's vote is 2α, twice that of discrete AdaBoost. The weights and predictions are the same.
"""

import numpy as np

from boostlib.arrays import Array, Floats, Real
from boostlib.formulas.averages import weighted_mean, weighted_quantile
from boostlib.formulas.elementary import exp, log

ROW_LOSSES = {"linear": lambda u: u, "square": lambda u: u * u, "exponential": lambda u: 1 - exp(-u)}


def weighted_error(wrong: Array, w: Real) -> Real:
    """e = Σw·[f(x) ≠ y]/Σw."""
    return weighted_mean(wrong, w)


def samme_vote(error: Real, n_classes: int = 2) -> Real:
    """a = ln((1 − e)/e) + ln(K − 1). It is positive when the learner beats guessing: e < 1 − 1/K."""
    return log(1 - error) - log(error) + log(n_classes - 1)


def reweight(w: Floats, wrong: Array, vote: float) -> tuple[Floats, float]:
    """The next weights w·exp(±a/2)/Z, larger where the learner is wrong, and their normaliser Z.

    With two classes the factor is exp(−α·y·f(x)).
    """
    shrunk = w * exp(vote * (wrong - 1.0))  # the factor exp(a/2) is left for the end: it can overflow
    total = shrunk.sum()
    return shrunk / total, float(total) * float(exp(vote / 2))


# AdaBoost.R2 (Drucker, 1997)


def row_loss(residual: Floats, kind: str = "linear") -> Floats:
    """ℓ = u, u² or 1 − e⁻ᵘ, where u = |r|/max|r|. A learner that makes no error has ℓ = 0."""
    size = np.abs(residual)
    return ROW_LOSSES[kind](size / (size.max() or 1.0))


def confidence_ratio(mean_loss: Real) -> Real:
    """β = e/(1 − e), for the mean loss e = Σwℓ. Smaller is better."""
    return mean_loss / (1 - mean_loss)


def r2_vote(beta: Real) -> Real:
    """ln(1/β)."""
    return -log(beta)


def r2_reweight(w: Floats, loss: Floats, vote: float) -> tuple[Floats, float]:
    """The next weights w·β^(1 − ℓ)/Z, where β = exp(−vote), and their normaliser Z."""
    worst = loss[w > 0].max()  # measured from the worst row, the factors cannot all underflow
    shrunk = w * exp(vote * np.minimum(loss - worst, 0))
    total = shrunk.sum()
    return shrunk / total, float(total * exp(vote * (worst - 1)))


def weighted_median(predictions: Floats, votes: Floats) -> Real:
    """The least of the learners' predictions that has half the votes at or below it. One for each row."""
    return weighted_quantile(predictions, votes, 0.5)


# AdaBoost.MH (Schapire and Singer, 1999) asks of every row and class: "is this row of that class?".
# The answers Y, the weights w and the scores F are (n, K) arrays, and the loss is Σ w₁·exp(−Y·F).


def class_signs(y: Array, n_classes: int) -> Floats:
    """Yᵢₖ = +1 if row i is of class k, and −1 if not."""
    return np.where(y == np.arange(n_classes)[:, None], 1.0, -1.0).T


def starting_weights(Y: Floats) -> Floats:
    """w₁ for rows of weight 1: a half for the row's own class, and a half shared among the K − 1 others.

    A row that is classified wrongly then has a loss of at least 1/√(K − 1). So the training error is at most
    √(K − 1)·∏Z.
    """
    return np.where(Y > 0, 1 / 2, 1 / 2 / (Y.shape[1] - 1))


def normalised_weights(log_w1: Floats, Y: Floats, F: Floats) -> tuple[Floats, float]:
    """The weights w = w₁·exp(−Y·F)/L, which add up to 1, and the logarithm of the loss L.

    L leaves the range of floats after some hundred good rounds, so the largest term is taken out first.
    """
    exponent = log_w1 - Y * F
    top = exponent.max()
    terms = exp(exponent - top)
    total = terms.sum()
    return terms / total, top + log(total)


def gentle_vote(W_plus: Real, W_minus: Real) -> Real:
    """f = (W₊ − W₋)/(W₊ + W₋), where W₊ and W₋ are a leaf's weights of the answers +1 and −1 for a class.

    It is the weighted mean of Y, and one Newton step towards the minimiser ½ ln(W₊/W₋) of the leaf's loss. Unlike
    that, it is finite in a pure leaf. Gentle AdaBoost, of Friedman, Hastie and Tibshirani (2000).
    """
    return (W_plus - W_minus) / (W_plus + W_minus)


def hamming_error(W_plus: Floats, W_minus: Floats) -> float:
    """e = Σ min(W₊, W₋) over the leaves and classes: the weight of the answers that a vote's sign gets wrong."""
    return float(np.minimum(W_plus, W_minus).sum())
