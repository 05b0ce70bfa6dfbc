"""A whole model as XGBoost's JSON: its objective, its start and its booster."""

import json
import os
from typing import Any, NamedTuple

import numpy as np

from boostlib.arrays import Floats
from boostlib.binning.schema import Schema
from boostlib.boosting.models import LinearStep, Sum
from boostlib.files import write_atomically
from boostlib.formats.model_file import Document, require
from boostlib.formats.xgboost.features import Features
from boostlib.formats.xgboost.precision import LARGEST, SMALLEST, as_json, is_too_fine
from boostlib.formats.xgboost.trees import write_trees
from boostlib.formulas.elementary import log
from boostlib.formulas.losses import INVERSE_LINKS
from boostlib.prediction.forest import Forest
from boostlib.trees.tree import Tree

VERSION = [3, 2, 0]
MOST_LOG_ODDS = 8.0  # of the start. A float32 probability nearer to 1 keeps too few digits of them.


class Kind(NamedTuple):
    link: str
    section: str | None  # the entry that holds the objective's parameters


OBJECTIVES = {
    "reg:squarederror": Kind("identity", "reg_loss_param"),
    "reg:absoluteerror": Kind("identity", None),
    "reg:pseudohubererror": Kind("identity", "pseudo_huber_param"),
    "reg:quantileerror": Kind("identity", "quantile_loss_param"),
    "count:poisson": Kind("log", "poisson_regression_param"),
    "reg:gamma": Kind("log", "reg_loss_param"),
    "reg:tweedie": Kind("log", "tweedie_regression_param"),
    "reg:logistic": Kind("logit", "reg_loss_param"),
    "binary:logistic": Kind("logit", "reg_loss_param"),
    "binary:logitraw": Kind("identity", "reg_loss_param"),
    "multi:softprob": Kind("identity", "softmax_multiclass_param"),
    "rank:pairwise": Kind("identity", "lambdarank_param"),
    "rank:ndcg": Kind("identity", "lambdarank_param"),
}


class Task(NamedTuple):
    """What XGBoost is to make of the scores."""

    objective: str
    parameters: dict[str, Any]


def save(path: str | os.PathLike[str], model: Sum, task: Task, columns: Schema, sparse: bool) -> None:
    """Write the model whole, or raise a ValueError with the reason and write nothing."""
    features, kind, K = Features(columns), OBJECTIVES[task.objective], len(model.start)
    base_score, rest = _base_score(model.start, kind.link)
    if isinstance(merged := model.merged, LinearStep):
        booster = _linear_booster(merged, rest, len(model.rounds))
    else:
        _check_scores(model)
        _check_thresholds(model.trees, columns)
        booster = _tree_booster(model, rest, features, sparse)
    parameters = {name: str(value) for name, value in task.parameters.items()}
    section = {kind.section: parameters} if kind.section else {}
    if columns.categorical and columns.labels:
        # Before 3.1, XGBoost silently takes a frame's own codes. Only those versions need this entry to load a file.
        section.pop("reg_loss_param", None)
    learner = {
        "attributes": {},
        "feature_names": features.names,
        "feature_types": features.types,
        "learner_model_param": {
            "base_score": f"{np.float32(base_score[0]):.8E}",  # old versions read no more than nine digits
            "boost_from_average": "0",
            "num_class": str(K if K > 1 else 0),
            "num_feature": str(len(columns)),
            "num_target": "1",
        },
        "objective": {"name": task.objective} | section,
        "gradient_booster": booster,
    }
    # XGBoost reads UTF-8, but not JSON's escapes for it.
    text = json.dumps({"learner": learner, "version": VERSION}, separators=(",", ":"), ensure_ascii=False)
    write_atomically(path, text + "\n")


def _base_score(start: Floats, link: str) -> tuple[Floats, Floats]:
    """XGBoost keeps the start as a prediction. Return that, and the rest of the start, which the first round adds."""
    if len(start) > 1:  # before 3.1, XGBoost silently reads a list of base scores as 0.5
        return np.zeros(1), start
    if link == "logit":
        p = INVERSE_LINKS[link](start.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)).astype(np.float32)
        odds_against = np.float32(1) / p - np.float32(1)  # rounded as XGBoost rounds them
        return p, start + log(odds_against.astype(np.float64))
    if link == "log":
        require(
            np.abs(start).max() < -log(SMALLEST),
            "Its predictions lie beyond the range of float32. Rescale y.",
        )
    _check_size(np.abs(start).max(), least=0)
    return INVERSE_LINKS[link](start), np.zeros_like(start)


def _check_size(size: float, least: float = SMALLEST) -> None:
    require(
        size == 0 or least <= size <= LARGEST,
        f"Its numbers reach {size:.3g}, which is outside the range of float32. Rescale the data.",
    )


def _check_scores(model: Sum) -> None:
    _check_size(np.abs(model.start).max() + sum(np.abs(tree.value).max() for tree in model.trees))


def _check_thresholds(trees: list[Tree], columns: Schema) -> None:
    feature = np.concatenate([tree.feature for tree in trees])
    order = np.argsort(feature)
    used, firsts = np.unique(feature[order], return_index=True)
    by_feature = np.split(np.concatenate([tree.threshold for tree in trees])[order], firsts[1:])
    for j, thresholds in zip(used.tolist(), by_feature, strict=True):
        if j >= 0 and is_too_fine(thresholds):
            raise ValueError(
                f"{columns[j]} is split between values that are the same in XGBoost's float32. "
                "Subtract an offset from the column or rescale it, and fit again."
            )


def _tree_booster(model: Sum, rest: Floats, features: Features, sparse: bool) -> Document:
    trees: list[Document] = []
    K, ends = len(model.start), [0]
    for step in model.rounds:
        assert isinstance(step, Forest)
        for tree in step.trees:
            added = rest[len(trees) :][: tree.value.shape[1]] if len(trees) < K else 0.0
            trees += write_trees(tree, tree.value + added * (tree.left < 0)[:, None], features, sparse)
        ends.append(len(trees))
    content = {
        "gbtree_model_param": {"num_parallel_tree": str(ends[1] // K), "num_trees": str(len(trees))},
        "cats": features.categories,
        "iteration_indptr": ends,
        "tree_info": [m % K for m in range(len(trees))],
        "trees": [tree | {"id": m} for m, tree in enumerate(trees)],
    }
    return {"name": "gbtree", "model": content}


def _linear_booster(step: LinearStep, rest: Floats, rounds: int) -> Document:
    for weights in (step.coefficients, step.intercept):
        _check_size(np.abs(weights).max())
    weights = np.vstack([step.coefficients, step.intercept + rest])
    return {"name": "gblinear", "model": {"boosted_rounds": rounds, "weights": as_json(weights.ravel())}}
