"""Which metrics apply to which model, and what each is computed from."""

import re
from collections.abc import Callable
from functools import partial
from typing import Protocol

from boostlib.arrays import Array, Floats
from boostlib.formulas import metrics
from boostlib.formulas.averages import weighted_mean
from boostlib.formulas.elementary import sigmoid, softmax
from boostlib.formulas.links import INVERSE_LINKS
from boostlib.formulas.losses import Loss
from boostlib.objectives.own_loss import CheckedLoss

Metric = Callable[[Floats], float]


class Rows(Protocol):
    """The rows that a metric is measured on."""

    @property
    def y(self) -> Array: ...

    @property
    def w(self) -> Floats: ...

    @property
    def query(self) -> Array: ...


def _on(measure: Callable[..., float], data: Rows, link: Callable[[Floats], Floats] = lambda F: F) -> Metric:
    w = data.w / data.w.max()  # products of two weights must stay in range
    return lambda F: measure(data.y, link(F), w)


def with_default(name: str, offered: dict[str, Metric]) -> dict[str, Metric]:
    """The same metrics with that one first, which makes it the default."""
    return {name: offered[name], **offered}


def for_numbers(data: Rows, link: str = "identity") -> dict[str, Metric]:
    """Metrics of the numbers that the scores predict through the link."""
    return {name: _on(getattr(metrics, name), data, INVERSE_LINKS[link]) for name in ("rmse", "mae")}


def for_log_odds(data: Rows) -> dict[str, Metric]:
    """Metrics of log-odds, for targets between 0 and 1."""
    of_probabilities = {name: _on(getattr(metrics, name), data, sigmoid) for name in ("error", "rmse", "mae")}
    return {"logloss": _on(metrics.logloss, data), "auc": _on(metrics.auc, data), **of_probabilities}


def for_class_scores(data: Rows) -> dict[str, Metric]:
    """Metrics of one score for each class."""
    return {
        "mlogloss": _on(metrics.mlogloss, data),
        "merror": _on(metrics.merror, data),
        "auc": _on(metrics.multiclass_auc, data, softmax),
    }


def for_rankings(data: Rows, names: list[str]) -> dict[str, Metric]:
    """NDCG over whole queries, and over the top k rows for each "ndcg@k" among the names."""
    tops = {name: int(name[5:]) for name in names if re.fullmatch(r"ndcg@[1-9][0-9]*", name)}
    tops = {"ndcg@32": 32, "ndcg": len(data.y), **tops}
    return {name: _on(partial(metrics.ndcg, query=data.query, top=top), data) for name, top in tops.items()}


def for_loss(data: Rows, loss: Loss) -> dict[str, Metric]:
    """The mean of the loss that is being minimised."""
    return {"loss": _on(lambda y, F, w: weighted_mean(CheckedLoss(loss).loss(y, F), w), data)}
