"""Going on from an earlier model: finding it, and checking that the new rounds can be added to its own."""

import os
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from boostlib.estimators.base import Estimator

INHERITED = ("columns_", "reading_", "classes_", "calibration_", "slopes_")
# What gives the scores their meaning, and the parameter that decides it.
MEANINGS = {"link_": "objective or loss", "half_log_odds_": "loss", "quantiles_": "quantile_alpha"}


def earlier_model(estimator: Estimator, xgb_model: Any) -> Any:
    """The fitted estimator that `xgb_model` is or names, or None."""
    kind = estimator._library_class()
    if isinstance(xgb_model, str | os.PathLike):
        return kind().load_model(xgb_model)
    if xgb_model is None:
        return None
    if not isinstance(xgb_model, kind):
        raise ValueError(
            f"xgb_model must be a fitted {kind.__name__} or the path of its model file, "
            f"not a {type(xgb_model).__name__}."
        )
    check_is_fitted(xgb_model, msg="xgb_model is not fitted, so there is nothing to continue.")
    return xgb_model


def inherit(fresh: Estimator, earlier: Estimator, X: Any) -> None:
    """Make an unfitted estimator read columns and labels as the earlier one does."""
    fresh.__dict__.update({name: vars(earlier)[name] for name in INHERITED if name in vars(earlier)})
    try:
        earlier._features(X)
    except ValueError as error:
        raise ValueError(f"The earlier model cannot be continued on these rows: {error}") from None


def check_meaning(fresh: Estimator, earlier: Estimator) -> None:
    for name, parameter in MEANINGS.items():
        mine, theirs = (getattr(estimator, name, []) for estimator in (fresh, earlier))
        require_same(np.array_equal(mine, theirs), parameter)


def check_constraints(fresh: Any, earlier: Any) -> None:
    """A sum of trees keeps a constraint only if every tree does."""
    monotone, groups = fresh.constraints_
    kept, earlier_groups = getattr(earlier, "constraints_", None) or earlier._constraints()
    earlier_paths = earlier_groups or [range(len(earlier.columns_))]
    fits = not groups or all(len(p) < 2 or any({*p} <= {*group} for group in groups) for p in earlier_paths)
    if not (monotone.items() <= kept.items() and fits):
        raise ValueError(
            "The earlier model cannot be continued under a constraint that its own trees did not have, because "
            "the constraint would not hold. Train from the start."
        )


def require_same(is_same: bool, parameter: str) -> None:
    if not is_same:
        raise ValueError(
            f"The earlier model cannot be continued: it was trained with another {parameter}, "
            "and the new rounds would not add to its own."
        )
