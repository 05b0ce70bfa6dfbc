"""Drawing rows, and spending effort where the gradient is. Chapter 15."""

import numpy as np

from boostlib.arrays import Floats, Real
from boostlib.runtime.compilation import jitable


@jitable
def scrambled(i: Real) -> Real:
    """The i-th output of the generator SplitMix64: a hash of the integer i."""
    z = (np.uint64(i) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


@jitable
def uniform_at(seed: int, row: Real) -> Real:
    """A random number in [0, 1) that depends only on a seed below 2³¹ and on a row's number."""
    return np.int64(scrambled((seed << 32) + row) >> np.uint64(11)) * 2.0**-53


def gradient_mass(g: Floats, w: Real) -> Floats:
    """a = ½·w·Σₖ|gₖ| for each row of an (n, K) gradient. Under softmax loss it is w·(1 − p of the true class)."""
    return w * np.abs(g).sum(axis=1) / 2


def keep_probability(mass: Floats, fraction: float) -> Floats:
    """q = min(1, fraction·n·a/Σa), so that at most `fraction` of the rows is kept on average."""
    return np.minimum(1.0, fraction * len(mass) * (mass / (mass.sum() or 1.0)))


def unbiased_weights(q: Floats, uniform: Floats) -> Floats:
    """1/q for a row that is kept, which happens with probability q, and 0 otherwise. The mean is 1."""
    kept = uniform < q
    return kept / np.where(kept, q, 1.0)


def shrinking_penalty(mass: Floats, coefficient: float) -> float:
    """λ = coefficient·Σa: an L2 penalty that keeps in proportion to what is left to learn."""
    return coefficient * float(mass.sum())
