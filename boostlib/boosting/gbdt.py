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
from boostlib.runtime.threads import spans
from boostlib.trees.partition import Partition


@dataclass(frozen=True)
class GradientBoosting:
    """The trainer. With K scores, a round grows K trees from the same gradients."""

    learning_rate: float
    subsample: float = 1.0
    one_step: bool = False  # search one step for the whole round, not one for each leaf

    def rounds(self, state: TrainingState) -> Iterator[Forest]:
        """Improve the state's scores, a round at a time."""
        F, weights, columns = state.F, state.weights, spans(state.F.shape[1], 1)
        subgradients = (
            None if state.objective.has_curvature(F) else Subgradients(state.objective, weights, state.slopes)
        )
        while True:
            objective = state.objective.at(F, weights)
            g, h = objective.derivatives(F)
            if subgradients:
                g = subgradients.gradient(g, F)
            parts = self.partitions(state, g)
            if self.one_step:
                steps = self.scaled_trees(objective, parts, F, g)
            else:
                steps = [
                    objective.leaf_steps(part, F, h, k, self.learning_rate)
                    for k, part in zip(columns, parts, strict=True)
                ]
            if subgradients:
                subgradients.balance(parts[0], g, steps[0] / self.learning_rate)
            trees = [part.filled(step) for part, step in zip(parts, steps, strict=True)]
            for k, part, tree in zip(columns, parts, trees, strict=True):
                state.add(tree, part, k)
            yield Forest(trees)

    def partitions(self, state: TrainingState, g: Floats) -> list[Partition]:
        """A least-squares tree for each column of g, all on one sample of the rows."""
        counts = (
            exact_fraction(state.grower, state.new_seed(), self.subsample) if self.subsample < 1 else None
        )
        jobs = [(column, None, state.w, counts, state.new_seed()) for column in g.T]
        return state.for_each_tree(lambda job: state.grower.grow(*job), jobs)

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
