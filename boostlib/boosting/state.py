"""The training state: all that a round of gradient or Newton boosting reads and changes."""

from collections.abc import Callable, Iterator, Sequence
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
from boostlib.runtime.threads import Item, Result, Team
from boostlib.trees.grower import Grower
from boostlib.trees.partition import Partition
from boostlib.trees.tree import Tree

WORTH_A_THREAD = 200_000  # of work for a level. Smaller trees would mostly queue for the interpreter lock.


def new_seed(random: np.random.RandomState) -> int:
    return random.randint(2**31 - 1)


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
    updates: dict[np.dtype, "ScoreUpdate"] = field(default_factory=dict, init=False)

    @cached_property
    def weights(self) -> Floats:
        return np.ones(len(self.F)) if self.w is None else self.w

    def new_seed(self) -> int:
        return new_seed(self.random)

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

    def for_each_tree(self, task: Callable[[Item], Result], trees: Sequence[Item]) -> list[Result]:
        """Run a task for each of a round's trees.

        Each thread grows whole trees, so that none waits for another. The threads grow any left-over trees together.
        """
        threads = self.grower.threads
        in_order = self.grower.reducer.is_distributed  # all machines must pool in the same order
        if len(trees) == 1 or in_order or self.grower.work < WORTH_A_THREAD:
            return [task(tree) for tree in trees]
        apart = len(trees) - len(trees) % threads.count
        return threads.map(task, trees[:apart]) + [task(tree) for tree in trees[apart:]]

    def add(self, tree: Tree, part: Partition, scores: slice) -> None:
        """Add each row's leaf values to some columns of F."""
        if (update := self.updates.get(part.leaf.dtype)) is None:
            update = self.updates[part.leaf.dtype] = ScoreUpdate(self.grower.threads.team(self.grower.work))
        update.leaf, update.value, update.scores = part.leaf, tree.value, self.F.T[scores]
        self.grower.threads.wake(update.team)
        update.run()


Trainer = Callable[[TrainingState], Iterator[Any]]  # improves the state's scores, a round at a time


class ScoreUpdate(Struct):
    team: Team
    leaf: Array
    value: Floats  # (nodes, outputs)
    scores: Floats  # (outputs, n)

    def __init__(self, team: Team) -> None:
        self.team = team

    @kernel
    def run(self) -> None:
        self.team.run(address_of(self._add), self.scores.size)

    def _add(self, thread: int) -> None:
        for stretch in self.team.stretches(thread):
            for k in range(len(self.scores)):
                for i in self.team.rows(stretch, len(self.leaf)):
                    self.scores[k, i] += self.value[self.leaf[i], k]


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
