"""Declaring the values that a parameter or an option accepts, and refusing others by name."""

import dataclasses
import sys
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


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


def is_a(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def integer(least: int) -> Kind:
    return Kind(
        f"an integer of at least {least}", lambda value: is_a(value, Integral) and least <= value < 2**31
    )


def number(words: str, test: Callable[[float], bool]) -> Kind:
    def accepts(value: Any) -> bool:
        return is_a(value, Real) and abs(plain(value)) <= sys.float_info.max and test(value)

    return Kind(f"a number {words}", accepts)


def share(words: str, test: Callable[[float], bool]) -> Kind:
    """A fraction, in a place where an integer would mean a count."""
    return Kind(
        f"a float {words}", lambda value: isinstance(value, float | np.floating) and test(float(value))
    )


def one_of(*options: str) -> Kind:
    return Kind(" or ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options)


def is_list(value: Any) -> bool:
    return (
        isinstance(value, list | tuple | range | np.ndarray | pd.Index | pd.Series)
        and getattr(value, "ndim", 1) > 0
    )


NONE = Kind("None", lambda value: value is None)
FLAG = Kind("True or False", lambda value: isinstance(value, bool | np.bool_))
POSITIVE = number("above 0", lambda value: value > 0)
NOT_NEGATIVE = number("of at least 0", lambda value: value >= 0)
FRACTION = number("above 0 and at most 1", lambda value: 0 < value <= 1)
PROPER_FRACTION = number("between 0 and 1", lambda value: 0 < value < 1)


def parameter(default: Any, kind: Kind, **options: Any) -> Any:
    """A dataclass field that knows which values it accepts."""
    return dataclasses.field(default=default, metadata={"kind": kind}, **options)


def plain(value: Any) -> Any:
    """A number as Python's int or float. NumPy's narrow types would overflow or round in arithmetic."""
    if is_a(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    return value.item() if isinstance(value, np.generic) else value


def check_kinds(estimator: Any, owner: str = "") -> None:
    """Raise ValueError for the dataclass's first field that is not of its kind. The message names the `owner`."""
    for field in dataclasses.fields(estimator):
        value = getattr(estimator, field.name)
        if value is not field.default and (kind := field.metadata.get("kind")):
            kind.check(field.name, value, owner or type(estimator).__name__)


def refuse_changed(estimator: Any, names: Iterable[str], when: str) -> None:
    """Raise ValueError if one of these parameters, which cannot apply, has been changed from its default."""
    for name in names:
        value, default = getattr(estimator, name), getattr(type(estimator), name)
        if isinstance(value, np.ndarray | pd.Index | pd.Series) or value != default:
            raise ValueError(f"{name}={value!r} has no effect {when}. Leave it at its default, {default!r}.")
