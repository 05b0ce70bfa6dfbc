"""The linear booster: a round is one pass of coordinate descent on the Taylor expansion. Chapter 10."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from boostlib.arrays import Floats, Matrix
from boostlib.boosting.descent import descent_on
from boostlib.objectives.base import Objective
from boostlib.prediction.ensemble import LinearStep


@dataclass
class LinearBoosting:
    """The trainer. As in XGBoost, the penalties λ and α are multiplied by the rows' total weight."""

    learning_rate: float  # a callback may change it between rounds
    lam: float
    alpha: float

    def rounds(
        self, objective: Objective, X: Matrix, w: Floats, F: Floats, done: Sequence[Any]
    ) -> Iterator[LinearStep]:
        """Improve the scores F in place, which already hold the steps that are `done`."""
        lam, alpha = self.lam * float(w.sum()), self.alpha * float(w.sum())
        descent = descent_on(X, w, lam, alpha, objective.threads)
        theta = sum((step.coefficients for step in done), np.zeros((X.shape[1], F.shape[1])))
        f = np.empty_like(F, order="F")
        while True:
            g, h = objective.derivatives(F)
            intercept, change = np.empty(F.shape[1]), np.empty_like(theta)
            for k in range(F.shape[1]):
                intercept[k], change[:, k] = descent.sweep(
                    g[:, k], h[:, k], theta[:, k], self.learning_rate, f[:, k]
                )
            fraction = objective.safe_fraction(F, f, w, partial(_penalty, theta, change, lam, alpha))
            theta += fraction * change
            F += f if fraction == 1 else fraction * f
            yield LinearStep(fraction * intercept, fraction * change)


def _penalty(theta: Floats, change: Floats, lam: float, alpha: float, fraction: float) -> float:
    """½λθ² + α|θ|, once θ has made that fraction of its change."""
    moved = theta + fraction * change
    return (lam * moved * moved / 2 + alpha * np.abs(moved)).sum()
