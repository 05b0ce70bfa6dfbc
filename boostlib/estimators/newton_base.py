"""What the second-order estimators share: the parameters of XGBoost's scikit-learn wrapper, and two boosters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from boostlib.arrays import Floats
from boostlib.boosting.callbacks import Schedule
from boostlib.boosting.linear import linear_rounds
from boostlib.boosting.models import LinearStep, Model, Sum
from boostlib.boosting.newton import NewtonBoosting, can_split
from boostlib.boosting.outset import Outset
from boostlib.boosting.state import TrainingState
from boostlib.estimators import inputs
from boostlib.estimators.base import shares
from boostlib.estimators.booster import Resources
from boostlib.estimators.constraints import read_directions, read_groups
from boostlib.estimators.continuation import require_same
from boostlib.estimators.inputs import Data
from boostlib.estimators.newton_calls import NewtonCalls
from boostlib.estimators.newton_trees import FOR_TREES_ONLY, NewtonTrees
from boostlib.estimators.parameters import (
    FUNCTION,
    NONE,
    POSITIVE,
    check_kinds,
    number,
    one_of,
    parameter,
    refuse_changed,
    value_of,
)
from boostlib.formats import model_file
from boostlib.formats.model_file import Document
from boostlib.formulas.elementary import logit
from boostlib.objectives.base import Objective, unwrapped
from boostlib.trees.grower import Grower

OF_PROBABILITY = ("reg:logistic", "binary:logistic")  # their predictions and `base_score` are probabilities
LOGISTIC = (*OF_PROBABILITY, "binary:logitraw")
IMPORTANCES = ("gain", "total_gain", "cover", "total_cover", "weight")


@dataclass(kw_only=True, eq=False, repr=False)
class NewtonBoost(NewtonCalls, NewtonTrees):
    """`learning_rate` and `reg_lambda` default to 0.3 and 1 for trees, and to 0.5 and 0 for the linear booster."""

    booster: str = parameter("gbtree", one_of("gbtree", "gblinear"))
    objective: Any = None
    learning_rate: float | None = parameter(None, POSITIVE | NONE)
    scale_pos_weight: float = parameter(1.0, POSITIVE)
    base_score: float | None = parameter(None, number("that is finite", lambda value: True) | NONE)
    multi_strategy: str = parameter("one_output_per_tree", one_of("one_output_per_tree"))
    importance_type: str = parameter("gain", one_of(*IMPORTANCES))

    def check_params(self) -> None:
        super().check_params()
        if self.booster == "gblinear":
            refuse_changed(self, FOR_TREES_ONLY, "with booster='gblinear'")
        if value_of(self, "subsample") == 1:
            refuse_changed(self, ["sampling_method"], "while subsample is 1")
        if value_of(self, "objective") not in LOGISTIC:
            refuse_changed(self, ["scale_pos_weight"], f"with objective={self.objective!r}")

    @property
    def coef_(self) -> Floats:
        """The linear booster's coefficients: one for each feature, in a row for each class if there are several."""
        return unwrapped(self._linear().coefficients).T

    @property
    def intercept_(self) -> Floats:
        """The linear booster's intercepts, the starting scores included."""
        return self._linear().intercept + self.model_.start

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the `importance_type`, or in a linear model of the coefficients' sizes."""
        check_kinds(self)  # importance_type may have been set after fitting
        trees, kind = self.trees_, value_of(self, "importance_type")
        if not trees:
            return shares(np.abs(self._linear().coefficients).sum(axis=1))
        splits = self._by_feature(trees)
        if kind == "weight":
            return shares(splits)
        cover = np.concatenate([tree.cover for tree in trees])
        total = self._gain_shares(trees) if kind.endswith("gain") else self._by_feature(trees, cover)
        return shares(total if kind.startswith("total") else total / np.maximum(splits, 1))

    def _linear(self) -> LinearStep:
        check_is_fitted(self)
        if not isinstance(merged := self.model_.merged, LinearStep):
            raise AttributeError("Only a model fitted with booster='gblinear' has coefficients.")
        return merged

    def _constraints(self) -> tuple[dict[int, int], tuple[list[int], ...]]:
        classes = len(self.model_.start) if is_classifier(self) else 1
        return (
            read_directions(self.monotone_constraints, self.columns_, classes, "monotone_constraints"),
            read_groups(self.interaction_constraints, self.columns_, "interaction_constraints"),
        )

    def _random(self) -> np.random.RandomState:
        return check_random_state(0 if self.random_state is None else self.random_state)

    def _document(self) -> Document:
        document = super()._document()
        if FUNCTION.accepts(self.objective):
            document["parameters"]["objective"] = {
                "own_loss": getattr(self.objective, "__name__", "a function")
            }
        return document

    def _read_model(self, document: Document) -> Model:
        linear = any("intercept" in step for step in document["rounds"])
        return model_file.read_sum(document, self.columns_, self._score_counts(), linear)

    def _begin(self, data: Data, resources: Resources) -> Iterator[Any]:
        data, outset = self._weighted(data), resources.outset
        self.had_base_margin_ = outset.margin is not None
        objective = self._objective(data, resources)
        self.model_: Sum = outset.model(lambda: self._start(objective, data.given_w))
        if outset.earlier:
            require_same(len(self.model_.start) == self._score_count(objective), "objective")
            require_same(bool(self.model_.trees) == (self.booster == "gbtree"), "booster")
        F = self.model_.initial_or(outset.margin, len(data.y))
        if not isinstance(self.objective, str):
            objective = self._with_curvature(objective, F, data.w)
        F = outset.advanced(F, data.X, resources.threads)
        if self.booster == "gblinear":
            return self._linear_rounds(objective, data, F, resources.schedule)
        monotone, interactions = self._constraints()
        settings = replace(
            self._settings(data, objective, F.shape[1]), monotone=monotone, interactions=interactions
        )
        if outset.earlier:
            require_same(self.model_.trees[0].value.shape[1] == settings.outputs, "multi_strategy")
        grower = Grower.of(
            data.X, data.given_w, settings, resources.threads, resources.reducer, data.sample_weight
        )
        state = TrainingState(objective, grower, data.given_w, F, resources.random)
        if not outset.earlier:  # a model that fits well may rightly have no split left
            self._check_weights(state, outset)

        def trainer(state: TrainingState) -> Iterator[Any]:
            boosting = self._trainer()
            return resources.schedule.follow(
                lambda rate: replace(boosting, learning_rate=rate).rounds(state), boosting.learning_rate
            )

        if resources.journal:
            return resources.journal.follow(trainer, state, data.X)
        return self._tree_rounds(trainer, state, data, resources)

    def _linear_rounds(
        self, objective: Objective, data: Data, F: Floats, schedule: Schedule
    ) -> Iterator[Any]:
        theta = np.zeros((data.X.shape[1], F.shape[1]))
        for step in self.model_.rounds:
            assert isinstance(step, LinearStep)
            theta += step.coefficients
        lam, alpha = self.reg_lambda or 0.0, self.reg_alpha
        return schedule.follow(
            lambda rate: linear_rounds(objective, data.X, data.w, F, theta, rate, lam, alpha),
            self.learning_rate or 0.5,
        )

    def _score_count(self, objective: Objective) -> int:
        return len(self._start(objective, None))

    def _objective(self, data: Data, resources: Resources) -> Objective:
        raise NotImplementedError

    def _with_curvature(self, objective: Objective, F: Floats, w: Floats) -> Objective:
        """The objective of a user's loss, once it is known to allow Newton steps from the scores F."""
        if not objective.has_curvature(F):
            raise ValueError(
                "The objective's Hessian is 0 in every row, so it has no Newton step. "
                "GBDTRegressor and GBDTClassifier need only the gradient."
            )
        return objective

    def _weighted(self, data: Data) -> Data:
        """The rows with the weights that training uses."""
        if self.scale_pos_weight == 1:
            return data
        with np.errstate(over="ignore"):
            w = data.w * np.where(data.y == 1, self.scale_pos_weight, 1.0)
        return data._replace(w=inputs.check_size(w, "sample_weight times scale_pos_weight"), weighted=True)

    def _start(self, objective: Objective, w: Floats | None) -> Floats:
        if self.base_score is None:
            return objective.start(w)
        if self.objective not in OF_PROBABILITY:
            return np.array([self.base_score], float)
        if not 0 < self.base_score < 1:
            raise ValueError(f"base_score={self.base_score} must lie between 0 and 1 for {self.objective!r}.")
        return np.array([logit(self.base_score)])

    def _trainer(self) -> NewtonBoosting:
        by_gradient = self.sampling_method == "gradient_based"
        return NewtonBoosting(self.learning_rate or 0.3, self.subsample, by_gradient)

    def _check_weights(self, state: TrainingState, outset: Outset) -> None:
        """Refuse weights so small that `min_child_weight` forbids every split that the rows would allow."""

        def can_split_under(w: Floats) -> bool:
            F = Sum(self._start(state.objective, w)).initial_or(outset.margin, len(w))
            return can_split(replace(state, w=w, F=F))

        if state.w is None or not state.grower.reducer.add(np.sum(state.w < 1)):
            return
        if not can_split_under(state.w) and can_split_under(np.maximum(state.w, 1)):
            source = "sample_weight" if self.scale_pos_weight == 1 else "sample_weight times scale_pos_weight"
            raise ValueError(
                f"The weights ({source}) are so small that no split has min_child_weight="
                f"{self.min_child_weight:g} on both sides. Scale them up, to a mean of 1 say, or lower it."
            )
