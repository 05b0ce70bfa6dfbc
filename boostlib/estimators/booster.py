"""What the boosters share: rounds, evaluation sets, early stopping and staged predictions."""

import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from boostlib.arrays import Array, Floats
from boostlib.boosting.calibration import Calibration
from boostlib.boosting.holdout import row_keys
from boostlib.boosting.models import Sum
from boostlib.boosting.pilot import Pilot
from boostlib.boosting.training import Watch, train
from boostlib.estimators import inputs
from boostlib.estimators.base import Classifier, Estimator, Regressor
from boostlib.estimators.inputs import Data
from boostlib.estimators.parameters import METRICS, NONE, integer, parameter
from boostlib.formats.model_file import Document, read_array, require
from boostlib.formulas.elementary import sigmoid, softmax
from boostlib.formulas.links import INVERSE_LINKS
from boostlib.objectives import metrics
from boostlib.objectives.base import unwrapped
from boostlib.objectives.metrics import Metric
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Threads


class Resources(NamedTuple):
    """What a fit works with, besides its rows."""

    threads: Threads
    reducer: Reducer
    random: np.random.RandomState


@dataclass(kw_only=True, eq=False, repr=False)
class Booster(Estimator):
    n_estimators: int = parameter(100, integer(1))
    early_stopping_rounds: int | None = parameter(None, integer(1) | NONE)
    eval_metric: str | list[str] | None = parameter(None, METRICS | NONE)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        eval_set: Any = None,
        sample_weight_eval_set: Any = None,
    ) -> Self:
        """Train, and after each round evaluate the (X, y) pairs of `eval_set` into `evals_result_`."""
        held_out = held_out_sets(eval_set, sample_weight_eval_set=sample_weight_eval_set)
        return self._fit_whole(lambda fresh: fresh._fit((X, y, sample_weight), held_out, Reducer()))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The predictions after each round."""
        return map(self._prediction, self._staged_scores(X))

    @property
    def n_rounds_(self) -> int:
        """The rounds in the model. Early stopping, or AdaBoost's own rules, may leave fewer than `n_estimators`."""
        check_is_fitted(self)
        return len(self.model_.rounds)

    @property
    def best_iteration_(self) -> int:
        """The last round in the model, counted from 0. After early stopping it is the best one."""
        return self.n_rounds_ - 1

    def _fit(self, training: tuple[Any, ...], held_out: list[tuple[Any, ...]], reducer: Reducer) -> None:
        began = time.perf_counter()
        data = self._training_data(*training, reducer=reducer)
        if self.early_stopping_rounds and not held_out:
            raise ValueError(
                "early_stopping_rounds needs rows to judge by: pass eval_set=[(X_val, y_val)] to fit."
            )
        with Threads(self.n_jobs) as threads:
            rounds = self._begin(data, Resources(threads, reducer, self._random()))
            self._chosen_metrics(data)  # a wrong name is an error even without an eval_set
            watched = [self._watch(i, *rows) for i, rows in enumerate(held_out)]
            label = type(self).__name__ if self._shows_progress() else None
            patience = self.early_stopping_rounds
            history = train(self.model_, rounds, self.n_estimators, watched, patience, threads, began, label)
        self.evals_result_, self.round_seconds_ = history.curves, np.array(history.seconds)

    def _random(self) -> np.random.RandomState:
        return check_random_state(self.random_state)

    def _watch(self, i: int, X: Any, *columns: Any) -> Watch:
        try:
            data = inputs.read_rows(self._features(X), *columns)
            return Watch(data.X, self._chosen_metrics(data._replace(y=self._targets(data))))
        except ValueError as error:
            raise ValueError(f"In eval_set[{i}]: {error}") from None

    def _metric_names(self) -> list[str]:
        return [self.eval_metric] if isinstance(self.eval_metric, str) else list(self.eval_metric or [])

    def _chosen_metrics(self, data: Data) -> dict[str, Metric]:
        offered = self._metrics(data)
        names = self._metric_names() or [next(iter(offered))]
        for name in names:
            if name not in offered:
                raise ValueError(
                    f"eval_metric={name!r} does not apply to this model. Choose from {list(offered)}."
                )

        def on_scores(metric: Metric) -> Metric:
            return lambda F: metric(self._margin(F))

        return {name: on_scores(offered[name]) for name in names}

    def _staged_scores(self, X: Any) -> Iterator[Floats]:
        X, model = self._features(X), self.model_

        def stages() -> Iterator[Floats]:
            with Threads(self.n_jobs) as threads:
                yield from model.staged(X, threads)

        return stages()

    def _margin(self, F: Floats) -> Floats:
        """The model's scores as metrics take them: numbers, log-odds, or a score for each class."""
        return unwrapped(F)

    def _document(self) -> Document:
        history = {"evals_result": self.evals_result_, "round_seconds": self.round_seconds_}
        return super()._document() | {"n_rounds": self.n_rounds_, **history}

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        self.round_seconds_ = read_array(document, "round_seconds", float, None)
        tried = len(self.round_seconds_)
        require(0 < self.n_rounds_ == document["n_rounds"] <= tried, "its number of rounds is wrong.")
        self.evals_result_ = {
            rows: {name: read_array(curves, name, float, tried, finite=False).tolist() for name in curves}
            for rows, curves in document["evals_result"].items()
        }

    def _begin(self, data: Data, resources: Resources) -> Iterator[Any]:
        """Set `model_` to the empty model, and return the source of its rounds."""
        raise NotImplementedError

    def _metrics(self, data: Data) -> dict[str, Metric]:
        """The metrics that apply, the default first."""
        raise NotImplementedError

    def _shows_progress(self) -> bool:
        raise NotImplementedError


