"""Second-order boosting: trees that minimise a penalised Taylor expansion of the loss. Chapters 8 and 15."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.boosting.sampling import each_by_chance, uniforms
from boostlib.boosting.state import TrainingState
from boostlib.formulas.sampling import gradient_mass, keep_probability, shrinking_penalty, unbiased_weights
from boostlib.objectives.base import newton_steps
from boostlib.prediction.ensemble import Forest
from boostlib.runtime.threads import spans
from boostlib.trees.grower import Grower
from boostlib.trees.partition import Partition
from boostlib.trees.settings import ALL, Rules
from boostlib.trees.tree import Tree


@dataclass
class NewtonBoosting:
    """The trainer. With several scores a round grows a tree for each, or one tree with vector leaves."""

    learning_rate: float  # a callback may change it between rounds
    subsample: float = 1.0
    sample_by_gradient: bool = False
    shrinking_lambda: float = 0.0

    def rounds(self, state: TrainingState) -> Iterator[Forest]:
        """Improve the state's scores, a round at a time."""
        groups = spans(state.F.shape[1], state.grower.settings.outputs)
        while True:
            g, h = state.objective.derivatives(state.F)
            jobs = [(state, g[:, scores], h[:, scores], scores, state.new_seed()) for scores in groups]
            grown = state.for_each_tree(lambda job: self.tree(*job), jobs)
            for scores, (tree, part) in zip(groups, grown, strict=True):
                state.add(tree, part, scores)
            yield Forest([tree for tree, _ in grown])

    def tree(
        self, state: TrainingState, g: Floats, h: Floats, scores: slice, seed: int
    ) -> tuple[Tree, Partition]:
        """Grow one tree for some columns of the scores, and fill its leaves with shrunken Newton steps."""
        objective, max_step = state.objective, state.grower.settings.rules.max_step
        part, newton = self.newton_tree(
            state.grower, g, None if objective.has_unit_hessian else h, state.w, seed
        )
        steps = self.learning_rate * objective.leaf_weights(newton, part, state.F, scores, max_step)
        return part.filled(objective.guard(steps, part, state.F, scores)), part

    def newton_tree(
        self, grower: Grower, g: Floats, h: Floats | None, w: Floats | None, seed: int
    ) -> tuple[Partition, Floats]:
        """Sample the rows, grow a tree, and return it with each leaf's Newton step. `TreeGrower.grow` is this."""
        rules = grower.settings.rules
        w, counts, extra_lam = self.sample_and_penalty(grower, g, w, seed)
        part = grower.grow(g, h, w, counts, seed, extra_lam)
        G, H = part.totals
        return part, part.bounded(newton_steps(G, H, rules.lam + extra_lam, rules.alpha, rules.max_step))

    def sample_and_penalty(
        self, grower: Grower, g: Floats, w: Floats | None, seed: int
    ) -> tuple[Floats | None, Array | None, float]:
        """One tree's row weights and counts, either of which is 0 outside its sample, and what it adds to λ."""
        weights, extra_lam = np.broadcast_to(1.0, len(g)) if w is None else w, 0.0
        if self.sample_by_gradient or self.shrinking_lambda:
            mass = gradient_mass(g, weights)
            extra_lam = grower.reducer.add(shrinking_penalty(mass, self.shrinking_lambda))
        if self.subsample == 1:
            return w, None, extra_lam
        if not self.sample_by_gradient:
            return w, each_by_chance(grower, seed, self.subsample), extra_lam
        q = keep_probability(mass, self.subsample * _relative_mass(mass, grower))
        return weights * unbiased_weights(q, uniforms(grower, seed)), None, extra_lam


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
