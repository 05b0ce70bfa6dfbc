"""Newton steps for a loss of the residual that has next to no curvature at the scale of the targets."""

from dataclasses import dataclass

import numpy as np

from boostlib.arrays import Floats
from boostlib.boosting.objectives import Objective
from boostlib.formulas.averages import weighted_mean
from boostlib.trees.grower import Partition

FLAT = 10.0  # a loss is flat if the typical residual is this many times its gradient
HALVINGS = 30


def residual_per_gradient(r: Floats, g: Floats, w: Floats) -> float:
    """The typical |r| over the typical |g|, for r = F − y. Under squared loss it is 1.

    Typical is the mean of the roots, squared. A plain mean would follow outliers, and a median the fitted rows.
    """
    residual, gradient = (weighted_mean(np.sqrt(np.abs(values)), w) for values in (r, g))
    return (residual / gradient) ** 2 if gradient else 1.0


@dataclass(frozen=True)
class RescaledObjective(Objective):
    """Puts the gradient in the unit of the targets and takes h = 1, so the penalties act as under squared loss."""

    w: Floats

    def derivatives(self, F: Floats) -> tuple[Floats, Floats]:
        g, h = super().derivatives(F)
        return g * residual_per_gradient(F[:, 0] - self.y, g[:, 0], self.w), np.ones_like(h)

    def guard(self, steps: Floats, part: Partition, F: Floats, scores: slice, w: Floats) -> Floats:
        """Halve each leaf's step until twice that step would still be downhill. One scale cannot suit all leaves."""

        def leaf_losses(steps: Floats) -> Floats:
            return part.sums(self.loss.loss(self.y, F[:, 0] + steps[part.leaf, 0]), w)

        doubled = leaf_losses(2 * steps)
        for _ in range(HALVINGS):
            taken = leaf_losses(steps)
            if not (too_far := doubled > taken).any():
                return steps
            steps, doubled = np.where(too_far, steps / 2, steps), np.where(too_far, taken, doubled)
        return np.where(too_far, 0.0, steps)


def rescaled_if_flat(objective: Objective, F: Floats, w: Floats) -> Objective:
    """The objective to train on from the scores F.

    Far from its minimum a robust loss is nearly straight. Its Hessians then never add up to `min_child_weight`,
    and λ keeps every step tiny beside the residuals.
    """
    r, g = F[:, 0] - objective.y, objective.derivatives(F)[0][:, 0]
    pulls_to_target = (np.sign(r) * np.sign(g) >= 0).all()
    if pulls_to_target and residual_per_gradient(r, g, w) > FLAT:
        return RescaledObjective(objective.loss, objective.y, objective.threads, w)
    return objective
