"""Second-order boosting: trees that minimise a penalised Taylor expansion of the loss. Chapters 8 and 15."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from boostlib.arrays import Floats
from boostlib.boosting.sampling import each_by_chance, uniforms
from boostlib.boosting.state import TrainingState
from boostlib.formulas.sampling import gradient_mass, keep_probability, shrinking_penalty, unbiased_weights
from boostlib.objectives.base import newton_steps
from boostlib.prediction.ensemble import Forest
from boostlib.runtime.threads import spans
from boostlib.trees.grower import Grower
from boostlib.trees.partition import Partitions
from boostlib.trees.queue import Sample
from boostlib.trees.settings import ALL, Rules


@dataclass
class NewtonBoosting:
    """The trainer. With several scores a round grows a tree for each, or one tree with vector leaves."""

    learning_rate: float  # a callback may change it between rounds
    subsample: float = 1.0
    sample_by_gradient: bool = False
    shrinking_lambda: float = 0.0

    def rounds(self, state: TrainingState) -> Iterator[Forest]:
        """Improve the state's scores, a round at a time."""
        objective, every_row = state.objective, [Sample(state.w)] * state.trees
        draws = self.subsample < 1 or state.grower.is_random
        while True:
            g, h = objective.derivatives(state.F)
            seeds = state.new_seeds() if draws else [0] * state.trees
            samples = self.samples(state.grower, g, state.w, seeds) or every_row
            parts, newton = newton_trees(
                state.grower, g, None if objective.has_unit_hessian else h, samples, seeds
            )
            steps = self.learning_rate * newton
            if not objective.trusts(steps):
                steps = self.careful_steps(state, parts, newton)
            yield state.add(parts, steps)

    def careful_steps(self, state: TrainingState, parts: Partitions, newton: Floats) -> Floats:
        """The steps of a loss with a leaf rule of its own, or of a round in which some need the guard."""
        objective, max_step, steps = state.objective, state.grower.settings.rules.max_step, []
        for part, nodes, scores in parts.each():
            weights = objective.leaf_weights(newton[nodes], part, state.F, scores, max_step)
            steps.append(objective.guard(self.learning_rate * weights, part, state.F, scores))
        return np.concatenate(steps)

    def samples(self, grower: Grower, g: Floats, w: Floats | None, seeds: list[int]) -> list[Sample]:
        """The sample of each tree, or none if all take every row as it is."""
        if self.subsample == 1 and not self.shrinking_lambda:
            return []
        columns = zip(spans(g.shape[1], grower.settings.outputs), seeds, strict=True)
        return [self.sample_and_penalty(grower, g[:, k], w, seed) for k, seed in columns]

    def sample_and_penalty(self, grower: Grower, g: Floats, w: Floats | None, seed: int) -> Sample:
        """One tree's row weights and counts, either of which is 0 outside its sample, and what it adds to λ."""
        weights, extra_lam = 1.0 if w is None else w, 0.0
        if self.sample_by_gradient or self.shrinking_lambda:
            mass = gradient_mass(g, weights)
            extra_lam = grower.reducer.add(shrinking_penalty(mass, self.shrinking_lambda))
        if self.subsample == 1:
            return Sample(w, None, extra_lam)
        if not self.sample_by_gradient:
            return Sample(w, each_by_chance(grower, seed, self.subsample), extra_lam)
        q = keep_probability(mass, self.subsample * _relative_mass(mass, grower))
        return Sample(weights * unbiased_weights(q, uniforms(grower, seed)), None, extra_lam)


def newton_trees(
    grower: Grower, g: Floats, h: Floats | None, samples: list[Sample], seeds: list[int]
) -> tuple[Partitions, Floats]:
    """Grow a tree on each sample, and return them with every leaf's Newton step. `TreeGrower.grow` is this."""
    parts, rules = grower.grow_trees(g, h, samples, seeds), grower.settings.rules
    G, H = parts.totals
    lam = rules.lam + parts.extra_lam
    return parts, parts.bounded(newton_steps(G, H + lam, rules.alpha, rules.max_step))


def _relative_mass(mass: Floats, grower: Grower) -> float:
    """The mean gradient mass of this machine's rows over that of all rows. It scales how many rows are kept here."""
    own = np.array([mass.sum(), len(mass)])
    total, n = grower.reducer.add(own)
    return own[0] / (total or 1.0) * (n / own[1])


def can_split(state: TrainingState) -> bool:
    """Whether some split of the next round would leave `min_child_weight` on both sides."""
    grower, settings = state.grower, state.grower.settings
    rules = Rules(min_child_weight=settings.rules.min_child_weight)
    settings = replace(settings, max_depth=1, rules=rules, features=(ALL, ALL, ALL))
    stumps = Grower(grower.matrix, settings, grower.threads, grower.reducer)
    g, h = state.objective.derivatives(state.F)
    groups = spans(state.F.shape[1], settings.outputs)
    return any(stumps.grow(g[:, k], h[:, k], state.w).tree.n_leaves > 1 for k in groups)
