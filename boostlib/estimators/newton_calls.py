"""The calls of XGBoost's scikit-learn wrapper, and those of its parameters that do not shape a round."""

import copy
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from boostlib.arrays import Array, Floats
from boostlib.boosting.callbacks import Curves
from boostlib.boosting.models import Sum
from boostlib.estimators.booster import Booster
from boostlib.estimators.continuation import earlier_model
from boostlib.estimators.parameters import (
    FLAG,
    NONE,
    PROPER_FRACTION,
    Kind,
    integer,
    one_of,
    parameter,
    refuse_changed,
    with_defaults,
)
from boostlib.estimators.rows import Given, held_out_sets, starting_scores
from boostlib.estimators.watched import Stopping
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Threads

NAN = Kind(
    "NaN, having replaced any other mark of a missing value in X",
    lambda value: isinstance(value, float | np.floating) and math.isnan(value),
)
ONE = Kind("1, as a round grows no forest", lambda value: isinstance(value, Real) and value == 1)
SETS = Kind("1, as every split on categories may take a set of them", ONE.accepts)
VERBOSE = integer(0) | FLAG | NONE
VERBOSITY = Kind("0, 1, 2 or 3", lambda value: integer(0).accepts(value) and value <= 3)


def _only_none(reason: str) -> Any:
    return parameter(None, Kind(f"None: {reason}", NONE.accepts))


