"""Friedman's gradient boosting: the gradient chooses the partition, and the loss the leaf values. Chapters 2 to 4."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from boostlib.arrays import Floats
from boostlib.boosting.cart import leaf_means
from boostlib.boosting.sampling import exact_fraction
from boostlib.boosting.state import TrainingState
from boostlib.objectives.base import Objective
from boostlib.objectives.subgradients import Subgradients
from boostlib.prediction.ensemble import Forest
from boostlib.trees.partition import Partition, Partitions
from boostlib.trees.queue import Sample


@dataclass(frozen=True)
class GradientBoosting:
    """The trainer. With K scores, a round grows K trees from the same gradients."""

    learning_rate: float
    subsample: float = 1.0
    one_step: bool = False  # search one step for the whole round, not one for each leaf

    def rounds(self, state: TrainingState) -> Iterator[Forest]:
        """Improve the state's scores, a round at a time."""
        F, weights = state.F, state.weights
        subgradients = (
            None if state.objective.has_curvature(F) else Subgradients(state.objective, weights, state.slopes)
        )
        while True:
            objective = state.objective.at(F, weights)
            g, h = objective.derivatives(F)
            if subgradients:
                g = subgradients.gradient(g, F)
            parts = self.partitions(state, g)
            trees = [(part, scores) for part, _, scores in parts.each()]
            if self.one_step:
                steps = self.scaled_trees(objective, [part for part, _ in trees], F, g)
            else:
                steps = [objective.leaf_steps(part, F, h, k, self.learning_rate) for part, k in trees]
            if subgradients:
                subgradients.balance(trees[0][0], g, steps[0] / self.learning_rate)
            yield state.add(parts, np.concatenate(steps))

    def partitions(self, state: TrainingState, g: Floats) -> Partitions:
        """A least-squares tree for each column of g, all on one sample of the rows."""
        counts = (
            exact_fraction(state.grower, state.new_seed(), self.subsample) if self.subsample < 1 else None
        )
        return state.grower.grow_trees(g, None, [Sample(state.w, counts)] * state.trees, state.new_seeds())

    def scaled_trees(
        self, objective: Objective, parts: list[Partition], F: Floats, g: Floats
    ) -> list[Floats]:
        """ν·ρ·f, where the leaves of f are means of −g and one step ρ is searched for all of them."""
        means = [leaf_means(part, -g[:, k]) for k, part in enumerate(parts)]
        f = np.hstack([mean[part.leaf] for mean, part in zip(means, parts, strict=True)])
        size = np.abs(f).max()
        if size == 0:
            return means
        rho = objective.best_step(F, f / size, parts[0].weight) / size
        return [self.learning_rate * rho * mean for mean in means]
