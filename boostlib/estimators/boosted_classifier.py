"""A boosted classifier's stages, metrics and temperatures."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.boosting.calibration import Calibration, Pilot
from boostlib.boosting.models import Sum
from boostlib.boosting.state import Trainer, TrainingState
from boostlib.estimators.booster import Booster, Resources
from boostlib.estimators.calibrated import Calibrated
from boostlib.estimators.inputs import Data
from boostlib.estimators.log_odds import LogOddsClassifier, probabilities_of
from boostlib.formats.model_file import Document
from boostlib.objectives import metrics
from boostlib.objectives.metrics import Metric
from boostlib.trees.grower import Grower


class BoostedClassifier(Calibrated, LogOddsClassifier, Booster):
    model_: Sum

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

    @property
    def offsets_(self) -> Floats:
        """For each round and class, what is added to the divided scores. It holds a rare class back."""
        n = self.n_rounds_
        return (
            np.array(self.calibration_.offsets[:n])
            if self.calibration_
            else np.zeros((n, len(self.classes_)))
        )

    def _calibrates(self) -> bool:
        """Whether to calibrate, which follows from the parameters alone."""
        raise NotImplementedError

    def _log_odds_per_score(self) -> float:
        return 1.0

    def _tree_rounds(
        self, trainer: Trainer, state: TrainingState, data: Data, resources: Resources
    ) -> Iterator[Any]:
        if not self._calibrates():
            self.calibration_ = None
            return trainer(state)
        initial = self.model_.initial_or(resources.outset.margin, len(data.y))
        random = copy.deepcopy(state.random)  # the pilot must not use up the model's random numbers

        def train(w: Floats) -> Iterator[Any]:
            grower = state.grower
            if grower.settings.is_unweighted:  # it would not read the weights
                uneven = replace(grower.settings, is_unweighted=False)
                grower = Grower(grower.matrix, uneven, grower.threads, grower.reducer)
            return trainer(replace(state, grower=grower, w=w, F=initial.copy(order="F"), random=random))

        units, scale = self._units(data), self._log_odds_per_score()
        pilot = Pilot(train, initial, data.X, data.y, data.w, units, resources.threads, scale)
        return self._calibrated(trainer(state), pilot)

    def _calibrated(self, rounds: Iterator[Any], pilot: Pilot) -> Iterator[Any]:
        """The same rounds, each of which gets its calibration. The pilot retraces an earlier model's rounds too."""
        earlier: list[Any] = list(self.model_.rounds)
        done = len(earlier)
        raw = Calibration([1.0] * done, [np.zeros(pilot.classes)] * done, [0.0] * done)
        calibration = self.calibration_ = (self.calibration_ or raw).first(done)

        def noted() -> Iterator[Any]:
            for step, T, offsets in islice(pilot.beside(chain(earlier, rounds)), done, None):
                calibration.append(T, offsets)
                yield step

        return noted()

    def _strata(self, data: Data) -> Array:
        return data.y

    def _metric_input(self, F: Floats) -> Array:
        return self._for_metric(self._probabilities(F))

    def _perfect_input(self, y: Array) -> Array:
        return self._for_metric(1.0 * (y[:, None] == np.arange(len(self.classes_))))

    def _for_metric(self, probabilities: Floats) -> Floats:
        """With one score, a metric gets only the second class's probability."""
        return probabilities[:, 1] if len(self.model_.start) == 1 else probabilities

    def _margin(self, F: Floats, stage: int | None = -1) -> Floats:
        """The scores as log-odds, calibrated as after the round `stage`. −1 is the last so far, and None none."""
        F = self._log_odds_per_score() * F
        if self.calibration_ and stage is not None:
            F = self.calibration_.apply(F, stage % len(self.model_.rounds))
        return super()._margin(F)

    def _measured(self, metric: str, F: Floats) -> Floats:
        return self._margin(F, None if metric in ("error", "merror") else -1)  # those judge the labels

    def _probabilities(self, F: Floats, stage: int = -1) -> Floats:
        return probabilities_of(self._margin(F, stage))

    def _metrics(self, data: Data) -> dict[str, Metric]:
        return metrics.for_log_odds(data) if len(self.model_.start) == 1 else metrics.for_class_scores(data)

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        self._restore_calibration(document["calibration"], len(self.round_seconds_))
