"""scikit-learn's `class_weight`, for the classifiers that follow it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostlib.arrays import Floats
from boostlib.estimators import inputs
from boostlib.estimators.base import Classifier
from boostlib.estimators.inputs import Data
from boostlib.estimators.parameters import NONE, NOT_NEGATIVE, Kind, one_of, parameter
from boostlib.estimators.rows import Given
from boostlib.runtime.reducer import Reducer

BY_LABEL = Kind(
    "a dict from labels to weights of at least 0",
    lambda value: isinstance(value, Mapping) and all(map(NOT_NEGATIVE.accepts, value.values())),
)


@dataclass(kw_only=True, eq=False, repr=False)
class ClassWeighted(Classifier):
    """`class_weight` multiplies each training row's weight. "balanced" gives all classes the same total."""

    class_weight: Any = parameter(None, BY_LABEL | one_of("balanced") | NONE)

    def _training_data(self, given: Given, reducer: Reducer) -> Data:
        data = super()._training_data(given, reducer)
        if self.class_weight is None:
            return data
        w = self._class_weighted(data)
        if not w.any():
            raise ValueError("class_weight is zero for every row, so there is nothing to learn from.")
        data = data._replace(w=inputs.check_size(w, "sample_weight times class_weight"), weighted=True)
        return data if w.all() else data.take(np.flatnonzero(w))  # as under a sample_weight of 0

    def _class_weighted(self, data: Data) -> Floats:
        if isinstance(self.class_weight, str):
            totals = np.bincount(data.y, data.w)
            return data.w / totals[data.y] * (totals.sum() / np.count_nonzero(totals))
        labels = list(self.classes_)
        unknown = [label for label in self.class_weight if label not in labels]
        covers_all = len(self.class_weight) - len(unknown) == len(labels)  # then a fold merely lacks a class
        if unknown and not covers_all:
            raise ValueError(f"class_weight names {unknown}, but the classes are {self.classes_.tolist()}.")
        factors = np.ones(len(labels))
        for label, factor in self.class_weight.items():
            if label not in unknown:
                factors[labels.index(label)] = factor
        with np.errstate(over="ignore"):
            return data.w * factors[data.y]
