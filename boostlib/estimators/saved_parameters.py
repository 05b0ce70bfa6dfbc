"""A parameter's value as a model file holds it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from boostlib.boosting.callbacks import is_callback
from boostlib.estimators.parameters import plain
from boostlib.formats.model_file import read_labels, require, write_labels
from boostlib.formulas.losses import Loss
from boostlib.objectives.custom import UnsavedLoss


def to_json(value: Any) -> Any:
    """A parameter for a model file. What JSON lacks is written as {its type: its content}.

    Predicting needs none of the user's code. So a loss is only named, and callbacks and metrics are left out.
    """
    match value:
        case Loss():
            return {"own_loss": value.name if isinstance(value, UnsavedLoss) else type(value).__name__}
        case np.random.RandomState():
            return None
        case list() | tuple() if any(map(is_callback, value)):
            return [to_json(entry) for entry in value if not is_callback(entry)] or None
        case _ if callable(value):
            return None
        case Mapping():
            return {"dict": [[to_json(key), to_json(entry)] for key, entry in value.items()]}
        case tuple():
            return {"tuple": to_json(list(value))}
        case np.ndarray():
            return {"array": to_json(value.tolist())}
        case list() | range() | set() | pd.Index() | pd.Series():
            return [to_json(entry) for entry in value]
        case pd.Timestamp() | pd.Timedelta():
            return to_json(value.to_numpy())
        case bytes() | np.datetime64() | np.timedelta64():
            return {"label": write_labels(np.array([value]))}
        case float() | np.floating() if not math.isfinite(value):
            return {"float": str(value)}
    value = plain(value)
    require(isinstance(value, str | int | float | None), f"{value!r} cannot be written as JSON.")
    return value


def from_json(value: Any) -> Any:
    match value:
        case {"own_loss": name}:
            return UnsavedLoss(name)
        case {"dict": pairs}:
            return {from_json(key): from_json(entry) for key, entry in pairs}
        case {"tuple": entries}:
            return tuple(from_json(entries))
        case {"array": entries}:
            return np.array(from_json(entries))
        case {"label": label}:
            return read_labels(label)[0]
        case {"float": text}:
            return float(text)
        case list():
            return [from_json(entry) for entry in value]
    require(not isinstance(value, dict), f"the parameter value {value!r} is of no known type.")
    return value
