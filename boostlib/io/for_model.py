"""Reading a file's rows as the features of a fitted model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boostlib.binning import schema as fitted
from boostlib.io.files import TableOptions, read_cells
from boostlib.parsing.cells import MISSING, Cells, RawColumn
from boostlib.parsing.columns import ColumnReader, Reading
from boostlib.parsing.reading import read_like
from boostlib.spelling import Matcher

_KINDS = {"number": "numbers", "boolean": "numbers", "date": "dates", "duration": "times"}


def cells_for(model: Any, path: Path, options: TableOptions) -> Cells:
    header, labels = options.header, model.columns_.labels or []
    if header is None and hasattr(model, "reading_"):
        header = model.reading_["positions"] is None
    elif header is None and not all(label.isdecimal() for label in labels):
        header = True
    names = [name for name in labels if header or not name.isdecimal()]
    missing = [*options.missing, *getattr(model, "reading_", {}).get("missing", ())]
    return read_cells(path, names, replace(options, header=header, missing=missing), for_model=True)


def without(cells: Cells, names: Sequence[str]) -> Cells:
    dropped = {cells.find(name).name for name in names}
    return replace(cells, columns={name: c for name, c in cells.columns.items() if name not in dropped})


def features_for(
    model: Any, cells: Cells, identifiers: list[RawColumn], options: TableOptions
) -> pd.DataFrame:
    """Where columns count by position, identifiers are left out if there would be too many with them."""
    like, labels = getattr(model, "reading_", None), model.columns_.labels
    places = len(like["positions"] or cells.columns) if like else len(model.columns_)
    by_name = labels and not all(label.isdecimal() for label in labels)
    if not by_name and len(cells.columns) - len(cells.padding) > places:
        cells = without(cells, [column.name for column in identifiers if column.name in cells.columns])
    if like:
        return read_like(cells, like, labels, options)

    if by_name or (labels and cells.has_header and cells.columns.keys() >= set(labels)):
        columns = list(cells.find_all(labels).values())
    elif len(cells.columns) - len(cells.padding) <= places <= len(cells.columns):
        columns = list(cells.columns.values())[:places]
    else:
        raise ValueError(
            f"The file has {len(cells.columns)} columns, but the model takes {places}, by position. "
            "Leave out any others, such as the target, with --drop."
        )
    pairs = [
        (column.without(options.missing), kind) for column, kind in zip(columns, model.columns_, strict=True)
    ]
    numbers = [column for column, wanted in pairs if wanted.kind == "number"]
    reader = ColumnReader(numbers, cells.separator, options.decimal, options.dates)
    X = pd.DataFrame({j: _read_as_fitted(reader, *pair) for j, pair in enumerate(pairs)}, copy=False)
    if labels and not by_name and not hasattr(model, "feature_names_in_"):
        labels = [int(label) for label in labels]
    return X.set_axis(labels, axis=1) if labels else X


def _read_as_fitted(reader: ColumnReader, column: RawColumn, wanted: fitted.Column) -> pd.Series:
    """Read a column for a model that was fitted in Python, and so knows no more than its kind and categories."""
    if wanted.kind == "empty":
        return pd.Series(float("nan"), column.lines)
    column.refuse_formulas()
    are_numbers = all(not isinstance(value, str | bool) and abs(value) < 2**53 for value in wanted.categories)
    if wanted.kind == "category" and not (wanted.categories and are_numbers):
        matcher = Matcher(wanted.categories)
        texts = pd.Series(column.spelt.to_pandas().array, column.lines, "category", column.name)
        marks = [text for text in texts.cat.categories if text.strip().lower() in MISSING]
        return texts.cat.remove_categories([mark for mark in marks if not matcher.places(mark)])
    kind = _KINDS.get(wanted.kind, "numbers")
    if wanted.kind in ("number", "boolean") and _are_booleans(column):  # either may stand for the other
        kind = "booleans"
    has_zone = None if wanted.zone == "UTC" else bool(wanted.zone)
    values = reader.read(column, Reading(kind, has_zone=has_zone))[0]
    return values.dt.tz_localize("UTC") if wanted.zone else values


def _are_booleans(column: RawColumn) -> bool:
    if not (column.is_text or column.cells.type == pa.bool_()):
        return False
    first = column.cells.drop_null()[:1000].cast(pa.string())
    return bool(pc.any(pc.match_substring_regex(first, r"(?i)^\s*(true|false)\s*$")).as_py())
