"""Turning what users pass into arrays that training can trust, or into an error that names the cause."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from boostlib.arrays import READABLE, Array, Floats, Matrix
from boostlib.binning.schema import Schema, as_pandas, as_table, labels_of, unmasked

SMALLEST, LARGEST = 1e-305, 1e305  # for weighted targets and their sums: a margin inside the range of float64


class Data(NamedTuple):
    """Checked rows, all of positive weight."""

    X: Matrix
    y: Array
    w: Floats
    weighted: bool
    query: Array  # each row's query, numbered from 0. Outside ranking, all rows share one.
    sample_weight: Floats  # w as the user gave it, before any class weights
    groups: Array | None  # rows of one group are held out together

    def take(self, rows: Array) -> "Data":
        """The rows at these positions, which may repeat."""
        query = np.unique(self.query[rows], return_inverse=True)[1]
        groups = None if self.groups is None else self.groups[rows]
        return Data(
            self.X[rows], self.y[rows], self.w[rows], self.weighted, query, self.sample_weight[rows], groups
        )

    def scaled(self, shares: Floats) -> "Data":
        """That share of each row. Only a row that stands for many has a share other than 0 or 1."""
        counts = np.where(shares < 1, np.rint(shares * self.sample_weight), self.sample_weight)
        return self._replace(w=shares * self.w, sample_weight=counts)

    @property
    def given_w(self) -> Floats | None:
        """The weights, or None if the user gave none."""
        return self.w if self.weighted else None


def is_ready(X: Any, d: int) -> bool:
    """Whether X is a few rows that need no reading. For those, scikit-learn's checks would take most of the time."""
    is_plain = type(X) is np.ndarray and X.dtype in READABLE
    return is_plain and X.shape[1:] == (d,) and 0 < len(X) <= 1000 and not np.isinf(X).any()


def read_features(X: Any, estimator: Any = None) -> Matrix:
    """X, which must hold numbers, with NaN for whatever is missing."""
    table = as_table(X := as_pandas(X), estimator)
    return Schema(table.shape[1], labels_of(X)).encode(table, estimator)


def is_list(value: Any) -> bool:
    return (
        isinstance(value, list | tuple | range | np.ndarray | pd.Index | pd.Series)
        and getattr(value, "ndim", 1) > 0
    )


def column_numbers(chosen: Iterable[Any], columns: Schema, parameter: str) -> list[int]:
    """The positions of the columns that a parameter lists, by name or by position."""
    numbers = {label: j for j, label in enumerate(columns.labels or [])}

    def number(column: Any) -> int:
        labelled = numbers.get(str(column))
        if isinstance(column, str) or not 0 <= column < len(columns):
            if labelled is None:
                names = f", named {columns.labels}" if numbers else ", without names"
                raise ValueError(
                    f"{parameter} holds {column!r}, but X has the columns 0 to {len(columns) - 1}{names}."
                )
            return labelled
        if labelled not in (None, column):
            raise ValueError(
                f"{parameter} holds {column}, which is the label of one column and the position of another. "
                f"Give the label as text: '{column}' for the one, or {columns.name(column)!r} for the other."
            )
        return int(column)

    return [*map(number, chosen)]


def read_column(values: Any, n: int, name: str) -> Array:
    """One value for each of n rows, of any type."""
    if values is None:
        raise ValueError(f"This estimator requires {name} to be passed, but the target {name} is None.")
    if np.ma.isMaskedArray(values := as_pandas(values)):
        values = unmasked(values)
    if isinstance(values, list | tuple) and np.asarray(values).dtype.kind == "U":
        values = np.array(values, object)  # or NumPy would turn numbers and NaN among them into text
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1 and name == "y":
        array = column_or_1d(array, warn=True)
    if array.ndim != 1:
        raise ValueError(
            f"{name} should be a 1d array with a value for each row, not of shape {array.shape}."
        )
    if len(array) != n:
        raise ValueError(f"X has {n} rows but {name} has {len(array)}: inconsistent numbers of samples.")
    if np.iscomplexobj(array):
        raise ValueError(f"Complex data not supported in {name}.")
    return array


def check_present(values: Array, name: str) -> Array:
    if (missing := pd.isna(values)).any():
        raise ValueError(
            f"{name} is missing (NaN) in {missing.sum()} of {len(values)} rows. Drop or fill those rows."
        )
    return values


