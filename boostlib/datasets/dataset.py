"""The one shape in which every source of data reaches an experiment."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from boostlib.parsing.columns import Reading

Features: TypeAlias = np.ndarray | pd.DataFrame
_NAMED_COLUMNS = 12


def as_floats(column: pd.Series) -> pd.Series:
    """Categories by their position, dates in days since 1970, times in seconds, and NaN for what is missing."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.where(column.notna()).astype(float)
    if column.dtype.kind == "M":
        return (column - pd.Timestamp(0).as_unit("s")) / np.timedelta64(1, "D")
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    return column.astype(float)


@dataclass(frozen=True)
class Division:
    """The groups of the training and test rows. `splitting.py` never divides one."""

    kind: str  # what they are: "copies", "group" or "time"
    column: str | None  # that gave them
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Dataset:
    """Training and test rows.

    A table's `X` is a typed frame, and in classification `y` holds the labels themselves. Positions would mean
    something else in a file with other values, and a model could not tell.
    """

    name: str
    X: Features
    y: np.ndarray
    X_test: Features
    y_test: np.ndarray
    classes: list[str] | None = None  # None in regression
    features: list[str] | None = None  # None for images
    image_shape: tuple[int, ...] | None = None
    X_unlabelled: np.ndarray | None = None  # Kaggle's test.csv
    notes: list[str] = field(default_factory=list)  # how the file was understood, for the reader to check
    reading: dict[str, Any] | None = None  # the same for `read_table`, to read another file alike
    unit: str = ""  # of the target, such as $
    left_out: dict[str, str] = field(default_factory=dict)  # columns that are no features, and as what
    split: str = ""  # which rows are for testing, in words
    division: Division | None = None  # None if each row stands alone

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    @property
    def by_time(self) -> bool:
        return self.division is not None and self.division.kind == "time"

    def groups(self, test: bool = False) -> np.ndarray:
        """The group of each training or test row."""
        if self.division is None:
            return len(self.y) + np.arange(len(self.y_test)) if test else np.arange(len(self.y))
        return self.division.test if test else self.division.train

    def with_test_rows(self) -> "Dataset":
        """The same table, with the test rows among the training rows too."""
        groups = np.append(self.groups(), self.groups(test=True))
        division = self.division and replace(self.division, train=groups)
        X, y = pd.concat([self.X, self.X_test]), np.append(self.y, self.y_test)
        return replace(self, X=X, y=y, division=division)

    def positions(self, test: bool = False) -> np.ndarray:
        """The training or test targets, with each label's position in `classes` in its place."""
        y = self.y_test if test else self.y
        if self.classes is None:
            return y
        codes, labels = pd.factorize(y)
        return np.array([self.classes.index(str(label)) for label in labels], np.int64)[codes]

    def arrays(self, test: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The training or test rows as any library takes them: numbers without names, and `positions`."""
        X = self.X_test if test else self.X
        if isinstance(X, pd.DataFrame):
            X = np.column_stack([as_floats(column) for _, column in X.items()])
        return np.ascontiguousarray(X), self.positions(test)

    @cached_property
    def checksum(self) -> str:
        """A SHA-256 sum of what the models see, whatever the file's name or spelling."""
        digest = hashlib.sha256(repr((self.classes, self.features)).encode())
        if isinstance(self.X, pd.DataFrame):
            for name, column in self.X.select_dtypes("category").items():
                digest.update(repr((name, column.cat.categories.tolist())).encode())
        groups = (self.groups(), self.groups(test=True), np.array([self.by_time])) if self.division else ()
        for array in (*self.arrays(), *self.arrays(test=True), self.X_unlabelled, *groups):
            if array is not None:
                digest.update(f"{array.dtype}{array.shape}".encode())
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def outline(self) -> str:
        """The sizes, and the `notes` on the file as a whole."""
        return " ".join([self._sizes(), *self.notes])

    def describe(self) -> str:
        return "\n".join([self._sizes(), *self.notes, *self._column_notes(), self.split]).rstrip()

    def _sizes(self) -> str:
        goal = "regression" if self.classes is None else f"{len(self.classes)} classes"
        sizes = f"{len(self.X):,} training and {len(self.X_test):,} test rows, {self.X.shape[1]:,} features"
        return f"{self.name}: {sizes}, {goal}."

    def _column_notes(self) -> list[str]:
        groups: dict[str, list[str]] = {}
        for name, why in self.left_out.items():
            groups.setdefault(f"Left out as {why}", []).append(repr(name))
        for name, facts in (self.reading or {}).get("columns", {}).items():
            groups.setdefault(f"Read as {Reading(**facts)}", []).append(repr(name))
        notes = []
        for what, names in sorted(groups.items()):
            more = f" and {len(names) - _NAMED_COLUMNS:,} more" if names[_NAMED_COLUMNS:] else ""
            notes.append(f"{what}: {', '.join(names[:_NAMED_COLUMNS])}{more}.")
        return notes


def take(X: Features, rows: np.ndarray | slice) -> Features:
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]
