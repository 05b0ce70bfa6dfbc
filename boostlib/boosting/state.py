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
from boostlib.runtime.pointers import address_of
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
    # A compiled object is bound to its arrays' types, and a huge tree has wider numbers for its leaves.
    updates: dict[int, "ScoreUpdate"] = field(default_factory=dict, init=False)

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
        trees, leaves = parts.filled(values), parts.leaves
        if (update := self.updates.get(leaves.itemsize)) is None:
            update = self.updates[leaves.itemsize] = ScoreUpdate(self.grower.team(), self.F)
        update.leaves, update.sizes, update.value = leaves, trees.sizes, trees.value
        self.grower.threads.wake(update.team)
        update.run()
        return Forest(trees)


Trainer = Callable[[TrainingState], Iterator[Any]]  # improves the state's scores, a round at a time


class ScoreUpdate(Struct):
    team: Team
    leaves: Array  # (trees, n)
    sizes: Array
    value: Floats  # (nodes, outputs)
    scores: Floats  # (K, n)

    def __init__(self, team: Team, F: Floats) -> None:
        self.team = team
        self.scores = F.T

    @kernel
    def run(self) -> None:
        self.team.run(address_of(self._add), self.scores.size)

    def _add(self, thread: int) -> None:
        outputs = self.value.shape[1]
        for stretch in self.team.stretches(thread):
            value = self.value
            for t in range(len(self.leaves)):
                for k in range(outputs):
                    for i in self.team.rows(stretch, self.scores.shape[1]):
                        self.scores[t * outputs + k, i] += value[self.leaves[t, i], k]
                value = value[self.sizes[t] :]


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
