"""From X as users pass it to a matrix of numbers."""

import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from boostlib.arrays import Array, Floats, Matrix, readable, repeats_of
from boostlib.binning.columns import Column
from boostlib.runtime.reducer import Reducer

Table = Any  # a frame, or an array or sparse matrix of numbers

_WIDE_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def as_pandas(values: Any) -> Any:
    """A table or a column of polars or Arrow as pandas holds it. Anything else stays as it is."""
    if not type(values).__module__.startswith(("polars", "pyarrow")):
        return values
    if not hasattr(values, "to_pandas"):
        raise ValueError(f"A {type(values).__name__} holds no rows yet. Collect them in a frame or a table.")
    try:  # by default, integers beside a null would be rounded to floats
        return values.to_pandas(types_mapper=_WIDE_INTEGERS.get, date_as_object=False)
    except (pa.ArrowException, ValueError) as error:
        raise ValueError(f"pandas cannot hold this {type(values).__name__}: {error}") from None


def as_table(X: Any, estimator: Any = None) -> Table:
    """X with rows and columns. An array of other things than numbers becomes a frame without names."""
    if isinstance(X, pd.DataFrame):
        return X if X.size else readable(np.empty(X.shape), estimator=estimator)
    if scipy.sparse.issparse(X):
        return X.tocsr() if X.ndim == 2 else readable(X, estimator=estimator)
    if isinstance(X[0] if isinstance(X, list) and X else X, Mapping):
        raise ValueError("X is a dict, or a list of them. Make it a frame first, with pandas.DataFrame(X).")
    array = unmasked(X) if np.ma.isMaskedArray(X) else np.asarray(X)
    if array.ndim != 2 or not array.size or array.dtype.kind == "c":
        return readable(X, estimator=estimator)  # raises scikit-learn's error
    if array.dtype.kind in "biuf":
        return array
    if isinstance(X, list | tuple):
        array = np.array(X, object)  # or NumPy would turn the numbers among text into text
    return pd.DataFrame(array, dtype=object if array.dtype.kind in "OUST" else None)


def unmasked(values: Any) -> Array:
    return np.where(values.mask, np.array(None), values.data) if np.any(values.mask) else values.data


def labels_of(X: Any) -> list[str] | None:
    return [str(label) for label in X.columns] if hasattr(X, "columns") else None


