"""Columns that name a row and say nothing about it. In a sorted file they even give the target away."""

import re

import numpy as np
import pandas as pd

COUNTER = "it numbers the rows"
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_WORD = re.compile(r"[^\W\d_]+")


def is_named_as_id(name: str) -> bool:
    """Tell whether `id` is a word of the name, as in `user_id` and `PassengerId` but not in `paid`."""
    return "id" in _WORD.findall(_CAMEL_HUMP.sub(" ", name).lower())


def why_identifier(name: str, values: pd.Series, n_rows: int) -> str | None:
    """Say why a column is an identifier, or return None.

    The table has `n_rows` different rows. `values` are the column's filled cells in those, by line number.
    """
    is_text = isinstance(values.dtype, pd.CategoricalDtype)
    is_whole = values.dtype.kind in "iuf" and (values % 1 == 0).all()
    if not (is_text or is_whole) or values.nunique() <= max(1, n_rows / 2):
        return None
    if is_named_as_id(name):
        return "it is named like one, and few rows share a value"
    if not values.is_unique:
        return None
    if is_text:
        return "no text in it occurs twice"
    return COUNTER if _counts_rows(values) else None


def _counts_rows(values: pd.Series) -> bool:
    """Tell whether whole numbers count up from 0 or 1, in any order and perhaps with rows removed."""
    ordered = np.sort(values.to_numpy(float))
    steps = np.diff(ordered)
    # The first rows may be missing too: from the file, as others are, or here, for lack of a target.
    latest_start = max(steps.max(), values.index.min())
    return bool(np.median(steps) == 1 and 0 <= ordered[0] <= latest_start)
