"""Calibration: a classifier's probabilities are softmax(F/T + offsets), for its raw scores F. Chapters 5 and 18.

T and the offsets are fitted on held-out rows to a *pilot*: the same model, trained without those rows.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from boostlib.arrays import Array, Floats, Matrix
from boostlib.boosting.cart import heaviest_class
from boostlib.formulas.elementary import log
from boostlib.formulas.temperature import (
    best_offsets,
    best_temperature,
    extrapolated,
    growth_exponent,
    rarity,
    tempered,
)
from boostlib.model_selection import RowGroups
from boostlib.prediction.forest import Forest
from boostlib.runtime.threads import Threads

FEWEST = 5  # held-out observations. Fewer say nothing about T.
SMALL = 500_000  # values in X. Up to here the pilot keeps pace with the model.


def by_class(F: Floats) -> Floats:
    """Scores with a column for each class. A single column is the log-odds of the second."""
    return np.vstack([np.zeros_like(F.T), F.T]).T if F.shape[1] == 1 else F


@dataclass
class Calibration:
    """For each round tried, a temperature and an offset for each class.

    Older model files have `handicaps` in place of offsets. These depend on the predicted class, and on the
    `class_weights` of training.
    """

    temperatures: list[float] = field(default_factory=list)
    offsets: list[Floats] = field(default_factory=list)
    handicaps: list[float] = field(default_factory=list)
    class_weights: Floats | None = None

    def append(self, T: float, offsets: Floats) -> None:
        self.temperatures.append(T)
        self.offsets.append(offsets)
        self.handicaps.append(0.0)

    def first(self, rounds: int) -> "Calibration":
        """A copy that covers only the first rounds."""
        stages = self.temperatures[:rounds], self.offsets[:rounds], self.handicaps[:rounds]
        return Calibration(*stages, self.class_weights)

    def apply(self, F: Floats, stage: int) -> Floats:
        """The calibrated scores after the round `stage`, shaped like F."""
        scores, offsets = by_class(F), self.offsets[stage]
        if self.handicaps[stage]:
            offsets = -self.handicaps[stage] * self.handicap_table()[heaviest_class(scores)]
        scores = tempered(scores, self.temperatures[stage], offsets)
        return scores[:, 1:] - scores[:, :1] if F.shape[1] == 1 else scores

    def handicap_table(self) -> Floats:
        """ln(πⱼ/πₖ) where class k is less than half as common as the predicted class j, and 0 elsewhere."""
        assert self.class_weights is not None
        weights, logs = self.class_weights, log(self.class_weights)
        return np.where(weights[:, None] > 2 * weights, logs[:, None] - logs, 0.0)


class Checkpoint(NamedTuple):
    """What suits the pilot at some size."""

    size: float
    trend: float  # the best temperature without offsets, which grows more steadily with the size
    temperature: float
    offsets: Floats


@dataclass(frozen=True, eq=False)
class Pilot:
    """`train` starts the model's rounds again under other row weights, from the (n, K) scores `initial`."""

    train: Callable[[Floats], Iterator[Forest]]
    initial: Floats
    X: Matrix
    y: Array
    w: Floats
    units: RowGroups
    threads: Threads
    log_odds_per_score: float = 1.0

    def beside(self, rounds: Iterator[Forest]) -> Iterator[tuple[Forest, float, Floats]]:
        """Yield each of the model's rounds with its temperature and offsets, which depend on no later round.

        On a large table the pilot grows as little as one round for six of the model's, and T is extrapolated.
        """
        lag = min(math.ceil(self.X.shape[0] * self.X.shape[1] / SMALL), 6)
        checkpoints = self.checkpoints()
        measured: list[Checkpoint] = []
        due, size, exponent = 1, 0.0, 1.0
        for m, step in enumerate(rounds, 1):
            if due == min(m, (m + 1) // lag):
                due = _next_checkpoint(due)
                if checkpoint := next(checkpoints, None):
                    measured.append(checkpoint)
                    exponent = growth_exponent(*np.array([point[:2] for point in measured[-4:]]).T)
                else:  # the pilot has ended, so nothing vouches for more confidence
                    exponent = 1.0
            size += _size_of(step)
            if measured and size:
                last = measured[-1]
                yield step, extrapolated(last.temperature, size / last.size, exponent), last.offsets
            else:
                yield step, 1.0, np.zeros(self.classes)

    @property
    def classes(self) -> int:
        return max(2, self.initial.shape[1])

    def checkpoints(self) -> Iterator[Checkpoint]:
        """Train the pilot, and fit its temperature and offsets after ever rarer rounds."""
        held = self.units.for_calibration(self.y)
        if (evidence := round((held * self.units.counts).sum())) < FEWEST:
            return
        rows, r = np.flatnonzero(held), rarity(np.bincount(self.y, self.w, self.classes))
        X, y, w = self.X[rows], self.y[rows], (held * self.w)[rows]
        F, due, size = np.asfortranarray(self.initial[rows]), 1, 0.0
        for m, step in enumerate(self.train((1 - held) * self.w), 1):
            step.add_to(F, X, self.threads)
            size += _size_of(step)
            if m == due:
                if not size:  # it has learnt nothing, and may never
                    return
                due, scores = _next_checkpoint(due), by_class(self.log_odds_per_score * F)
                offsets = best_offsets(y, scores, w, evidence, r)
                trend = best_temperature(y, scores, w, evidence)
                T = best_temperature(y, scores, w, evidence, offsets) if offsets.any() else trend
                yield Checkpoint(size, trend, T, offsets)


def _size_of(step: Forest) -> float:
    """The most that a round can add to a score. For AdaBoost it is the vote."""
    return max(float(np.abs(tree.value).max()) for tree in step.trees)


def _next_checkpoint(m: int) -> int:
    return m + 1 + m // 4