@dataclass(kw_only=True, eq=False, repr=False)
class NewtonCalls(Booster):
    """As in XGBoost, None stands for any parameter's default."""

    none_is_default: ClassVar[bool] = True

    validation_fraction: float | None = parameter(None, PROPER_FRACTION | NONE)
    verbosity: int = parameter(1, VERBOSITY)
    # Scripts written for XGBoost pass these. Only the values that change nothing are accepted.
    device: str | None = parameter(None, one_of("cpu") | NONE)
    missing: float | None = parameter(None, NAN | NONE)
    num_parallel_tree: int | None = parameter(None, ONE | NONE)
    validate_parameters: bool | None = parameter(None, FLAG | NONE)
    feature_types: None = _only_none("categories are known by a column's type, or from categorical_features")
    feature_weights: None = _only_none("features are drawn with equal chances")
    max_cat_to_onehot: int | None = parameter(None, SETS | NONE)
    max_cat_threshold: None = _only_none("a set of categories may have any size")

    def check_params(self) -> None:
        super().check_params()
        if not (self.early_stopping_rounds or self.callbacks):
            refuse_changed(self, ["validation_fraction"], "without early_stopping_rounds or callbacks")

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        base_margin: Any = None,
        eval_set: Any = None,
        verbose: bool | int | None = False,
        xgb_model: Any = None,
        sample_weight_eval_set: Any = None,
        base_margin_eval_set: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train on the rows X, with their targets y and their weights `sample_weight`.

        `groups` names each row's group, such as its patient. Where the fit holds rows out, to stop early or to
        calibrate, it holds out whole groups. Without groups it keeps copies of a row together.
        `base_margin` replaces the rows' starting scores. `xgb_model` is a fitted estimator, or the path of a model
        file, to which `n_estimators` more rounds are added. It is not changed.

        After each round the (X, y) pairs of `eval_set` are evaluated, and `verbose` prints every so many rounds.
        `X_val` and `y_val` are one more pair, which a Pipeline can transform. `sample_weight_eval_set` and
        `base_margin_eval_set` list the weights and margins of all the pairs.
        """
        lists = {
            "sample_weight_eval_set": sample_weight_eval_set,
            "base_margin_eval_set": base_margin_eval_set,
        }
        training = Given(X, y, sample_weight, base_margin, groups=groups)
        return self._fit_given(training, held_out_sets(eval_set, X_val, y_val, **lists), xgb_model, verbose)

    def predict(
        self, X: Any, output_margin: bool = False, *, base_margin: Any = None, iteration_range: Any = None
    ) -> Array:
        """The predictions, or with `output_margin` the raw scores. `iteration_range=(a, b)` uses rounds a to b − 1."""
        F = self._scores_from(X, base_margin, iteration_range)
        return self._raw(F) if output_margin else self._prediction(F)

    def predict_contributions(self, X: Any, *, base_margin: Any = None) -> Floats:
        """SHAP values that add up to `predict(X, output_margin=True)`, with the base value last."""
        return self._contributions(X, base_margin)

    @property
    def best_iteration(self) -> int:
        """XGBoost's name for `best_iteration_`."""
        return self.best_iteration_

    @property
    def best_score(self) -> float:
        """The metric that early stopping followed, in the best round."""
        check_is_fitted(self)
        if self.best_score_ is None:
            raise AttributeError("Only a model fitted with early stopping has a best_score.")
        return self.best_score_

    def evals_result(self) -> Curves:
        """XGBoost's name for `evals_result_`."""
        check_is_fitted(self)
        return self.evals_result_

    def get_booster(self) -> Self:
        """The model as it is now, to pass as `xgb_model`. There is no separate booster."""
        check_is_fitted(self)
        return copy.copy(self)

    def num_boosted_rounds(self) -> int:
        """XGBoost's name for `n_rounds_`."""
        return self.n_rounds_

    def _fit_given(self, training: Given, held_out: list[Given], xgb_model: Any, verbose: Any) -> Self:
        if not VERBOSE.accepts(verbose):
            raise ValueError(f"verbose={verbose!r} is not valid. Give {VERBOSE.words}.")
        earlier, period = earlier_model(self, xgb_model), int(verbose or 0)
        return self._fit_whole(lambda fresh: fresh._fit(training, held_out, Reducer(), earlier, period))

    def _fit_whole(self, fit: Callable[[Self], object]) -> Self:
        nones = {name: None for name, value in vars(self).items() if value is None and not name.endswith("_")}
        self.__dict__ = vars(Booster._fit_whole(with_defaults(self), fit)) | nones
        return self

    def _scores_from(self, X: Any, base_margin: Any, iteration_range: Any) -> Floats:
        if base_margin is None and iteration_range is None:
            return self._scores(X)
        X, (first, stop) = self._features(X), self._rounds_in(iteration_range)
        model = self.model_
        assert isinstance(model, Sum)
        if stop - first < len(model.rounds):
            model = Sum(model.start, model.rounds[first:stop])
        F = starting_scores(model, base_margin, X.shape[0])
        with Threads(self.n_jobs) as threads:
            model.merged.add_to(F, X, threads)
        return F

    def _predicted_for_score(self, X: Any, base_margin: Any) -> Array:
        if base_margin is None and getattr(self, "had_base_margin_", False):
            warnings.warn(
                "This model was fitted with a base_margin, but is scored without one. In cross-validation, switch "
                "on scikit-learn's metadata routing, and call set_score_request(base_margin=True).",
                stacklevel=3,
            )
        return self.predict(X, base_margin=base_margin)

    def _raw(self, F: Floats) -> Floats:
        return self._margin(F)

    def _rounds_in(self, iteration_range: Any) -> tuple[int, int]:
        """The first round, and the one after the last. An end of 0 means all."""
        n = len(self.model_.rounds)
        match iteration_range:
            case None:
                return 0, n
            case [first, stop] if all(map(integer(0).accepts, (first, stop))) and first < (stop or n) <= n:
                return int(first), int(stop or n)
        raise ValueError(
            f"iteration_range={iteration_range!r} is not valid. Give (a, b) with 0 <= a < b <= {n}, "
            "the number of rounds in the model."
        )

    def _stopping(self) -> Stopping:
        return Stopping(self.early_stopping_rounds, share=self.validation_fraction)

    def _shows_progress(self) -> bool:
        return self.verbosity >= 2
