"""Exporting a model as XGBoost's JSON."""

from boostlib.formats.xgboost.model import save

__all__ = ["save"]
