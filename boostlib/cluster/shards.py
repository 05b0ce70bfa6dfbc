"""Training on a *shard*: one machine's share of the rows. It is the ordinary fit, with a reducer handed in."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from sklearn.base import clone

from boostlib.binning.schema import Schema, labels_of
from boostlib.boosting.journal import Journal
from boostlib.boosting.models import Sum
from boostlib.boosting.training import History
from boostlib.cluster.parts import with_types
from boostlib.estimators.newton_classifier import NewtonBoostClassifier
from boostlib.estimators.newton_regressor import NewtonBoostRegressor
from boostlib.estimators.parameters import refuse_changed, with_defaults
from boostlib.estimators.rows import Given, held_out_sets
from boostlib.prediction.forest import Forest
from boostlib.runtime.reducer import Reducer
from boostlib.trees.search.builders import BLOCK_SLOTS


def check_supported(model: Any) -> None:
    """Raise ValueError for a model that cannot be trained on shards."""
    if type(model) not in (NewtonBoostClassifier, NewtonBoostRegressor):
        raise ValueError(
            f"A cluster trains NewtonBoostClassifier and NewtonBoostRegressor, not {type(model).__name__}."
        )
    model = with_defaults(model)
    model.check_params()
    if model.callbacks:
        raise ValueError("A cluster runs no callbacks: each worker would call a copy of its own.")
    refuse_changed(model, ["validation_fraction"], "on a cluster, which stops early by an eval_set")
    refuse_changed(model, ["booster"], "on a cluster, which sums histograms")
    if model.tree_method in ("exact", "approx"):
        raise ValueError(f"A cluster sums histograms, so it cannot use tree_method={model.tree_method!r}.")
    if isinstance(model, NewtonBoostClassifier):
        model._refuse_calibration("on a cluster")
    if not isinstance(model.objective, str):
        raise ValueError("A cluster trains the built-in objectives, and not a loss of your own.")
    if model.max_bin >= BLOCK_SLOTS:
        raise ValueError(f"On a cluster max_bin must be below {BLOCK_SLOTS}, not {model.max_bin}.")


class Shard:
    """One machine's fit. Another thread may look at it while it trains."""

    def __init__(self, model: Any, rounds: Sequence[Forest] = (), threads: int | None = None) -> None:
        """The `rounds` are those that an earlier fit on the same shards has finished."""
        self.model = clone(model).set_params(n_jobs=model.n_jobs or threads)
        self.journal = Journal(list(rounds))

    def fit(
        self, reducer: Reducer, part: dict[str, Any], eval_set: Any = None, **lists: Any
    ) -> dict[str, Any]:
        """Train together with the other shards, and return the fitted attributes."""
        if isinstance(X := part["X"], pd.DataFrame):
            declared = self.model._declared_categories(Schema(X.shape[1], labels_of(X)))
            part = part | {"X": with_types(X, declared, reducer)}

        def train(fresh: Any) -> None:
            self._training = fresh
            fresh._fit(Given(**part), held_out_sets(eval_set, **lists), reducer, journal=self.journal)

        return _fitted(self.model._fit_whole(train))

    def outline(self) -> dict[str, Any]:
        """The attributes so far, without the rounds."""
        attributes = _fitted(self._training)
        return attributes | {"model_": Sum(attributes["model_"].start)}


def _fitted(model: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(model).copy().items() if name.endswith("_")}


def with_rounds(model: Any, outline: dict[str, Any], rounds: list[Forest]) -> Any:
    """The estimator of a fit that ended after these rounds. It has no history."""
    fitted = clone(model)
    vars(fitted).update(outline, model_=Sum(outline["model_"].start, list(rounds)))
    fitted._record(History([0.0] * len(rounds)), None)
    return fitted