def read_numbers(values: Array, name: str) -> Floats:
    """Finite float64 values, in an array of our own."""
    if values.dtype.kind in "mM":
        raise ValueError(f"{name} has the type {values.dtype}. Convert it to numbers.")
    try:
        return check_array(
            check_present(values, name), ensure_2d=False, dtype=np.float64, copy=True, input_name=name
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold finite numbers. {error}") from None


def read_weights(sample_weight: Any, n: int) -> Floats:
    if sample_weight is None:
        return np.broadcast_to(1.0, n)  # takes no memory
    w = read_numbers(read_column(sample_weight, n, "sample_weight"), "sample_weight")
    if w.min() < 0:
        raise ValueError(f"sample_weight is {w.min():g} in row {w.argmin()}. Weights cannot be negative.")
    if w.max() == 0:
        raise ValueError("Every sample_weight is zero, so there is nothing to learn from.")
    return check_size(w, "sample_weight")


def check_size(values: Floats, name: str, w: Floats | None = None) -> Floats:
    """Refuse values whose weighted sums would overflow, or lose their digits to underflow."""
    top, heaviest = float(np.abs(values).max()), 1.0 if w is None else float(w.max())
    weighted = "" if heaviest == 1 else f" with weights up to {heaviest:g}"
    if top * max(heaviest, 1) > LARGEST / len(values):
        raise ValueError(f"{name} reaches {top:g}{weighted}, so sums would overflow. Scale it down.")
    if top > 0 and top * min(heaviest, 1) < SMALLEST:
        raise ValueError(f"{name} reaches only {top:g}{weighted}, so sums would underflow. Scale it up.")
    return values


def read_rows(X: Matrix, y: Any, sample_weight: Any, qid: Any = None, groups: Any = None) -> Data:
    """The rows that have weight. The targets of the others may be missing."""
    n = X.shape[0]
    y, w = read_column(y, n, "y"), read_weights(sample_weight, n)
    query = np.zeros(n, np.uint8)
    if qid is not None:
        query = distinct_values(check_present(read_column(qid, n, "qid"), "qid"), "qid")[1]
    groups = None if groups is None else read_column(groups, n, "groups")
    data = Data(X, y, w, sample_weight is not None, query, w, groups)
    data = data if w.all() else data.take(np.flatnonzero(w))
    check_present(data.y, "y")
    if data.groups is not None:
        check_present(data.groups, "groups")
    return data


def read_targets(data: Data) -> Floats:
    return check_size(read_numbers(data.y, "y"), "y", data.w)


def distinct_values(values: Array, name: str) -> tuple[Array, Array]:
    """The sorted distinct values, and each value's position among them."""
    if values.dtype != object:
        ordered = np.unique(values)
        return ordered, np.searchsorted(ordered, values)  # a quarter of the memory of `return_inverse`
    distinct = list(dict.fromkeys(values))  # hashing is far quicker than sorting every row's object
    try:
        distinct.sort()
    except TypeError:
        if len(types := sorted({type(value).__name__ for value in distinct})) > 1:
            raise ValueError(
                f"{name} mixes values of the types {' and '.join(types)}. Use one type."
            ) from None
        distinct.sort(key=repr)  # such as the members of an Enum, which have no order
    position = {value: k for k, value in enumerate(distinct)}
    return np.fromiter(distinct, object), np.array([position[value] for value in values])


def read_classes(y: Array) -> Array:
    """The sorted labels. Fractions are labels too, unless they are so varied that they must be measurements."""
    classes, _ = distinct_values(y, "y")
    if classes.dtype == object and all(
        isinstance(label, int | float | np.number | np.bool_) for label in classes
    ):
        numbers = np.array(classes.tolist())  # scikit-learn's metrics refuse numbers stored as objects
        classes = numbers if numbers.tolist() == classes.tolist() else classes
    if classes.dtype.kind == "f":
        if np.isinf(classes).any():
            raise ValueError("Input y contains infinity, which cannot be a class.")
        if (classes % 1).any() and len(classes) > max(2, len(y) / 2):
            raise ValueError(
                f"Unknown label type: continuous. y has {len(classes)} different values in {len(y)} rows, "
                "so it looks like a target for a regressor."
            )
    return classes


def encode_labels(y: Array, classes: Array) -> Array:
    """Each label's position among the classes."""
    labels, position = distinct_values(y, "y")
    numbers = {label: k for k, label in enumerate(classes)}
    for label, shown in zip(labels, labels.tolist(), strict=True):
        if label not in numbers:
            raise ValueError(f"The label {shown!r} is not among the training labels {classes}.")
    return np.array([numbers[label] for label in labels], np.min_scalar_type(-len(classes) - 1))[position]
