"""Choosing a model for a table by cross-validation, and only then looking at the test rows."""

from __future__ import annotations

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
from boostlib.experiments.scores import log_loss_name, row_losses, widened
from boostlib.experiments.selection.leaks import Leak, find_leaks
from boostlib.experiments.training import fit_options, outputs, trained
from boostlib.model_selection import Fold, folds, stretches

_TEST_STRETCHES = 10
PARTS = 5
ENOUGH = 5000  # scored rows. A larger table uses fewer of its folds.
_TWICE_BELOW = 200  # rows. A smaller table is cut into folds twice.
PENALTIES = (0.01, 1.0, 10.0, 100.0, 10_000.0)
_MAX_CATEGORIES = 1000
_OUTLIER = 10  # standard deviations. One wild cell must not decide the comparison.


@dataclass(frozen=True)
class Entrant:
    title: str
    validated: Validated
    output: Floats  # for the test rows: predictions, or a probability for each of the data set's classes
    model: Any = None  # fitted on the training rows, with classes by position. None for a baseline.
    record: Record | None = None

    @property
    def predicted(self) -> Array:
        """The class of each test row. A calibrated model's is not always its likeliest."""
        return labels_and_predictions(self.record)[1] if self.record else self.output.argmax(axis=1)


@dataclass(frozen=True)
class Contest:
    dataset: Dataset
    folds: list[Fold]
    models: list[Entrant]
    constant: Entrant
    linear: Entrant
    leaks: list[Leak]
    failures: list[str]
    quick: bool

    @property
    def winner(self) -> Entrant:
        return self.ranking[0]

    @property
    def ranking(self) -> list[Entrant]:
        return sorted(self.models, key=lambda entrant: entrant.validated.loss)

    @property
    def records(self) -> list[Record]:
        return [entrant.record for entrant in self.models if entrant.record]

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
    def draws(self) -> Array:
        """Numbers that the test rows share unless they are independent. Neighbours in time are not."""
        groups = self.dataset.groups(test=True)
        return stretches(groups, _TEST_STRETCHES) if self.dataset.by_time else groups


def run_contest(dataset: Dataset, experiments: Sequence[Experiment], quick: bool = False) -> Contest:
    """Validate each model and the baselines on the same folds. Then fit each on the training rows, and test it."""
    y, n_classes = dataset.positions(), len(dataset.classes or ())
    n_train = experiments[0].n_train
    rows = np.arange(len(y))[replace(experiments[0], settings={}, validation=0).split(dataset)[0]]
    if n_classes and set(y[rows]) != set(y):  # a quick run's sample lost a rare class
        n_train, rows = None, np.arange(len(y))
    folds = choose_folds(dataset, rows, quick)

    models, failures = [], []
    if n_classes and len({label for _, scored in folds for label in y[scored]}) < 2:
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
            models.append(_enter(replace(experiment, n_train=n_train), dataset, folds))
        except ValueError as error:  # AdaBoost cannot start where no tree beats chance
            failures.append(f"{title} could not be trained: {error}")
    if not models:
        raise ValueError(" ".join(failures))

    validated = validate_baselines(dataset, folds)
    constant = constant_output(y[rows], n_classes, len(dataset.y_test))
    penalties = [validated["linear"].choice]
    (linear,) = linear_outputs(take(dataset.X, rows), y[rows], n_classes, dataset.X_test, penalties)
    return Contest(
        dataset,
        folds,
        models,
        Entrant("constant", validated["constant"], constant),
        Entrant("linear model", validated["linear"], linear),
        find_leaks(dataset),
        failures,
        quick,
    )


def final_model(contest: Contest) -> Any:
    """The winner, fitted on the training and test rows, with the labels themselves and the table's `reading_`."""
    dataset, record = contest.dataset, contest.winner.record
    assert record is not None
    print(f"Refitting {contest.winner.title} on all rows", file=sys.stderr, flush=True)
    everything = dataset.with_test_rows()
    experiment = Experiment(**record["parameters"])
    model = experiment.build(dataset.task)
    model.fit(everything.X, everything.y, **fit_options(experiment, everything, slice(None)))
    model.reading_ = dataset.reading
    return model.set_params(n_jobs=None)  # the file may go to another machine


