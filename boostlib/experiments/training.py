"""Running an experiment, from its rows to its record."""

import contextlib
import math
import platform
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from boostlib.arrays import Array
from boostlib.datasets import Dataset
from boostlib.datasets.dataset import Features, take
from boostlib.datasets.targets import MAX_CLASSES
from boostlib.estimators.base import shares
from boostlib.estimators.parameters import integer
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.fitting import FINGERPRINT_ROUNDS, Clock, Rows, fit, outputs
from boostlib.experiments.measuring import (
    about_data,
    add_scores,
    checkpoints,
    fields_of_test,
    labels,
    rounded,
)
from boostlib.experiments.metrics import answers, log_loss_name
from boostlib.experiments.models import PEERS, as_input
from boostlib.experiments.records import VERSION, Record, pack
from boostlib.model_selection import stretches

_STRETCHES = 20


def check(experiment: Experiment, dataset: Dataset) -> None:
    """Raise a ValueError for a fault that can be found without training."""
    experiment.sizes(dataset)
    model = experiment.build(dataset.task)
    if experiment.model not in PEERS:
        model.check_params()
        return
    # The peers check their settings only as they fit, so they fit one round on a scrap of the data.
    scrap = _few_rows(dataset.y, 20)
    rows, seen = _training_rows(experiment, dataset, scrap, scrap)
    rounds = "iterations" if "iterations" in experiment.settings else "n_estimators"
    if integer(1).accepts(experiment.settings.get(rounds, 1)):
        model.set_params(**{rounds: 1})
    try:
        with warnings.catch_warnings(action="ignore"):
            fit(experiment.model, _with_metric(model, seen), rows)
    except Exception as error:  # each library has its own kinds
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{experiment.model} refuses the settings {experiment.settings}: {cause}") from None


def train(experiment: Experiment, dataset: Dataset, progress: bool = False, curves: bool = True) -> Record:
    """Fit the model, score it and return its record. `progress` shows a bar for boostlib's models."""
    check(experiment, dataset)
    return _trained(
        experiment, dataset, {"most_seconds": experiment.max_seconds or math.inf}, progress, curves
    )[1]


def trained(experiment: Experiment, dataset: Dataset) -> tuple[Any, Record]:
    """`train`, which also returns the model. Its classes are numbered from 0, among those that it saw."""
    check(experiment, dataset)
    return _trained(experiment, dataset, {"most_seconds": experiment.max_seconds or math.inf})


def retrain(record: Record, dataset: Dataset, progress: bool = False, **changes: Any) -> Record:
    """Train a record's model again. If its time ran out, this one stops in the same round on any machine."""
    experiment = Experiment(**record["parameters"] | changes)
    return _trained(experiment, dataset, {"most_rounds": record["cost"].get("cut_at", math.inf)}, progress)[1]


