"""The columns of X as XGBoost describes them: names, types and the values of categories."""

from typing import Any

import numpy as np

from boostlib.arrays import Array
from boostlib.binning.schema import Column, Schema
from boostlib.formats.model_file import Document, require

INT64_ARRAY = 15  # XGBoost's number for the type of integer categories, which are int64 in pandas
OWN_CODES = 2**16  # integers from 0 up to this are their own codes. A split takes a bit for each.
TOP_TEXT, TOP_INTEGER = "\x7f\x7f", 2**63 - 1
FORBIDDEN_IN_NAMES = "[]<"


class Features:
    """XGBoost re-codes a frame's categories by the values in the model, but takes an array's numbers as codes."""

    def __init__(self, columns: Schema) -> None:
        for column in columns.listed.values():
            require(
                column.kind not in ("date", "duration"),
                f"{column} holds {column.kind}s, which XGBoost does not read. Fit on numbers, such as days.",
            )
        self.columns = columns
        self.values = {j: _stored_values(columns[j]) for j in columns.categorical}
        self.codes = {j: _codes(columns[j], values) for j, values in self.values.items()}

    @property
    def names(self) -> list[str]:
        """None at all if XGBoost would refuse them. It then takes the columns by position."""
        names = self.columns.labels or []
        is_allowed = len(set(names)) == len(names) and set("".join(names)).isdisjoint(FORBIDDEN_IN_NAMES)
        return names if is_allowed else []

    @property
    def types(self) -> list[str]:
        return ["c" if j in self.values else "float" for j in range(len(self.columns))] if self.values else []

    @property
    def categories(self) -> Document:
        if not self.values:
            return {"enc": [], "feature_segments": [], "sorted_idx": []}
        lists = [self.values.get(j, []) for j in range(len(self.columns))]
        return {
            "enc": [_encoded(values) for values in lists],
            "feature_segments": np.cumsum([0, *map(len, lists)]).tolist(),
            "sorted_idx": [
                code for values in lists for code in sorted(range(len(values)), key=values.__getitem__)
            ],
        }


def _stored_values(column: Column) -> list[Any]:
    """The column's categories for XGBoost, whose codes are their places. Fillers follow: one just below each
    category, and one above all.

    XGBoost 3.1 and 3.2 silently read an unknown category as the next one above it. That is then a filler, which is
    in no set, and so goes where missing values do.
    """
    values: Any = column.categories
    if all(isinstance(value, str) for value in values):
        for value in values:
            # XGBoost 3.2 cuts a frame's UTF-8 bytes at offsets that count characters, and so mixes categories up.
            require(
                value.isascii() and "\0" not in value,
                f"{column} has the category {value!r}, but XGBoost misreads text that is not plain ASCII. "
                "Fit on other spellings, or on integer categories.",
            )
        fillers = [value[:-1] + chr(ord(value[-1]) - 1) + TOP_TEXT for value in values]
        return [*dict.fromkeys([*values, *fillers, TOP_TEXT])]
    require(
        all(isinstance(value, int) and -TOP_INTEGER <= value <= TOP_INTEGER for value in values),
        f"{column} has categories that are neither all text nor all 64-bit integers, as XGBoost needs. "
        "Fit on the column as text.",
    )
    if min(values) >= 0 and max(values) < OWN_CODES:
        return [*range(max(values) + 1), -1, TOP_INTEGER]  # so that frames and arrays both work
    require(
        isinstance(column.name, str),
        f"{column} has categories outside 0 to {OWN_CODES - 1}, but XGBoost takes an array's numbers as codes. "
        "Fit on a frame, or number the categories from 0.",
    )
    return [*dict.fromkeys([*map(int, values), *(value - 1 for value in values), TOP_INTEGER])]


def _codes(column: Column, stored: list[Any]) -> Array:
    """XGBoost's code for each of ours."""
    code_of = {value: code for code, value in enumerate(stored)}
    return np.array([code_of[value] for value in column.categories], np.int64)


def _encoded(values: list[Any]) -> Document:
    if not values:
        return {"offsets": [], "values": []}
    if isinstance(values[0], int):
        return {"type": INT64_ARRAY, "values": values}
    return {"offsets": np.cumsum([0, *map(len, values)]).tolist(), "values": list("".join(values).encode())}
