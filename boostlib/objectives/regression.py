"""Objectives for losses of the residual. In GBDT, absolute and quantile loss need only the general one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from boostlib.arrays import Array, Floats, Real
from boostlib.formulas.line_search import least_squares_step, line_search
from boostlib.formulas.losses import HuberLoss
from boostlib.objectives.base import Leaves, Objective, newton_steps, within

# For `Rescaled`.
FLAT = 10.0  # a loss is flat if its large residuals are this many times their gradients
HALVINGS = 30  # of a step, before its leaf is given 0
MOST_STRETCH = 3.0  # the greatest factor on a leaf's Newton step
ROWS_PER_STRETCH = 50.0  # a small leaf may hold only outliers, and must not leap to them


class Squared(Objective):
    """The quadratic model is the loss itself, so a Newton step is the best step and needs no guard."""

    has_unit_hessian = True

    def leaf_steps(self, leaves: Leaves, F: Floats, h: Floats, scores: slice, rate: float) -> Floats:
        return rate * newton_steps(*leaves.totals)

    def best_step(self, F: Floats, f: Floats, w: Floats, rows: Array | slice = slice(None)) -> float:
        r = self.y[rows] - F[rows, 0]
        size = np.abs(r).max() or 1.0  # keeps the sums in range
        return size * least_squares_step(r / size, f[rows, 0], w[rows])

    def trusts(self, steps: Floats) -> bool:
        return True

    def guard(self, steps: Floats, leaves: Leaves, F: Floats, scores: slice) -> Floats:
        return steps

    def _safe_step(self, F: Floats) -> float:
        return np.inf


@dataclass(eq=False, kw_only=True)
class Huber(Objective):
    """Huber's loss. With a `quantile`, δ is that quantile of the absolute residuals in each round."""

    quantile: float | None = None

    def at(self, F: Floats, w: Floats) -> Objective:
        if self.quantile is None:
            return self
        r = self.y - F[:, 0]
        loss = HuberLoss.at_quantile(r, w, self.quantile)
        if loss.delta == 0 and r.any():  # most rows are fitted exactly, and δ = 0 would hide the others
            loss = HuberLoss.at_quantile(r[r != 0], w[r != 0], self.quantile)
        return replace(self, loss=loss)


class PseudoHuber(Objective):
    def start(self, w: Floats | None) -> Floats:
        """The general line search, but on the compiled gradient."""
        weight = 1.0 if w is None else w

        def slope(F: float) -> float:
            g, _ = self.derivatives(np.full((len(self.y), 1), F))
            return self.reducer.add((weight * g[:, 0]).sum())

        return np.array([line_search(slope)])

    def _safe_step(self, F: Floats) -> float:
        """The third derivative is at most 1.5/δ times the second, so a Newton step up to 1.19δ does no harm."""
        return self.loss.delta


def residual_per_gradient(r: Floats, g: Floats, add_up: Callable[[Floats], Real]) -> Floats:
    """The typical |r| over the typical |g|, in each set of rows that is added up. Under squared loss it is 1.

    Typical is the mean of the roots, squared. A plain mean would follow outliers, and a median the fitted rows.
    """
    residual, gradient = (add_up(np.sqrt(np.abs(values))) for values in (r, g))
    return np.divide(residual, gradient, out=np.ones_like(gradient), where=gradient > 0) ** 2


@dataclass(eq=False, kw_only=True)
class Rescaled(Objective):
    """Newton steps for a loss that has next to no curvature at the scale of the targets.

    It puts the gradient in the unit of the targets and takes h = 1, so the penalties act as under squared loss.
    """

    plain: Objective

    has_unit_hessian = True

    def start(self, w: Floats | None) -> Floats:
        return self.plain.start(w)

    def derivatives(self, F: Floats) -> tuple[Floats, Floats]:
        g, _ = self.plain.derivatives(F)
        scale = residual_per_gradient(F[:, 0] - self.y, g[:, 0], self.total)
        return g * scale, np.broadcast_to(1.0, F.shape)

    def leaf_weights(
        self, newton: Floats, leaves: Leaves, F: Floats, scores: slice, max_step: float
    ) -> Floats:
        """One scale cannot suit all leaves, so rescale each leaf's step by that of its own rows."""
        if self.has_own_leaves:
            return super().leaf_weights(newton, leaves, F, scores, max_step)
        own_scale = residual_per_gradient(F[:, 0] - self.y, leaves.g, leaves.sums)
        most = (leaves.totals[1] / ROWS_PER_STRETCH).clip(1, MOST_STRETCH)
        return within(newton * np.minimum(own_scale, most), max_step)

    def guard(self, steps: Floats, leaves: Leaves, F: Floats, scores: slice) -> Floats:
        """Halve each leaf's step until three such steps would not pass the minimum."""
        leaf = leaves.leaf.astype(np.intp)
        for _ in range(HALVINGS):
            g, _ = self.plain.derivatives(F + (3 * steps).take(leaf, axis=0))
            if not (too_far := np.sign(steps) * leaves.sums(g) > 0).any():
                return steps
            steps = np.where(too_far, steps / 2, steps)
        return np.where(too_far, 0.0, steps)


def rescaled_if_flat(objective: Objective, start: Floats) -> Objective:
    """Return `objective`, or its `Rescaled` form if the loss is nearly straight at the constant score `start`.

    That is so for a robust loss far from its minimum. Its Hessians then never add up to `min_child_weight`,
    and λ keeps every step tiny beside the residuals.
    """
    F = np.full((len(objective.y), 1), start)
    r, g = F[:, 0] - objective.y, objective.derivatives(F)[0][:, 0]
    pulls_to_target = not objective.total(np.sign(r) * np.sign(g) < 0)
    largest = objective.reducer.combine(np.abs(r).max(), np.maximum)
    size = np.abs(r) / (largest or 1.0)  # rows that are fitted already must not hide the others
    if pulls_to_target and objective.total(size * np.abs(r)) > FLAT * objective.total(size * np.abs(g)):
        return Rescaled(
            objective.loss, objective.y, objective.threads, objective.reducer, objective.w, plain=objective
        )
    return objective