def _trained(
    experiment: Experiment,
    dataset: Dataset,
    limits: dict[str, Any],
    progress: bool = False,
    curves: bool = True,
) -> tuple[Any, Record]:
    versions = experiment.software()
    own, scored, watched = experiment.parts(dataset)
    rows, seen = _training_rows(experiment, dataset, own, watched)
    model = _with_metric(experiment.build(dataset.task), seen)
    if experiment.model not in PEERS:
        _compile(experiment, dataset.task, rows)
        if progress:
            bar = {"verbose": 1, "verbosity": 2}
            model.set_params(**{name: bar[name] for name in bar.keys() & model.get_params().keys()})
    clock = Clock(**limits)
    fitted = fit(experiment.model, model, rows, clock)
    cpu_seconds = clock.cpu_seconds

    # A peer predicts each stage from scratch, so its curves get fewer points.
    rounds = [m for m in fitted.seconds if m <= fitted.rounds]
    rounds = checkpoints(rounds, 15 if experiment.model in PEERS else 120) if curves else []
    leaves = (
        np.reshape(fitted.leaves, (fitted.rounds, len(fitted.leaves) // fitted.rounds)).sum(axis=1).cumsum()
    )
    record: Record = {
        "record_version": VERSION,
        "parameters": experiment.parameters,
        "data": about_data(dataset, len(rows.y), len(scored)),
        "software": versions,
        "platform": f"Python {platform.python_version()}, {platform.system()} {platform.machine()}",
        "metrics": {},
        "cost": {
            "rounds": fitted.rounds,
            "trees": len(fitted.leaves),
            "leaves": int(leaves[-1]),
            "fit_seconds": rounded(max(fitted.seconds.values())),
            "cpu_seconds": rounded(cpu_seconds),
            **({"cut_at": max(clock.seconds)} if clock.is_up else {}),
        },
        "fingerprint": fitted.fingerprint,
        "curves": {
            "round": rounds,
            "seconds": [rounded(fitted.seconds[m]) for m in rounds],
            "leaves": [int(leaves[m - 1]) for m in rounds],
        },
        "confusion": {},
        **({"chosen": fitted.chosen} if fitted.chosen else {}),
    }

    if len(scored):
        add_scores(record, "validation", fitted, *_rows(experiment, dataset, scored), seen)
    if experiment.score_test:
        X, y = _rows(experiment, dataset, slice(None), test=True)
        record |= fields_of_test(
            y, *add_scores(record, "test", fitted, X, y, seen), dataset.groups(test=True)
        )
        record["importances"] = [rounded(share, 3) for share in shares(model.feature_importances_)]
    if dataset.X_unlabelled is not None:
        X = as_input(dataset.X_unlabelled, experiment.model, experiment.settings)
        assert seen is not None
        likeliest = seen[answers(fitted.output(X))]
        record["unlabelled"] = pack(next(labels(fitted, X, [fitted.rounds], seen), likeliest), "u1")
    return model, record


def _with_metric(model: Any, seen: Array | None) -> Any:
    """ "log_loss" stands for the `eval_metric` of two classes or of more, so that one grid can serve both."""
    if seen is not None and getattr(model, "eval_metric", None) == "log_loss":
        model.set_params(eval_metric=log_loss_name(len(seen)))
    return model


def fit_options(experiment: Experiment, dataset: Dataset, rows: np.ndarray | slice) -> dict[str, Any]:
    return {"groups": own_groups(dataset, rows)} if experiment.model not in PEERS else {}


def own_groups(dataset: Dataset, rows: np.ndarray | slice = slice(None)) -> np.ndarray | None:
    """Which of those rows belong together, for a model that holds rows out for itself."""
    if dataset.division is None:
        return None
    groups = dataset.groups()[rows]
    groups = stretches(groups, _STRETCHES) if dataset.by_time else groups
    return groups if np.ptp(groups) else None


def retrain_fingerprint(record: Record, dataset: Dataset) -> str | None:
    """Retrain the first rounds of a record's model. The result equals its `fingerprint` unless it is stale."""
    experiment = Experiment(**record["parameters"])
    rounds = min(FINGERPRINT_ROUNDS, record["cost"]["rounds"])
    own, _, watched = experiment.parts(dataset)
    short = _cut_short(experiment, rounds)
    rows, _ = _training_rows(short, dataset, own, watched)
    return fit(experiment.model, short.build(dataset.task), rows).fingerprint


def _cut_short(experiment: Experiment, rounds: int) -> Experiment:
    if experiment.model == "auto":
        return replace(experiment, settings=experiment.settings | {"time_limit": 0.1 * rounds})
    unwatched = {"n_estimators": rounds, "early_stopping_rounds": None, "eval_metric": None}
    return replace(experiment, settings=experiment.settings | unwatched)


def _compile(experiment: Experiment, task: str, rows: Rows) -> None:
    """Fit two rounds, so that the times leave out compiling the kernels or loading them from the cache."""
    few = _few_rows(rows.y, 10_000)  # fewer rows might be given another search
    X, y = take(rows.X, few), rows.y[few]
    # AdaBoost may rightly refuse so few rows. A real fault will show again in the real fit.
    with contextlib.suppress(ValueError):
        outputs(_cut_short(experiment, 2).build(task).fit(X, y), X)


def _few_rows(y: np.ndarray, count: int) -> np.ndarray:
    """The first rows, and one of each class."""
    return np.union1d(np.arange(min(len(y), count)), np.unique(y, return_index=True)[1][:MAX_CLASSES])


def _rows(
    experiment: Experiment, dataset: Dataset, rows: np.ndarray | slice, test: bool = False
) -> tuple[Features, np.ndarray]:
    X = take(dataset.X_test if test else dataset.X, rows)
    return as_input(X, experiment.model, experiment.settings), dataset.positions(test)[rows]


def _training_rows(
    experiment: Experiment, dataset: Dataset, own: np.ndarray | slice, watched: np.ndarray
) -> tuple[Rows, np.ndarray | None]:
    """The rows to fit with, and the classes among them. y counts those from 0 without gaps, as XGBoost demands."""
    X, y = _rows(experiment, dataset, own)
    seen, y = np.unique(y, return_inverse=True) if dataset.classes else (None, y)
    rows = Rows(X, y, **fit_options(experiment, dataset, own))
    if not experiment.stops_early:
        return rows, seen
    X, y = _rows(experiment, dataset, watched)
    if seen is not None:
        known = np.isin(y, seen)
        X, y = take(X, known), seen.searchsorted(y[known])
    return replace(rows, watched=(X, y)), seen
