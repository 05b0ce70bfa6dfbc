"""Choosing a model for a table by cross-validation, and only then looking at the test rows.

Every model is scored on the same folds of the training rows, by the mean squared error or the log loss. So are two
baselines that boosting has to beat: a constant, and a linear model.
"""

import math
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import OneHotEncoder

from boostlib.arrays import Array, Floats
from boostlib.datasets import Dataset
from boostlib.datasets.dataset import as_floats, take
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.models import TITLES
from boostlib.experiments.records import Record, labels_and_predictions
from boostlib.experiments.scores import log_loss_name, over_all_classes, row_losses
from boostlib.experiments.selection.leaks import Leak, find_leaks
from boostlib.experiments.training import fit_and_score, own_groups
from boostlib.model_selection import Fold, folds, stretches

_FOLDS = 5
_ENOUGH_SCORED = 5000  # validation rows. A large table uses only as many of its folds as give these.
_TWICE_BELOW = 200  # rows. A smaller table is cut into folds twice.
_TEST_STRETCHES = 10
_PENALTIES = (0.01, 1.0, 10.0, 100.0, 10_000.0)  # of the linear model
_MAX_CATEGORIES = 1000
_OUTLIER = 10  # standard deviations. One wild cell must not decide the comparison.


@dataclass(frozen=True)
class Validation:
    """How a model did in cross-validation."""

    loss: float
    choice: Any = None  # the best number of rounds, or the best penalty
    curve: Floats = field(default_factory=lambda: np.empty(0))  # the loss after each round


@dataclass(frozen=True)
class Candidate:
    """A model or a baseline, validated, fitted on the training rows and tested."""

    title: str
    validation: Validation
    output: Floats  # for the test rows: predictions, or a probability for each of the data set's classes
    model: Any = None  # with classes by position. A baseline has no model and no record.
    record: Record | None = None

    @property
    def predicted(self) -> Array:
        """The class of each test row. A calibrated model's is not always its likeliest."""
        return labels_and_predictions(self.record)[1] if self.record else self.output.argmax(axis=1)


@dataclass(frozen=True)
class Selection:
    """Everything that a run on a table found out. The verdict and the report are made from this alone."""

    dataset: Dataset
    folds: list[Fold]
    models: list[Candidate]
    constant: Candidate
    linear: Candidate
    leaks: list[Leak]
    failures: list[str]  # a sentence on each model that could not be trained as planned
    quick: bool

    @property
    def winner(self) -> Candidate:
        return self.ranking[0]

    @property
    def ranking(self) -> list[Candidate]:
        """The boosted models, best in validation first."""
        return sorted(self.models, key=lambda candidate: candidate.validation.loss)

    @property
    def with_baselines(self) -> list[Candidate]:
        """The models and the baselines, best in validation first."""
        return sorted([*self.models, self.linear, self.constant], key=lambda own: own.validation.loss)

    @property
    def records(self) -> list[Record]:
        return [candidate.record for candidate in self.models if candidate.record]

    @property
    def y(self) -> Array:
        """The test rows' targets, with classes by position."""
        return self.dataset.positions(test=True)

    @property
    def is_binary(self) -> bool:
        return len(self.dataset.classes or ()) == 2

    @property
    def rare_class(self) -> int:
        """Of two classes, the one to look for: the second, unless the first is clearly rarer."""
        return int(self.dataset.positions().mean() < 0.55)

    @property
    def test_groups(self) -> Array:
        """Each test row's group. An interval counts a group, or a stretch of time, as one observation."""
        groups = self.dataset.groups(test=True)
        return stretches(groups, _TEST_STRETCHES) if self.dataset.by_time else groups

    def losses(self, candidate: Candidate) -> Floats:
        """The `candidate`'s squared error or log loss on each test row."""
        return row_losses(self.y, candidate.output)


