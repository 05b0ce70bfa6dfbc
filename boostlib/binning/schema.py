"""What one column of X means, and how its values become the numbers that trees split on."""

import datetime
import math
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse
from pandas.api import types

from boostlib.arrays import Array, Floats, Matrix, readable, repeats_of
from boostlib.formulas.categories import FEW
from boostlib.runtime.reducer import Reducer
from boostlib.spelling import Matcher, fold

KINDS = ("number", "boolean", "category", "date", "duration", "empty")
MANY_CATEGORIES = 255  # in a column with more, a value that occurs once is a name, and is not kept
MOST_CATEGORIES = 2**16 - 1

Category = str | int | float | bool

_DATE = re.compile(r"(?P<iso>\d{4}-\d\d-\d\d)|\d{4}/\d\d?/\d\d?\b|\d\d?[-/.]\d\d?[-/.]\d{4}\b")
_AS_TEXT = "Give the column as text, spelt as in training."
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # in a second
_KIND_OF_DTYPE = {"b": "boolean", "i": "number", "u": "number", "f": "number", "M": "date", "m": "duration"}
_KIND_OF_OBJECTS = {
    "empty": "empty",
    "boolean": "boolean",
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], "number"),
    **dict.fromkeys(["date", "datetime", "datetime64", "period"], "date"),
    **dict.fromkeys(["time", "timedelta", "timedelta64"], "duration"),
}


