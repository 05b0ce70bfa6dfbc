"""An additive model, F = Σⱼ fⱼ(xⱼ), with a ridge penalty that cross-validation chooses.

Trees need many rows to learn a straight line, or the small effects of thousands of categories. This model learns
them from few, and leaves the kinks and the interactions to the trees that start from it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boostlib.arrays import Floats
from boostlib.binning.matrix import BinnedMatrix
from boostlib.boosting.auto.basis import Basis
from boostlib.boosting.auto.clock import Clock
from boostlib.boosting.auto.folds import Folds

PENALTIES = 3000 / 3.0 ** np.arange(9)
WORTH_A_STEP = 3e-4  # of the held-out loss, or the penalty is lowered no further
MOST_ITERATIONS = 25
TOLERANCE = 2e-5
MOST_FEATURES = 1000  # each becomes a tree
MOST_ENTRIES = 20_000_000  # times scores. The basis takes 12 bytes for an entry.


class Smooth(NamedTuple):
    scores: list[Floats]  # each fold's, of all rows
    effects: Floats  # (slots, K): the mean of the folds
    offset: Floats  # (K,), from the start
    weights: Floats  # of each slot


def fit_smooth(matrix: BinnedMatrix, folds: Folds, clock: Clock) -> Smooth | None:
    """Lower the penalty while the held-out loss falls. None if the table is too large, or a constant does as well."""
    if len(matrix.lengths) > MOST_FEATURES or matrix.entries * len(folds.start) > MOST_ENTRIES:
        return None
    basis, best = Basis(matrix, folds.w), None
    fits = [Ridge(basis, folds, fold, clock) for fold in range(len(folds))]
    least = folds.loss(folds.held_out([fit.F for fit in fits]))
    for lam in PENALTIES * np.sqrt(folds.curvature):
        folds.objective.threads.map(lambda fit, lam=lam: fit.minimise(lam), fits, matrix.entries)  # type: ignore[misc]
        scores = [fit.F for fit in fits]
        loss = folds.loss(folds.held_out(scores))
        if loss >= least * (1 - WORTH_A_STEP * bool(best)):
            break
        least = loss
        best = Smooth(scores, *basis.effects(np.mean([fit.beta for fit in fits], axis=0)), basis.weights)
    return best


class Ridge:
    """One fold's coefficients β, and the scores F that they give."""

    def __init__(self, basis: Basis, folds: Folds, fold: int, clock: Clock) -> None:
        self.basis = basis
        self.clock = clock
        self.objective = replace(folds.objective)  # with buffers of its own
        self.curvature = folds.curvature
        self.w = folds.training_weights(fold)
        self.F = folds.initial()
        self.beta = np.zeros((len(basis.means), len(folds.start)))

    def minimise(self, lam: float) -> None:
        """Σw·L + ½λ‖β‖², by conjugate gradients (Polak and Ribière) with Newton's step along each direction."""
        basis, w = self.basis, self.w[:, None]
        penalty = np.append(np.full(len(self.beta) - 1, lam), 0)[:, None]  # the intercept is free
        diagonal = self.curvature * basis.squares[:, None] + penalty
        direction = previous = np.zeros_like(self.beta)
        previous_size = np.inf
        for _ in range(MOST_ITERATIONS):
            g, h = self.objective.derivatives(self.F)
            gradient = basis.transposed_times(w * g) + penalty * self.beta
            scaled = gradient / diagonal
            size = (scaled * gradient).sum()
            if size <= TOLERANCE * (w * g * g).sum() / self.curvature or self.clock.is_up():
                return
            direction = max(0, (scaled * (gradient - previous)).sum() / previous_size) * direction - scaled
            previous, previous_size = gradient, size
            f = basis.times(direction)
            step = -(gradient * direction).sum() / ((w * h * f * f).sum() + (penalty * direction**2).sum())
            self._move(step * direction, step * f, penalty)

    def _move(self, change: Floats, f: Floats, penalty: Floats) -> None:
        def penalty_at(share: float) -> float:
            return (penalty * (self.beta + share * change) ** 2).sum() / 2

        share = self.objective.safe_fraction(self.F, f, self.w, penalty_at)
        self.beta = self.beta + share * change
        self.F = np.add(self.F, share * f, order="F")
