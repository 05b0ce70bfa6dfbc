"""Choosing a model for a table by cross-validation, and only then looking at the test rows."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.datasets import Dataset
from boostlib.datasets.dataset import take
from boostlib.experiments import baselines
from boostlib.experiments.cross_validation import Validated, choose_folds, validate, validate_baselines
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.fitting import outputs
from boostlib.experiments.leaks import Leak, find_leaks
from boostlib.experiments.models import TITLES
from boostlib.experiments.records import Record, labels_and_predictions
from boostlib.experiments.scores import widened
from boostlib.experiments.training import fit_options, trained
from boostlib.model_selection import Fold, stretches

_TEST_STRETCHES = 10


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
    constant = baselines.constant(y[rows], n_classes, len(dataset.y_test))
    penalties = [validated["linear"].choice]
    (linear,) = baselines.linear(take(dataset.X, rows), y[rows], n_classes, dataset.X_test, penalties)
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
