"""What training leaves behind: a sum of rounds, or a weighted median of trees."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import islice

import numpy as np
import scipy.sparse

from boostlib.arrays import Floats, Matrix
from boostlib.boosting.running_median import RunningMedian
from boostlib.formulas.adaboost import weighted_median
from boostlib.prediction.forest import Forest
from boostlib.runtime.threads import Threads, spans
from boostlib.trees.tree import Tree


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
        if not steps:
            return Forest(self.trees)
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
