"""A classifier's loss of the user's own that has a score for each class, such as a multiclass focal loss."""

from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.losses import SoftmaxLoss
from boostlib.formulas.splits import ROUNDING
from boostlib.objectives.classification import Softmax
from boostlib.objectives.custom import CheckedLoss, link_of
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Threads


def has_class_scores(loss: Any) -> bool:
    """Whether a classifier's `loss` takes a score for each class, and not the log-odds of the second of two."""
    return link_of(loss, ("logit", "softmax")) == "softmax"


class CheckedClassLoss(CheckedLoss):
    """y holds class numbers, and F has a column for each class."""

    @property
    def link(self) -> str:
        return "identity"  # as for the built-in loss: the classifier applies the softmax

    def loss(self, y: Array, F: Floats) -> Floats:
        L = np.asarray(self.own.loss(y.copy(), F.copy()), np.float64)
        if L.shape != y.shape:
            raise ValueError(f"{self}.loss must return each row's loss, shaped {y.shape}, not {L.shape}.")
        return L

    def try_out(self, y: Array, F: Floats) -> None:
        L, (g, _) = self.loss(y, F), self.derivatives(y, F)
        if not (np.isfinite(L).all() and np.isfinite(g).all()):
            raise ValueError(f"{self} or its gradient is not finite at the starting scores, F={F[0]}.")
        rise = self.loss(y, F + 1e-6 * np.sign(g)) - L
        if (rise < 0).sum() > (rise > 0).sum():
            raise ValueError(f"{self}.derivatives has the wrong sign: return the gradient, not its negative.")


class OwnSoftmax(Softmax):
    """Both families take Newton steps. No size of step is known to be safe, so each is tested."""

    @classmethod
    def of(cls, loss: Any, y: Array, K: int, threads: Threads, reducer: Reducer) -> "OwnSoftmax":
        if hasattr(loss, "leaf"):
            raise ValueError(
                f"{type(loss).__name__} has a score for each class, so it can have no leaf method."
            )
        checked, y = CheckedClassLoss(loss, second_order=True), y.astype(np.intp)
        objective = cls(checked, y, threads, reducer, classes=K)
        checked.try_out(y, np.tile(objective.start(None), (len(y), 1)))
        return objective

    def start(self, w: Floats | None) -> Floats:
        """The loss's own start, or else the logarithms of the class proportions."""
        loss = self.loss if hasattr(self.loss, "start") else SoftmaxLoss()
        start = np.asarray(loss.start(*self._all_rows(w)), np.float64)
        if start.shape != (self.classes,):
            raise ValueError(f"{self.loss}.start must return {self.classes} scores, one for each class.")
        return start

    def trusts(self, steps: Floats) -> bool:
        return False

    def _safe_step(self, F: Floats) -> float:
        return ROUNDING * max(np.abs(F).max(), 1.0)
