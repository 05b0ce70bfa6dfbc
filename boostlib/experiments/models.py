"""The models that an experiment can name, the checks on their settings, and a table in the form that each takes."""

import difflib
import importlib
import inspect
from collections.abc import Collection, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.preprocessing import FunctionTransformer

import boostlib
from boostlib.datasets.dataset import Features, as_floats
from boostlib.experiments.adapters import (
    Adapter,
    AutoBoostAdapter,
    BoosterAdapter,
    CatBoost,
    LightGBM,
    ScikitLearn,
    XGBoost,
)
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
PEERS = {"xgboost": XGBoost(), "lightgbm": LightGBM(), "catboost": CatBoost(), "forest": ScikitLearn()}
_PREFIXES = {"gbdt": "GBDT", "adaboost": "AdaBoost", "newton": "NewtonBoost", "auto": "AutoBoost"}


def adapter_of(name: str) -> Adapter:
    return PEERS.get(name) or (AutoBoostAdapter() if name == "auto" else BoosterAdapter())


def new_model(name: str, task: str) -> Any:
    """Return the unfitted model with its default settings. Importance means total gain, except in CatBoost."""
    kind = "Classifier" if task == "classification" else "Regressor"
    if name in _PREFIXES:
        model = getattr(boostlib, _PREFIXES[name] + kind)()
        return model.set_params(importance_type="total_gain") if name == "newton" else model
    if peer := PEERS.get(name):
        return getattr(_import_peer(name, peer.module), peer.prefix + kind)(**peer.defaults, **peer.quiet)
    if name not in PRESETS:
        raise unknown("model", name, TITLES)
    if task != "classification":
        raise ValueError(f"The model {name!r} has a weight per class, so it cannot do regression.")
    return PRESETS[name]().set_params(importance_type="total_gain")


def peer_version(name: str) -> dict[str, str]:
    """The version of a peer's package, under the package's name. Our own models have none."""
    if name not in PEERS:
        return {}
    package = PEERS[name].module.partition(".")[0]
    return {package: _import_peer(name, package).__version__}


def _import_peer(name: str, module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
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
    """The error for a `name` that is not among the `known`, with the nearest of those if one is near."""
    close = difflib.get_close_matches(str(name), known, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
    return ValueError(f"Unknown {what} {name!r}. {hint}")


def as_input(X: Features, name: str, settings: Mapping[str, Any]) -> Features:
    """X as the model `name` takes it, column for column. boostlib's models take it as it is.

    The peers refuse dates, and some characters in names, so dates become numbers and columns are numbered.
    """
    if name not in PEERS:
        return X
    if isinstance(X, np.ndarray):
        return csr_matrix(X, dtype=np.float32) if PEERS[name].wants_sparse_images else X
    form, columns = PEERS[name].category_form(settings), {}
    for place, (_, column) in enumerate(X.items()):
        if column.dtype != "category" or form == "numbers":
            columns[f"f{place}"] = as_floats(column)
        elif form == "codes":
            columns[f"f{place}"] = column.cat.codes.astype("category")
        else:
            columns[f"f{place}"] = column.cat.rename_categories(range(len(column.cat.categories)))
    return pd.DataFrame(columns)


def for_categories(name: str, X: Features) -> dict[str, Any]:
    """The settings with which the model `name` splits on the categories of X, which comes from `as_input`."""
    names = list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else []
    return adapter_of(name).category_settings(names) if names else {}


def input_step(X: Features, name: str, settings: Mapping[str, Any]) -> FunctionTransformer:
    """`as_input` as a step of a pipeline. It takes X's columns by name, and numbers categories as they are in X."""
    empty = X[:0].copy() if isinstance(X, pd.DataFrame) else None
    return FunctionTransformer(_aligned_input, kw_args={"empty": empty, "name": name, "settings": settings})


def _aligned_input(X: Any, empty: pd.DataFrame | None, name: str, settings: Mapping[str, Any]) -> Features:
    if empty is not None:
        X = X[empty.columns]
        for label, column in empty.select_dtypes("category").items():
            X[label] = X[label].astype("category").cat.set_categories(column.cat.categories)
    return as_input(X, name, settings)
