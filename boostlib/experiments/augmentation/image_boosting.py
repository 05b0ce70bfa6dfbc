"""A booster that takes pixels and learns from their stroke features. Chapter 15."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from boostlib.arrays import Array, Matrix
from boostlib.estimators import inputs
from boostlib.estimators.inputs import Data
from boostlib.estimators.parameters import number, parameter
from boostlib.estimators.rows import Given, Rows
from boostlib.experiments.augmentation.images import stroke_features
from boostlib.experiments.augmentation.jitter import JitterBoostClassifier
from boostlib.runtime.reducer import Reducer


@dataclass(kw_only=True, eq=False, repr=False)
class StrokeBoostClassifier(JitterBoostClassifier):
    """Each row of X is a square image. Trees, importances and `n_features_in_` refer to its stroke features.

    A `tilt` adds two copies of each training image, turned either way by the angle with that tangent.
    Unlike a pipeline, it keeps staged predictions and `eval_set`, and `round_seconds_` includes the features.
    """

    tilt: float = parameter(0.0, number("from 0 to 1", lambda value: 0 <= value <= 1))

    def _training_data(self, given: Given, reducer: Reducer) -> Data:
        data = inputs.read_rows(
            inputs.read_features(given.X, self), given.y, given.sample_weight, None, given.groups
        )
        images, slopes = _as_images(data.X), (0, -self.tilt, self.tilt) if self.tilt else (0,)
        features = np.concatenate([stroke_features(images, self.n_jobs, slope) for slope in slopes])
        data = data.take(np.tile(np.arange(len(images)), len(slopes)))
        return super()._training_data(Given(features, data.y, data.given_w, groups=data.groups), reducer)

    def _given_rows(self, given: Given, reducer: Reducer) -> Rows:
        data, margin = super()._given_rows(given, reducer)
        return Rows(data, None if margin is None else np.tile(margin, (len(data.y) // len(margin), 1)))

    def _versions(self) -> int:
        return super()._versions() * (3 if self.tilt else 1)

    def _features(self, X: Any) -> Matrix:
        return super()._features(stroke_features(_as_images(inputs.read_features(X, self)), self.n_jobs))


def _as_images(pixels: Any) -> Array:
    side = math.isqrt(pixels.shape[1])
    if side**2 != pixels.shape[1]:
        raise ValueError(f"Each row of X must be a square image, but X has {pixels.shape[1]} columns.")
    return (pixels.toarray() if issparse(pixels) else pixels).reshape(-1, side, side)
