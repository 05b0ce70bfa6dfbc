"""Newton steps for a loss that is nearly straight at the scale of the targets, as pseudo-Huber's may be."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from boostlib.arrays import Array, Floats, Real
from boostlib.objectives.base import Leaves, Objective, within
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import use_widest_vectors
from boostlib.runtime.pointers import address_of
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Team, Threads

FLAT = 10.0  # a loss is flat if its large residuals are this many times their gradients
HALVINGS = 30  # of a step, before its leaf is given 0
MOST_STRETCH = 3.0  # the greatest factor on a leaf's Newton step
ROWS_PER_STRETCH = 50.0  # a small leaf may hold only outliers, and must not leap to them


def residual_per_gradient(residual_roots: Real, gradient_roots: Real) -> Floats:
    """The typical |r| over the typical |g|, given the sums of √|r| and of √|g|. Under squared loss it is 1.

    Typical is the mean of the roots, squared. A plain mean would follow outliers, and a median the fitted rows.
    """
    ones = np.ones_like(gradient_roots)
    return np.divide(residual_roots, gradient_roots, out=ones, where=gradient_roots > 0) ** 2


class _Roots(Struct):
    """Fills `scaled` with scale·g, and the two rows of `roots` with √|F − y| and √|scale·g|."""

    team: Team
    y: Floats
    F: Floats
    g: Floats
    scale: float
    scaled: Floats
    roots: Floats

    def __init__(self, y: Array, threads: Threads) -> None:
        self.threads, self.team = threads, threads.team(10 * len(y))
        self.y, self.scaled, self.roots = np.ascontiguousarray(y), np.empty(len(y)), np.empty((2, len(y)))
        self.columns = self.scaled[:, None], np.broadcast_to(1.0, (len(y), 1))

    def __call__(self, F: Floats, g: Floats, scale: float) -> Floats:
        self.F, self.g, self.scale = F[:, 0], g[:, 0], scale
        self.threads.wake(self.team)
        self._run()
        return self.roots

    @kernel
    def _run(self) -> None:
        self.team.run(address_of(self._fill), len(self.y))

    def _fill(self, thread: int) -> None:
        use_widest_vectors()
        scale, of_residual, of_gradient = self.scale, self.roots[0], self.roots[1]
        for stretch in self.team.stretches(thread):
            for i in self.team.rows(stretch, len(self.y)):
                self.scaled[i] = g = self.g[i] * scale
                of_residual[i], of_gradient[i] = np.sqrt(abs(self.F[i] - self.y[i])), np.sqrt(abs(g))


@kernel
def _step(F: Floats, steps: Floats, leaf: Array, after: Floats) -> None:
    for i in range(len(F)):
        after[i] = F[i] + steps[leaf[i]]


@dataclass(eq=False, kw_only=True)
class Rescaled(Objective):
    """Puts the gradient in the unit of the targets and takes h = 1, so the penalties act as under squared loss."""

    plain: Objective

    has_unit_hessian = True

    @cached_property
    def _roots(self) -> _Roots:
        return _Roots(self.y, self.threads)

    def start(self, w: Floats | None) -> Floats:
        return self.plain.start(w)

    def derivatives(self, F: Floats) -> tuple[Floats, Floats]:
        g, _ = self.plain.derivatives(F)
        scale = residual_per_gradient(*map(self.total, self._roots(F, g, 1.0)))
        self._roots(F, g, float(scale))
        return self._roots.columns

    def leaf_weights(
        self, newton: Floats, leaves: Leaves, F: Floats, scores: slice, max_step: float
    ) -> Floats:
        """One scale cannot suit all leaves, so rescale each leaf's step by that of its own rows."""
        if self.has_own_leaves:
            return super().leaf_weights(newton, leaves, F, scores, max_step)
        own_scale = residual_per_gradient(*np.hsplit(leaves.sums(self._roots.roots.T), 2))
        most = (leaves.totals[1] / ROWS_PER_STRETCH).clip(1, MOST_STRETCH)
        return within(newton * np.minimum(own_scale, most), max_step)

    def guard(self, steps: Floats, leaves: Leaves, F: Floats, scores: slice) -> Floats:
        """Halve each leaf's step until three such steps would not pass the minimum."""
        after = np.empty_like(F)
        for _ in range(HALVINGS):
            _step(F[:, 0], 3 * steps[:, 0], leaves.leaf, after[:, 0])
            g, _ = self.plain.derivatives(after)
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
