"""The names that `import boostlib` gives."""

import os
from importlib.metadata import version
from typing import Any

from boostlib.estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
from boostlib.estimators.auto import AutoBoostClassifier, AutoBoostRegressor
from boostlib.estimators.base import Estimator
from boostlib.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from boostlib.estimators.gbdt import GBDTClassifier, GBDTRegressor
from boostlib.estimators.newton_classifier import NewtonBoostClassifier
from boostlib.estimators.newton_regressor import NewtonBoostRegressor
from boostlib.estimators.ranker import NewtonBoostRanker
from boostlib.formats import model_file
from boostlib.formulas.losses import check_derivatives

__version__ = version("boostlib")

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "AutoBoostClassifier",
    "AutoBoostRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "GBDTClassifier",
    "GBDTRegressor",
    "NewtonBoostClassifier",
    "NewtonBoostRanker",
    "NewtonBoostRegressor",
    "check_derivatives",
    "load_model",
]


def load_model(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save_model` or `boostlib run` wrote to a file, whatever its class."""
    exported = [globals()[name] for name in __all__]
    kinds = [kind for kind in exported if isinstance(kind, type) and issubclass(kind, Estimator)]
    return model_file.load(path, {kind.__name__: kind()._restored for kind in kinds})
