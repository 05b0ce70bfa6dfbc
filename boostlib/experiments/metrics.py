"""The scores in a record. Each takes the targets, with classes by position, and a model's output."""

import contextlib
import math
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, r2_score, recall_score

from boostlib.arrays import Array, Floats
from boostlib.experiments.scores import row_losses
from boostlib.formulas import metrics
from boostlib.objectives.metrics import for_numbers

METRICS = {"classification": ("error", "log_loss"), "regression": ("rmse", "mae")}  # those that have curves
_LIKELIHOODS = ("poisson-nloglik", "gamma-nloglik", "gamma-deviance", "tweedie-nloglik@1.5")
ALL_METRICS = {
    "classification": (*METRICS["classification"], "auc", "aucpr", "brier", "balanced_error", "f1"),
    "regression": (*METRICS["regression"], "r2", "mape", "rmsle", *_LIKELIHOODS),
}
SYNONYMS = {"logloss": "log_loss", "mlogloss": "log_loss", "merror": "error"}  # XGBoost's names


def loss_of(record: Mapping[str, Any], metric: str) -> float:
    """A record's validation score, negated if higher is better. It is infinite if the record has none."""
    sign = -1 if metric in ("auc", "aucpr", "f1", "r2") else 1
    return sign * record["metrics"].get(f"validation_{metric}", sign * math.inf)


def log_loss_name(n_classes: int) -> str:
    """The log loss as an `eval_metric`."""
    return "logloss" if n_classes == 2 else "mlogloss"


def answers(output: Floats) -> Array:
    """The predicted numbers, or the likeliest classes."""
    return output if output.ndim == 1 else output.argmax(axis=1)


def measure(
    y: Array, output: Floats, names: Iterable[str], predicted: Array | None = None
) -> dict[str, float]:
    """Those of the metrics that these rows have. An AUC needs two classes, for one, and mape no target of 0."""
    if not np.isfinite(output).all():
        raise ValueError("The model diverged: some of its predictions are not finite.")
    scores = {}
    for name in names:
        with contextlib.suppress(ValueError):
            scores[name] = float(score(name, y, output, predicted))
    return scores


def score(name: str, y: Array, output: Floats, predicted: Array | None = None) -> float:
    """Raises ValueError if the metric is not defined for these rows. By default the likeliest class is predicted."""
    w, is_binary = np.ones(len(y)), output.shape[1:] == (2,)
    predicted = answers(output) if predicted is None else predicted
    match name:
        case "error":
            return np.mean(predicted != y)
        case "log_loss":
            return row_losses(y, output).mean()
        case "auc":
            return metrics.multiclass_auc(y, output, w)
        case "aucpr":
            return metrics.aucpr(y, output[:, 1], w) if is_binary else metrics.multiclass_aucpr(y, output, w)
        case "brier":
            squares = (output - np.eye(output.shape[1])[y]) ** 2
            return squares.sum(axis=1).mean() / (2 if is_binary else 1)
        case "balanced_error":
            return 1 - recall_score(y, predicted, labels=np.unique(y), average="macro")
        case "f1":
            return f1_score(y, predicted, average="binary" if is_binary else "macro", zero_division=0)
        case "r2" if np.ptp(y):
            return r2_score(y, output)
        case "r2":
            raise ValueError("The metric 'r2' needs targets that differ.")
    return for_numbers(SimpleNamespace(y=y, w=w))[name](output)
