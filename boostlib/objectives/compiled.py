"""A loss's own `derivatives`, compiled, with the rows divided among the threads."""

from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas import losses
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import use_widest_vectors
from boostlib.runtime.methods import inline
from boostlib.runtime.pointers import address_of
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Team, Threads


class DerivativePass(Struct):
    team: Team
    y: Array
    F: Floats
    g: Floats
    h: Floats

    writes_hessian = True

    def __init__(self, loss: Any, y: Array, threads: Threads) -> None:
        """Copy the loss's parameters, so that its `derivatives` finds them on this struct."""
        for name, value in vars(loss).items():
            setattr(self, name, value)
        self.threads = threads
        self.team = threads.team(10 * len(y))
        self.y = np.ascontiguousarray(y)
        self.g = np.empty(len(y))
        self.h = np.empty(len(y) if self.writes_hessian else 0)
        self.columns = (
            self.g[:, None],
            self.h[:, None] if self.writes_hessian else np.broadcast_to(1.0, (len(y), 1)),
        )

    def __call__(self, F: Floats) -> tuple[Floats, Floats]:
        self.F = F[:, 0]
        self.threads.wake(self.team)
        self._run()
        return self.columns

    def derivatives(self, y: float, F: float) -> tuple[float, float]:
        raise NotImplementedError

    @kernel
    def _run(self) -> None:
        self.team.run(address_of(self._fill), len(self.y))

    def _fill(self, thread: int) -> None:
        use_widest_vectors()
        for stretch in self.team.stretches(thread):
            for i in self.team.rows(stretch, len(self.y)):
                self.g[i], h = self.derivatives(self.y[i], self.F[i])
                if self.writes_hessian:
                    self.h[i] = h


class SquaredPass(DerivativePass):
    writes_hessian = False
    derivatives = inline(losses.SquaredError.derivatives)


class LogisticPass(DerivativePass):
    derivatives = inline(losses.LogLoss.derivatives)


class PseudoHuberPass(DerivativePass):
    delta: float
    derivatives = inline(losses.PseudoHuberLoss.derivatives)


class PoissonPass(DerivativePass):
    curvature: float
    derivatives = inline(losses.PoissonLoss.derivatives)


class GammaPass(DerivativePass):
    derivatives = inline(losses.GammaLoss.derivatives)


class TweediePass(DerivativePass):
    power: float
    derivatives = inline(losses.TweedieLoss.derivatives)


PASSES: dict[type, type[DerivativePass]] = {
    losses.SquaredError: SquaredPass,
    losses.LogLoss: LogisticPass,
    losses.ProbabilityLoss: LogisticPass,
    losses.PseudoHuberLoss: PseudoHuberPass,
    losses.PoissonLoss: PoissonPass,
    losses.GammaLoss: GammaPass,
    losses.TweedieLoss: TweediePass,
}
