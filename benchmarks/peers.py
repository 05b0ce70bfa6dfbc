"""Meeting the peers on their own terms."""

import json
import re
import time
from typing import Any

import numpy as np


def samme(max_depth: int, **settings: Any) -> Any:
    """scikit-learn's AdaBoost, with the depth given as boostlib takes it."""
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.tree import DecisionTreeClassifier

    return AdaBoostClassifier(DecisionTreeClassifier(max_depth=max_depth), **settings)


def library(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def fit_by_rounds(model: Any, X: Any, y: Any) -> list[float]:
    """Fit, and return the clock's time at the end of each round. scikit-learn is not asked, and gives none."""
    ends: list[float] = []

    def note(*_: Any, **__: Any) -> None:
        ends.append(time.perf_counter())

    if library(model) == "xgboost":
        from xgboost.callback import TrainingCallback

        model.set_params(callbacks=[type("Clock", (TrainingCallback,), {"after_iteration": note})()])
    model.fit(X, y, **{"callbacks": [note]} if library(model) == "lightgbm" else {})
    return model.round_seconds_.tolist() if library(model) == "boostlib" else ends


def count_leaves(model: Any) -> int:
    match library(model):
        case "boostlib":
            return sum(tree.n_leaves for tree in model.trees_)
        case "xgboost":
            return sum(tree.count("leaf=") for tree in model.get_booster().get_dump())
        case "lightgbm":
            return sum(map(int, re.findall(r"^num_leaves=(\d+)", model.booster_.model_to_string(), re.M)))
    trees = model.estimators_ if isinstance(model.estimators_, list) else model.estimators_.flat
    return sum(int(tree.get_n_leaves()) for tree in trees)


def as_xgboost(model: Any) -> Any:
    """A second-order regressor or softmax classifier as an XGBoost model with the same trees, in float32."""
    from sklearn.base import is_classifier
    from xgboost import XGBClassifier, XGBRegressor

    # A fit with the same outputs, features and rounds supplies everything in the file but the trees.
    kind = XGBClassifier if is_classifier(model) else XGBRegressor
    y = np.arange(len(model.classes_) if is_classifier(model) else 1)
    twin = kind(n_estimators=model.n_rounds_, n_jobs=1).fit(np.zeros((len(y), model.n_features_in_)), y)
    document = json.loads(twin.get_booster().save_raw("json"))
    document["learner"]["learner_model_param"]["base_score"] = json.dumps(model.model_.start.tolist())
    for entry, tree in zip(
        document["learner"]["gradient_booster"]["model"]["trees"], model.trees_, strict=True
    ):
        split, size = tree.left >= 0, len(tree.left)
        nearest = tree.threshold.astype(np.float32)  # XGBoost tests x < t, in float32
        above = np.where(nearest > tree.threshold, nearest, np.nextafter(nearest, np.float32(np.inf)))
        arrays = {
            "left_children": tree.left,
            "right_children": tree.left + split,
            "parents": np.append(2**31 - 1, np.repeat(np.flatnonzero(split), 2)),
            "split_indices": tree.feature * split,
            "split_conditions": np.where(split, above, tree.value[:, 0]),
            "split_type": np.zeros(size, int),
            "default_left": tree.missing_left.astype(int),
            "base_weights": tree.value[:, 0],
            "loss_changes": tree.gain,
            "sum_hessian": tree.cover,
        }
        entry.update({name: array.tolist() for name, array in arrays.items()})
        entry["tree_param"]["num_nodes"] = str(size)
    twin.load_model(bytearray(json.dumps(document), "ascii"))
    return twin
