"""Reading constraints, in the forms that XGBoost and scikit-learn take."""

import ast
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import pandas as pd

from boostlib.binning.schema import Schema
from boostlib.estimators.validation import column_numbers
from boostlib.parameters import Kind, is_list


def _spelt_out(value: Any) -> Any:
    """XGBoost also takes a constraint as text, such as "(1, 0, -1)" or "[[0, 1], [2, 3]]"."""
    if isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex):
        return value.to_dict()  # its index names the columns
    if not isinstance(value, str):
        return value
    try:
        value = ast.literal_eval(value.strip() or "()")
    except (ValueError, SyntaxError):
        return None
    return (value,) if isinstance(value, int) else value


def _are_columns(value: Any) -> bool:
    return (is_list(value) or isinstance(value, set)) and all(isinstance(x, str | Integral) for x in value)


def _are_directions(value: Any) -> bool:
    if isinstance(value := _spelt_out(value), Mapping):
        return _are_columns(list(value)) and _are_directions(list(value.values()))
    return is_list(value) and all(not is_list(x) and x in (-1, 0, 1) for x in value)


DIRECTIONS = Kind("1, 0 or −1 for each column, or a dict of those for some columns", _are_directions)
GROUPS = Kind(
    "a list of lists of the columns' names or positions",
    lambda value: is_list(groups := _spelt_out(value)) and all(map(_are_columns, groups)),
)


def read_directions(given: Any, columns: Schema, scores: int, parameter: str) -> dict[int, int]:
    """1 or −1 for each column that is constrained, in a model with so many scores."""
    given = () if given is None else _spelt_out(given)
    if not isinstance(given, Mapping):
        if len(given) not in (0, len(columns)):
            raise ValueError(f"{parameter} has {len(given)} entries, but X has {len(columns)} columns.")
        pairs = list(enumerate(given))
    else:
        pairs = list(zip(column_numbers(given, columns, parameter), given.values(), strict=True))
    directions = {j: int(direction) for j, direction in pairs if direction}
    for j in directions.keys() & columns.unordered:
        raise ValueError(
            f"{columns[j]} holds categories, which have no order, so {parameter} must be 0 for it. "
            "If they have one, give the column as an ordered Categorical."
        )
    if directions and scores > 1:
        raise ValueError(
            f"{parameter} needs one score a row, but this model has one for each of {scores} classes, "
            "and their probabilities cannot all rise."
        )
    return directions


def read_groups(given: Any, columns: Schema, parameter: str) -> tuple[list[int], ...]:
    return tuple(
        column_numbers(group, columns, parameter) for group in ([] if given is None else _spelt_out(given))
    )
