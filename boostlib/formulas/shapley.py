"""Shapley values of a tree, as an integral (Lundberg et al., 2020; Yu et al., 2022).

A coalition of features follows the row at its own splits, and elsewhere goes both ways in proportion to the cover.
On the path to a leaf of value v, let oⱼ be 1 if the row passes all the splits on feature j, and zⱼ the fraction of the
cover that does. Among d features, Shapley's weight s!(d − 1 − s)!/d! of a coalition of s is ∫₀¹ tˢ(1 − t)ᵈ⁻¹⁻ˢ dt.
So the sum over all coalitions becomes

    φᵢ = ∫₀¹ v·∏ⱼ fⱼ(t) · (oᵢ − zᵢ)/fᵢ(t) dt,    where fⱼ(t) = oⱼt + zⱼ(1 − t).

The integrand is a polynomial of degree d − 1, which ⌈d/2⌉ Gauss–Legendre points integrate exactly. Every factor lies
from 0 to 1 and every weight is positive, so rounding does not grow with the depth as it does in the polynomial's
coefficients, which the original TreeSHAP keeps.

A branch that takes the fraction r of its parent's cover turns z into r·z. The two functions below say what that does,
for a row that left the path at an earlier split on this feature, for one that leaves it here, and for one that stays.
"""

from functools import cache

from scipy.special import roots_sh_legendre

from boostlib.arrays import Floats, Real
from boostlib.runtime.compilation import jitable


@jitable
def factor(z: Real, t: Real) -> Real:
    """f(t) where o = 1."""
    return t + z * (1 - t)


@jitable
def factor_ratios(z: Real, r: Real, t: Real) -> tuple[Real, Real, Real]:
    """The feature's f(t) after the branch, divided by that before."""
    before = factor(z, t)
    return r, r * z * (1 - t) / before, factor(r * z, t) / before


@jitable
def credit_changes(z: Real, r: Real, t: Real) -> tuple[Real, Real, Real]:
    """The feature's (o − z)/f(t) after the branch, less that before. Along a path these add up to its last value."""
    before = factor(z, t)
    return 0.0, -1 / (before * (1 - t)), z * (1 - r) / (before * factor(r * z, t))


@jitable
def branch_fraction(cover: float, sibling: float) -> float:
    """r: a branch's fraction of its parent's cover. Two branches without any cover count equally."""
    return cover / (cover + sibling) if cover + sibling > 0 else 0.5


@cache
def quadrature(points: int) -> tuple[Floats, Floats]:
    """The points t and weights w with Σ w·p(t) = ∫₀¹ p(t) dt for every polynomial p of a degree below 2·points."""
    return roots_sh_legendre(points)
