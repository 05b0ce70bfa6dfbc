"""The settings with which each model enters the comparison on a table."""

from typing import Any

from boostlib.datasets import Dataset

PATIENCE = 30
SMALL, LARGE = 1000, 50_000  # rows
MANY_CLASSES = 10  # a round grows a tree for each, so more get larger steps and fewer rounds
QUICK_ROWS = 2000
# A limit makes AutoBoost's model depend on the machine, so a table of few cells, which is quick anyway, gets none.
QUICK_SECONDS, QUICK_CELLS = 3, 50_000


def for_tables(dataset: Dataset, quick: bool) -> dict[str, dict[str, Any]]:
    """General settings, with more rounds than most tables need, so that early stopping decides."""
    n_classes = len(dataset.classes or ())
    has_many_classes = n_classes > MANY_CLASSES
    shared = {
        "n_estimators": 150 if has_many_classes else 300 if len(dataset.y) < SMALL else 1000,
        "early_stopping_rounds": PATIENCE,
        "eval_metric": "log_loss" if n_classes else "rmse",
        "learning_rate": 0.3 if quick else 0.15 if has_many_classes else 0.1,
        "max_depth": 6 if len(dataset.y) >= LARGE else 5,
    }
    leaves = {"min_samples_leaf": min(5, 1 + len(dataset.y) // 20)}
    sampled = {"subsample": 0.8}
    if n_classes:
        adaboost = {"algorithm": "MH", "n_estimators": 300, **leaves}
    else:  # the trees are not added up, so each must be able to fit the target alone
        adaboost = {"n_estimators": 200, "max_depth": 10, "loss": "exponential", "learning_rate": 0.3}
    return {
        "gbdt": shared | sampled | leaves | {"max_features": 0.5},
        "adaboost": shared | adaboost,
        "newton": shared | sampled | {"colsample_bynode": 0.5},
        "auto": {"time_limit": QUICK_SECONDS} if quick and dataset.X.size > QUICK_CELLS else {},
    }
