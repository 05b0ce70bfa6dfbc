"""What the benchmarks need from the peers beyond the package's adapters."""

import tempfile
from typing import Any

from boostlib.experiments.adapters import (
    BoosterAdapter,
    CatBoost,
    FitData,
    LightGBM,
    RoundTimer,
    ScikitLearn,
    XGBoost,
)

ADAPTERS = {
    adapter.module.partition(".")[0]: adapter
    for adapter in (BoosterAdapter(), XGBoost(), LightGBM(), CatBoost(), ScikitLearn())
}


def samme(max_depth: int, **settings: Any) -> Any:
    """scikit-learn's AdaBoost, with the depth given as boostlib takes it."""
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.tree import DecisionTreeClassifier

    return AdaBoostClassifier(DecisionTreeClassifier(max_depth=max_depth), **settings)


def library(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def told_of_categories(model: str, X: Any) -> dict[str, Any]:
    """CatBoost does not take a column's type for an answer."""
    is_needed = model.startswith("catboost.") and hasattr(X, "columns")
    return CatBoost().category_settings(list(X.select_dtypes("category"))) if is_needed else {}


def fit_by_rounds(model: Any, X: Any, y: Any) -> list[float]:
    """Fit, and return the time at which each round ended. scikit-learn gives only the last."""
    timer = RoundTimer()
    ADAPTERS[library(model)].fit(model, FitData(X, y), timer)
    return list(timer.seconds.values())


def count_leaves(model: Any) -> int:
    return int(sum(ADAPTERS[library(model)].leaves(model)))


def as_xgboost(model: Any) -> Any:
    """A regressor or classifier as an XGBoost model with the same trees, in float32."""
    from sklearn.base import is_classifier
    from xgboost import XGBClassifier, XGBRegressor

    twin = (XGBClassifier if is_classifier(model) else XGBRegressor)(n_jobs=1)
    with tempfile.TemporaryDirectory() as folder:
        model.save_xgboost(f"{folder}/model.json", calibrated=False)
        twin.load_model(f"{folder}/model.json")
    return twin


def contributions(model: Any, X: Any) -> Any:
    """SHAP values, which XGBoost gives only through its booster."""
    if library(model) == "boostlib":
        return model.predict_contributions(X)
    from xgboost import DMatrix

    return model.get_booster().predict(DMatrix(X), pred_contribs=True)
