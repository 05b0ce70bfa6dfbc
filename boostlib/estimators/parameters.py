"""The values that each parameter accepts."""

import copy
import dataclasses
import math
import sys
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from boostlib.formulas.losses import Loss

Model = TypeVar("Model")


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
JOBS = Kind("an integer", lambda value: _is(value, Integral))


def parameter(default: Any, kind: Kind) -> Any:
    """A dataclass field that knows which values it accepts."""
    return dataclasses.field(default=default, metadata={"kind": kind})


def plain(value: Any) -> Any:
    """A number as Python's int or float. NumPy's narrow types would overflow or round in arithmetic."""
    if _is(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    return value.item() if isinstance(value, np.generic) else value


def value_of(estimator: Any, name: str) -> Any:
    """A parameter's value. In a class with `none_is_default`, a None without a meaning of its own is the default."""
    value = getattr(estimator, name)
    if value is None and getattr(estimator, "none_is_default", False):
        field = estimator.__dataclass_fields__[name]
        if "kind" in field.metadata and not field.metadata["kind"].accepts(None):
            return field.default
    return value


def with_defaults(estimator: Model) -> Model:
    """A shallow copy, in which no None stands for a default."""
    twin: Any = copy.copy(estimator)
    vars(twin).update({field.name: value_of(twin, field.name) for field in dataclasses.fields(twin)})
    return twin


def check_kinds(estimator: Any) -> None:
    """Raise ValueError for the first parameter whose value is not of its kind."""
    for field in dataclasses.fields(estimator):
        if kind := field.metadata.get("kind"):
            kind.check(field.name, value_of(estimator, field.name), type(estimator).__name__)


def refuse_changed(estimator: Any, names: Iterable[str], when: str) -> None:
    """Raise ValueError if one of these parameters, which cannot apply, has been changed from its default."""
    for name in names:
        value, default = value_of(estimator, name), getattr(type(estimator), name)
        if isinstance(value, np.ndarray | pd.Index | pd.Series) or value != default:
            raise ValueError(f"{name}={value!r} has no effect {when}. Leave it at its default, {default!r}.")
