"""Which metrics apply to which model, and what each is computed from."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Protocol

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas import metrics
from boostlib.formulas.averages import weighted_mean
from boostlib.formulas.elementary import sigmoid, softmax
from boostlib.formulas.losses import INVERSE_LINKS, Loss
from boostlib.objectives.custom import CheckedLoss

Metric = Callable[[Floats], float]

LEAST_MEAN = 1e-16  # a model without the log link may predict 0 or less, which has no likelihood


class Rows(Protocol):
    """The rows that a metric is measured on."""

    @property
    def y(self) -> Array: ...

    @property
    def w(self) -> Floats: ...

    @property
    def query(self) -> Array: ...


def _on(measure: Callable[..., float], data: Rows, link: Callable[[Floats], Floats] = lambda F: F) -> Metric:
    # Products of two weights must stay in range. Most metrics are never called, so this waits for the first call.
    w = cache(lambda: data.w / data.w.max())
    return lambda F: measure(data.y, link(F), w())


def with_default(name: str, offered: dict[str, Metric]) -> dict[str, Metric]:
    """The same metrics with that one first, which makes it the default."""
    return {name: offered[name], **offered}


def for_numbers(data: Rows, link: str = "identity", names: Sequence[str] = ()) -> dict[str, Metric]:
    """Metrics of the numbers that the scores predict through the link, with each "tweedie-nloglik@p" named."""
    predict = INVERSE_LINKS[link]

    def log_mean(F: Floats) -> Floats:
        return F if link == "log" else np.log(np.maximum(predict(F), LEAST_MEAN))

    powers = {name: float(name[16:]) for name in names if re.fullmatch(r"tweedie-nloglik@1(\.[0-9]*)?", name)}
    likelihoods: dict[str, Callable[..., float]] = {
        "poisson-nloglik": metrics.poisson_nloglik,
        "gamma-nloglik": metrics.gamma_nloglik,
        "gamma-deviance": metrics.gamma_deviance,
    }
    for name, power in {"tweedie-nloglik@1.5": 1.5, **powers}.items():
        likelihoods[name] = partial(metrics.tweedie_nloglik, power=power)
    errors = {name: _on(getattr(metrics, name), data, predict) for name in ("rmse", "mae", "mape", "rmsle")}
    return errors | {name: _on(measure, data, log_mean) for name, measure in likelihoods.items()}


def for_huber_slope(data: Rows, link: str, slope: float) -> dict[str, Metric]:
    return {"mphe": _on(partial(metrics.mphe, slope=slope), data, INVERSE_LINKS[link])}


def for_quantiles(data: Rows, link: str, levels: Floats) -> dict[str, Metric]:
    return {"quantile": _on(partial(metrics.quantile, levels=levels), data, INVERSE_LINKS[link])}


def for_log_odds(data: Rows) -> dict[str, Metric]:
    """Metrics of log-odds, for targets between 0 and 1."""
    of_probabilities = {name: _on(getattr(metrics, name), data, sigmoid) for name in ("error", "rmse", "mae")}
    return {
        name: _on(getattr(metrics, name), data) for name in ("logloss", "auc", "aucpr")
    } | of_probabilities


def for_class_scores(data: Rows) -> dict[str, Metric]:
    """Metrics of one score for each class."""
    return {
        "mlogloss": _on(metrics.mlogloss, data),
        "merror": _on(metrics.merror, data),
        "auc": _on(metrics.multiclass_auc, data, softmax),
        "aucpr": _on(metrics.multiclass_aucpr, data, softmax),
    }


def for_rankings(data: Rows, names: list[str]) -> dict[str, Metric]:
    """NDCG and MAP over whole queries, and over the top k rows for each "ndcg@k" or "map@k" among the names."""
    measures = {"ndcg": metrics.ndcg, "map": metrics.mean_average_precision}
    offered = {}
    for name in ["ndcg@32", *measures, *names]:
        if match := re.fullmatch(r"(ndcg|map)(?:@([1-9][0-9]*))?", name):
            top = int(match[2] or len(data.y))
            offered[name] = _on(partial(measures[match[1]], query=data.query, top=top), data)
    return offered


def for_loss(data: Rows, loss: Loss) -> dict[str, Metric]:
    """The mean of the loss that is being minimised."""
    return {"loss": _on(lambda y, F, w: weighted_mean(CheckedLoss(loss).loss(y, F), w), data)}
