"""Bringing the content of an older model file up to the present format."""

from typing import Any


def from_version_1(document: dict[str, Any]) -> None:
    """Version 2 names a boosted regressor's link."""
    kind = document["estimator"]
    if kind == "NewtonBoostRegressor":
        document["link"] = {False: "identity", True: "logit"}[document.pop("predicts_probability")]
    elif kind in ("GBDTRegressor", "AdaBoostRegressor"):
        document["link"] = "identity"
