"""The one tree grower. Families differ only in what their rows contribute, and in how they fill the leaves."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np

from boostlib.arrays import Array, Floats, Matrix, repeats_of
from boostlib.binning.approx import merge_bins
from boostlib.binning.matrix import BinnedMatrix, bin_matrix
from boostlib.binning.shards import bin_shard
from boostlib.formulas.categories import FEW
from boostlib.objectives.base import NOT_FINITE
from boostlib.runtime.pointers import MethodPointer
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Team, Threads
from boostlib.runtime.views import aligned
from boostlib.trees.assembly import Assembly
from boostlib.trees.features import FeatureSampler
from boostlib.trees.frontier import BestFirst, DepthWise, Frontier
from boostlib.trees.growth import Growth
from boostlib.trees.layouts import CLASS_LAYOUTS, CountedPairs, Layout, Pairs, Vectors
from boostlib.trees.nodes import DIVERGED, FULL, GROWING, GrowingTree
from boostlib.trees.partition import Partition
from boostlib.trees.partitioner import Partitioner
from boostlib.trees.quantiser import Quantiser
from boostlib.trees.search.choice import SearchPlan, plan_search, quickest_search
from boostlib.trees.search.sets import Dispersion
from boostlib.trees.settings import ALL, Rules, Settings

FIRST_CAPACITY = 2**14  # nodes. A tree that needs more is grown again with eight times the room.

CALL_WORK = 2**28  # additions in one compiled call, so that Ctrl-C is seen within a second or so


class Workspace:
    """The stages of the grower, put together, with the buffers for one tree at a time."""

    def __init__(
        self,
        matrix: BinnedMatrix,
        settings: Settings,
        layout: Layout,
        plan: SearchPlan,
        team: Team,
        reducer: Reducer,
        capacity: int,
    ) -> None:
        """`capacity` is the most nodes that a tree may have."""
        self.plan = plan
        self.tree = GrowingTree(team, layout, matrix, settings, capacity)
        self.sampler = FeatureSampler(self.tree, len(matrix.lengths), settings.features)
        self.assembly = Assembly(self.tree, matrix.mapper, settings.columns)
        self.partitioner = Partitioner(self.tree, matrix, reducer, self.assembly.numbers)
        self.search = plan.new(self.sampler)

        growth = self.growth = Growth()
        growth.tree = self.tree
        growth.mapper = matrix.mapper
        growth.reducer = reducer
        growth.sampler = self.sampler
        growth.frontier = self._frontier(settings)
        growth.assembly = self.assembly
        growth.place_rows = MethodPointer(self.partitioner.place_rows)
        growth.prepare = MethodPointer(
            Quantiser(self.tree, reducer, always=settings.quantise_each_node).prepare
        )
        growth.measure_noise = MethodPointer(
            Dispersion(self.tree, reducer).measure if matrix.mapper.most_codes > FEW else None
        )
        growth.search = MethodPointer(self.search.find)
        growth.label_rows = MethodPointer(self.partitioner.label_rows)
        growth.sides = aligned(capacity, 2, layout.lanes)
        growth.tries_other_features = settings.tries_other_features
        growth.batches = 1 + CALL_WORK // (layout.lanes * (matrix.entries + matrix.n))

    def _frontier(self, settings: Settings) -> Frontier:
        max_leaves = settings.max_leaves
        if max_leaves is None or not settings.best_first:
            return DepthWise(self.tree, max_leaves or ALL)
        # Nodes draw in the order in which they are made, so making them early would change their features.
        draws = self.sampler.per_node < self.sampler.per_tree or self.tree.draws_thresholds
        return BestFirst(self.tree, max_leaves, eager=self.plan.name in ("sorted", "streaming") and not draws)

    def grow(self, seed: int, threads: Threads) -> Array:
        """Grow a tree until it is finished, out of room or diverged, and return each row's leaf."""
        self.sampler.seed(seed)
        self.tree.seed = seed
        self.partitioner.leaf = np.empty(len(self.tree.order), self.partitioner.leaf.dtype)
        self.tree.size = 0
        self.tree.status = GROWING
        while self.tree.status == GROWING:
            threads.stop_if_closed()
            threads.wake(self.tree.team)
            self.growth.grow()
            self.growth.reducer.check()
        return self.partitioner.leaf


