"""The linear booster: a round is one pass of coordinate descent on the Taylor expansion. Chapter 10."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from boostlib.arrays import Floats, Matrix
from boostlib.formulas.line_search import coordinate_step
from boostlib.objectives.base import Objective
from boostlib.prediction.ensemble import LinearStep, sparse_columns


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
        X, lam, alpha = sparse_columns(X), self.lam * float(w.sum()), self.alpha * float(w.sum())
        theta = sum((step.coefficients for step in done), np.zeros((X.shape[1], F.shape[1])))
        while True:
            g, h = (w[:, None] * derivative for derivative in objective.derivatives(F))
            intercept = self.learning_rate * _step(0, g.sum(axis=0), h.sum(axis=0), 0, 0)
            g += h * intercept
            change = np.zeros_like(theta)
            for j in np.flatnonzero(np.diff(X.indptr)):
                stored = slice(X.indptr[j], X.indptr[j + 1])
                rows, x = X.indices[stored], X.data[stored, None]
                unit = float(np.abs(x).max(initial=0)) or 1.0  # keeps x² in range
                x = x / unit
                G, H = (g[rows] * x).sum(axis=0), (h[rows] * x * x).sum(axis=0)
                step = self.learning_rate * _step(theta[j] * unit, G, H, lam / unit / unit, alpha / unit)
                g[rows] += h[rows] * x * step
                change[j] = step / unit

            f = intercept + X @ change
            fraction = objective.safe_fraction(F, f, w, partial(_penalty, theta, change, lam, alpha))
            theta += fraction * change
            F += fraction * f
            yield LinearStep(fraction * intercept, fraction * change)


def _penalty(theta: Floats, change: Floats, lam: float, alpha: float, fraction: float) -> float:
    """½λθ² + α|θ|, once θ has made that fraction of its change."""
    moved = theta + fraction * change
    return (lam * moved * moved / 2 + alpha * np.abs(moved)).sum()


def _step(theta: Floats | float, G: Floats, H: Floats, lam: float, alpha: float) -> Floats:
    """The coordinate step, or 0 where there is no curvature."""
    curved = H + lam > 0
    return curved * coordinate_step(theta, G, np.where(curved, H, 1.0), lam, alpha)