def select_model(dataset: Dataset, experiments: Sequence[Experiment], quick: bool = False) -> Selection:
    """Validate each model and the baselines on the same folds. Then fit each on the training rows, and test it."""
    y, n_train = dataset.positions(), experiments[0].n_train
    rows = np.arange(len(y))[replace(experiments[0], settings={}, validation=0).split(dataset)[0]]
    if dataset.classes and set(y[rows]) != set(y):  # a quick run's sample lost a rare class
        n_train, rows = None, np.arange(len(y))
    splits = choose_folds(dataset, rows, quick)

    models, failures = [], []
    if dataset.classes and len({label for _, scored in splits for label in y[scored]}) < 2:
        # Scored on one class, a model would gain from every round that makes it surer.
        failures.append(
            "Only one class has rows to spare for validation, so each family was given one round."
        )
        with_rounds = [own for own in experiments if "n_estimators" in own.settings]
        experiments = [replace(own, settings=own.settings | {"n_estimators": 1}) for own in with_rounds]
    for place, experiment in enumerate(experiments, 1):
        title = TITLES[experiment.model]
        print(f"[{place}/{len(experiments)}] {title}", file=sys.stderr, flush=True)
        try:
            validation = cross_validate(experiment, dataset, splits)
            models.append(_fit_and_test(replace(experiment, n_train=n_train), dataset, validation))
        except ValueError as error:  # AdaBoost cannot start where no tree beats chance
            failures.append(f"{title} could not be trained: {error}")
    if not models:
        raise ValueError(" ".join(failures))
    constant, linear = _constant_baseline(dataset, rows, splits), _linear_baseline(dataset, rows, splits)
    return Selection(dataset, splits, models, constant, linear, find_leaks(dataset), failures, quick)


def final_model(selection: Selection) -> Any:
    """The winner, fitted on the training and test rows, with the labels themselves and the table's `reading_`."""
    dataset, record = selection.dataset, selection.winner.record
    assert record is not None
    print(f"Refitting {selection.winner.title} on all rows", file=sys.stderr, flush=True)
    everything, model = dataset.with_test_rows(), Experiment(**record["parameters"]).build(dataset.task)
    model.fit(everything.X, everything.y, groups=own_groups(everything))
    model.reading_ = dataset.reading
    return model.set_params(n_jobs=None)  # the file may go to another machine


def choose_folds(dataset: Dataset, rows: Array, quick: bool) -> list[Fold]:
    """Folds of the training `rows`. No fold scores a class that it could not learn, since every model would fail."""
    y, groups = dataset.positions(), dataset.groups()[rows]
    labels = y[rows] if dataset.classes else None
    repeats = 2 if len(rows) < _TWICE_BELOW and not (quick or dataset.by_time) else 1
    splits: list[Fold] = []
    for seed in range(repeats):
        for kept, held_out in folds(groups, labels, _FOLDS, seed, dataset.by_time):
            train, scored = rows[kept], rows[held_out]
            if dataset.classes:
                scored = scored[np.isin(y[scored], y[train])]
            has_enough = splits and (quick or _sizes(splits).sum() >= _ENOUGH_SCORED)
            if len(scored) and len(np.unique(y[train])) > 1 and not has_enough:
                splits.append((train, scored))
    if not splits:
        raise ValueError(
            "No part of the training rows can be predicted from another: too few rows share a class, "
            "or differ in their target. Check --target and --task."
        )
    return splits


def cross_validate(experiment: Experiment, dataset: Dataset, splits: Sequence[Fold]) -> Validation:
    """The model's loss on the `splits`, and if it stops early its best number of rounds."""
    X, y = dataset.X, dataset.positions()
    if not experiment.stops_early:
        losses = []
        for train, scored in splits:
            model = experiment.build(dataset.task)
            model.fit(take(X, train), y[train], groups=own_groups(dataset, train))
            truth = model.classes_.searchsorted(y[scored]) if dataset.classes else y[scored]
            losses.append(row_losses(truth, experiment.adapter.output(model, take(X, scored))))
        return Validation(np.concatenate(losses).mean())

    def curve(train: Array, scored: Array, **settings: Any) -> Floats:
        metric = log_loss_name(len(np.unique(y[train]))) if dataset.classes else "rmse"
        model = experiment.build(dataset.task).set_params(eval_metric=metric, **settings)
        eval_set = [(take(X, scored), y[scored])]
        model.fit(take(X, train), y[train], eval_set=eval_set, groups=own_groups(dataset, train))
        return np.array(model.evals_result_["validation_0"][metric]) ** (1 if dataset.classes else 2)

    # The folds' curves can be averaged only as far as all go, so the shorter half run again.
    curves = [curve(*fold) for fold in splits]
    length = int(np.median([len(own) for own in curves]))
    for k, fold in enumerate(splits):
        if len(curves[k]) < length:
            curves[k] = curve(*fold, n_estimators=length, early_stopping_rounds=length)
    # AdaBoost can end by itself, and then keeps its last loss.
    table = np.array([np.pad(own, (0, length), "edge")[:length] for own in curves])
    loss, best = best_option(table, splits)
    return Validation(loss, best + 1, np.average(table, axis=0, weights=_sizes(splits)))


