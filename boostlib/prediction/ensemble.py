"""Models made of rounds: a sum of trees or of linear steps, or a weighted median of trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse

from boostlib.arrays import Array, Floats, Matrix
from boostlib.formulas.adaboost import weighted_median
from boostlib.prediction.predictor import Predictor, SetPredictor
from boostlib.prediction.running_median import RunningMedian
from boostlib.runtime.threads import Threads, spans
from boostlib.trees.packed import PackedTrees
from boostlib.trees.tree import Tree
from boostlib.trees.walk import find_leaves


@dataclass(frozen=True, eq=False)
class Forest:
    """With K scores and one output a tree, tree t adds to score t mod K."""

    trees: Sequence[Tree]

    def __getstate__(self) -> dict[str, Any]:
        return {"trees": self.trees}  # a predictor holds addresses

    @property
    def packed(self) -> PackedTrees:
        return PackedTrees.of(self.trees)

    @cached_property
    def _predictor(self) -> Predictor | None:
        """None for a few large trees: copying all the features that they use would cost more than walking them."""
        trees = self.packed
        features, steps = np.unique(trees.nodes["feature"]), np.frexp((trees.sizes + 1) // 2)[1].sum()
        kind = SetPredictor if len(trees.sets) else Predictor
        return kind(trees) if len(features) <= 2 * steps else None

    def apply(self, X: Matrix, threads: Threads) -> Array:
        """The (trees, n) array of the leaves that the rows reach."""
        work = 10 * X.shape[0] * len(self.trees)
        return np.array(threads.map(lambda tree: find_leaves(tree, X, threads), self.trees, work))

    def add_to(self, F: Floats, X: Matrix, threads: Threads) -> None:
        """Add the trees' outputs to the (n, K) scores F, in the order in which training added them."""
        if len(self.trees) > 1 and self._predictor:
            self._predictor.add_to(F, X, threads)
            return
        for t, tree in enumerate(self.trees):
            outputs = tree.value.shape[1]
            F[:, t * outputs % F.shape[1] :][:, :outputs] += tree.value[find_leaves(tree, X, threads)]


@dataclass(frozen=True, eq=False)
class LinearStep:
    """One round of the linear booster. A missing value contributes nothing."""

    intercept: Floats  # (K,)
    coefficients: Floats  # (d, K)

    def __post_init__(self) -> None:
        if not (np.isfinite(self.intercept).all() and np.isfinite(self.coefficients).all()):
            raise ValueError("Training diverged: a coefficient is not finite. Try a lower learning_rate.")
        for array in (self.intercept, self.coefficients):
            array.setflags(write=False)  # a model predicts with the sum of its steps, but saves each

    def __reduce__(self) -> tuple[type, tuple[Floats, Floats]]:
        return LinearStep, (self.intercept, self.coefficients)  # so that a copy is read-only too

    def __add__(self, other: "LinearStep") -> "LinearStep":
        return LinearStep(self.intercept + other.intercept, self.coefficients + other.coefficients)

    def add_to(self, F: Floats, X: Matrix, threads: Threads) -> None:
        F += self.intercept + sparse_columns(X) @ self.coefficients


def sparse_columns(X: Matrix) -> scipy.sparse.csc_array:
    """X by columns, with missing values as zeros. Unlike BLAS, a sparse product adds in a fixed order."""
    columns = scipy.sparse.csc_array(X, dtype=np.float64, copy=True)
    columns.data[np.isnan(columns.data)] = 0
    columns.eliminate_zeros()  # stored zeros would regroup NumPy's sums
    return columns


@dataclass(frozen=True, eq=False)
class Vote:
    """One round of AdaBoost.R2."""

    tree: Tree
    vote: float


