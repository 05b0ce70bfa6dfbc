"""Scoring every model on the same folds of the training rows. A loss is the mean squared error or log loss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.datasets import Dataset
from boostlib.datasets.dataset import take
from boostlib.experiments import baselines
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.fitting import outputs
from boostlib.experiments.metrics import log_loss_name
from boostlib.experiments.scores import row_losses
from boostlib.experiments.training import fit_options
from boostlib.model_selection import Fold, folds

PARTS = 5
ENOUGH = 5000  # scored rows. A larger table uses fewer of its folds.
SMALL = 200  # rows. A smaller table is cut into folds twice.


@dataclass(frozen=True)
class Validated:
    loss: float
    choice: Any = None  # the best number of rounds, or the best penalty
    curve: Floats = field(default_factory=lambda: np.empty(0))  # the loss after each round


def choose_folds(dataset: Dataset, rows: Array, quick: bool) -> list[Fold]:
    """Folds of those training rows. No fold scores a class that it could not learn, since every model would fail."""
    y, groups = dataset.positions(), dataset.groups()[rows]
    labels = y[rows] if dataset.classes else None
    cuts = 2 if len(rows) < SMALL and not (quick or dataset.by_time) else 1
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
        constant.append(row_losses(y[scored], baselines.constant(y[train], n_classes, len(scored))))
        X, X_scored = take(dataset.X, train), take(dataset.X, scored)
        fits = baselines.linear(X, y[train], n_classes, X_scored, baselines.PENALTIES)
        linear.append([row_losses(y[scored], output).mean() for output in fits])
    loss, best = judged(np.array(linear), chosen)
    return {
        "constant": Validated(np.concatenate(constant).mean()),
        "linear": Validated(loss, baselines.PENALTIES[best]),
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