def held_out_sets(eval_set: Any, **columns: Any) -> list[tuple[Any, ...]]:
    """Each (X, y) pair of `eval_set`, followed by its entry in each of the further lists."""
    pairs = [] if eval_set is None else eval_set
    if not isinstance(pairs, list | tuple) or not all(
        isinstance(p, list | tuple) and len(p) == 2 for p in pairs
    ):
        raise ValueError("eval_set must be a list of (X, y) pairs, such as [(X_val, y_val)].")
    for name, entries in columns.items():
        if entries is not None and not (isinstance(entries, list | tuple) and len(entries) == len(pairs)):
            raise ValueError(
                f"{name} must be a list with one entry for each of the {len(pairs)} pairs of eval_set."
            )
    return [(*pair, *(None if c is None else c[i] for c in columns.values())) for i, pair in enumerate(pairs)]


class BoostedRegressor(Regressor, Booster):
    link_: str

    def _prediction(self, F: Floats) -> Floats:
        return INVERSE_LINKS[self.link_](F[:, 0])

    def _metrics(self, data: Data) -> dict[str, Metric]:
        return metrics.for_numbers(data, self.link_)

    def _document(self) -> Document:
        return super()._document() | {"link": self.link_}

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        self.link_ = document["link"]
        require(self.link_ in INVERSE_LINKS, f"its link {self.link_!r} is unknown.")


class BoostedClassifier(Classifier, Booster):
    """With two classes the margin is the log-odds of the second. With more, softmax gives the probabilities."""

    model_: Sum
    calibration_: Calibration | None = None

    def decision_function(self, X: Any) -> Floats:
        """The raw scores: one for each class, or for two classes one that is positive for the second."""
        return self._decision(self._scores(X))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """The raw scores after each round."""
        return map(self._decision, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """The probabilities after each round."""
        return (self._probabilities(F, m) for m, F in enumerate(self._staged_scores(X)))

    @property
    def temperatures_(self) -> Floats:
        """For each round, the T that divides the scores before they become probabilities."""
        n = self.n_rounds_
        return np.array(self.calibration_.temperatures[:n]) if self.calibration_ else np.ones(n)

    def _calibrated(
        self,
        rounds: Iterator[Any],
        train: Callable[[Floats, np.random.RandomState], Iterator[Any]],
        data: Data,
        resources: Resources,
    ) -> Iterator[Any]:
        """The same rounds, while a pilot learns their temperatures. `train` starts rounds under other weights."""
        twin = copy.deepcopy(resources.random)  # the pilot must not use up the model's random numbers
        keys = partial(self._row_keys, data)
        pilot = Pilot(
            lambda w: train(w, twin), self.model_.start, data.X, data.y, data.w, keys, resources.threads
        )
        self.calibration_ = Calibration(np.bincount(data.y, data.w))
        return pilot.beside(rounds, self.calibration_)

    def _row_keys(self, data: Data) -> Array:
        """Rows with equal keys are held out together."""
        return row_keys(data.X, data.w)

    def _learn_targets(self, data: Data, reducer: Reducer) -> None:
        super()._learn_targets(data, reducer)
        if len(labels := self.classes_.tolist()) < 2:
            raise ValueError(f"The rows with weight hold only one class, {labels[0]!r}. Boosting needs two.")

    def _decision(self, F: Floats) -> Floats:
        return F[:, 1] - F[:, 0] if F.shape[1] == 2 else unwrapped(F)

    def _prediction(self, F: Floats) -> Array:
        return self.classes_[1 * (F[:, 0] > 0)] if F.shape[1] == 1 else super()._prediction(F)

    def _margin(self, F: Floats, stage: int = -1) -> Floats:
        """The calibrated scores after the round `stage`. Like an index, −1 is the model's last round so far."""
        if self.calibration_:
            F = self.calibration_.apply(F, stage % len(self.model_.rounds))
        return super()._margin(F)

    def _probabilities(self, F: Floats, stage: int = -1) -> Floats:
        margin = self._margin(F, stage)
        if margin.ndim == 1:
            return sigmoid(np.column_stack([-margin, margin]))
        return np.ascontiguousarray(softmax(margin))

    def _metrics(self, data: Data) -> dict[str, Metric]:
        return metrics.for_log_odds(data) if len(self.model_.start) == 1 else metrics.for_class_scores(data)

    def _document(self) -> Document:
        return super()._document() | {"calibration": vars(self.calibration_) if self.calibration_ else None}

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        if (saved := document["calibration"]) is None:
            return
        weights = read_array(saved, "class_weights", float, len(self.classes_))
        T, b = (
            read_array(saved, name, float, len(self.round_seconds_)) for name in ("temperatures", "handicaps")
        )
        require(min(weights.min(), T.min()) > 0, "its class weights and temperatures must be above 0.")
        require(b.min() >= 0, "it has a negative handicap.")
        self.calibration_ = Calibration(weights, T.tolist(), b.tolist())

    def _score_counts(self) -> tuple[int, ...]:
        return (1, 2) if len(self.classes_) == 2 else (len(self.classes_),)
