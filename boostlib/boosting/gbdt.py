"""Friedman's gradient boosting: the gradient chooses the partition, and the loss the leaf values. Chapters 2 to 4."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from boostlib.arrays import Floats
from boostlib.boosting.cart import leaf_means
from boostlib.boosting.kinks import Kinks
from boostlib.boosting.newton import newton_steps
from boostlib.boosting.objectives import LOG_ODDS_LOSSES, Objective
from boostlib.formulas.line_search import least_squares_step
from boostlib.formulas.losses import HuberLoss, SquaredError
from boostlib.threads import spans
from boostlib.trees.forest import Forest
from boostlib.trees.grower import Grower, Partition


@dataclass(frozen=True)
class GradientBoosting:
    """The trainer. With K scores, a round grows K trees from the same gradients."""

    objective: Objective
    grower: Grower
    w: Floats
    learning_rate: float
    subsample: float = 1.0
    one_step: bool = False  # search one step for the whole round, not one for each leaf
    huber_quantile: float | None = None

    def rounds(self, F: Floats, random: np.random.RandomState) -> Iterator[Forest]:
        """Improve the scores F in place, a round at a time."""
        ones, columns = np.ones(len(F)), spans(F.shape[1], 1)
        kinks = self._kinks(F)
        while True:
            objective = self._objective_at(F)
            g, h = objective.derivatives(F)
            if kinks:
                g = kinks.gradient(g, F)
            w = self._sample(random)
            jobs = [(g[:, k], ones, w, random.randint(2**31 - 1)) for k in columns]
            parts = self.grower.map_trees(lambda job: self.grower.grow(*job), jobs)
            if self.one_step:
                steps = self.scaled_trees(objective, parts, F, g, w)
            else:
                steps = [
                    self.leaf_steps(objective, part, F, g, h, k, w)
                    for k, part in zip(columns, parts, strict=True)
                ]
            if kinks:
                kinks.balance(parts[0], g, w, steps[0] / self.learning_rate)
            trees = [part.tree.with_values(step) for part, step in zip(parts, steps, strict=True)]
            for k, part, tree in zip(columns, parts, trees, strict=True):
                part.add_to(F[:, k], tree.value)
            yield Forest(trees)

    def leaf_steps(
        self, objective: Objective, part: Partition, F: Floats, g: Floats, h: Floats, k: slice, w: Floats
    ) -> Floats:
        """ν times each leaf's own step: a Newton step for a classifier's loss, and otherwise a line search."""
        if isinstance(objective.loss, (*LOG_ODDS_LOSSES, SquaredError)):  # for squared loss the two are one
            newton = self.learning_rate * newton_steps(part, g[:, k], h[:, k], w)
            return objective.guard(newton, part, F, k, w)
        steps, ones = np.zeros(len(part.tree.left)), np.ones_like(F)
        for leaf, rows in part.members(w):
            if hasattr(objective.loss, "leaf"):
                steps[leaf] = objective.loss.leaf(objective.y[rows] - F[rows, 0], w[rows])
            else:
                steps[leaf] = objective.best_step(F, ones, w, rows)
        return self.learning_rate * steps

    def scaled_trees(
        self, objective: Objective, parts: list[Partition], F: Floats, g: Floats, w: Floats
    ) -> list[Floats]:
        """ν·ρ·f, where the leaves of f are means of −g and one step ρ is searched for all of them."""
        means = [leaf_means(part, -g[:, k], w) for k, part in enumerate(parts)]
        f = np.hstack([mean[part.leaf] for mean, part in zip(means, parts, strict=True)])
        size = np.abs(f).max()
        if size == 0:
            return means
        if isinstance(objective.loss, SquaredError):
            rho = least_squares_step(-g[:, 0] / size, f[:, 0] / size, w)
        else:
            rho = objective.best_step(F, f / size, w) / size
        return [self.learning_rate * rho * mean for mean in means]

    def _kinks(self, F: Floats) -> Kinks | None:
        """A loss without any curvature bends only at its kink."""
        curved = isinstance(self.objective.loss, LOG_ODDS_LOSSES) or self.objective.derivatives(F)[1].any()
        return None if curved else Kinks(self.objective, self.w)

    def _objective_at(self, F: Floats) -> Objective:
        """The round's objective. Huber's δ follows the residuals."""
        if not self.huber_quantile:
            return self.objective
        r = self.objective.y - F[:, 0]
        loss = HuberLoss.at_quantile(r, self.w, self.huber_quantile)
        if loss.delta == 0 and r.any():  # most rows are fitted exactly, and δ = 0 would hide the others
            loss = HuberLoss.at_quantile(r[r != 0], self.w[r != 0], self.huber_quantile)
        return replace(self.objective, loss=loss)

    def _sample(self, random: np.random.RandomState) -> Floats:
        """The row weights, zero outside a random `subsample` of the rows."""
        if self.subsample == 1:
            return self.w
        n = len(self.w)
        return self.w * (random.permutation(n) < max(1, int(self.subsample * n)))
