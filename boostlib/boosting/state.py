"""The training state: all that a round of gradient or Newton boosting reads and changes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats, Matrix
from boostlib.objectives.base import Objective
from boostlib.prediction.ensemble import Forest
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import flat
from boostlib.runtime.pointers import address_with
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Team
from boostlib.trees.grower import Grower
from boostlib.trees.partition import Partitions

SEEDS = 2**31 - 1


def new_seed(random: np.random.RandomState) -> int:
    return random.randint(SEEDS)


@dataclass(frozen=True, eq=False)
class TrainingState:
    """The objective, the grower, the rows' weights and their scores F, which each round updates in place."""

    objective: Objective
    grower: Grower
    w: Floats | None  # None for rows without weights
    F: Floats  # (n, K), with contiguous columns
    random: np.random.RandomState
    slopes: Floats | None = None  # what `Subgradients` has chosen, where a later fit is to go on from it

    def __post_init__(self) -> None:
        self.grower.team(self.trees)  # the first to ask fixes the size of the team, and trees need it most

    @cached_property
    def trees(self) -> int:
        """In each round."""
        return self.F.shape[1] // self.grower.settings.outputs

    @cached_property
    def weights(self) -> Floats:
        return np.ones(len(self.F)) if self.w is None else self.w

    def new_seed(self) -> int:
        return new_seed(self.random)

    def new_seeds(self) -> list[int]:
        """One for each tree of a round."""
        return [self.new_seed()] if self.trees == 1 else self.random.randint(SEEDS, size=self.trees).tolist()

    def restart(
        self, rounds: "Trainer", w: Floats, F: Floats, random: np.random.RandomState
    ) -> Iterator[Any]:
        """The `rounds` of another fit on the same bins, with the weights w and from a copy of the scores F."""
        grower = self.grower
        if grower.settings.is_unweighted:  # it would not read the weights
            grower = Grower(
                grower.matrix, replace(grower.settings, is_unweighted=False), grower.threads, grower.reducer
            )
        return rounds(replace(self, grower=grower, w=w, F=F.copy(order="F"), random=random))

    def add(self, parts: Partitions, values: Floats) -> Forest:
        """Fill the leaves of a round's trees with the `values`, add them to F, and return the trees."""
        trees, update = parts.filled(values), self._update
        self.grower.threads.wake(update.team)
        update.run(parts.leaves, trees.sizes, trees.value)
        return Forest(trees)

    @cached_property
    def _update(self) -> "ScoreUpdate":
        return ScoreUpdate(self.grower.team(), self.F)


Trainer = Callable[[TrainingState], Iterator[Any]]  # improves the state's scores, a round at a time


class ScoreUpdate(Struct):
    team: Team
    scores: Floats  # (K, n)

    def __init__(self, team: Team, F: Floats) -> None:
        self.team = team
        self.scores = F.T

    @kernel
    def run(self, leaves: Array, sizes: Array, value: Floats) -> None:
        """Add to each row's scores the (nodes, outputs) `value` of its (trees, n) `leaves`."""
        self.team.run(address_with(self._add, (leaves, sizes, value)), self.scores.size)

    def _add(self, thread: int, leaves: Array, sizes: Array, value: Floats) -> None:
        outputs = value.shape[1]
        for stretch in self.team.stretches(thread):
            root = 0
            for t in range(len(leaves)):
                for k in range(outputs):
                    own, leaf = flat(value)[root * outputs + k :], flat(leaves)[t * leaves.shape[1] :]
                    for i in self.team.rows(stretch, self.scores.shape[1]):
                        self.scores[t * outputs + k, i] += own[leaf[i] * outputs]
                root += sizes[t]


@dataclass(eq=False)
class Journal:
    """The finished rounds of a fit on a cluster, from which it can be taken up again after a worker is lost.

    They are replayed as if they had just been grown, so metrics and early stopping see no break.
    """

    rounds: list[Forest] = field(default_factory=list)
    fitted: Any = None  # the `Fitted` in training

    def follow(self, trainer: Trainer, state: TrainingState, X: Matrix) -> Iterator[Forest]:
        for step in self.rounds:
            step.add_to(state.F, X, state.grower.threads)
            for _ in step.trees:
                state.new_seed()
            yield step
        for step in trainer(state):
            self.rounds.append(step)
            yield step
