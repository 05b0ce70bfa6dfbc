"""Reading new rows, from a file or a frame, as a data set's were read. A few rows may not show what a column is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, is_integer_dtype

from boostlib.parsing.cells import Cells, RawColumn, find_names
from boostlib.parsing.columns import ColumnReader, Reading
from boostlib.spelling import fold

Like = Mapping[str, Any]  # a data set's `reading`

_REQUIRED = ("kind", "decimal", "unit", "order", "exact", "na_is_value")
_MISSING_TO_PANDAS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
_REMEDY = "Read the file with read_table(path, like=model.reading_)."


def are_texts(names: object) -> bool:
    return isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)


def checked_reading(like: Any, features: Sequence[str] | None) -> dict[str, Any]:
    """`like`, unless it is not a data set's `reading` or lacks one of a model's features."""
    for name, facts in like["columns"].items():
        if absent := [key for key in _REQUIRED if key not in facts]:
            raise ValueError(f"The reading of the column {name!r} lacks the entry {absent[0]!r}.")
        Reading(**facts)
    rules = {
        "columns": features is not None and like["columns"].keys() >= set(features),
        "missing": are_texts(like["missing"]),
        "separator": isinstance(like["separator"], str | None),
        "positions": like["positions"] is None or are_texts(like["positions"]),
        "padding": are_texts(like["padding"]),
        "target": isinstance(like["target"], str),
    }
    for name, holds in rules.items():
        if not holds:
            raise ValueError(f"The entry {name!r} of the reading does not fit the model.")
    return dict(like)


def read_like(cells: Cells, like: Like, features: Sequence[str], options: Any) -> pd.DataFrame:
    """A file's columns, under the names of the features."""
    if like["positions"] is None and not cells.has_header:
        raise ValueError("The first file had a header, so this one needs one too.")
    if like["positions"] and not (cells.has_header and cells.columns.keys() >= set(features)):
        names = _first_files_names(len(cells.columns), len(cells.padding), like)
        cells = replace(cells, columns=dict(zip(names, cells.columns.values(), strict=False)))
    return pd.DataFrame(_read(cells.find_all(features), cells.separator, like, options), copy=False)


def _read(
    columns: dict[str, RawColumn], separator: str | None, like: Like, options: Any
) -> dict[str, pd.Series]:
    columns = {name: column.without([*like["missing"], *options.missing]) for name, column in columns.items()}
    readings = {name: Reading(**like["columns"][name]) for name in columns}
    for name, reading in readings.items():
        if reading.decimal and separator != like["separator"]:  # another program wrote this file
            has_points = separator in ("\t", "|") and not columns[name].present.str.contains(",").any()
            readings[name] = replace(reading, decimal="." if has_points and reading.decimal == "." else None)
    # A column that the model does not use must not decide what 1.250 means.
    numbers = [column for name, column in columns.items() if readings[name].kind == "numbers"]
    reader = ColumnReader(numbers, separator, options.decimal, options.dates)
    return {name: reader.read(column, readings[name])[0] for name, column in columns.items()}


def _first_files_names(n_columns: int, n_empty: int, like: Like) -> list[str]:
    """If the first file had no header, another has the same columns in the same order, with or without the target.

    The last `n_empty` columns hold nothing, and may come from trailing separators.
    """
    names = like["positions"]
    count = max(n_columns - n_empty, min(n_columns, len(names)))
    if count == len(names) - 1:
        names = [name for name in names if name != like["target"]]
    if count != len(names) or n_empty < len(like["padding"]):
        empty = f", of which the last {len(like['padding'])} were empty" if like["padding"] else ""
        raise ValueError(
            f"The file has {n_columns} columns, but the first had {len(like['positions'])}{empty}. "
            "Without a header, they must be the same, with or without the target."
        )
    return list(names)


def feature_positions(frame: Any, like: Like, features: Sequence[str]) -> list[int]:
    """Where each feature is among a frame's columns."""
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(f"This model finds its columns by name, so X must be a pandas frame. {_REMEDY}")
    names = [str(label) for label in frame.columns]
    if like["positions"] and names != list(features):
        names = [str(label + 1) for label in frame.columns] if is_integer_dtype(frame.columns) else names
        if names == [str(place + 1) for place in range(len(names))]:
            names = _first_files_names(len(names), int(frame.isna().all()[::-1].cumprod().sum()), like)
    return find_names(features, names)


def parse_frame(frame: Any, like: Like, features: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    """A frame's features. Its text is read as a file's would be, and its other types stay as they are.

    `features` gives the categories that the model knows under each name.
    """
    places, rows = (
        feature_positions(frame, like, list(features)),
        pd.RangeIndex(1, len(frame) + 1, name="row"),
    )
    marks = pd.to_numeric(pd.Series(like["missing"], dtype=object), errors="coerce").dropna()
    columns, texts = {}, {}
    for name, place in zip(features, places, strict=True):
        values, reading = frame.iloc[:, place].set_axis(rows), Reading(**like["columns"][name])
        held = infer_dtype(values.cat.categories if values.dtype == "category" else values)
        is_text = held in ("string", "mixed", "mixed-integer")
        if frame.index.name != "line" and (loss := _loss(values, is_text, reading, features[name])):
            raise ValueError(f"Column {values.name!r} {loss}. {_REMEDY}")
        has_other_dates = reading.kind == "dates" and (values.dtype.kind in "iuf" or _has_zone(values))
        if is_text or has_other_dates:
            cells = pa.table({"": values.astype("str") if held.startswith("mixed") else values})[0]
            texts[name] = RawColumn(str(values.name), cells, rows)
        elif len(marks) and held in ("integer", "floating", "mixed-integer-float"):
            values = values.mask(values.isin(marks))
        columns[name] = values
    return pd.DataFrame(
        columns
        | _read(texts, like["separator"], like, SimpleNamespace(missing=(), decimal=None, dates=None)),
        copy=False,
    )


def _has_zone(values: pd.Series) -> bool:
    return values.dtype.kind == "M" and values.count() > 0 and pd.Timestamp(values.max()).tz is not None


def _loss(values: pd.Series, is_text: bool, reading: Reading, known: Sequence[Any]) -> str | None:
    """Say what a reader other than `read_table` may have lost of the file."""
    if known and values.hasnans and not all(value is None for value in values[values.isna()]):
        doubtful = [category for category in known if str(category).lower() in _MISSING_TO_PANDAS]
        held = values.cat.categories if values.dtype == "category" else values.unique() if doubtful else ()
        if lost := [category for category in doubtful if fold(category) not in map(fold, held)]:
            return (
                f"has NaN, which pandas also makes of its category {lost[0]!r}. Write a missing value as ''"
            )
    if reading.has_zone and values.dtype.kind == "M" and values.count() and not _has_zone(values):
        return "has no time zone, but in training it had one"
    if is_text or reading.kind != "numbers" or not (reading.unit == "%" or reading.has_thousands):
        return None
    sizes = values.dropna().astype(float).abs()
    if reading.unit == "%" and 0 < sizes.max() <= 1:
        return f"has {sizes.max()} among percentages, which could be {sizes.max()}% or {100 * sizes.max():g}%"
    # pandas reads 1.250 as 1.25. It would have left a million as text, so all such numbers are under 1,000.
    if reading.has_thousands and sizes.max() < 1000 and (sizes % 1).any():
        return f"has {sizes[sizes % 1 > 0].iloc[0]}, but in training a point separated thousands"
    return None