class Grower:
    """Grows trees on one binned matrix. Several threads may call `grow` at the same time."""

    def __init__(
        self,
        matrix: BinnedMatrix,
        settings: Settings,
        threads: Threads,
        reducer: Reducer,
        sample_weight: Floats | None = None,
    ) -> None:
        """`sample_weight` only tells how many rows each row stands for. The `w` given to `grow` must include it."""
        self.matrix = matrix
        self.repeats = None
        if sample_weight is not None and matrix.mapper.most_codes > FEW and sample_weight.max() > 1:
            self.repeats = repeats_of(sample_weight).reshape(
                matrix.n
            )  # for the penalty on a set of categories
        self.settings = settings
        self.threads = threads
        self.reducer = reducer
        self.layout = _layout(settings)
        self.work = matrix.entries + 4 * matrix.n  # about the operations that a level takes
        threads.team(self.work)  # the first to ask fixes the size of the team, and trees need it most
        rows = reducer.add(np.int64(matrix.n))
        leaves = min(2 ** min(settings.max_depth or ALL, 30), settings.max_leaves or ALL, rows)
        self._capacity = int(min(FIRST_CAPACITY, 2 * leaves))
        self._idle: dict[int, list[Workspace]] = defaultdict(list)  # by the size of their team
        if settings.method != "approx":
            self.plan = self._plan(matrix)

    @classmethod
    def of(
        cls,
        X: Matrix,
        w: Floats | None,
        settings: Settings,
        threads: Threads,
        reducer: Reducer | None = None,
        sample_weight: Floats | None = None,
    ) -> "Grower":
        """Bin X with the row weights `w`, and return a grower for the binned matrix."""
        reducer = reducer or Reducer()
        categorical = settings.columns.unordered if settings.columns else []
        matrix: BinnedMatrix
        if reducer.is_distributed:
            matrix = bin_shard(np.asarray(X), w, settings.max_bin, threads, reducer, categorical)
        elif settings.method == "hist":
            matrix = bin_matrix(X, w, settings.max_bin, threads, categorical)
        else:
            matrix = bin_matrix(X, None, None, threads, categorical)
        return cls(matrix, settings, threads, reducer, sample_weight)

    def grow(
        self,
        g: Floats,
        h: Floats | None = None,
        w: Floats | None = None,
        counts: Array | None = None,
        seed: int = 0,
        extra_lam: float = 0.0,
    ) -> Partition:
        """Grow a tree on rows that contribute w·g and w·h, each as many times as its `counts`.

        None stands for ones. `extra_lam` adds to λ for this tree.
        """
        if self.settings.is_unweighted and not (h is None and w is None):
            raise ValueError("These settings promise that every row has h = w = 1.")
        team, rules = self.threads.team(self.work), self._rules(w, counts, extra_lam)
        while True:
            space = self._workspace(team, h, w, counts)
            space.tree.gradients.assign(g, h, w, counts, self.repeats)
            space.tree.limits.assign(rules)
            leaf = space.grow(seed, self.threads)
            if space.tree.status != FULL:
                break
            self._capacity = 8 * len(space.tree.nodes)
        if space.tree.status == DIVERGED:
            raise ValueError(NOT_FINITE)
        tree, totals = space.assembly.result()
        monotone = space.assembly.monotone(self.settings.monotone) if self.settings.monotone else None
        self._put_back(space)
        return Partition(tree, leaf, g, h, w, counts, self.reducer, totals, monotone)

    def _rules(self, w: Floats | None, counts: Array | None, extra_lam: float) -> Rules:
        rules = self.settings.rules
        if self.settings.per_weight and (rules.min_gain or rules.min_child_weight):
            unit = self._row_weights(None, w, counts).sum()
            rules = replace(
                rules, min_gain=rules.min_gain * unit, min_child_weight=rules.min_child_weight * unit
            )
        return replace(rules, lam=rules.lam + extra_lam) if extra_lam else rules

    def _row_weights(self, h: Floats | None, w: Floats | None, counts: Array | None) -> Floats:
        weights = np.ones(self.matrix.n) if h is None else h.reshape(self.matrix.n, -1).sum(axis=1)
        return weights * (1 if w is None else w) * (1 if counts is None else counts)

    def _plan(self, matrix: BinnedMatrix, name: str | None = None) -> SearchPlan:
        name = name or quickest_search(matrix, self.layout, self.settings, self.reducer)
        return plan_search(name, matrix, self.layout, self.reducer, self.threads)

    def _workspace(self, team: Team, h: Floats | None, w: Floats | None, counts: Array | None) -> Workspace:
        """Return an idle workspace that fits, or a new one. "approx" bins anew, so it needs a new one for each tree."""
        matrix = self.matrix
        if self.settings.method == "approx":
            matrix = merge_bins(matrix, self._row_weights(h, w, counts), self.settings.max_bin, self.threads)
            plan = self._plan(matrix)
        else:
            plan = self.plan
            with suppress(IndexError):
                space = self._idle[team.size].pop()
                if space.plan is plan and len(space.tree.nodes) == self._capacity:
                    return space
        return Workspace(matrix, self.settings, self.layout, plan, team, self.reducer, self._capacity)

    def _put_back(self, space: Workspace) -> None:
        if self.settings.method == "approx":
            return
        if space.plan.name == "coarse" and space.search.is_losing():
            self.plan = self._plan(self.matrix, "sparse")
        self._idle[space.tree.team.size].append(space)


def _layout(settings: Settings) -> Layout:
    if settings.criterion != "gain":
        return CLASS_LAYOUTS[settings.criterion](settings.outputs)
    if settings.outputs > 1:
        return Vectors(settings.outputs, settings.outputs)
    return CountedPairs() if settings.rules.min_samples_leaf > 1 and not settings.is_unweighted else Pairs()