def _enter(experiment: Experiment, dataset: Dataset, folds: list[Fold]) -> Entrant:
    validated = validate(experiment, dataset, folds)
    settings = dict(experiment.settings)
    if validated.choice:
        settings["n_estimators"] = validated.choice
        del settings["early_stopping_rounds"]
        settings.pop("eval_metric", None)
    model, record = trained(replace(experiment, settings=settings, validation=0), dataset)
    output = outputs(model, dataset.X_test)
    if dataset.classes:
        output = widened(output, np.unique(dataset.positions()), len(dataset.classes))
        record["metrics"]["validation_log_loss"] = float(validated.loss)
    else:
        record["metrics"]["validation_rmse"] = float(np.sqrt(validated.loss))
    return Entrant(TITLES[experiment.model], validated, output, model, record)


@dataclass(frozen=True)
class Validated:
    loss: float
    choice: Any = None  # the best number of rounds, or the best penalty
    curve: Floats = field(default_factory=lambda: np.empty(0))  # the loss after each round


def choose_folds(dataset: Dataset, rows: Array, quick: bool) -> list[Fold]:
    """Folds of those training rows. No fold scores a class that it could not learn, since every model would fail."""
    y, groups = dataset.positions(), dataset.groups()[rows]
    labels = y[rows] if dataset.classes else None
    cuts = 2 if len(rows) < _TWICE_BELOW and not (quick or dataset.by_time) else 1
    chosen: list[Fold] = []
    for seed in range(cuts):
        for own, held in folds(groups, labels, PARTS, seed, dataset.by_time):
            train, scored = rows[own], rows[held]
            if dataset.classes:
                scored = scored[np.isin(y[scored], y[train])]
            has_enough = chosen and (quick or sum(len(fold[1]) for fold in chosen) >= ENOUGH)
            if len(scored) and len(np.unique(y[train])) > 1 and not has_enough:
                chosen.append((train, scored))
    if not chosen:
        raise ValueError(
            "No part of the training rows can be predicted from another: too few rows share a class, "
            "or differ in their target. Check --target and --task."
        )
    return chosen


def validate(experiment: Experiment, dataset: Dataset, chosen: Sequence[Fold]) -> Validated:
    """The model's loss, and if it stops early its best number of rounds."""
    y = dataset.positions()
    if not experiment.stops_early:
        losses = []
        for train, scored in chosen:
            model = experiment.build(dataset.task)
            model.fit(take(dataset.X, train), y[train], **fit_options(experiment, dataset, train))
            truth = model.classes_.searchsorted(y[scored]) if dataset.classes else y[scored]
            losses.append(row_losses(truth, outputs(model, take(dataset.X, scored))))
        return Validated(np.concatenate(losses).mean())

    def curve(fold: Fold, **settings: Any) -> Floats:
        (train, scored), n_classes = fold, len(np.unique(y[fold[0]]))
        metric = log_loss_name(n_classes) if dataset.classes else "rmse"
        model = experiment.build(dataset.task).set_params(eval_metric=metric, **settings)
        options = fit_options(experiment, dataset, train)
        model.fit(
            take(dataset.X, train), y[train], eval_set=[(take(dataset.X, scored), y[scored])], **options
        )
        return np.array(model.evals_result_["validation_0"][metric]) ** (1 if dataset.classes else 2)

    # The folds' curves can be averaged only as far as all go, so the shorter half run again.
    curves = [curve(fold) for fold in chosen]
    length = int(np.median([len(own) for own in curves]))
    for k, fold in enumerate(chosen):
        if len(curves[k]) < length:
            curves[k] = curve(fold, n_estimators=length, early_stopping_rounds=length)
    table = np.array(
        [np.pad(own, (0, length), "edge")[:length] for own in curves]
    )  # AdaBoost can end by itself
    loss, best = judged(table, chosen)
    return Validated(loss, best + 1, np.average(table, axis=0, weights=_sizes(chosen)))


