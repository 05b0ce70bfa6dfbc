"""The parameters that XGBoost gives to trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boostlib.arrays import Matrix
from boostlib.estimators.base import Estimator
from boostlib.estimators.constraints import DIRECTIONS, GROUPS
from boostlib.estimators.inputs import Data
from boostlib.estimators.parameters import (
    FLAG,
    FRACTION,
    LEAF_SIZE,
    NONE,
    NOT_NEGATIVE,
    integer,
    one_of,
    parameter,
    rows_of,
)
from boostlib.objectives.base import Objective
from boostlib.runtime.reducer import Reducer
from boostlib.trees.settings import Rules, Settings

FOR_TREES_ONLY = (
    "tree_method",
    "max_bin",
    "max_depth",
    "max_leaves",
    "grow_policy",
    "monotone_constraints",
    "interaction_constraints",
    "min_child_weight",
    "min_samples_leaf",
    "gamma",
    "max_delta_step",
    "subsample",
    "sampling_method",
    "colsample_bytree",
    "colsample_bylevel",
    "colsample_bynode",
    "importance_type",
)


@dataclass(kw_only=True, eq=False, repr=False)
class NewtonTrees(Estimator):
    """The limits on growth, the penalties and the sampling of second-order trees."""

    booster: str = "gbtree"
    max_depth: int | None = parameter(6, integer(0) | NONE)
    max_leaves: int | None = parameter(0, integer(0) | NONE)
    grow_policy: str | None = parameter("depthwise", one_of("depthwise", "lossguide") | NONE)
    min_child_weight: float = parameter(1.0, NOT_NEGATIVE)
    min_samples_leaf: float = parameter(1, LEAF_SIZE)
    gamma: float = parameter(0.0, NOT_NEGATIVE)
    reg_alpha: float = parameter(0.0, NOT_NEGATIVE)
    reg_lambda: float | None = parameter(None, NOT_NEGATIVE | NONE)
    max_delta_step: float = parameter(0.0, NOT_NEGATIVE)
    subsample: float = parameter(1.0, FRACTION)
    sampling_method: str = parameter("uniform", one_of("uniform", "gradient_based"))
    colsample_bytree: float = parameter(1.0, FRACTION)
    colsample_bylevel: float = parameter(1.0, FRACTION)
    colsample_bynode: float | str = parameter(1.0, FRACTION | one_of("sqrt"))
    monotone_constraints: Any = parameter(None, DIRECTIONS | NONE)
    interaction_constraints: Any = parameter(None, GROUPS | NONE)
    enable_categorical: bool = parameter(True, FLAG)

    def _learn_columns(self, X: Any, sample_weight: Any, reducer: Reducer) -> Matrix:
        matrix = super()._learn_columns(X, sample_weight, reducer)
        if self.columns_.categorical and (self.booster == "gblinear" or not self.enable_categorical):
            cause = (
                "booster='gblinear' needs numbers"
                if self.enable_categorical
                else "enable_categorical is False"
            )
            raise ValueError(f"{self.columns_[self.columns_.categorical[0]]} holds categories, but {cause}.")
        return matrix

    def _settings(self, data: Data, objective: Objective, scores: int) -> Settings:
        n, d = int(objective.reducer.add(np.int64(len(data.y)))), data.X.shape[1]
        per_tree = max(1, int(self.colsample_bytree * d))
        per_level = max(1, int(self.colsample_bylevel * per_tree))
        share = self.colsample_bynode
        per_node = np.sqrt(per_level) if isinstance(share, str) else share * per_level
        rules = Rules(
            lam=objective.default_lambda() if self.reg_lambda is None else self.reg_lambda,
            alpha=self.reg_alpha,
            max_step=self.max_delta_step,
            min_gain=self.gamma,
            min_child_weight=self.min_child_weight,
            min_samples_leaf=rows_of(self.min_samples_leaf, n),
            needs_gain=True,
            prune_late=self.tree_method == "exact",
        )
        return Settings(
            columns=self.columns_,
            method=self._tree_method,
            max_bin=self.max_bin,
            max_depth=NewtonTrees.max_depth if self.max_depth is None else self.max_depth or None,
            max_leaves=self.max_leaves or None,
            best_first=self.grow_policy == "lossguide",
            rules=rules,
            features=(per_tree, per_level, max(1, int(per_node))),
            is_unweighted=objective.has_unit_hessian
            and not data.weighted
            and self.sampling_method == "uniform",
        )