@dataclass(frozen=True)
class Column:
    """A category becomes its place among the `categories`. A date becomes seconds since 1970, in UTC."""

    name: str | int  # a frame's label, or else the position
    kind: str = "number"
    categories: tuple[Category, ...] = ()
    zone: str | None = None  # of the dates
    ordered: bool = False  # the categories are a scale, in rising order
    caveat: str = field(default="", compare=False, repr=False)  # what the latest training has to say

    def __str__(self) -> str:
        return f"Column {self.name!r}"

    def learn(
        self,
        values: pd.Series,
        repeats: Array | None = None,
        is_category: bool = False,
        reducer: Reducer | None = None,
    ) -> "Column":
        """The column that has seen these values too, and other machines'. Known categories keep their places.

        `repeats` tells how many rows each value stands for.
        """
        column, reducer = self, reducer or Reducer()
        if self.kind == "empty":
            own = replace(self, kind="category") if is_category else self._of_type(values)
            column = reducer.combine(own, _agreed)
        if column.kind != "category":
            return column
        counts = reducer.combine(self._counts(values, repeats), Counter.__add__)
        column._check_types(list(counts))
        if column.ordered:
            for value in counts:
                if not column._matcher.places(value):
                    raise ValueError(
                        f"{self} holds {value!r}, which has no place in the earlier model's order."
                    )
            return column
        column = replace(column, categories=self.categories + self._new_categories(counts))
        is_declared = is_category or _is_categorical(values) or bool(self.categories)
        return replace(column, caveat=column._caveat(counts, is_declared))

    def encode(self, values: pd.Series) -> Floats:
        """The values as numbers, with NaN for what is missing, blank or an unknown category."""
        if self.kind == "empty":
            return np.full(len(values), np.nan)
        if self.kind != "category" and values.dtype.kind in _KIND_OF_DTYPE:
            return self._numbers(values)
        places, distinct = self._distinct(values)
        numbers = np.full(len(distinct) + 1, np.nan)  # a missing value has the place −1
        if len(distinct):
            numbers[:-1] = self._codes(distinct) if self.kind == "category" else self._numbers(distinct)
        return numbers[places]

    def show(self, number: float) -> str:
        """A date or a duration that `encode` has turned into this number."""
        ticks = round(number * 1e6)
        if self.kind == "duration":
            return str(pd.Timedelta(ticks, "us"))
        moment = str(pd.Timestamp(ticks, unit="us")).removesuffix(" 00:00:00")
        return f"{moment} UTC" if self.zone else moment

    def _distinct(self, values: pd.Series) -> tuple[Array, pd.Series]:
        """Each value's place among the distinct ones that are neither missing nor blank, or −1."""
        try:
            places, found = pd.factorize(values.array)
        except TypeError as error:
            raise TypeError(
                f"{self}: each argument must be a string, a number or a date ({error})."
            ) from None
        distinct = np.asarray(found.astype(object))
        is_kept = np.array([not isinstance(value, str) or bool(value.strip()) for value in distinct], bool)
        if not is_kept.all():
            places = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1)[places]
        return places, pd.Series(distinct[is_kept], dtype=object)

    def _of_type(self, values: pd.Series) -> "Column":
        """What the values' type says. A scale keeps all its levels, also those that no row has."""
        if _is_categorical(values):
            declared = values if values.dtype == "category" else pa.table({"": values})[0].to_pandas()
            if declared.cat.ordered:
                levels = map(_plain, self._distinct(pd.Series(declared.cat.categories))[1])
                return Column(self.name, "category", tuple(dict.fromkeys(levels)), ordered=True)
        kind = self._kind_of(values)
        return Column(self.name, kind, zone=_zone_of(values) if kind == "date" else None)

    def _kind_of(self, values: pd.Series) -> str:
        if _is_categorical(values):
            return "category"
        if values.dtype.kind in _KIND_OF_DTYPE:
            return _KIND_OF_DTYPE[values.dtype.kind] if values.notna().any() else "empty"
        held = types.infer_dtype(self._distinct(values)[1])
        if held == "complex":
            raise ValueError(
                f"{self} holds complex numbers, which have no order. Complex data not supported."
            )
        return _KIND_OF_OBJECTS.get(held, "category")

    def _counts(self, values: pd.Series, repeats: Array | None) -> Counter[Category]:
        places, distinct = self._distinct(values)
        counts, rows = Counter[Category](), np.bincount(places + 1, repeats)[1:].astype(np.int64)
        for value, count in zip(map(_plain, distinct), rows.tolist(), strict=True):
            counts[value] += count
        return counts

    def _new_categories(self, counts: Counter[Category]) -> tuple[Category, ...]:
        """In the order of their values, so that neither the rows' order nor a frame's codes matter."""
        least = 2 if len(counts) > MANY_CATEGORIES else 1
        known = set(self.categories)
        new = [value for value, count in counts.items() if count >= least and value not in known]
        new.sort(key=lambda value: (isinstance(value, str), value))
        commonest = set(sorted(new, key=counts.__getitem__, reverse=True)[: MOST_CATEGORIES - len(known)])
        return tuple(value for value in new if value in commonest)

    def _caveat(self, counts: Counter[Category], is_declared: bool) -> str:
        """A warning if the categories lose much of what the column says."""
        rows = counts.total()
        if not is_declared and len(counts) > FEW:
            words = [value for value in counts if _spelt_kind(value) in ("word", "boolean")]
            if 2 * sum(map(counts.__getitem__, words)) < rows:
                cause = f"{words[0]!r} is neither" if words else "they are text"
                return (
                    f"{self} holds numbers or dates, but {cause}, so it is read as categories, which have no order. "
                    "Convert it with pandas.to_numeric or to_datetime, or list it in categorical_features."
                )
        lost = rows - sum(map(counts.__getitem__, self.categories))
        if 2 * lost > rows or (lost and len(self.categories) == MOST_CATEGORIES):
            return (
                f"{self} has {len(counts):,} categories, and in {lost / rows:.0%} of its rows one that is too "
                "rare to learn from. Those are read as missing."
            )
        return ""

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.categories)

    @cached_property
    def _holds_text(self) -> bool:
        return any(isinstance(value, str) for value in self.categories)

    def _codes(self, distinct: pd.Series) -> list[float]:
        self._check_types(values := distinct.tolist())
        return [*map(self._code, values)]

    def _code(self, given: Any) -> float:
        places = self._matcher.places(value := _plain(given))
        if len(places) == 1:
            return places[0]
        if places:
            first, second = (self.categories[place] for place in places[:2])
            doubt = f"{self} holds {value!r}, which could be the category {first!r} or {second!r}."
            if not isinstance(value, str):  # its spelling is lost
                raise ValueError(f"{doubt} {_AS_TEXT}")
            warnings.warn(f"{doubt} It is read as an unseen category.", stacklevel=2)
        elif isinstance(given, float) and abs(given) >= 2**53 and self._holds_text:
            raise ValueError(f"{self} holds {given}, a code that has lost its last digits. {_AS_TEXT}")
        return np.nan

    def _check_types(self, values: list[Any]) -> None:
        """Numbers, dates or booleans where words were learnt, or the reverse, would all pass for unseen categories."""
        if not (values and self.categories) or (self._holds_text and any(isinstance(v, str) for v in values)):
            return
        values = [*map(_plain, values)]
        is_any_known = any(map(self._matcher.places, values))
        if not is_any_known and {*map(_spelt_kind, values)}.isdisjoint(map(_spelt_kind, self.categories)):
            raise ValueError(
                f"{self} holds {values[0]!r}, but the model was fitted on categories such as "
                f"{self.categories[0]!r}. Give them in that type."
            )

    def _numbers(self, values: pd.Series) -> Floats:
        wanted = "number" if self.kind == "boolean" else self.kind
        given = self._kind_of(values)
        if given == "empty":
            return np.full(len(values), np.nan)
        try:
            if given.replace("boolean", "number") not in (wanted, "category"):  # text may spell any of them
                raise ValueError(f"it holds the {given} {values.dropna().iloc[0]}")
            if wanted == "number":
                return _floats(values)
            return _seconds(self._dates(values) if wanted == "date" else _durations(values))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{self} cannot be read as {wanted}s: {str(error).splitlines()[0]}") from None

    def _dates(self, values: pd.Series) -> Array:
        zones = self.zone, _zone_of(values)
        if zones.count(None) == 1 and "UTC" not in zones:
            raise ValueError(f"its time zone is {zones[1]}, but in training it was {zones[0]}.")
        if isinstance(values.iloc[0], pd.Period):
            values = pd.Series([period.start_time for period in values])
        return pd.to_datetime(values, utc=True, format="ISO8601").dt.tz_localize(None).to_numpy()


