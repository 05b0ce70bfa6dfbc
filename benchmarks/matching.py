"""For each peer, the model and the settings that grow the trees of a NewtonBoost model with the settings `ours`."""

import math
from typing import Any

from boostlib.experiments.adapters import LightGBM, XGBoost

Settings = dict[str, Any]
QUANTISED = "LightGBM, quantised"
PEERS = ("XGBoost", "LightGBM", QUANTISED, "hessboost", "bonsai")

# LightGBM's and bonsai's names. They have Huber's loss in place of its smooth likeness.
OBJECTIVES = {
    "reg:absoluteerror": ("l1", "mae"),
    "reg:pseudohubererror": ("huber", "huber"),
    "reg:quantileerror": ("quantile", "quantile"),
    "count:poisson": ("poisson", "poisson"),
    "rank:ndcg": ("lambdarank", None),
}


def matched(peer: str, kind: str, ours: Settings, classes: int) -> tuple[str, Settings]:
    """`kind` is "Regressor", "Classifier" or "Ranker". Only a classifier has `classes`."""
    match peer:
        case "XGBoost":
            return f"xgboost.XGB{kind}", XGBoost().matched_settings(ours)
        case "LightGBM":
            return f"lightgbm.LGBM{kind}", for_lightgbm(ours, classes)
        case "LightGBM, quantised":
            return f"lightgbm.LGBM{kind}", quantised(for_lightgbm(ours, classes))
        case "hessboost":
            return f"hessboost.sklearn.Hessboost{kind}", for_hessboost(ours)
        case "bonsai":
            return "benchmarks.peers.bonsai", {"kind": kind} | for_bonsai(ours, classes)
    raise ValueError(f"There is no peer {peer!r}.")


def for_lightgbm(ours: Settings, classes: int) -> Settings:
    names = {"eval_metric": "metric", "quantile_alpha": "alpha"}
    theirs = {names.get(name, name): x for name, x in LightGBM().matched_settings(ours, classes).items()}
    if "objective" in ours:
        theirs["objective"] = OBJECTIVES[ours["objective"]][0]
    return theirs


def quantised(settings: Settings) -> Settings:
    """With 16 levels, because the default of 4 raises the test loss on some tables."""
    return settings | {"use_quantized_grad": True, "num_grad_quant_bins": 16}


def for_hessboost(ours: Settings) -> Settings:
    """It follows XGBoost, but takes an objective's parameters apart."""
    theirs = XGBoost().matched_settings(ours)
    if "quantile_alpha" in theirs:
        theirs["params"] = {"quantile_alpha": theirs.pop("quantile_alpha")}
    return theirs


def for_bonsai(ours: Settings, classes: int) -> Settings:
    # Its softmax Hessian is p(1 − p), half of ours. Its Poisson Hessian lacks our factor exp(0.7).
    unit = math.exp(-0.7) if ours.get("objective") == "count:poisson" else 0.5 if classes > 2 else 1
    # Its min_data_in_leaf lets smaller leaves through. Under squared loss the rows' weight is their number.
    least = ours.get("min_samples_leaf", ours["min_child_weight"])
    same = ("n_estimators", "n_jobs", "random_state", "max_depth", "subsample", "quantile_alpha")
    theirs = {name: ours[name] for name in same if name in ours}
    if "objective" in ours:
        theirs["objective"] = OBJECTIVES[ours["objective"]][1]
    return theirs | {
        "learning_rate": ours["learning_rate"] * unit,
        "grower": "depthwise",
        "max_leaves": 2 ** ours["max_depth"],
        "max_bin": ours.get("max_bin", 256),
        "params": {
            "tree.lambda_l2": ours["reg_lambda"] * unit,
            "tree.min_child_hess": least * unit,
            "tree.min_data_in_leaf": 1,
            "tree.feature_fraction": ours.get("colsample_bytree", 1.0),
        },
    }
