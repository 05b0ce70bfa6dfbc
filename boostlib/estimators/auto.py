"""Boosting without settings."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from boostlib.arrays import Floats
from boostlib.binning.matrix import BinnedMatrix, bin_matrix
from boostlib.boosting.auto.clock import Clock
from boostlib.boosting.auto.folds import Folds, held_out_rows, part_count
from boostlib.boosting.auto.training import Blend, Summary, auto_boost, scaled
from boostlib.boosting.models import Sum
from boostlib.boosting.state import new_seed
from boostlib.estimators.base import WANTS_GROUPS, Estimator, Regressor
from boostlib.estimators.inputs import Data
from boostlib.estimators.log_odds import LogOddsClassifier
from boostlib.estimators.parameters import NONE, POSITIVE, one_of, parameter
from boostlib.estimators.rows import Given
from boostlib.formats.model_file import Document
from boostlib.formulas.losses import LogLoss, SquaredError
from boostlib.objectives.base import Objective
from boostlib.objectives.classification import Logistic, Softmax
from boostlib.objectives.regression import Squared
from boostlib.prediction.forest import Forest
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Threads
from boostlib.trees.tree import Tree

LIGHTEST = 2.0**-30  # of the heaviest row. Lighter rows would be lost to rounding in differences of sums.


@dataclass(kw_only=True, eq=False, repr=False)
class AutoBoost(Estimator):
    """`time_limit` is in seconds. Without one, the model depends only on the rows and on `random_state`."""

    time_limit: float | None = parameter(None, POSITIVE | NONE)
    tree_method: str = parameter("hist", one_of("hist", "auto"))

    __metadata_request__fit = WANTS_GROUPS

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train by cross-validation on the rows X, with their targets y and their weights `sample_weight`.

        `groups` names each row's group, such as its patient, and whole groups are held out. Without groups, copies
        of a row are held out together, and `n_copies_` counts them.
        """
        return self._fit_whole(lambda fresh: fresh._fit(Given(X, y, sample_weight, groups=groups)))

    def _fit(self, given: Given) -> tuple[BinnedMatrix, Folds, Blend]:
        """Train, and return the parts, which only the book looks at."""
        clock = Clock(self.time_limit or math.inf)
        random = check_random_state(0 if self.random_state is None else self.random_state)
        data = self._training_data(given, Reducer())
        units, strata = self._units(data), data.y if is_classifier(self) else np.zeros(len(data.y), int)
        self.n_copies_: int | None = units.n_copies
        rows, part, share = units.folds(strata, part_count(len(strata)), new_seed(random))
        if units.counts.max() > 1:  # a row that stands for many lies in several parts
            data = data.take(rows).scaled(share)
        w = np.maximum(data.w / data.w.max(), LIGHTEST)
        w /= w.mean() / max(1, units.counts.sum() / len(w))
        held = held_out_rows(part, strata[rows])
        with Threads(self.n_jobs) as threads:
            matrix = bin_matrix(data.X, data.given_w, self.max_bin, threads, self.columns_.unordered)
            folds = Folds(self._objective(data, threads), w, held, data.sample_weight)
            if held and len(matrix.lengths):
                blend = auto_boost(matrix, self.columns_, folds, random, clock)
            else:
                blend = Blend(folds.start, [], [], math.nan)
        blend = self._in_units(blend, data)
        trees = blend.trees or [self._empty_tree(len(blend.start))]
        self.model_ = Sum(blend.start, [Forest([tree]) for tree in trees])
        self.members_, self.cv_loss_ = blend.members, blend.loss
        return matrix, folds, blend

    def _objective(self, data: Data, threads: Threads) -> Objective:
        raise NotImplementedError

    def _in_units(self, blend: Blend, data: Data) -> Blend:
        """The model in the units of the user's targets."""
        return blend

    def _empty_tree(self, outputs: int) -> Tree:
        return Tree(
            feature=np.array([-1]),
            threshold=np.zeros(1),
            left=np.array([-1]),
            missing_left=np.zeros(1, bool),
            value=np.zeros((1, outputs)),
            cover=np.ones(1),
            strength=np.zeros(1),
            columns=self.columns_,
        )

    def _document(self) -> Document:
        members = [member._asdict() for member in self.members_]
        cv_loss = self.cv_loss_ if members else None
        return super()._document() | {"members": members, "cv_loss": cv_loss, "n_copies": self.n_copies_}

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        self.members_ = [Summary(**member) for member in document["members"]]
        self.cv_loss_ = float(document["cv_loss"]) if self.members_ else math.nan
        self.n_copies_ = document.get("n_copies")


@dataclass(kw_only=True, eq=False, repr=False)
class AutoBoostClassifier(LogOddsClassifier, AutoBoost):
    """Boosting for classes that chooses its own settings, for the least log loss."""

    def _objective(self, data: Data, threads: Threads) -> Objective:
        if (K := len(self.classes_)) == 2:
            return Logistic(LogLoss(), data.y, threads)
        return Softmax.friedmans(data.y, threads, K)


@dataclass(kw_only=True, eq=False, repr=False)
class AutoBoostRegressor(Regressor, AutoBoost):
    """Boosting for numbers that chooses its own settings, for the least squared error."""

    def _training_data(self, given: Given, reducer: Reducer) -> Data:
        data = super()._training_data(given, reducer)
        if len(wild := _wild_values(data.y, data.w)):
            warnings.warn(
                f"A few targets, such as {wild[0]:g}, hold nearly all the squared error of a constant, so they rule "
                "the fit. Correct them if they are slips, or use NewtonBoostRegressor with 'reg:absoluteerror'.",
                stacklevel=2,
            )
        return data

    def _objective(self, data: Data, threads: Threads) -> Objective:
        return Squared(SquaredError(), data.y / _unit(data.y), threads)

    def _in_units(self, blend: Blend, data: Data) -> Blend:
        unit = _unit(data.y)

        def rmse(loss: float) -> float:
            return unit * math.sqrt(2 * loss)

        trees = [scaled(tree, unit, unit) for tree in blend.trees]
        members = [member._replace(loss=rmse(member.loss)) for member in blend.members]
        return blend._replace(start=unit * blend.start, trees=trees, members=members, loss=rmse(blend.loss))


def _unit(y: Floats) -> float:
    """A power of two near the largest target. Dividing by it is exact, and keeps squares in range."""
    return math.ldexp(1, math.frexp(np.abs(y).max())[1])


def _wild_values(y: Floats, w: Floats) -> Floats:
    """The few targets, if there are any, whose squared distance from the median is ten times that of all others."""
    in_units = y / _unit(y)
    squares = w / w.max() * (in_units - np.median(in_units)) ** 2
    order = np.argsort(-squares)
    few, others = np.split(order, [min(5, len(y) // 50)])
    return y[few] if squares[few].sum() > 10 * squares[others].sum() > 0 else y[:0]