@dataclass(eq=False)
class Sum:
    """F = start + f₁ + … + f_M, with one column for each of K scores."""

    start: Floats
    rounds: list[Forest | LinearStep] = field(default_factory=list)

    @property
    def trees(self) -> list[Tree]:
        return [tree for step in self.rounds if isinstance(step, Forest) for tree in step.trees]

    @cached_property
    def merged(self) -> Forest | LinearStep:
        """All the rounds of a finished model as one."""
        steps = [step for step in self.rounds if isinstance(step, LinearStep)]
        if not self.rounds:
            return Forest([])
        if not steps:
            return Forest(PackedTrees.join(step.trees for step in self.rounds if isinstance(step, Forest)))
        return reduce(LinearStep.__add__, steps)

    def initial(self, n: int) -> Floats:
        """The (n, K) starting scores. Each column is contiguous, because a tree works on one."""
        return np.full((n, len(self.start)), self.start, order="F")

    def initial_or(self, margin: Floats | None, n: int) -> Floats:
        """The same, or a copy of the rows' base margins if they have any."""
        if margin is None:
            return self.initial(n)
        if margin.shape[1] != (K := len(self.start)):
            raise ValueError(
                f"base_margin has {margin.shape[1]} numbers a row, but the model has {K} scores."
            )
        return margin.copy(order="F")

    def scores(self, X: Matrix, threads: Threads) -> Floats:
        F = self.initial(X.shape[0])
        self.merged.add_to(F, X, threads)
        return F

    def replay(self, F: Floats, X: Matrix, threads: Threads) -> None:
        """Add a finished model's rounds to the scores F, rounding just as training did."""
        for step in self.rounds if isinstance(self.merged, LinearStep) else [self.merged]:
            step.add_to(F, X, threads)

    def staged(self, X: Matrix, threads: Threads) -> Iterator[Floats]:
        """The scores after each round, including rounds that are appended meanwhile."""
        return self.staged_from(self.initial(X.shape[0]), 0, X, threads)

    def staged_from(self, F: Floats, done: int, X: Matrix, threads: Threads) -> Iterator[Floats]:
        """The same, going on from the scores F after `done` rounds, which it overwrites."""
        for step in islice(self.rounds, done, None):
            step.add_to(F, X, threads)
            yield F.copy(order="F")


@dataclass(eq=False)
class Median:
    """The median of the trees' predictions, weighted by their votes."""

    rounds: list[Vote] = field(default_factory=list)

    @property
    def trees(self) -> list[Tree]:
        return [step.tree for step in self.rounds]

    def scores(self, X: Matrix, threads: Threads) -> Floats:
        forest, votes = Forest(self.trees), np.array([step.vote for step in self.rounds])

        def median(rows: slice) -> Floats:
            leaves = forest.apply(X[rows], threads)
            predictions = [tree.value[leaf] for tree, leaf in zip(forest.trees, leaves, strict=True)]
            return weighted_median(np.hstack(predictions), votes)

        # Sorting all rows' predictions at once would take much memory, and delay Ctrl-C.
        return np.concatenate(threads.map(median, spans(X.shape[0], 2**20 // len(votes))))[:, None]

    def staged(self, X: Matrix, threads: Threads) -> Iterator[Floats]:
        """The medians after each round, including rounds that are appended meanwhile."""
        median = RunningMedian(X.shape[0])
        for step in self.rounds:
            leaves = Forest([step.tree]).apply(X, threads)[0]
            yield median.add(step.tree.value[leaves, 0], step.vote)[:, None]


Model = Sum | Median


def shares(amounts: Floats) -> Floats:
    """The amounts scaled to add up to 1, or zeros."""
    return amounts / (amounts.sum() or 1.0)


def by_feature(trees: list[Tree], d: int, amounts: Floats | None = None) -> Floats:
    """For each of d features, the sum of the nodes' amounts over its splits, or else the number of its splits."""
    feature = np.concatenate([tree.feature for tree in trees])
    return np.bincount(feature + 1, amounts, d + 1)[1:]


def gain_shares(trees: list[Tree], d: int) -> Floats:
    """Each feature's share of the gain of all splits."""
    strength = np.concatenate([tree.strength for tree in trees])
    return shares(by_feature(trees, d, (strength / (strength.max() or 1.0)) ** 2))
