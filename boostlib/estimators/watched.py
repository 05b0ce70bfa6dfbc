"""Watching a booster while it trains: which rows are evaluated, by which metrics, and when it stops."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.boosting.callbacks import Callback, Patience, Printer, as_callback, is_callback, stops_early
from boostlib.boosting.models import Sum
from boostlib.boosting.outset import Outset
from boostlib.boosting.training import Watch
from boostlib.estimators import evaluation, inputs
from boostlib.estimators.base import Estimator
from boostlib.estimators.inputs import Data
from boostlib.estimators.parameters import METRICS, NONE, Kind, integer, parameter
from boostlib.estimators.rows import Given, Rows
from boostlib.objectives.base import unwrapped
from boostlib.objectives.metrics import Metric
from boostlib.runtime.threads import Threads

CALLBACKS = Kind(
    "a list of functions, or of objects with the methods of XGBoost's TrainingCallback",
    lambda value: isinstance(value, list | tuple) and all(map(is_callback, value)),
)


class Stopping(NamedTuple):
    """How to stop early."""

    patience: int | None
    tol: float = 0.0
    share: float | None = None  # of the training rows, to set aside and judge by
    despite_eval_set: bool = False  # whether to set them aside even if there are other rows to judge by


@dataclass(kw_only=True, eq=False, repr=False)
class Watched(Estimator):
    early_stopping_rounds: int | None = parameter(None, integer(1) | NONE)
    eval_metric: Any = parameter(None, METRICS | NONE)
    callbacks: Any = parameter(None, CALLBACKS | NONE)

    def _set_aside(self, rows: Rows, held_out: list[Given]) -> tuple[Rows, Sequence[Given | Rows]]:
        """The rows to train on, and the sets to evaluate, of which the last may come from the training rows."""
        stopping = self._stopping()
        if stopping.share and not (held_out and (held_out[-1].decides or not stopping.despite_eval_set)):
            seed = self.random_state if isinstance(self.random_state, int) else 0
            held = self._units(rows.data).for_stopping(self._strata(rows.data), stopping.share, seed)
            if not held.any():  # a tiny table has no row to spare
                return rows, held_out
            watched: list[Given | Rows] = [*held_out, rows.part(held)]
            return rows.part(1 - held), watched
        if stopping.patience and not held_out:
            raise ValueError(
                "early_stopping_rounds needs rows to judge by: pass eval_set=[(X_val, y_val)] to fit, or have some "
                "training rows set aside, by NewtonBoost's validation_fraction or GBDT's n_iter_no_change."
            )
        if self._stops_early() and held_out and rows.margin is not None and held_out[-1].base_margin is None:
            raise ValueError("To stop early under a base_margin, pass base_margin_eval_set as well.")
        return rows, held_out

    def _strata(self, data: Data) -> Array:
        """Each stratum gives its share of the rows that are set aside."""
        return np.zeros(len(data.y))

    def _watch(self, i: int, rows: Given | Rows, outset: Outset, threads: Threads) -> Watch:
        model = self.model_
        try:
            if isinstance(rows, Given):
                data = inputs.read_rows(self._features(rows.X), rows.y, rows.sample_weight, rows.qid)
                rows = Rows.of(data._replace(y=self._targets(data)), rows)
            X, metrics = rows.data.X, self._chosen_metrics(rows.data)
            direction = partial(self._higher_is_better, [*metrics][-1], rows.data)
            if not isinstance(model, Sum):
                return Watch(model.staged(X, threads), metrics, direction)
            F = outset.advanced(model.initial_or(rows.margin, X.shape[0]), X, threads)
            earlier = F.copy(order="F") if model.rounds else None
            return Watch(model.staged_from(F, len(model.rounds), X, threads), metrics, direction, earlier)
        except ValueError as error:
            raise ValueError(f"In eval_set[{i}]: {error}") from None

    def _callbacks(self, watches: list[Watch], period: int) -> list[Callback]:
        """The user's callbacks, then printing, then early stopping by the last metric."""
        callbacks, stopping = [as_callback(given) for given in self.callbacks or []], self._stopping()
        if watches and period:
            callbacks.append(Printer(period))
        if watches and stopping.patience:
            _, metrics, higher_is_better, F = watches[-1]
            earlier_score = None if F is None else float([*metrics.values()][-1](F))
            callbacks.append(Patience(stopping.patience, higher_is_better(), stopping.tol, earlier_score))
        return callbacks

    def _higher_is_better(self, name: str, data: Data) -> bool:
        if function := evaluation.functions(self.eval_metric).get(name):
            return evaluation.rewards_the_truth(
                self._own_metric(function, data), self._perfect_input(data.y), data.y
            )
        return name.startswith(("auc", "ndcg", "map@")) or name == "map"

    def _metric_names(self) -> list[str]:
        return [entry for entry in evaluation.listed(self.eval_metric) if isinstance(entry, str)]

    def _chosen_metrics(self, data: Data) -> dict[str, Metric]:
        """The named metrics, or else the default, and as in XGBoost the user's functions after them."""
        offered, functions = self._metrics(data), evaluation.functions(self.eval_metric)
        names = self._metric_names() or [next(iter(offered))]
        for name in names:
            if name not in offered:
                raise ValueError(
                    f"eval_metric={name!r} does not apply to this model. Choose from {list(offered)}."
                )

        def on_scores(name: str) -> Metric:
            if name not in functions:
                return lambda F: offered[name](self._measured(name, F))
            own = self._own_metric(functions[name], data)
            return lambda F: own(self._metric_input(F))

        return {name: on_scores(name) for name in [*(n for n in names if n not in functions), *functions]}

    def _own_metric(self, function: evaluation.Function, data: Data) -> Metric:
        """The user's function, as a function of the rows' `_metric_input`."""
        weights = {"sample_weight": data.w} if data.weighted else {}
        return lambda predicted: function(data.y.copy(), predicted, **weights)

    def _metric_input(self, F: Floats) -> Array:
        """What a metric of the user's own gets as `y_pred`."""
        return self._prediction(F)

    def _perfect_input(self, y: Array) -> Array:
        """The same, from a model that knows the targets."""
        scores = len(self.model_.start) if isinstance(self.model_, Sum) else 1
        return unwrapped(np.tile(y[:, None], scores))

    def _measured(self, metric: str, F: Floats) -> Floats:
        """What that built-in metric is computed from."""
        return self._margin(F)

    def _margin(self, F: Floats) -> Floats:
        """The model's scores as metrics take them: numbers, log-odds, or a score for each class."""
        return unwrapped(F)

    def _stopping(self) -> Stopping:
        return Stopping(self.early_stopping_rounds)

    def _stops_early(self) -> bool:
        return self._stopping().patience is not None or any(map(stops_early, self.callbacks or []))

    def _metrics(self, data: Data) -> dict[str, Metric]:
        """The metrics that apply, the default first."""
        raise NotImplementedError

    def _prediction(self, F: Floats) -> Array:
        raise NotImplementedError
