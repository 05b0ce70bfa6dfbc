"""A file as a typed frame."""

import contextlib
import math
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from boostlib.io.files import TableOptions, read_cells
from boostlib.io.layout import SAMPLE_COLUMNS
from boostlib.parsing.cells import NO_TOTALS, RawColumn
from boostlib.parsing.columns import ColumnReader, Reading, Typed
from boostlib.parsing.reading import Like, read_like


class TableFile:
    """A file's columns, less those dropped, and the means to read each."""

    def __init__(self, path: Path, options: TableOptions, known: Collection[str] = ()) -> None:
        self.options = options
        self.cells = read_cells(path, known, options)
        dropped = {self.cells.find(name).name for name in options.drop} | {*self.cells.padding}
        self.text = {self.cells.find(name).name for name in options.text}
        self.columns = {name: column for name, column in self.cells.columns.items() if name not in dropped}
        judged = [column for name, column in self.columns.items() if name not in self.text]
        self.reader = ColumnReader(judged, self.cells.separator, options.decimal, options.dates)

    def read(self, column: RawColumn, is_target: bool = False) -> Typed:
        column = column.without(self.options.missing)
        reader = replace(self.reader, is_for_target=True) if is_target else self.reader
        return (
            reader.read(column, Reading("categories", exact=True))
            if column.name in self.text
            else reader.infer(column)
        )

    def describe(self, readings: Mapping[str, Reading], target: str) -> dict[str, Any]:
        """What `read_table` takes as `like`, in the types of JSON."""
        return {
            "columns": {name: asdict(reading) for name, reading in readings.items()},
            "missing": list(self.options.missing),
            "separator": self.cells.separator,
            "positions": None if self.cells.has_header else list(self.cells.columns),
            "padding": self.cells.padding,
            "target": target,
            "keeps_spelling": True,  # without this entry, names and categories were put in lower case
        }


def read_table(path: str | os.PathLike[str], *, like: Like | None = None, **options: Any) -> pd.DataFrame:
    """Read a table's file as numbers, booleans, dates, times and categories, indexed by line.

    `path` names CSV or other text, a workbook, Parquet, Feather or JSON lines. The `options` are those of
    `load_dataset` from `drop` to `missing`. With `like`, a data set's `reading`, the frame has that data set's
    features, each read as it was there, and keeps its empty rows.
    """
    file, settings = Path(path).expanduser(), TableOptions(**options)
    with naming(file):
        if like is None:
            table = TableFile(file, settings)
            with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow's kernels release the interpreter's lock
                columns = [values for values, _ in pool.map(table.read, table.columns.values())]
            refuse_sums(columns)
            return as_frame({values.name: values for values in columns})
        if settings.drop or settings.text:
            raise ValueError(
                "With like, the columns and their kinds are fixed, so drop and text do not apply."
            )
        header = like["positions"] is None if settings.header is None else settings.header
        cells = read_cells(file, like["columns"], replace(settings, header=header), for_model=True)
        return read_like(cells, like, list(like["columns"]), settings)


def refuse_sums(columns: Sequence[pd.Series]) -> None:
    """Refuse a row at either end in which a quarter of the numbers are their columns' totals, whatever its label.

    A row that is labelled as a summary may also hold means, and may cover only the rows since the last such.
    """
    numbers = [column for column in columns if column.dtype.kind in "if" and len(column) > 5][:SAMPLE_COLUMNS]
    summaries = _labelled_as_summaries(columns)
    for row in (0, *range(len(numbers[0]))[-3:]) if numbers else ():
        tests, start = [_is_sum], 0
        if row in summaries:
            tests, start = [_is_sum, _is_mean], 1 + summaries[summaries < row].max(initial=-1)
        others = slice(start, row) if row else slice(1, None)
        filled = [values for values in map(np.asarray, numbers) if not np.isnan(values[row])]
        matches = sum(any(test(values[row], values[others]) for test in tests) for values in filled)
        if filled and 4 * matches >= len(filled):
            raise ValueError(
                f"Line {numbers[0].index[row]} holds the totals or means of other rows. {NO_TOTALS}"
            )


def _labelled_as_summaries(columns: Sequence[pd.Series]) -> np.ndarray:
    """The rows whose first column of text says Total, Mean or the like."""
    for labels in (column.cat for column in columns if column.dtype == "category"):
        is_summary = labels.categories.str.fullmatch(r"(?i)(totals?|sum|mean|average):?")
        return np.flatnonzero(np.isin(labels.codes, np.flatnonzero(is_summary)))
    return np.empty(0, int)


def _is_mean(cell: float, others: np.ndarray) -> bool:
    return len(others) >= 20 and cell % 1 != 0 and abs(np.nanmean(others) - cell) < np.nanstd(others) / 500


def _is_sum(cell: float, others: np.ndarray) -> bool:
    if np.fmax.reduce(np.abs(others[-100:]), initial=0) >= abs(cell) / 2:  # as in nearly every column
        return False
    return (
        math.isclose(np.nansum(others, dtype=float), cell, rel_tol=1e-3) and np.sum(np.abs(others) > 0) >= 5
    )


def as_frame(columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    return pd.DataFrame(columns, copy=False)


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before the message of a refusal."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
