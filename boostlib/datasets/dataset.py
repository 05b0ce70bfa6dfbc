"""The one shape in which every source of data reaches an experiment."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Dataset:
    """Training and test rows.

    A table's `X` is a frame, and in classification `y` holds the labels themselves. Positions would mean
    something else in a file with other values, and a model could not tell.
    """

    name: str
    X: np.ndarray | pd.DataFrame
    y: np.ndarray
    X_test: np.ndarray | pd.DataFrame
    y_test: np.ndarray
    classes: list[str] | None = None  # None in regression
    features: list[str] | None = None  # None for images
    image_shape: tuple[int, ...] | None = None
    X_unlabelled: np.ndarray | None = None  # Kaggle's test.csv
    notes: list[str] = field(default_factory=list)  # how the file was understood, for the reader to check

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    def arrays(self, test: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The training or test rows as any library takes them: no names, and positions in `classes`."""
        X, y = (self.X_test, self.y_test) if test else (self.X, self.y)
        if self.classes is not None:
            codes, labels = pd.factorize(y)
            y = np.array([self.classes.index(str(label)) for label in labels], np.int64)[codes]
        return np.ascontiguousarray(X), y

    @cached_property
    def checksum(self) -> str:
        """A SHA-256 sum of what the models see, whatever the file's name or spelling."""
        digest = hashlib.sha256(repr((self.classes, self.features)).encode())
        for array in (*self.arrays(), *self.arrays(test=True), self.X_unlabelled):
            if array is not None:
                digest.update(f"{array.dtype}{array.shape}".encode())
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def describe(self) -> str:
        goal = "regression" if self.classes is None else f"{len(self.classes)} classes"
        sizes = f"{len(self.X):,} training and {len(self.X_test):,} test rows, {self.X.shape[1]:,} features"
        return "\n".join([f"{self.name}: {sizes}, {goal}.", *self.notes])
