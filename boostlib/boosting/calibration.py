"""Calibration: a classifier's probabilities are softmax(F/T + offsets), for its raw scores F. Chapters 5 and 18.

T and the offsets are fitted on held-out rows to a *pilot*: the same model, trained without those rows.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from boostlib.arrays import Array, Floats, Matrix
from boostlib.boosting.output import Calibration, by_class
from boostlib.formulas.temperature import (
    best_offsets,
    best_temperature,
    extrapolated,
    growth_exponent,
    rarity,
)
from boostlib.model_selection import RowGroups
from boostlib.prediction.ensemble import Forest, RunningScores
from boostlib.runtime.threads import Threads

FEWEST = 5  # held-out observations. Fewer say nothing about T.
SMALL = 500_000  # values in X. Up to this many, the pilot grows as many rounds as the model.


class Checkpoint(NamedTuple):
    """The temperature and offsets that suit the pilot after some round."""

    size: float  # the most that its rounds so far can add to a score
    trend: float  # the best temperature without offsets, which grows more steadily with the size
    temperature: float
    offsets: Floats


@dataclass(frozen=True, eq=False)
class Pilot:
    """The second model. `train(w)` yields its rounds under the row weights w, from the (n, K) scores `initial`."""

    train: Callable[[Floats], Iterator[Forest]]
    initial: Floats
    X: Matrix
    y: Array
    w: Floats
    groups: RowGroups
    threads: Threads
    log_odds_per_score: float = 1.0

    def calibrate(self, done: list[Any], rounds: Iterator[Any], calibration: Calibration) -> Iterator[Forest]:
        """Yield the new `rounds`, and append each one's temperature and offsets to `calibration`.

        These depend on no later round. The pilot also retraces the rounds that an earlier fit has `done`.
        On a large table the pilot grows as little as one round for six of the model's, and T is extrapolated.
        """
        lag = min(math.ceil(self.X.shape[0] * self.X.shape[1] / SMALL), 6)
        checkpoints = self.checkpoints()
        measured: list[Checkpoint] = []
        due, size, exponent = 1, 0.0, 1.0
        for m, step in enumerate(chain(done, rounds), 1):
            if due == min(m, (m + 1) // lag):
                due = _next_checkpoint(due)
                if checkpoint := next(checkpoints, None):
                    measured.append(checkpoint)
                    exponent = growth_exponent(*np.array([point[:2] for point in measured[-4:]]).T)
                else:  # the pilot has ended, so keep T in proportion to the scores
                    exponent = 1.0
            size += _size_of(step)
            if m <= len(done):
                continue
            if measured and size:
                last = measured[-1]
                calibration.append(extrapolated(last.temperature, size / last.size, exponent), last.offsets)
            else:
                calibration.append(1.0, np.zeros(self.classes))
            yield step

    @property
    def classes(self) -> int:
        return max(2, self.initial.shape[1])

    def checkpoints(self) -> Iterator[Checkpoint]:
        """Train the pilot, and fit its temperature and offsets after ever rarer rounds."""
        held = self.groups.for_calibration(self.y)
        if (evidence := round((held * self.groups.counts).sum())) < FEWEST:
            return
        rows, r = np.flatnonzero(held), rarity(np.bincount(self.y, self.w, self.classes))
        X, y, w = self.X[rows], self.y[rows], (held * self.w)[rows]
        F, due, size = np.asfortranarray(self.initial[rows]), 1, 0.0
        running = RunningScores(F, X, self.threads)
        for m, step in enumerate(self.train((1 - held) * self.w), 1):
            running.add(step)
            size += _size_of(step)
            if m == due:
                if not size:  # the pilot has learnt nothing, and may never
                    return
                due, scores = _next_checkpoint(due), by_class(self.log_odds_per_score * F)
                offsets = best_offsets(y, scores, w, evidence, r)
                trend = best_temperature(y, scores, w, evidence)
                T = best_temperature(y, scores, w, evidence, offsets) if offsets.any() else trend
                yield Checkpoint(size, trend, T, offsets)


def _size_of(step: Forest) -> float:
    """The most that a round can add to a score. For AdaBoost it is the vote."""
    return float(np.abs(step.packed.value).max())


def _next_checkpoint(m: int) -> int:
    return m + 1 + m // 4