def validate_baselines(dataset: Dataset, chosen: Sequence[Fold]) -> dict[str, Validated]:
    y, n_classes = dataset.positions(), len(dataset.classes or ())
    constant, linear = [], []
    for train, scored in chosen:
        constant.append(row_losses(y[scored], constant_output(y[train], n_classes, len(scored))))
        X, X_scored = take(dataset.X, train), take(dataset.X, scored)
        fits = linear_outputs(X, y[train], n_classes, X_scored, PENALTIES)
        linear.append([row_losses(y[scored], output).mean() for output in fits])
    loss, best = judged(np.array(linear), chosen)
    return {
        "constant": Validated(np.concatenate(constant).mean()),
        "linear": Validated(loss, PENALTIES[best]),
    }


def judged(losses: Floats, chosen: Sequence[Fold]) -> tuple[float, int]:
    """From each fold's loss under each option, return a fair loss and the best option.

    The least of many noisy losses is too low, which would favour the models that get to choose. So each fold is
    scored under the option that the folds without its rows prefer. A lone fold is large, and may choose for itself.
    """
    sums = losses * _sizes(chosen)[:, None]
    fair = []
    for k, (_, own) in enumerate(chosen):
        judges = [j for j, (_, other) in enumerate(chosen) if not np.isin(own, other).any()] or [k]
        fair.append(sums[k, sums[judges].sum(axis=0).argmin()])
    return math.fsum(fair) / _sizes(chosen).sum(), int(sums.sum(axis=0).argmin())


def _sizes(chosen: Sequence[Fold]) -> Array:
    return np.array([len(scored) for _, scored in chosen])


def constant_output(y: Array, n_classes: int, n_rows: int) -> Floats:
    """The mean, or the classes' shares, for each of `n_rows`."""
    if not n_classes:
        return np.full(n_rows, y.mean())
    return np.tile(np.bincount(y, minlength=n_classes) / len(y), (n_rows, 1))


def linear_outputs(
    X: pd.DataFrame, y: Array, n_classes: int, X_new: pd.DataFrame, penalties: Any
) -> list[Floats]:
    """For each L2 penalty, the outputs of ridge or logistic regression on the new rows."""
    rows, new_rows = _encoded(X, X_new)
    found = []
    for penalty in penalties:
        if not n_classes:
            found.append(Ridge(penalty).fit(rows, y).predict(new_rows))
            continue
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.filterwarnings("ignore", "The number of unique classes")
            model = LogisticRegression(C=1 / penalty, max_iter=200).fit(rows, y)
        found.append(widened(model.predict_proba(new_rows), model.classes_, n_classes))
    return found


def _encoded(X: pd.DataFrame, X_new: pd.DataFrame) -> tuple[Any, Any]:
    """Standardised numbers, a flag for each kind of blank, and a 0/1 column for each category."""
    n = len(X)
    values = np.column_stack([np.append(as_floats(X[name]), as_floats(X_new[name])) for name in X])
    is_text = (X.dtypes == "category").to_numpy()
    numbers, is_blank = values[:, ~is_text], np.isnan(values[:, ~is_text])
    known = pd.DataFrame(numbers[:n])
    numbers = (numbers - known.mean().to_numpy()) / known.std().replace(0, np.nan).to_numpy()
    encoded = np.hstack(
        [np.nan_to_num(numbers).clip(-_OUTLIER, _OUTLIER), is_blank[:, is_blank[:n].any(axis=0)]]
    )
    if is_text.any():
        encoder = OneHotEncoder(handle_unknown="ignore", max_categories=_MAX_CATEGORIES).fit(
            values[:n, is_text]
        )
        encoded = scipy.sparse.hstack([encoded, encoder.transform(values[:, is_text])], format="csr")
    return encoded[:n], encoded[n:]
