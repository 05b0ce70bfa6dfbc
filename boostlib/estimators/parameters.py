"""The values that each parameter accepts, and how a model file holds them."""

import dataclasses
import math
import sys
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boostlib.boosting.callbacks import is_callback
from boostlib.formats.model_file import read_labels, write_labels
from boostlib.formats.rounds import require
from boostlib.formulas.losses import Loss
from boostlib.objectives.custom import UnsavedLoss


class Kind(NamedTuple):
    """A set of values, with the words that describe it in an error. `|` joins two."""

    words: str
    accepts: Callable[[Any], bool]

    def check(self, name: str, value: Any, owner: str) -> None:
        """Raise ValueError unless the value, of `owner`'s parameter `name`, is of this kind."""
        if not self.accepts(value):
            raise ValueError(f"{name}={value!r} is not valid for {owner}. Give {self.words}.")

    def __or__(self, other: "Kind") -> "Kind":
        return Kind(
            f"{self.words}, or {other.words}", lambda value: self.accepts(value) or other.accepts(value)
        )


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def integer(least: int) -> Kind:
    return Kind(
        f"an integer of at least {least}", lambda value: _is(value, Integral) and least <= value < 2**31
    )


def number(words: str, test: Callable[[float], bool]) -> Kind:
    def accepts(value: Any) -> bool:
        return _is(value, Real) and abs(plain(value)) <= sys.float_info.max and test(value)

    return Kind(f"a number {words}", accepts)


def share(words: str, test: Callable[[float], bool]) -> Kind:
    """A fraction, in a place where an integer would mean a count."""
    return Kind(
        f"a float {words}", lambda value: isinstance(value, float | np.floating) and test(float(value))
    )


def rows_of(limit: float, n: int) -> int:
    """A number of rows, given as an integer or as a share of all n."""
    return limit if isinstance(limit, int) else math.ceil(limit * n)


def one_of(*options: str) -> Kind:
    return Kind(" or ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options)


def is_list(value: Any) -> bool:
    return (
        isinstance(value, list | tuple | range | np.ndarray | pd.Index | pd.Series)
        and getattr(value, "ndim", 1) > 0
    )


def _is_metrics(value: Any) -> bool:
    entries = value if isinstance(value, list | tuple) else [value]
    return len(entries) > 0 and all(isinstance(entry, str) or callable(entry) for entry in entries)


NONE = Kind("None", lambda value: value is None)
FLAG = Kind("True or False", lambda value: isinstance(value, bool | np.bool_))
POSITIVE = number("above 0", lambda value: value > 0)
NOT_NEGATIVE = number("of at least 0", lambda value: value >= 0)
FRACTION = number("above 0 and at most 1", lambda value: 0 < value <= 1)
PROPER_FRACTION = number("between 0 and 1", lambda value: 0 < value < 1)
LEAF_SIZE = integer(1) | share("between 0 and 1", lambda value: 0 < value < 1)
METRICS = Kind("a metric's name, a function of (y_true, y_pred), or a list of those", _is_metrics)
OWN_LOSS = Kind(
    "an object with the methods loss(y, F) and derivatives(y, F)",
    lambda value: isinstance(value, Loss) and not isinstance(value, type),
)
FUNCTION = Kind(
    "a function from (y, F) to (gradient, Hessian)",
    lambda value: callable(value) and not isinstance(value, type | Loss),
)
SEED = Kind(
    "an integer from 0 to 2³² − 1, or a numpy.random.RandomState",
    lambda value: isinstance(value, np.random.RandomState) or (_is(value, Integral) and 0 <= value < 2**32),
)
CALLBACKS = Kind(
    "a list of functions, or of objects with the methods of XGBoost's TrainingCallback",
    lambda value: isinstance(value, list | tuple) and all(map(is_callback, value)),
)
BY_LABEL = Kind(
    "a dict from labels to weights of at least 0",
    lambda value: isinstance(value, Mapping) and all(map(NOT_NEGATIVE.accepts, value.values())),
)
CLASS_WEIGHT = BY_LABEL | one_of("balanced") | NONE
CALIBRATE = FLAG | one_of("auto")
JOBS = Kind("an integer", lambda value: _is(value, Integral))


def parameter(default: Any, kind: Kind, **options: Any) -> Any:
    """A dataclass field that knows which values it accepts."""
    return dataclasses.field(default=default, metadata={"kind": kind}, **options)


def plain(value: Any) -> Any:
    """A number as Python's int or float. NumPy's narrow types would overflow or round in arithmetic."""
    if _is(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    return value.item() if isinstance(value, np.generic) else value


def check_kinds(estimator: Any) -> None:
    """Raise ValueError for the first parameter whose value is not of its kind."""
    for field in dataclasses.fields(estimator):
        if kind := field.metadata.get("kind"):
            kind.check(field.name, getattr(estimator, field.name), type(estimator).__name__)


def refuse_changed(estimator: Any, names: Iterable[str], when: str) -> None:
    """Raise ValueError if one of these parameters, which cannot apply, has been changed from its default."""
    for name in names:
        value, default = getattr(estimator, name), getattr(type(estimator), name)
        if isinstance(value, np.ndarray | pd.Index | pd.Series) or value != default:
            raise ValueError(f"{name}={value!r} has no effect {when}. Leave it at its default, {default!r}.")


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
