"""A tree while it grows, with its limits: the state that all stages of the grower work on."""

from typing import Any

import numpy as np

from boostlib.arrays import Array
from boostlib.binning.matrix import BinnedMatrix
from boostlib.formulas.splits import ROUNDING
from boostlib.runtime.compilation import jitable
from boostlib.runtime.loops import words_for
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Team
from boostlib.runtime.views import aligned
from boostlib.trees.constraints import Constraints
from boostlib.trees.layouts import Layout
from boostlib.trees.queue import Gradients, TreeQueue
from boostlib.trees.settings import ALL, Rules, Settings

GROWN, GROWING, FULL, DIVERGED = range(4)  # a tree's status, from the least grave
RIGHT, LEFT, UNSEEN = range(3)  # where a split sends missing values

NODE = np.dtype(
    [
        ("parent", "i8"),
        ("left", "i8"),  # the left child, or −1. The right child follows it.
        ("depth", "i8"),
        ("rows", "i8"),  # on all machines together. A final node has its parent's count.
        ("repeated_rows", "i8"),  # the same, with a whole weight as that many rows
        # Its scale. When its rows are quantised, a g − mean·h of 1 becomes the integer 2**g_shift.
        ("g_shift", "i8"),
        ("h_shift", "i8"),
        ("mean", "f8"),
        # The rules, in its scale.
        ("lam", "f8"),
        ("alpha", "f8"),
        ("max_step", "f8"),
        ("min_weight", "f8"),
        # The bounds of its leaves' weights under monotone constraints: as they are, and in its scale.
        ("lowest", "f8"),
        ("highest", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("score", "f8"),  # without a split
        ("noise", "f8"),  # added to scores before they are rounded, so that rounding noise near zero ties too
        # Its best split.
        ("feature", "i8"),  # or −1
        ("bin", "i8"),  # the highest that goes left
        ("threshold", "f8"),
        ("strength", "f8"),  # the root of the gain
        ("missing_left", "?"),
        ("weak", "?"),  # it gains less than min_gain
        ("accepted", "?"),  # it is part of the tree
        # Its state.
        ("bounded", "?"),  # it lies below a split on a monotone feature
        ("final", "?"),  # a limit makes it a leaf, so its rows were not parted from its sibling's
        ("open", "?"),  # it is being searched
        ("requantised", "?"),  # its sums are no longer in its parent's scale
    ],
    align=True,
)

# A candidate. A score of 0 stands for none.
SPLIT = np.dtype([("score", "f8"), ("feature", "i8"), ("bin", "i8"), ("next_bin", "i8"), ("missing", "i8")])


@jitable
def beats(score: float, feature: int, bin_: int, split: Any) -> bool:
    """Whether a candidate beats `split`. The tie rule: the highest score, then the lowest feature and threshold."""
    if score != split.score:
        return score > split.score
    return feature < split.feature or (feature == split.feature and bin_ < split.bin)


@jitable
def bar_for(node: Any, split: Any) -> float:
    """The score below which a candidate can neither beat nor tie with `split`, the node's best so far."""
    return max(split.score, node.score + node.noise) * (1 - 4 * ROUNDING) - node.noise


class Limits(Struct):
    """The `Rules`, for compiled code."""

    lam: float
    alpha: float
    max_step: float
    min_gain: float
    min_child_weight: float
    min_samples_leaf: int
    min_samples_split: int
    needs_gain: bool
    prune_late: bool

    def __init__(self) -> None:
        self.rules: Rules | None = None

    def assign(self, rules: Rules) -> None:
        if rules is not self.rules:
            self.rules = rules
            for name, value in vars(rules).items():
                setattr(self, name, value)


class GrowingTree(Struct):
    """Nodes are numbered as they are made. The newest ones, from `first` to `size`, are the current *batch*.

    Each thread of the team owns some of the rows, and keeps them in two lists: those in the tree's sample, and the
    rest, which only have to find their leaves. Within a list, the rows of a node lie together.
    """

    team: Team
    layout: Layout
    limits: Limits
    queue: TreeQueue
    constraints: Constraints
    max_depth: int
    draws_thresholds: bool

    index: int  # in the queue
    status: int
    is_sampled: bool  # some rows are outside its sample
    sigma: float  # the root of the gradients' dispersion, if a feature has many categories
    first: int
    size: int
    nodes: Array
    totals: Array  # (nodes, lanes)
    stats: Array  # (rows, lanes): each row's quantised derivatives
    order: Array  # all the lists of rows
    bounds: Array  # (2 · threads, nodes, 2): where each node starts and stops in each list
    splits: Array  # (threads, nodes): the best that each thread has found
    lefts: Array  # (threads, nodes, lanes): the sums of their left children
    sets: Array  # (threads, nodes, words): for a split on categories, a bit for each bin that goes left

    def __init__(
        self,
        team: Team,
        layout: Layout,
        matrix: BinnedMatrix,
        settings: Settings,
        limits: Limits,
        queue: TreeQueue,
        capacity: int,
    ) -> None:
        n = matrix.n
        self.team = team
        self.layout = layout
        self.limits = limits
        self.queue = queue
        self.constraints = Constraints(settings, matrix.mapper)
        self.max_depth = settings.max_depth or ALL
        self.draws_thresholds = settings.draws_thresholds
        self.nodes = aligned(capacity, dtype=NODE)
        self.totals = aligned(capacity, layout.lanes)
        self.stats = aligned(n, layout.lanes)
        self.order = aligned(n, dtype=np.uint32)
        self.bounds = aligned(2 * team.size, capacity, 2)
        self.splits = aligned(team.size, capacity, dtype=SPLIT)
        self.lefts = aligned(team.size, capacity, layout.lanes)
        self.sets = aligned(team.size, capacity, words_for(matrix.mapper.most_codes))

    @inline
    def gradients(self) -> Gradients:
        return self.queue.gradients[self.index]

    @inline
    def lam(self) -> float:
        return self.limits.lam + self.gradients().extra_lam

    @inline
    def batch(self) -> range:
        return range(self.first, self.size)

    @inline
    def rows(self, n: int, thread: int) -> Array:
        """Node n's rows in a thread's sample, in rising order. Add the team's size to `thread` for its other rows."""
        return self.order[self.bounds[thread, n, 0] : self.bounds[thread, n, 1]]

    def best_thread(self, n: int) -> int:
        """The thread that has found the node's best split."""
        winner = 0
        for thread in range(1, self.team.size):
            rival = self.splits[thread, n]
            if beats(rival.score, rival.feature, rival.bin, self.splits[winner, n]):
                winner = thread
        return winner

    @inline
    def list_count(self) -> int:
        return self.team.size * (2 if self.is_sampled else 1)
