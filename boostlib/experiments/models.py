"""The models that an experiment can name, and the checks on their settings."""

import difflib
import importlib
import inspect
from collections.abc import Collection, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.preprocessing import FunctionTransformer

import boostlib
from boostlib.datasets.dataset import Features, as_floats
from boostlib.experiments.presets import jittered_leaves, stroke_leaves, vector_leaves

TITLES = {
    "gbdt": "GBDT",
    "adaboost": "AdaBoost",
    "newton": "second-order",
    "auto": "AutoBoost",
    "vector": "vector leaves",
    "jittered": "jittered copies",
    "strokes": "stroke features",
    "xgboost": "XGBoost",
    "lightgbm": "LightGBM",
    "catboost": "CatBoost",
    "forest": "random forest",
}
PRESETS = {"vector": vector_leaves, "jittered": jittered_leaves, "strokes": stroke_leaves}
PEERS = {"xgboost": "xgboost", "lightgbm": "lightgbm", "catboost": "catboost", "forest": "sklearn"}  # modules
# LightGBM accepts any keyword, misspelt or not, so we list the useful ones that its signature leaves out.
_LIGHTGBM = {
    "max_bin": 255,
    "colsample_bynode": 1.0,
    "extra_trees": False,
    "force_col_wise": False,
    "early_stopping_rounds": None,
    "cat_smooth": 10.0,
    "cat_l2": 10.0,
    "min_data_per_group": 100,
    "verbose": -1,
}


def new_model(name: str, task: str) -> Any:
    """Return the unfitted model with its default settings. Importance means total gain, except in CatBoost."""
    kind = "Classifier" if task == "classification" else "Regressor"
    match name:
        case "gbdt":
            return getattr(boostlib, "GBDT" + kind)()
        case "adaboost":
            return getattr(boostlib, "AdaBoost" + kind)()
        case "newton":
            return getattr(boostlib, "NewtonBoost" + kind)(importance_type="total_gain")
        case "auto":
            return getattr(boostlib, "AutoBoost" + kind)()
        case _ if name in PRESETS and task == "classification":
            return PRESETS[name]().set_params(importance_type="total_gain")
        case _ if name in PRESETS:
            raise ValueError(f"The model {name!r} has a weight per class, so it cannot do regression.")
        case "xgboost":
            return getattr(import_peer(name), "XGB" + kind)(importance_type="total_gain")
        case "lightgbm":
            return getattr(import_peer(name), "LGBM" + kind)(importance_type="gain", **_LIGHTGBM)
        case "catboost":
            return getattr(import_peer(name), "CatBoost" + kind)(verbose=False, allow_writing_files=False)
        case "forest":
            return RandomForestClassifier() if task == "classification" else RandomForestRegressor()
    raise unknown("model", name, TITLES)


def as_input(X: Features, name: str, settings: Mapping[str, Any]) -> Features:
    """A table as the model takes it, column for column. boostlib's models take it as it is.

    The peers refuse dates, and some characters in names. Those that cannot split on categories get their codes.
    """
    if name == "xgboost" and isinstance(X, np.ndarray):  # images, on which few bins are then much quicker
        return csr_matrix(X, dtype=np.float32)
    if name not in PEERS or not isinstance(X, pd.DataFrame):
        return X
    only_numbers = name == "forest" or settings.get("tree_method") == "exact"
    columns = {}
    for place, (_, column) in enumerate(X.items()):
        if column.dtype == "category" and name == "catboost":  # it refuses a missing category
            columns[f"f{place}"] = column.cat.codes.astype("category")
        elif column.dtype == "category" and not only_numbers:
            columns[f"f{place}"] = column.cat.rename_categories(range(len(column.cat.categories)))
        else:
            columns[f"f{place}"] = as_floats(column)
    return pd.DataFrame(columns)


def input_step(X: Features, name: str, settings: Mapping[str, Any]) -> FunctionTransformer:
    """`as_input` as a step of a pipeline. It takes X's columns by name, and numbers categories as they are in X."""
    like = X[:0].copy() if isinstance(X, pd.DataFrame) else None
    return FunctionTransformer(_as_input_like, kw_args={"like": like, "name": name, "settings": settings})


def _as_input_like(X: Any, like: pd.DataFrame | None, name: str, settings: Mapping[str, Any]) -> Features:
    if like is not None:
        X = X[like.columns]
        for label, column in like.select_dtypes("category").items():
            X[label] = X[label].astype("category").cat.set_categories(column.cat.categories)
    return as_input(X, name, settings)


def for_categories(name: str, X: Features) -> dict[str, Any]:
    """The settings with which a model splits on the categories of its `as_input`."""
    names = list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else []
    needed: dict[str, Any] = {"xgboost": {"enable_categorical": True}, "catboost": {"cat_features": names}}
    return needed.get(name, {}) if names else {}


def import_peer(name: str) -> ModuleType:
    try:
        return importlib.import_module(PEERS[name])
    except ImportError as error:
        extra = "catboost" if name == "catboost" else "peers"
        raise ValueError(f"The model {name!r} needs `pip install 'boostlib[{extra}]'` ({error}).") from None


def with_settings(model: Any, settings: Mapping[str, Any]) -> Any:
    """Apply `settings`, refusing an unknown name, which XGBoost and LightGBM would let pass."""
    # CatBoost's `get_params` has only those that were given.
    known = sorted({*model.get_params(), *inspect.signature(type(model)).parameters} - {"kwargs"})
    for name in settings:
        if name not in known:
            raise unknown(f"{type(model).__name__} parameter", name, known)
    if settings.get("booster") == "gblinear" and "importance_type" not in settings:
        model.set_params(importance_type=None)  # it has no gain
    return model.set_params(**settings)


def unknown(what: str, name: object, known: Collection[str]) -> ValueError:
    close = difflib.get_close_matches(str(name), known, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
    return ValueError(f"Unknown {what} {name!r}. {hint}")
