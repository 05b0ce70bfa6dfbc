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
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.team import Team
from boostlib.runtime.threads import Threads
from boostlib.trees.layouts import SHARES, CountedPairs, Layout, Pairs, Vectors
from boostlib.trees.nodes import DIVERGED, FULL
from boostlib.trees.partition import Partition
from boostlib.trees.search.choice import SearchPlan, plan_search, quickest_search
from boostlib.trees.settings import ALL, Rules, Settings
from boostlib.trees.workspace import Workspace

FIRST_CAPACITY = 2**14  # nodes. A tree that needs more is begun again with eight times the room.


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
        """`sample_weight` only tells how many rows each one stands for. The weights of `grow` must include it."""
        self.matrix = matrix
        self.repeats = None
        if sample_weight is not None and matrix.mapper.most_codes > FEW and sample_weight.max() > 1:
            self.repeats = repeats_of(sample_weight).reshape(matrix.n)  # only the price of a set needs them
        self.settings = settings
        self.threads = threads
        self.reducer = reducer
        self.layout = _layout(settings)
        self.work = matrix.entries + 4 * matrix.n  # about the steps that a level takes
        threads.team(self.work)  # the trees decide its size
        leaves = (
            2 ** min(settings.max_depth or ALL, 30),
            settings.max_leaves or ALL,
            reducer.add(np.int64(matrix.n)),
        )
        self._capacity = int(min(FIRST_CAPACITY, 2 * min(leaves)))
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
        """Bin X, and grow on that."""
        reducer = reducer or Reducer()
        categorical = settings.columns.unordered if settings.columns else []
        matrix: BinnedMatrix
        if reducer.is_shared:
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
        if self.settings.is_even and not (h is None and w is None):
            raise ValueError("These settings promise that every row has h = w = 1.")
        team, rules = self.threads.team(self.work), self._rules(w, counts, extra_lam)
        while True:
            space = self._workspace(team, h, w, counts)
            space.tree.gradients.take(g, h, w, counts, self.repeats)
            space.tree.limits.take(rules)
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
        return SHARES[settings.criterion](settings.outputs)
    if settings.outputs > 1:
        return Vectors(settings.outputs, settings.outputs)
    return CountedPairs() if settings.rules.min_samples_leaf > 1 and not settings.is_even else Pairs()
