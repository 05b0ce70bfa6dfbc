"""A booster that takes pixels and learns from their stroke features. Chapter 15."""

import math
from typing import Any

import numpy as np
from scipy.sparse import issparse

from boostlib.arrays import Array, Matrix
from boostlib.binning.schema import Schema
from boostlib.boosting.fitted import Fitted, Inputs
from boostlib.estimators import validation
from boostlib.estimators.parameters import estimator
from boostlib.estimators.validation import Data, Given
from boostlib.experiments.augmentation.images import stroke_features
from boostlib.experiments.augmentation.jitter import JitterBoostClassifier
from boostlib.parameters import number, parameter
from boostlib.runtime.reducer import Reducer


@estimator
class StrokeBoostClassifier(JitterBoostClassifier):
    """Each row of X is a square image. Trees, importances and `n_features_in_` refer to its stroke features.

    Unlike a pipeline, it keeps staged predictions and `eval_set`, and `round_seconds_` includes the features.

    Parameters:
        tilt: Above 0, each training image gets two copies, turned either way by the angle with this tangent.
    """

    tilt: float = parameter(0.0, number("from 0 to 1", lambda value: 0 <= value <= 1))

    def _prepare(self, given: Given, reducer: Reducer, earlier: Fitted | None = None) -> Data:
        pixels = validation.read_features(given.X, self)
        data = validation.read_rows(Inputs(Schema(pixels.shape[1])), pixels, given)
        images, slopes = _as_images(data.X), (0, -self.tilt, self.tilt) if self.tilt else (0,)
        features = np.concatenate([stroke_features(images, self.n_jobs, slope) for slope in slopes])
        data = data.take(np.tile(np.arange(len(images)), len(slopes)))
        return super()._prepare(
            Given(features, data.y, data.w_or_none, data.margin, groups=data.groups), reducer, earlier
        )

    def _versions(self) -> int:
        return super()._versions() * (3 if self.tilt else 1)

    def _features(self, X: Any) -> Matrix:
        return super()._features(stroke_features(_as_images(validation.read_features(X, self)), self.n_jobs))


def _as_images(pixels: Any) -> Array:
    side = math.isqrt(pixels.shape[1])
    if side**2 != pixels.shape[1]:
        raise ValueError(f"Each row of X must be a square image, but X has {pixels.shape[1]} columns.")
    return (pixels.toarray() if issparse(pixels) else pixels).reshape(-1, side, side)
