"""Losses of the user's own, as objects or as functions. A slip would silently train a poor model, so we check."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas import losses
from boostlib.formulas.splits import ROUNDING
from boostlib.objectives.base import Objective
from boostlib.objectives.classification import Softmax
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Threads


@dataclass(frozen=True)
class CheckedLoss:
    """Wraps a user's loss. It passes copies of the arrays, which the loss may overwrite, and checks what comes back."""

    own: losses.Loss
    second_order: bool = False  # whether training divides by the Hessian

    def __str__(self) -> str:
        return getattr(self.own, "__name__", type(self.own).__name__)

    @property
    def link(self) -> str:
        """A classifier applies the softmax itself, as it does for the built-in loss."""
        return "identity" if getattr(self.own, "link", None) == "softmax" else link_of(self.own)

    @property
    def has_own_leaves(self) -> bool:
        return hasattr(self, "leaf")

    def __getattr__(self, name: str) -> Any:
        """The two optional methods, `start` and `leaf`, where the loss has them."""
        if name in ("start", "leaf") and callable(method := getattr(self.own, name, None)):
            return lambda values, w: method(values.copy(), np.ones(len(values)) if w is None else w.copy())
        raise AttributeError(name)

    def loss(self, y: Array, F: Floats) -> Floats:
        L = np.asarray(self.own.loss(y.copy(), F.copy()), np.float64)
        if L.shape != y.shape:
            raise ValueError(f"{self}.loss must return each row's loss, shaped {y.shape}, not {L.shape}.")
        return L

    def derivatives(self, y: Array, F: Floats) -> tuple[Floats, Floats]:
        pair = self.own.derivatives(y.copy(), F.copy())
        if not (isinstance(pair, tuple | list) and len(pair) == 2) or pair[1] is None:
            raise ValueError(f"{self}.derivatives must return the pair (gradient, Hessian).")
        g, h = (np.asarray(derivative, np.float64) for derivative in pair)
        if g.shape != F.shape or h.shape not in (F.shape, ()):
            raise ValueError(
                f"{self}.derivatives must return arrays shaped {F.shape}, not {g.shape} and {h.shape}."
            )
        if self.second_order and (h < 0).any():
            raise ValueError(
                f"{self} has a negative Hessian, so a Newton step would lead uphill. Clip it at 0."
            )
        return g, np.broadcast_to(h, F.shape)

    def try_out(self, y: Array, F: Floats) -> None:
        """Raise ValueError if training could not start from the scores F."""
        L, (g, _) = self.loss(y, F), self.derivatives(y, F)
        if not (np.isfinite(L).all() and np.isfinite(g).all()):
            raise ValueError(f"{self} or its gradient is not finite at the starting score, F={F[0]}.")
        # A step along a true gradient raises the loss, even at a kink.
        size = np.abs(y - F) if F.ndim == 1 else 1.0
        rise = self.loss(y, F + 1e-6 * size * np.sign(g)) - L
        if (rise < 0).sum() > (rise > 0).sum():
            raise ValueError(
                f"{self}.derivatives has the wrong sign: return the gradient of the loss, not its negative. "
                "boostlib.check_derivatives tests it in full."
            )


def link_of(loss: Any, choices: tuple[str, ...] = ("identity", "log", "logit")) -> str:
    """Return the link that `loss` names, or else the first of `choices`. Raise ValueError for any other."""
    link = getattr(loss, "link", choices[0])
    if not (isinstance(link, str) and link in choices):
        raise ValueError(f"{type(loss).__name__}.link is {link!r}, but this model takes one of {choices}.")
    return link


def has_class_scores(loss: Any) -> bool:
    """Whether a classifier's `loss` takes a score for each class, and not the log-odds of the second of two."""
    return link_of(loss, ("logit", "softmax")) == "softmax"


def checked(loss: Any, y: Array, start: float | None = None, second_order: bool = False) -> Any:
    """Return `loss` ready for training: a built-in one as it is, and the user's own as a `CheckedLoss`.

    That is first tried on the targets y, at the score `start` or else at its own starting score.
    """
    if type(loss) in (losses.ExponentialLoss, losses.SoftmaxLoss):
        raise ValueError(f"{loss} codes its targets in its own way. Choose it by name, not as an object.")
    if type(loss).__module__ == losses.__name__:
        return loss
    wrapped = CheckedLoss(loss, second_order)
    if start is None:
        start = wrapped.start(y, None) if hasattr(wrapped, "start") else 0.0
    wrapped.try_out(y, np.full(len(y), start, np.float64))
    return wrapped


@dataclass(frozen=True)
class UnsavedLoss:
    """Stands in a loaded model for a loss of the user's own, because a model file holds no code."""

    name: str

    def derivatives(self, y: Any, F: Any) -> Any:
        raise ValueError(
            f"This model was fitted with the loss {self.name}. To fit it again, set that loss anew."
        )

    loss = derivatives


class OwnSoftmax(Softmax):
    """A loss with a score for each class. Both families take Newton steps, and test every one."""

    @classmethod
    def of(cls, loss: Any, y: Array, K: int, threads: Threads, reducer: Reducer) -> "OwnSoftmax":
        if hasattr(loss, "leaf"):
            raise ValueError(
                f"{type(loss).__name__} has a score for each class, so it can have no leaf method."
            )
        wrapped, y = CheckedLoss(loss, second_order=True), y.astype(np.intp)
        objective = cls(wrapped, y, threads, reducer, classes=K)
        wrapped.try_out(y, np.tile(objective.start(None), (len(y), 1)))
        return objective

    def start(self, w: Floats | None) -> Floats:
        """The loss's own start, or else the logarithms of the class proportions."""
        loss = self.loss if hasattr(self.loss, "start") else losses.SoftmaxLoss()
        start = np.asarray(loss.start(*self._all_rows(w)), np.float64)
        if start.shape != (self.classes,):
            raise ValueError(f"{self.loss}.start must return {self.classes} scores, one for each class.")
        return start

    def trusts(self, steps: Floats) -> bool:
        return False

    def _safe_step(self, F: Floats) -> float:
        return ROUNDING * max(np.abs(F).max(), 1.0)


class FunctionObjective(Objective):
    """XGBoost's form of a custom objective: a function from (y, F) to the gradient and the Hessian.

    There is no loss with which to search or to guard a step, so it starts and steps as XGBoost does.
    """

    @classmethod
    def of(cls, function: Callable[..., Any], y: Array, start: float | Floats, threads: Threads) -> Objective:
        name = getattr(function, "__name__", "objective")
        if "sample_weight" in inspect.signature(function).parameters:  # the grower applies the real ones
            function = partial(function, sample_weight=np.ones(len(y)))
        loss: Any = SimpleNamespace(__name__=name, derivatives=function, start=lambda y, w: start)
        return cls(CheckedLoss(loss, second_order=True), y, threads)

    def _safe_step(self, F: Floats) -> float:
        return np.inf
