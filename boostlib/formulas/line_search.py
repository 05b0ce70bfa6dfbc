"""How far to step along a direction, or along one coordinate of the linear booster. Chapters 3, 7 and 10."""

from collections.abc import Callable

import numpy as np

from boostlib.arrays import Real
from boostlib.formulas.splits import ROUNDING, leaf_weight
from boostlib.runtime.compilation import jitable


def least_squares_step(r: Real, f: Real, w: Real = 1) -> Real:
    """ρ = Σwrf/Σwf², the step with the least Σw(r − ρf)²: regression through the origin."""
    return (w * r * f).sum() / (w * f * f).sum()


def line_search(slope: Callable[[float], float]) -> float:
    """The step that minimises a convex function, found from its `slope` alone.

    Go downhill until the slope turns. A loss that only levels off has no minimum, so stop where it is flat.
    """
    initial = slope(0.0)
    if initial == 0:
        return 0.0
    downhill = -np.sign(initial)

    def descends(distance: float, flat: float = 0.0) -> bool:
        return bool(slope(downhill * distance) / initial > flat)

    # Bracket the minimum between a distance and its half. Doubling and halving suit a target in any unit.
    far = 1.0
    while descends(far, ROUNDING):
        far *= 2
        if np.isinf(far):
            raise ValueError("The loss falls without end along a direction, so it has no best step.")
    while far > 0 and not descends(far / 2, ROUNDING):
        far /= 2
    near = far / 2
    if not descends(far):
        for _ in range(52):
            middle = near / 2 + far / 2
            near, far = (middle, far) if descends(middle) else (near, middle)
    return float(downhill * far)


@jitable
def coordinate_step(theta: Real, G: Real, H: Real, lam: Real = 0, alpha: Real = 0) -> Real:
    """Δθ = S(Hθ − G)/(H + λ) − θ, where G = Σgx and H = Σhx² for the coefficient's feature x.

    Seen from θ = 0 the gradient is G − Hθ, so the new coefficient is a leaf weight.
    """
    return leaf_weight(G - H * theta, H, lam, alpha) - theta
