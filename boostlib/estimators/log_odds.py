"""How scores that are log-odds become labels and probabilities."""

from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.estimators.base import Classifier
from boostlib.formulas.elementary import sigmoid, softmax
from boostlib.objectives.base import unwrapped
from boostlib.runtime.reducer import Reducer


class LogOddsClassifier(Classifier):
    """With two classes the margin is the log-odds of the second. With more, softmax gives the probabilities."""

    def decision_function(self, X: Any) -> Floats:
        """The raw scores: one for each class, or for two classes one that is positive for the second."""
        return self._decision(self._scores(X))

    def _learn_targets(self, y: Array, reducer: Reducer) -> None:
        if hasattr(self, "classes_"):  # those of the earlier model, of which new rows may lack some
            return
        super()._learn_targets(y, reducer)
        if len(labels := self.classes_.tolist()) < 2:
            raise ValueError(f"y holds only one class, {labels[0]!r}. Boosting needs two.")

    def _decision(self, F: Floats) -> Floats:
        return F[:, 1] - F[:, 0] if F.shape[1] == 2 else unwrapped(F)

    def _prediction(self, F: Floats) -> Array:
        return self.classes_[1 * (F[:, 0] > 0)] if F.shape[1] == 1 else super()._prediction(F)

    def _probabilities(self, F: Floats) -> Floats:
        return probabilities_of(unwrapped(F))

    def _score_counts(self) -> tuple[int, ...]:
        return (1, 2) if len(self.classes_) == 2 else (len(self.classes_),)


def probabilities_of(margin: Floats) -> Floats:
    if margin.ndim == 1:
        return sigmoid(np.column_stack([-margin, margin]))
    return np.ascontiguousarray(softmax(margin))
