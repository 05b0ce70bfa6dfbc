"""What the boosters share: the course of a fit, its history, and staged predictions."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from boostlib.arrays import Array, Floats
from boostlib.boosting.callbacks import Progress, Schedule
from boostlib.boosting.journal import Journal
from boostlib.boosting.outset import Outset
from boostlib.boosting.state import Trainer, TrainingState, new_seed
from boostlib.boosting.training import History, train
from boostlib.estimators import continuation
from boostlib.estimators.base import WANTS_GROUPS
from boostlib.estimators.inputs import Data
from boostlib.estimators.parameters import integer, parameter
from boostlib.estimators.rows import Given, Rows, held_out_sets
from boostlib.estimators.watched import Watched
from boostlib.formats.model_file import Document, read_array, require
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Threads


class Resources(NamedTuple):
    """What a fit works with, besides its rows."""

    threads: Threads
    reducer: Reducer
    random: np.random.RandomState
    outset: Outset
    schedule: Schedule
    journal: Journal | None


@dataclass(kw_only=True, eq=False, repr=False)
class Booster(Watched):
    n_estimators: int = parameter(100, integer(1))

    __metadata_request__fit = WANTS_GROUPS

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        eval_set: Any = None,
        sample_weight_eval_set: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train on the rows X, with their targets y and their weights `sample_weight`.

        `groups` names each row's group, such as its patient. Where the fit holds rows out, to stop early or to
        calibrate, it holds out whole groups. Without groups it keeps copies of a row together.
        After each round the (X, y) pairs of `eval_set` are evaluated into `evals_result_`, under the weights that
        `sample_weight_eval_set` lists. `X_val` and `y_val` are one more pair, which a Pipeline can transform, and
        by which early stopping then judges.
        """
        held_out = held_out_sets(eval_set, X_val, y_val, sample_weight_eval_set=sample_weight_eval_set)
        training, earlier = Given(X, y, sample_weight, groups=groups), self._warm_model()
        return self._fit_whole(lambda fresh: fresh._fit(training, held_out, Reducer(), earlier))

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

    def _fit(
        self,
        training: Given,
        held_out: list[Given],
        reducer: Reducer,
        earlier: Any = None,
        period: int = 0,
        journal: Journal | None = None,
    ) -> None:
        """Train, perhaps on top of an earlier estimator's rounds, and print the metrics every `period` rounds."""
        history = History(earlier.round_seconds_[: earlier.n_rounds_].tolist() if earlier else [])
        if earlier:
            continuation.inherit(self, earlier, training.X)
        rows, watched = self._set_aside(self._training_rows(training, reducer), held_out)
        with Threads(self.n_jobs) as threads:
            outset = Outset(rows.margin, earlier and earlier.model_)
            resources = Resources(threads, reducer, self._random(), outset, Schedule(), journal)
            rounds = self._begin(rows.data, resources)
            self.constraints_ = self._constraints()
            if earlier:
                continuation.check_meaning(self, earlier)
                continuation.check_constraints(self, earlier)
                self._skip_seeds(resources.random)
            self._chosen_metrics(rows.data)  # a wrong name is an error even without an eval_set
            watches = [self._watch(i, given, outset, threads) for i, given in enumerate(watched)]
            callbacks = self._callbacks(watches, period)

            def checkpoint(path: str | os.PathLike[str]) -> None:
                self._record(history, None)
                self.save_model(path)

            progress = Progress(self.model_, resources.schedule, checkpoint)
            label = type(self).__name__ if self._shows_progress() else None
            best_score = train(progress, rounds, self._rounds_to_add(), watches, callbacks, history, label)
        self._record(history, best_score)

    def _record(self, history: History, best_score: float | None) -> None:
        self.evals_result_ = history.curves
        self.round_seconds_ = np.array(history.seconds)
        self.best_score_ = best_score

    def _training_rows(self, given: Given, reducer: Reducer) -> Rows:
        return Rows.of(self._training_data(given, reducer), given)

    def _random(self) -> np.random.RandomState:
        return check_random_state(self.random_state)

    def _skip_seeds(self, random: np.random.RandomState) -> None:
        """Pass over the seeds that the earlier rounds drew. A generator that the user keeps has moved on by itself."""
        if random is not self._random():
            for _ in range(self._seeds_drawn()):
                new_seed(random)

    def _seeds_drawn(self) -> int:
        return len(self.model_.trees)

    def _staged_scores(self, X: Any) -> Iterator[Floats]:
        X, model = self._features(X), self.model_

        def stages() -> Iterator[Floats]:
            with Threads(self.n_jobs) as threads:
                yield from model.staged(X, threads)

        return stages()

    def _document(self) -> Document:
        history = {"evals_result": self.evals_result_, "round_seconds": self.round_seconds_}
        return super()._document() | {"n_rounds": self.n_rounds_, "best_score": self.best_score_, **history}

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        self.round_seconds_ = read_array(document, "round_seconds", float, None)
        tried = len(self.round_seconds_)
        require(0 < self.n_rounds_ == document["n_rounds"] <= tried, "its number of rounds is wrong.")
        self.evals_result_ = {
            rows: {name: read_array(curves, name, float, None, finite=False).tolist() for name in curves}
            for rows, curves in document["evals_result"].items()
        }
        lengths = {len(curve) for curves in self.evals_result_.values() for curve in curves.values()}
        require(len(lengths) <= 1 and sum(lengths) <= tried, "its metrics do not fit its number of rounds.")
        has_best = document.get("best_score") is not None
        self.best_score_ = (
            float(read_array(document, "best_score", float, finite=False)) if has_best else None
        )

    def _warm_model(self) -> Self | None:
        """The fitted estimator that `fit` goes on from."""
        return None

    def _constraints(self) -> tuple[dict[int, int], tuple[list[int], ...]]:
        """The directions of the monotone columns, and the groups of columns that may interact."""
        return {}, ()

    def _rounds_to_add(self) -> int:
        return self.n_estimators

    def _tree_rounds(
        self, trainer: Trainer, state: TrainingState, data: Data, resources: Resources
    ) -> Iterator[Any]:
        """The trainer's rounds from that state. A classifier may calibrate them."""
        return trainer(state)

    def _begin(self, data: Data, resources: Resources) -> Iterator[Any]:
        """Set `model_` to the model at the outset, and return the source of its rounds."""
        raise NotImplementedError

    def _shows_progress(self) -> bool:
        raise NotImplementedError