def best_option(losses: Floats, splits: Sequence[Fold]) -> tuple[float, int]:
    """From the `losses` of each fold (down) under each option (across), return a fair loss and the best option.

    The least of many noisy losses is too low, which would favour the models that get to choose. So each fold is
    scored under the option that the folds without its rows prefer. A lone fold is large, and may choose for itself.
    """
    sums = losses * _sizes(splits)[:, None]
    fair = []
    for k, (_, scored) in enumerate(splits):
        others = [j for j, (_, other) in enumerate(splits) if not np.isin(scored, other).any()] or [k]
        fair.append(sums[k, sums[others].sum(axis=0).argmin()])
    return math.fsum(fair) / _sizes(splits).sum(), int(sums.sum(axis=0).argmin())


def _sizes(splits: Sequence[Fold]) -> Array:
    return np.array([len(scored) for _, scored in splits])


def _fit_and_test(experiment: Experiment, dataset: Dataset, validation: Validation) -> Candidate:
    """Fit on all the training rows, for as many rounds as did best in `validation`."""
    settings = dict(experiment.settings)
    if validation.choice:
        settings["n_estimators"] = validation.choice
        del settings["early_stopping_rounds"]
        settings.pop("eval_metric", None)
    model, record, output = fit_and_score(replace(experiment, settings=settings, validation=0), dataset)
    if dataset.classes:
        record["metrics"]["validation_log_loss"] = float(validation.loss)
    else:
        record["metrics"]["validation_rmse"] = float(np.sqrt(validation.loss))
    return Candidate(TITLES[experiment.model], validation, output, model, record)


def _constant_baseline(dataset: Dataset, rows: Array, splits: Sequence[Fold]) -> Candidate:
    """The mean of the training `rows`, or their shares of the classes."""
    y = dataset.positions()

    def output(train: Array, count: int) -> Floats:
        if not dataset.classes:
            return np.full(count, y[train].mean())
        return np.tile(np.bincount(y[train], minlength=len(dataset.classes)) / len(train), (count, 1))

    losses = [row_losses(y[scored], output(train, len(scored))) for train, scored in splits]
    return Candidate("constant", Validation(np.concatenate(losses).mean()), output(rows, len(dataset.y_test)))


def _linear_baseline(dataset: Dataset, rows: Array, splits: Sequence[Fold]) -> Candidate:
    """Ridge or logistic regression on the training `rows`, with the L2 penalty that does best on the `splits`."""
    y = dataset.positions()

    def output(X: Any, X_new: Any, train: Array, penalty: float) -> Floats:
        if not dataset.classes:
            return Ridge(penalty).fit(X, y[train]).predict(X_new)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.filterwarnings("ignore", "The number of unique classes")
            model = LogisticRegression(C=1 / penalty, max_iter=200).fit(X, y[train])
        return over_all_classes(model.predict_proba(X_new), model.classes_, len(dataset.classes))

    losses = []
    for train, scored in splits:
        X, X_new = _design_matrices(take(dataset.X, train), take(dataset.X, scored))
        losses.append([row_losses(y[scored], output(X, X_new, train, own)).mean() for own in _PENALTIES])
    loss, best = best_option(np.array(losses), splits)
    X, X_test = _design_matrices(take(dataset.X, rows), dataset.X_test)
    return Candidate(
        "linear model", Validation(loss, _PENALTIES[best]), output(X, X_test, rows, _PENALTIES[best])
    )


def _design_matrices(X: pd.DataFrame, X_new: pd.DataFrame) -> tuple[Any, Any]:
    """Standardised numbers, a flag for each column with blanks, and a 0/1 column for each category, all as in X."""
    n = len(X)
    values = np.column_stack([np.append(as_floats(X[name]), as_floats(X_new[name])) for name in X])
    is_text = (X.dtypes == "category").to_numpy()
    numbers, is_blank = values[:, ~is_text], np.isnan(values[:, ~is_text])
    known = pd.DataFrame(numbers[:n])
    numbers = (numbers - known.mean().to_numpy()) / known.std().replace(0, np.nan).to_numpy()
    flags = is_blank[:, is_blank[:n].any(axis=0)]
    encoded = np.hstack([np.nan_to_num(numbers).clip(-_OUTLIER, _OUTLIER), flags])
    if is_text.any():
        encoder = OneHotEncoder(handle_unknown="ignore", max_categories=_MAX_CATEGORIES)
        indicators = encoder.fit(values[:n, is_text]).transform(values[:, is_text])
        encoded = scipy.sparse.hstack([encoded, indicators], format="csr")
    return encoded[:n], encoded[n:]