@dataclass(frozen=True)
class Columns:
    """All the columns of X. There may be millions, so only those that are not plain numbers are listed."""

    count: int
    labels: list[str] | None = None
    listed: dict[int, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, j: int) -> Column:
        return self.listed.get(j) or Column(self.name(j))

    def __iter__(self) -> Iterator[Column]:
        return (self[j] for j in range(self.count))

    def name(self, j: int) -> str | int:
        return self.labels[j] if self.labels else int(j)

    @cached_property
    def categorical(self) -> list[int]:
        return sorted(j for j, column in self.listed.items() if column.kind == "category")

    @cached_property
    def unordered(self) -> list[int]:
        """The columns of categories that trees split into sets. Ordered ones are split as numbers are."""
        return [j for j in self.categorical if not self.listed[j].ordered]

    @cached_property
    def are_numbers(self) -> bool:
        """Whether an array of numbers needs no encoding."""
        return all(column.kind in ("boolean", "empty") for column in self.listed.values())

    @classmethod
    def of(
        cls,
        table: Table,
        labels: list[str] | None,
        w: Floats | None,
        categorical: Collection[int],
        reducer: Reducer | None = None,
    ) -> "Columns":
        """Learn from the rows that have weight. The `categorical` columns are unordered, whatever their type."""
        unread, listed = cls(table.shape[1], labels), {}
        reducer = reducer or Reducer()
        rows, repeats = _weighted_rows(w)
        for j in sorted(reducer.combine({*categorical, *_not_numbers(table)}, set.union)):
            values = _column(table, j).iloc[rows]
            if labels is None and j not in categorical and values.dtype == object:
                with suppress(
                    TypeError, ValueError
                ):  # an array has one type, so its text may stand for numbers
                    values = values.astype(np.float64)
            listed[j] = Column(unread.name(j), "empty").learn(values, repeats, j in categorical, reducer)
        return cls(
            len(unread), labels, {j: column for j, column in listed.items() if column.kind != "number"}
        )

    def check(self, count: int, labels: list[str] | None) -> None:
        """Raise ValueError unless a table of so many columns, with these labels or none, has the same columns."""
        if count != self.count:
            raise ValueError(f"X has {count} columns, but the model was fitted on {self.count} columns.")
        if labels and self.labels and labels != self.labels:
            raise ValueError(f"X has the columns {labels}, but the model was fitted on {self.labels}.")

    def extended(self, table: Table, w: Floats | None) -> "Columns":
        """The same columns, with the new categories in the rows that have weight."""
        rows, repeats = _weighted_rows(w)
        listed = {j: column.learn(_column(table, j).iloc[rows], repeats) for j, column in self.listed.items()}
        return Columns(self.count, self.labels, listed)

    def warn(self) -> None:
        """Name the columns of which the model makes less than a user may expect."""
        for column in self.listed.values():
            if column.caveat:
                warnings.warn(column.caveat, stacklevel=2)

    def encode(self, table: Table, estimator: Any = None) -> Matrix:
        """The table as numbers, with NaN for whatever is missing."""
        matrix = self._matrix(table)
        try:
            return readable(matrix, estimator=estimator)
        except ValueError:
            for j, column in enumerate(self):
                if np.isinf(_column(matrix, j)).any():
                    raise ValueError(f"{column} contains infinity. Use NaN for a missing value.") from None
            raise

    def _matrix(self, table: Table) -> Any:
        if isinstance(table, pd.DataFrame):
            table = _numbers_of(table)
        if not isinstance(table, pd.DataFrame):
            self._check_integers(table)
            if self.are_numbers:
                return table
        if scipy.sparse.issparse(table):
            return self._sparse_matrix(table)
        matrix = np.empty(table.shape, order="F")
        for j, column in enumerate(self):
            matrix[:, j] = column.encode(_column(table, j))
        return matrix

    def _sparse_matrix(self, table: Any) -> Any:
        """Only the listed columns are filled in."""
        coded = [scipy.sparse.csr_array(c.encode(_column(table, j))[:, None]) for j, c in self.listed.items()]
        order = np.arange(self.count)
        order[list(self.listed)] = self.count + np.arange(len(coded))
        return scipy.sparse.hstack([table, *coded], format="csr")[:, order]

    def _check_integers(self, table: Any) -> None:
        """Encoding a column refuses integers that float64 cannot tell apart."""
        is_wide = table.dtype.kind in "iu" and table.dtype.itemsize == 8
        if is_wide and max(int(table.max()), -int(table.min())) > 2**53:
            for j in np.unique(table.nonzero()[1]):
                self[j].encode(_column(table, j))


def _weighted_rows(w: Floats | None) -> tuple[Any, Array | None]:
    """The rows that have weight, and how many rows each stands for."""
    return (slice(None), None) if w is None else (w > 0, repeats_of(w[w > 0]))


def _column(table: Table, j: int) -> pd.Series:
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, j]
    return pd.Series(table[:, [j]].toarray()[:, 0] if scipy.sparse.issparse(table) else table[:, j])


def _not_numbers(table: Table) -> list[int]:
    """The columns that are of another type, or hold nothing."""
    if not isinstance(table, pd.DataFrame):
        return []
    others = [dtype.kind not in "iuf" for dtype in table.dtypes]
    is_sparse = any(isinstance(dtype, pd.SparseDtype) for dtype in table.dtypes)
    return np.flatnonzero(others if is_sparse else others | table.isna().all().to_numpy()).tolist()


def _numbers_of(frame: pd.DataFrame) -> Table:
    """The frame's numbers at once, if that changes none of them, and otherwise the frame."""
    dtypes = set(frame.dtypes)
    # Only zeros may be left out of a SciPy matrix, and pandas leaves out NaN unless told otherwise.
    if all(isinstance(d, pd.SparseDtype) and pd.notna(d.fill_value) and d.fill_value == 0 for d in dtypes):
        return frame.sparse.to_coo().tocsr()
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return frame
    array = frame.to_numpy(np.result_type(*dtypes))
    is_rounded = array.dtype == np.float64 and not dtypes.isdisjoint([np.dtype("i8"), np.dtype("u8")])
    return frame if is_rounded and (np.abs(array) >= 2**53).any() else array
