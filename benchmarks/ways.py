"""The ways to call `fit`. Each prepares what it needs untimed, and returns the call, which gives the fitted model."""

import copy
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.peers import library

Fit = Callable[[], Any]
QUERY = 100  # consecutive rows


def plain(model: Any, X: Any, y: Any, *_: Any) -> Fit:
    return partial(model.fit, X, y)


def watched(model: Any, X: Any, y: Any, X_test: Any, y_test: Any) -> Fit:
    """The test rows are scored after every round. Nothing stops early, so the scores choose nothing."""
    arguments = {
        "xgboost": {"eval_set": [(X_test, y_test)], "verbose": False},
        "lightgbm": {"eval_X": X_test, "eval_y": y_test},
        "bonsai": {"eval_set": (X_test, y_test)},
    }
    return partial(model.fit, X, y, **arguments.get(library(model), {"eval_set": [(X_test, y_test)]}))


def weighted(model: Any, X: Any, y: Any, *_: Any) -> Fit:
    return partial(model.fit, X, y, sample_weight=np.random.default_rng(0).uniform(0.5, 1.5, len(y)))


def in_queries(model: Any, X: Any, y: Any, *_: Any) -> Fit:
    return partial(model.fit, X, y, group=np.bincount(np.arange(len(y)) // QUERY))


def continued(model: Any, X: Any, y: Any, *_: Any) -> Fit:
    """As many rounds again, on top of an earlier fit."""
    earlier = copy.deepcopy(model).fit(X, y)
    if library(model) != "bonsai":
        return partial(
            model.fit, X, y, **{"init_model" if library(model) == "lightgbm" else "xgb_model": earlier}
        )
    folder = (
        tempfile.TemporaryDirectory()
    )  # bonsai continues only from a file, which lasts as long as the call
    earlier.save(f"{folder.name}/model.msgpack")
    return lambda: model.fit(X, y, init_model=f"{folder.name}/model.msgpack")


def calibrated(model: Any, X: Any, y: Any, *_: Any) -> Fit:
    """A model of all rows, and a temperature from held-out ones. For that a peer fits each half of the rows."""
    if library(model) == "boostlib":
        return plain(model.set_params(calibrate=True), X, y)
    from sklearn.calibration import CalibratedClassifierCV

    return plain(CalibratedClassifierCV(model, method="temperature", cv=2, ensemble=False), X, y)
