"""Newton steps for a loss of the residual that has next to no curvature at the scale of the targets."""

from dataclasses import dataclass

import numpy as np

from boostlib.arrays import Floats
from boostlib.formulas.averages import weighted_mean
from boostlib.objectives.base import Leaves, Objective

FLAT = 10.0  # a loss is flat if its large residuals are this many times their gradients
HALVINGS = 30


def residual_per_gradient(r: Floats, g: Floats, w: Floats) -> float:
    """The typical |r| over the typical |g|, for r = F − y. Under squared loss it is 1.

    Typical is the mean of the roots, squared. A plain mean would follow outliers, and a median the fitted rows.
    """
    residual, gradient = (weighted_mean(np.sqrt(np.abs(values)), w) for values in (r, g))
    return (residual / gradient) ** 2 if gradient else 1.0


@dataclass(eq=False, kw_only=True)
class Rescaled(Objective):
    """Puts the gradient in the unit of the targets and takes h = 1, so the penalties act as under squared loss."""

    w: Floats

    def derivatives(self, F: Floats) -> tuple[Floats, Floats]:
        g, h = super().derivatives(F)
        return g * residual_per_gradient(F[:, 0] - self.y, g[:, 0], self.w), np.ones_like(h)

    def guard(self, steps: Floats, leaves: Leaves, F: Floats, scores: slice) -> Floats:
        """Halve each leaf's step until it stops well short of the minimum. One scale cannot suit all leaves."""

        def leaf_losses(steps: Floats) -> Floats:
            return leaves.sums(self.loss.loss(self.y, F[:, 0] + steps[leaves.leaf, 0]))

        further = leaf_losses(4 * steps)
        for _ in range(HALVINGS):
            nearer = leaf_losses(2 * steps)
            if not (too_far := further > nearer).any():
                return steps
            steps, further = np.where(too_far, steps / 2, steps), np.where(too_far, nearer, further)
        return np.where(too_far, 0.0, steps)


def rescaled_if_flat(objective: Objective, F: Floats, w: Floats) -> Objective:
    """The objective to train on from the scores F.

    Far from its minimum a robust loss is nearly straight. Its Hessians then never add up to `min_child_weight`,
    and λ keeps every step tiny beside the residuals.
    """
    r, g = F[:, 0] - objective.y, objective.derivatives(F)[0][:, 0]
    pulls_to_target = (np.sign(r) * np.sign(g) >= 0).all()
    size = np.abs(r) / (np.abs(r).max() or 1.0)  # rows that are fitted already must not hide the others
    if pulls_to_target and (w * size * np.abs(r)).sum() > FLAT * (w * size * np.abs(g)).sum():
        return Rescaled(objective.loss, objective.y, objective.threads, w=w)
    return objective