def _agreed(first: Column, second: Column) -> Column:
    """The column as two machines see it, one of which may hold no value of it."""
    if "empty" not in (first.kind, second.kind) and first != second:
        raise ValueError(
            f"{first} differs in its type or order from one worker to another. Give it one type."
        )
    return second if first.kind == "empty" else first


def _is_categorical(values: pd.Series) -> bool:
    return values.dtype.type is pd.CategoricalDtype.type  # Arrow's dictionaries too


def _spelt_kind(value: Category) -> str:
    if isinstance(key := fold(value), Decimal):
        return "number"
    if date := _DATE.match(key):
        return "ISO date" if date["iso"] else "date"
    return "boolean" if key in ("yes", "no") else "word"


def _plain(value: Any) -> Category:
    """A category as JSON holds it. Equal numbers are one category, whatever their types."""
    if type(value) in (str, int, bool):
        return value
    if isinstance(value, np.bool_ | np.integer | np.floating) and not isinstance(value, np.timedelta64):
        value = value.item()
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else value
    return value if type(value) in (int, bool) else str(value)


def _zone_of(dates: pd.Series) -> str | None:
    first = dates.dropna().iloc[0]
    zone = None if isinstance(first, pd.Period) else pd.Timestamp(first).tz
    return None if zone is None else str(zone)


def _floats(values: pd.Series) -> Floats:
    if values.dtype.kind in "iuO" and types.infer_dtype(values) in ("integer", "decimal"):
        _check_integers(values.dropna().to_numpy())
    return values.to_numpy(np.float64, na_value=np.nan)


def _check_integers(values: Array) -> None:
    """Refuse large integers or decimals that float64 cannot tell apart."""
    if len(values) and (values.max() > 2**53 or values.min() < -(2**53)):
        distinct = np.unique(values)
        if (merged := np.flatnonzero(np.diff(distinct.astype(np.float64)) == 0)).size:
            raise ValueError(
                f"the numbers {distinct[merged[0]]} and {distinct[merged[0] + 1]} are the same float64. "
                "Subtract a common offset from the column."
            )


def _durations(values: pd.Series) -> Array:
    """A time of day is the time since midnight."""
    if values.dtype == object:
        values = values.map(lambda value: str(value) if isinstance(value, datetime.time) else value)
    return pd.to_timedelta(values).to_numpy()


def _seconds(moments: Array) -> Floats:
    """Whole seconds and their fraction are converted apart, so every unit gives the same float."""
    ticks = _TICKS[np.datetime_data(moments.dtype)[0]]
    whole, rest = np.divmod(moments.view(np.int64), ticks)
    return np.where(np.isnat(moments), np.nan, whole + rest / ticks)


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
class Schema:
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
    ) -> "Schema":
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

    def extended(self, table: Table, w: Floats | None) -> "Schema":
        """The same columns, with the new categories in the rows that have weight."""
        rows, repeats = _weighted_rows(w)
        listed = {j: column.learn(_column(table, j).iloc[rows], repeats) for j, column in self.listed.items()}
        return Schema(self.count, self.labels, listed)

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
