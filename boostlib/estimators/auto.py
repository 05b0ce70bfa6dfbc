"""Boosting without settings."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from boostlib.arrays import Array, Floats
from boostlib.binning.matrix import bin_matrix
from boostlib.boosting.auto.clock import Clock
from boostlib.boosting.auto.folds import Folds, held_out_rows
from boostlib.boosting.auto.training import Blend, Summary, auto_boost, scaled
from boostlib.boosting.keys import row_keys, units_of_copies
from boostlib.boosting.models import Sum
from boostlib.boosting.state import new_seed
from boostlib.boosting.tally import shared_out
from boostlib.estimators import inputs
from boostlib.estimators.base import Estimator, Regressor
from boostlib.estimators.inputs import Data
from boostlib.estimators.log_odds import LogOddsClassifier
from boostlib.estimators.parameters import NONE, POSITIVE, one_of, parameter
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
PIECES = 16


@dataclass(kw_only=True, eq=False, repr=False)
class AutoBoost(Estimator):
    """`time_limit` is in seconds. Without one, the model depends only on the rows and on `random_state`."""

    time_limit: float | None = parameter(None, POSITIVE | NONE)
    tree_method: str = parameter("hist", one_of("hist", "auto"))

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train by cross-validation. Rows of one group, such as a patient's, are held out together."""
        return self._fit_whole(lambda fresh: fresh._fit(X, y, sample_weight, groups))

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        clock = Clock(self.time_limit or math.inf)
        random = check_random_state(0 if self.random_state is None else self.random_state)
        data = self._training_data(X, y, sample_weight, reducer=Reducer())
        pieces = _unfolded(data) if groups is None else None
        data = pieces or data
        w = np.maximum(data.w / data.w.max(), LIGHTEST)
        w /= w.mean()
        if pieces:
            units = np.arange(len(w))
        elif groups is None:
            units = units_of_copies(row_keys(data.X, data.y, w), data.y)
        else:
            units = _group_numbers(groups, inputs.read_weights(sample_weight, len(y)) > 0)
        held = held_out_rows(
            units, data.y if is_classifier(self) else np.zeros(len(w), int), new_seed(random)
        )
        with Threads(self.n_jobs) as threads:
            matrix = bin_matrix(data.X, data.given_w, self.max_bin, threads, self.columns_.unordered)
            folds = Folds(self._objective(data, threads), w, held)
            if held and len(matrix.lengths):
                blend = auto_boost(matrix, self.columns_, folds, random, clock)
            else:
                blend = Blend(folds.start, [], [], math.nan)
        blend = self._in_units(blend, data)
        trees = blend.trees or [self._empty_tree(len(blend.start))]
        self.model_ = Sum(blend.start, [Forest([tree]) for tree in trees])
        self.members_, self.cv_loss_ = blend.members, blend.loss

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
        return super()._document() | {"members": members, "cv_loss": self.cv_loss_ if members else None}

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        self.members_ = [Summary(**member) for member in document["members"]]
        self.cv_loss_ = float(document["cv_loss"]) if self.members_ else math.nan


def _unfolded(data: Data) -> Data | None:
    """A tally with each row in pieces, which the folds can share. None for other tables."""
    divided = shared_out(data.X, data.y, data.w, [1 / PIECES] * PIECES)
    if divided is None:
        return None
    rows, pieces = divided.nonzero()
    return data._replace(X=data.X[rows], y=data.y[rows], w=divided[rows, pieces], query=data.query[rows])


def _group_numbers(groups: Any, is_kept: Array) -> Array:
    labels = inputs.check_present(inputs.read_column(groups, len(is_kept), "groups")[is_kept], "groups")
    numbers, distinct = pd.factorize(labels)
    if len(distinct) < 2:
        raise ValueError("groups must hold at least two groups, so that one can be held out.")
    return numbers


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

    def _objective(self, data: Data, threads: Threads) -> Objective:
        return Squared(SquaredError(), data.y / _unit(data.y), threads)

    def _in_units(self, blend: Blend, data: Data) -> Blend:
        unit = _unit(data.y)

        def rmse(loss: float) -> float:
            return unit * math.sqrt(2 * loss)

        trees = [scaled(tree, unit, unit) for tree in blend.trees]
        members = [member._replace(loss=rmse(member.loss)) for member in blend.members]
        return Blend(unit * blend.start, trees, members, rmse(blend.loss))


def _unit(y: Floats) -> float:
    """A power of two near the largest target. Dividing by it is exact, and keeps squares in range."""
    return math.ldexp(1, math.frexp(np.abs(y).max())[1])
