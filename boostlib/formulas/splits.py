"""Leaf weights and split gains. Every family of trees is grown with these. Chapters 1 and 8.

`lam` and `alpha` are the L2 and L1 penalties λ and α. A positive `max_step` limits the size of a leaf weight.
"""

import numpy as np

from boostlib.arrays import Real
from boostlib.formulas.elementary import log
from boostlib.runtime.compilation import jitable

ROUNDING = 2.0**-40  # two results this close, relative to their size, differ only by rounding
_LN2 = float(log(2.0))


@jitable
def soft_threshold(G: Real, alpha: Real) -> Real:
    """S(G) = sign(G)·max(|G| − α, 0): move G towards zero by α, and stop there."""
    return G - np.minimum(np.maximum(G, -alpha), alpha)


@jitable
def leaf_weight(G: Real, H: Real, lam: Real = 0, alpha: Real = 0, max_step: Real = 0) -> Real:
    """w* = −G/(H + λ), the minimiser of Gw + ½(H + λ)w². Under an L1 penalty, S(G) replaces G."""
    if alpha:
        G = soft_threshold(G, alpha)
    weight = -G / (H + lam)
    return np.minimum(np.maximum(weight, -max_step), max_step) if max_step else weight


@jitable
def leaf_score(G: Real, H: Real, lam: Real = 0, alpha: Real = 0, max_step: Real = 0) -> Real:
    """G²/(H + λ): twice the fall in the objective when a leaf takes its best weight."""
    if alpha:
        G = soft_threshold(G, alpha)
    if max_step and abs(G) > max_step * (H + lam):
        return max_step * (2 * abs(G) - max_step * (H + lam))
    return G * G / (H + lam)


@jitable
def score_at(weight: Real, G: Real, H: Real, lam: Real = 0, alpha: Real = 0) -> Real:
    """−2Gw − (H + λ)w² − 2α|w|: the score of a leaf that must take the weight w, as a constraint may demand."""
    return -weight * (2 * G + (H + lam) * weight) - 2 * alpha * abs(weight)


@jitable
def information(weight: Real, total: Real) -> Real:
    """W_k·log₂(W_k/W), for the weights of one class and of all. Over the classes it adds up to −W·entropy."""
    return weight * log(weight / total) / _LN2 if weight else 0.0


@jitable
def split_gain(
    G_L: Real, H_L: Real, G_R: Real, H_R: Real, lam: Real = 0, alpha: Real = 0, max_step: Real = 0
) -> Real:
    """B = G_L²/(H_L + λ) + G_R²/(H_R + λ) − (G_L + G_R)²/(H_L + H_R + λ).

    The objective falls by ½B − γ. Like XGBoost we work with B itself, so the parameter `gamma` is 2γ.
    With squared loss and λ = 0, B is the fall in the sum of squared errors.
    """
    left = leaf_score(G_L, H_L, lam, alpha, max_step)
    right = leaf_score(G_R, H_R, lam, alpha, max_step)
    return left + right - leaf_score(G_L + G_R, H_L + H_R, lam, alpha, max_step)


@jitable
def may_reach(G_L: float, H_L: float, G_R: float, H_R: float, lam: float, bar: float) -> bool:
    """False if the two children's scores cannot add up to `bar`. It needs no division. Chapter 12.

    An L1 penalty or a step limit only lowers the scores, so the test holds under them too.
    """
    return G_L * G_L * (H_R + lam) + G_R * G_R * (H_L + lam) >= bar * (H_L + lam) * (H_R + lam)


@jitable
def highest_score(G_low: Real, G_high: Real, H_L: Real, G: Real, H_R: Real, lam: float) -> Real:
    """The most that two children can score if G_L lies within these limits: a parabola is highest at an end."""
    D_L, D_R = H_L + lam, H_R + lam
    low = G_low * G_low * D_R + (G - G_low) * (G - G_low) * D_L
    high = G_high * G_high * D_R + (G - G_high) * (G - G_high) * D_L
    return np.maximum(low, high) / (D_L * D_R)


@jitable
def safe_moves(lack: float, R: float, m: float) -> tuple[float, float]:
    """Weights of one class, and of the others, that can leave a child and add at most `lack` to a Gini score.

    The child has the weight R, of which the others have m. A unit of weight adds at most 2, and a unit of the
    one class at most 2(m/R)², which is far less in a child that is nearly pure. Chapter 12.
    """
    part = (
        lack / 4
    )  # δ of the one class adds at most 2m²/(R − δ) − 2m²/R: solve that for this part of the lack
    return R * R * part / (2 * m * m + R * part + 1), (lack - part) / 2


@jitable
def round_for_ties(score: float) -> float:
    """Keep the leading 40 bits, so that scores which differ only by rounding become equal.

    Unlike a tolerance, this orders all candidates, so the winner does not depend on the order of the search.
    """
    spread = score * (2.0**13 + 1)
    return spread - (spread - score)


@jitable
def threshold_between(low: float, high: float) -> float:
    """The t of the test x ≤ t: the midpoint, or `low` where the midpoint rounds to `high`."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low
