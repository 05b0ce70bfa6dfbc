"""Single decision trees, and the parameters that scikit-learn gives to trees."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from boostlib.arrays import Array, Floats
from boostlib.boosting.calibration import Calibration, Pilot
from boostlib.boosting.cart import classification_tree, regression_tree
from boostlib.boosting.models import Sum
from boostlib.boosting.state import new_seed
from boostlib.estimators.base import METHOD, WANTS_GROUPS, Estimator, Regressor
from boostlib.estimators.calibrated import CALIBRATE, Calibrated
from boostlib.estimators.class_weights import ClassWeighted
from boostlib.estimators.inputs import Data
from boostlib.estimators.parameters import (
    LEAF_SIZE,
    NONE,
    NOT_NEGATIVE,
    integer,
    number,
    one_of,
    parameter,
    rows_of,
    share,
)
from boostlib.estimators.rows import Given
from boostlib.formats.model_file import Document, require
from boostlib.formulas.elementary import softmax
from boostlib.prediction.forest import Forest
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Threads
from boostlib.trees.grower import Grower
from boostlib.trees.settings import ALL, Rules, Settings
from boostlib.trees.tree import Tree

DEPTH = integer(1) | NONE
CRITERION = one_of("gini", "entropy", "log_loss", "error")
LIMITS = (
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_leaf_nodes",
    "min_impurity_decrease",
)
UP_TO_ALL = share("above 0 and at most 1", lambda value: 0 < value <= 1)


@dataclass(kw_only=True, eq=False, repr=False)
class TreeParameters(Estimator):
    """The limits on growth that single trees, AdaBoost and GBDT share."""

    max_depth: int | None = parameter(None, DEPTH)
    min_samples_split: float = parameter(2, integer(2) | UP_TO_ALL)
    min_samples_leaf: float = parameter(1, LEAF_SIZE)
    min_weight_fraction_leaf: float = parameter(0.0, number("from 0 to 0.5", lambda value: 0 <= value <= 0.5))
    max_features: float | str | None = parameter(None, integer(1) | UP_TO_ALL | one_of("sqrt", "log2") | NONE)
    max_leaf_nodes: int | None = parameter(None, integer(2) | NONE)
    min_impurity_decrease: float = parameter(0.0, NOT_NEGATIVE)

    def _grower(self, data: Data, threads: Threads, outputs: int = 1, criterion: str = "gain") -> Grower:
        n, d = data.X.shape
        rules = Rules(
            min_gain=self.min_impurity_decrease,
            min_child_weight=self.min_weight_fraction_leaf,
            min_samples_leaf=rows_of(self.min_samples_leaf, n),
            min_samples_split=rows_of(self.min_samples_split, n),
        )
        settings = Settings(
            method=self._tree_method,
            max_bin=self.max_bin,
            max_depth=self.max_depth,
            max_leaves=self.max_leaf_nodes,
            rules=rules,
            per_weight=True,
            features=(ALL, ALL, self._feature_count(d)),
            tries_other_features=True,
            is_unweighted=criterion == "gain" and outputs == 1 and not data.weighted,
            quantise_each_node=isinstance(self, DecisionTree) and self.tree_method == "exact",
            outputs=outputs,
            criterion="entropy" if criterion == "log_loss" else criterion,
            columns=self.columns_,
            monotone=self._monotone(),
        )
        return Grower.of(data.X, data.given_w, settings, threads, sample_weight=data.sample_weight)

    def _monotone(self) -> dict[int, int]:
        return {}

    def _feature_count(self, d: int) -> int:
        limit = self.max_features
        if isinstance(limit, str):
            return max(1, int(math.sqrt(d) if limit == "sqrt" else math.log2(d)))
        if isinstance(limit, float):
            return max(1, int(limit * d))
        if limit is not None and limit > d:
            raise ValueError(f"max_features={limit} is more than the {d} features of X.")
        return limit or d


class DecisionTree(TreeParameters):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree on the rows X, with their targets y and their weights `sample_weight`."""
        return self._fit_whole(lambda fresh: fresh._fit(Given(X, y, sample_weight)))

    @property
    def tree_(self) -> Tree:
        return self.trees_[0]

    def apply(self, X: Any) -> Array:
        """The leaf that each row reaches."""
        return super().apply(X)[:, 0]

    def _fit(self, given: Given) -> None:
        data = self._training_data(given, Reducer())
        with Threads(self.n_jobs) as threads:
            tree = self._grow(data, threads, new_seed(check_random_state(self.random_state)))
        self.model_ = Sum(np.zeros(tree.value.shape[1]), [Forest([tree])])

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        require(len(self.trees_) == 1, "it must hold exactly one tree.")

    def _grow(self, data: Data, threads: Threads, seed: int) -> Tree:
        raise NotImplementedError


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeRegressor(Regressor, DecisionTree):
    """A CART regression tree: splits of least squared error, and the weighted mean in each leaf."""

    tree_method: str = parameter("exact", METHOD)
    criterion: str = parameter("squared_error", one_of("squared_error"))

    def _grow(self, data: Data, threads: Threads, seed: int) -> Tree:
        return regression_tree(self._grower(data, threads), data.y, data.given_w, seed)[0]


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeClassifier(ClassWeighted, Calibrated, DecisionTree):
    """A CART classification tree: splits of least impurity, and class shares in each leaf.

    The shares are its probabilities. With `calibrate=True` they are its scores, which are then calibrated.
    """

    tree_method: str = parameter("exact", METHOD)
    criterion: str = parameter("gini", CRITERION)
    calibrate: bool | str = parameter("auto", CALIBRATE)

    __metadata_request__fit = WANTS_GROUPS

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the tree on the rows X, with their labels y and their weights `sample_weight`.

        `groups` names each row's group, such as its patient. Calibration then holds out whole groups.
        """
        return self._fit_whole(lambda fresh: fresh._fit(Given(X, y, sample_weight, groups=groups)))

    def _grow(self, data: Data, threads: Threads, seed: int) -> Tree:
        K = len(self.classes_)
        grower = self._grower(data, threads, K, self.criterion)

        def train(w: Floats) -> Iterator[Forest]:
            yield Forest([classification_tree(grower, data.y, w, seed)[0]])

        if self.calibrate is True and K > 1:
            initial = np.broadcast_to(0.0, (len(data.y), K))
            pilot = Pilot(train, initial, data.X, data.y, data.w, self._units(data), threads)
            for checkpoint in pilot.checkpoints():
                self.calibration_ = Calibration([checkpoint.temperature], [checkpoint.offsets], [0.0])
        return next(train(data.w)).trees[0]

    def _probabilities(self, F: Floats) -> Floats:
        return super()._probabilities(softmax(self.calibration_.apply(F, 0)) if self.calibration_ else F)

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        self._restore_calibration(document.get("calibration"), 1)
