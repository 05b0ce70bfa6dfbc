"""What all estimators share: checking input, fitting as a whole or not at all, scores and model files."""

import copy
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from boostlib.arrays import Array, Floats, Matrix
from boostlib.binning.schema import Schema, as_pandas, as_table, labels_of
from boostlib.boosting.cart import heaviest_class
from boostlib.boosting.models import Model
from boostlib.estimators import inputs
from boostlib.estimators.additive import Additive
from boostlib.estimators.inputs import Data, is_list
from boostlib.estimators.parameters import (
    JOBS,
    NONE,
    SEED,
    Kind,
    check_kinds,
    integer,
    one_of,
    parameter,
    plain,
    refuse_changed,
)
from boostlib.estimators.rows import Given
from boostlib.estimators.saved_parameters import from_json, to_json
from boostlib.formats import model_file
from boostlib.formats.model_file import Document
from boostlib.model_selection import RowGroups
from boostlib.objectives.base import unwrapped
from boostlib.parsing.reading import checked_reading, parse_frame
from boostlib.prediction.forest import Forest
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Threads
from boostlib.trees.tree import Tree

# Under scikit-learn's metadata routing, the groups that a splitter keeps whole reach `fit` too.
WANTS_GROUPS = {"groups": True}
METHOD = one_of("exact", "approx", "hist", "auto")
COLUMNS = Kind(
    "a list of the columns' names or positions, or of a flag for each",
    lambda value: is_list(value) and all(isinstance(item, str | Integral | np.bool_) for item in value),
)


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(Additive, BaseEstimator):
    """Subclasses are dataclasses: each field is a keyword parameter, with its default and the values it accepts."""

    tree_method: str = parameter("hist", METHOD)
    max_bin: int = parameter(256, integer(2))
    categorical_features: Any = parameter(None, COLUMNS | one_of("from_dtype") | NONE)
    n_jobs: int | None = parameter(None, JOBS | NONE)
    random_state: Any = parameter(None, SEED | NONE)

    def check_params(self) -> None:
        """Raise ValueError if a parameter is out of range or cannot apply. `fit` calls this first."""
        check_kinds(self)
        if self.tree_method == "exact":
            refuse_changed(self, ["max_bin"], "with tree_method='exact'")

    @property
    def trees_(self) -> list[Tree]:
        """The fitted trees. With K classes and a tree for each, round m's tree for class k is number m·K + k."""
        check_is_fitted(self)
        return self.model_.trees

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the gain of all splits."""
        return self._gain_shares(self.trees_)

    def apply(self, X: Any) -> Array:
        """The leaf that each row reaches in each tree, as an (n, trees) array."""
        X = self._features(X)
        if not self.trees_:
            raise ValueError("A linear model has no leaves.")
        with Threads(self.n_jobs) as threads:
            return Forest(self.trees_).apply(X, threads).T.astype(np.int64)

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model and its parameters as JSON. An old file is replaced whole or not at all."""
        check_is_fitted(self)
        check_kinds(self)
        model_file.save(path, self._library_class().__name__, self._document())

    def load_model(self, path: str | os.PathLike[str]) -> Self:
        """Take on the model and parameters that `save_model` wrote. A damaged file changes nothing."""
        self.__dict__ = model_file.load(path, {self._library_class().__name__: self._restored}).__dict__
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @property
    def _tree_method(self) -> str:
        return "hist" if self.tree_method == "auto" else self.tree_method

    def _unfitted(self) -> Self:
        fresh = copy.copy(self)
        fresh.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        return fresh

    def _fit_whole(self, fit: Callable[[Self], object]) -> Self:
        """Fit an unfitted copy and take over its results, so that an error or Ctrl-C changes nothing here."""
        self.check_params()
        fresh, given = self._unfitted(), {field.name: getattr(self, field.name) for field in fields(self)}
        fresh.__dict__.update({name: plain(value) for name, value in given.items()})
        fit(fresh)
        self.__dict__ = fresh.__dict__ | given
        return self

    def _training_data(self, given: Given, reducer: Reducer) -> Data:
        X = self._learn_columns(given.X, given.sample_weight, reducer)
        data = inputs.read_rows(X, given.y, given.sample_weight, given.qid, given.groups)
        self._learn_targets(data.y if data.X is X else inputs.read_column(given.y, X.shape[0], "y"), reducer)
        return data._replace(y=self._targets(data))

    def _units(self, data: Data) -> RowGroups:
        """The rows that must be held out together."""
        if data.groups is not None:
            return RowGroups.of_groups(data.groups)
        units = RowGroups.of_copies(data.X, data.y, data.sample_weight)
        if self.columns_.categorical and units.n_copies > len(data.y) / 2:  # it could be a price list
            warnings.warn(
                f"{units.n_copies:,} of the {len(data.y):,} rows repeat the features of another, and are held out "
                "with it. If new rows will repeat them too, pass groups=numpy.arange(len(y)) to fit.",
                stacklevel=2,
            )
        return units

    def _learn_columns(self, X: Any, sample_weight: Any, reducer: Reducer) -> Matrix:
        """Learn how to read X from the rows that have weight, and read it. Known columns only gain categories."""
        table = as_table(X := as_pandas(X), self)
        w = None if sample_weight is None else inputs.read_weights(sample_weight, table.shape[0])
        validate_data(self, X if hasattr(X, "columns") else table, skip_check_array=True)
        given = Schema(table.shape[1], labels_of(X))
        if hasattr(self, "columns_"):
            self.columns_.check(len(given), given.labels)
            self.columns_: Schema = self.columns_.extended(table, w)
        else:
            self.columns_ = Schema.of(table, given.labels, w, self._declared_categories(given), reducer)
        self.columns_.warn()
        return self.columns_.encode(table, self)

    def _declared_categories(self, columns: Schema) -> list[int]:
        if self.categorical_features is None or isinstance(self.categorical_features, str):
            return []
        chosen = list(self.categorical_features)
        if chosen and np.asarray(chosen).dtype == bool:
            if len(chosen) != len(columns):
                raise ValueError(f"categorical_features has {len(chosen)} flags for {len(columns)} columns.")
            return np.flatnonzero(chosen).tolist()
        return inputs.column_numbers(chosen, columns, "categorical_features")

    def _learn_targets(self, y: Array, reducer: Reducer) -> None:
        """Take from the training targets, also those without weight, what is needed to read any others."""

    def _targets(self, data: Data) -> Array:
        return inputs.read_targets(data)

    def _features(self, X: Any) -> Matrix:
        """X, checked against the columns of the training data."""
        if not hasattr(self, "n_features_in_"):
            check_is_fitted(self)
        X = as_pandas(X)
        if like := getattr(self, "reading_", None):
            X = parse_frame(X, like, {str(column.name): column.categories for column in self.columns_})
        is_plain = self.columns_.are_numbers and not hasattr(self, "feature_names_in_")
        if is_plain and inputs.is_ready(X, self.n_features_in_):
            return X
        table = as_table(X, self)
        validate_data(self, X if hasattr(X, "columns") else table, reset=False, skip_check_array=True)
        self.columns_.check(table.shape[1], labels_of(X))  # scikit-learn compares only names that are strings
        return self.columns_.encode(table, self)

    def _scores(self, X: Any) -> Floats:
        X = self._features(X)
        with Threads(self.n_jobs) as threads:
            return self.model_.scores(X, threads)

    def _gain_shares(self, trees: list[Tree]) -> Floats:
        strength = np.concatenate([tree.strength for tree in trees])
        return shares(self._by_feature(trees, (strength / (strength.max() or 1.0)) ** 2))

    def _by_feature(self, trees: list[Tree], amounts: Floats | None = None) -> Floats:
        """For each feature, the sum of the nodes' amounts over its splits, or else the number of its splits."""
        feature = np.concatenate([tree.feature for tree in trees])
        return np.bincount(feature + 1, amounts, self.n_features_in_ + 1)[1:]

    @classmethod
    def _library_class(cls) -> Any:
        """The boostlib class that this one is, or derives from."""
        return next(kind for kind in cls.__mro__ if kind.__module__.startswith(f"{__package__}."))

    def _document(self) -> Document:
        """The entries of the model file. A subclass that adds some reads them back in `_restore`."""
        kind, reading = self._library_class(), getattr(self, "reading_", None)
        return {
            "parameters": {field.name: to_json(getattr(self, field.name)) for field in fields(kind)},
            "n_features": self.n_features_in_,
            "feature_names": getattr(self, "feature_names_in_", None),
            **model_file.write_columns(self.columns_),
            **({} if reading is None else {"reading": checked_reading(reading, self.columns_.labels)}),
            "model": model_file.write_model(self.model_),
        }

    def _restored(self, document: Document) -> Self:
        fresh = self._unfitted()
        fresh._restore(document)
        return fresh

    def _restore(self, document: Document) -> None:
        kind = self._library_class()
        saved = kind(**{name: from_json(value) for name, value in document["parameters"].items()})
        check_kinds(saved)
        self.__dict__.update(vars(saved))

        self.columns_ = model_file.read_columns(document)
        self.n_features_in_ = len(self.columns_)
        if names := model_file.read_names(document, "feature_names", self.n_features_in_):
            self.feature_names_in_ = np.array(names, object)
        if "reading" in document:
            self.reading_ = checked_reading(document["reading"], self.columns_.labels)
        self.model_: Model = self._read_model(document["model"])

    def _read_model(self, document: Document) -> Model:
        return model_file.read_sum(document, self.columns_, self._score_counts())

    def _score_counts(self) -> tuple[int, ...]:
        """How many columns of scores a model of this kind may have."""
        return (1,)


