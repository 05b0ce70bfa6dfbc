"""The stages of the grower, put together, with their buffers."""

from typing import Any, NamedTuple

import numpy as np

from boostlib.arrays import Array
from boostlib.binning.matrix import BinnedMatrix
from boostlib.formulas.categories import FEW
from boostlib.runtime.compilation import kernel
from boostlib.runtime.pointers import MethodPointer, address_of
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.structs import Struct, Structs
from boostlib.runtime.threads import Team
from boostlib.runtime.views import aligned
from boostlib.trees.assembly import Assembly, GrownTrees
from boostlib.trees.features import FeatureSampler
from boostlib.trees.frontier import BestFirst, DepthWise, Frontier
from boostlib.trees.growth import Growth
from boostlib.trees.layouts import Layout
from boostlib.trees.nodes import GROWING, GROWN, GrowingTree, Limits
from boostlib.trees.partitioner import Partitioner
from boostlib.trees.quantiser import Quantiser
from boostlib.trees.queue import BATCHES, TREES, TreeQueue
from boostlib.trees.search.choice import SearchPlan
from boostlib.trees.search.sets import Dispersion
from boostlib.trees.settings import ALL, Settings

CALL_WORK = (
    2**28
)  # additions by each thread in one compiled call, so that Ctrl-C is seen within a second or so


class Blueprint(NamedTuple):
    """What a workspace is made for. If any of it changes, the grower makes a new one."""

    matrix: BinnedMatrix
    plan: SearchPlan
    trees: int  # in one call
    capacity: int  # the most nodes that a tree may have
    across_trees: Team  # whose threads each grow whole trees
    within_tree: Team  # whose threads grow a tree together. One of the two teams has a single member.


class Workspace(Struct):
    team: Team
    queue: TreeQueue
    growths: Structs  # for each thread of the team
    grown: GrownTrees

    def __init__(
        self,
        blueprint: Blueprint,
        settings: Settings,
        layout: Layout,
        reducer: Reducer,
        repeats: Array | None,
    ) -> None:
        matrix, self.blueprint, self.team = blueprint.matrix, blueprint, blueprint.across_trees
        batches = self.team.size * (1 + CALL_WORK // (layout.lanes * (matrix.entries + matrix.n)))
        draws_features = min(settings.features) < len(matrix.lengths)
        self.queue = TreeQueue(blueprint.trees, repeats, draws_features, batches)
        self.grown = GrownTrees(blueprint.trees, blueprint.capacity, layout.outputs, matrix.mapper)
        self.helpers = self.team if self.team.size > 1 else blueprint.within_tree
        self.limits = Limits()
        self.searches: list[Any] = []
        self.growths = Structs([self._new_growth(settings, layout, reducer) for _ in range(self.team.size)])

    def is_losing(self) -> bool:
        """Whether the coarse search has been slower than the plain one would be."""
        return self.blueprint.plan.name == "coarse" and any(search.is_losing() for search in self.searches)

    @kernel
    def grow(self) -> int:
        """Grow the queue's trees for a while, and return the gravest status among them."""
        self.queue.counters[BATCHES] = 0
        self.team.run(address_of(self._grow), np.inf)
        status = GROWN if self.queue.counters[TREES] >= len(self.queue.seeds) else GROWING
        for thread in range(self.team.size):
            status = max(status, self.growths[thread].tree.status)
        if status == GROWN:
            self.grown.list_nodes()
        return status

    def _grow(self, thread: int) -> None:
        self.growths[thread].grow()

    def _new_growth(self, settings: Settings, layout: Layout, reducer: Reducer) -> Growth:
        matrix, plan, _, capacity, _, team = self.blueprint
        growth = Growth()
        tree = growth.tree = GrowingTree(team, layout, matrix, settings, self.limits, self.queue, capacity)
        growth.mapper = matrix.mapper
        growth.reducer = reducer
        growth.sampler = FeatureSampler(tree, len(matrix.lengths), settings.features)
        growth.frontier = self._frontier(settings, growth.sampler)
        growth.assembly = Assembly(tree, matrix.mapper, self.grown)
        partitioner = Partitioner(tree, matrix, reducer, growth.assembly.numbers, self.grown)
        self.searches.append(plan.new(growth.sampler))
        growth.place_rows = MethodPointer(partitioner.place_rows)
        growth.prepare = MethodPointer(Quantiser(tree, reducer, always=settings.quantise_each_node).prepare)
        growth.measure_noise = MethodPointer(
            Dispersion(tree, reducer).measure if matrix.mapper.most_codes > FEW else None
        )
        growth.search = MethodPointer(self.searches[-1].find)
        growth.label_rows = MethodPointer(partitioner.label_rows)
        growth.sides = aligned(capacity, 2, layout.lanes)
        growth.tries_other_features = settings.tries_other_features
        return growth

    def _frontier(self, settings: Settings, sampler: FeatureSampler) -> Frontier:
        tree, max_leaves = sampler.tree, settings.max_leaves
        if max_leaves is None or not settings.best_first:
            return DepthWise(tree, max_leaves or ALL)
        # Nodes draw in the order in which they are made, so making them early would change their features.
        draws = sampler.per_node < sampler.per_tree or tree.draws_thresholds
        return BestFirst(
            tree, max_leaves, eager=self.blueprint.plan.name in ("sorted", "streaming") and not draws
        )