def shares(amounts: Floats) -> Floats:
    """The amounts scaled to add up to 1, or zeros."""
    return amounts / (amounts.sum() or 1.0)


class Regressor(RegressorMixin, Estimator):
    def predict(self, X: Any) -> Floats:
        """The predicted target of each row."""
        return self._prediction(self._scores(X))

    def _prediction(self, F: Floats) -> Floats:
        return unwrapped(F)


class Classifier(ClassifierMixin, Estimator):
    def predict(self, X: Any) -> Array:
        """The predicted label of each row. Of tied classes, the first in `classes_` wins."""
        return self._prediction(self._scores(X))

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        return self._probabilities(self._scores(X))

    def _learn_targets(self, y: Array, reducer: Reducer) -> None:
        labels = reducer.combine(inputs.read_classes(y[pd.notna(y)]), np.append)
        self.classes_ = inputs.distinct_values(labels, "y")[0]

    def _targets(self, data: Data) -> Array:
        return inputs.encode_labels(data.y, self.classes_)

    def _prediction(self, F: Floats) -> Array:
        return self.classes_[heaviest_class(F)]

    def _probabilities(self, F: Floats) -> Floats:
        return np.ascontiguousarray(F)

    def _document(self) -> Document:
        return super()._document() | {"classes": model_file.write_labels(self.classes_)}

    def _restore(self, document: Document) -> None:
        self.classes_ = model_file.read_labels(document["classes"])
        super()._restore(document)

    def _score_counts(self) -> tuple[int, ...]:
        return (len(self.classes_),)
