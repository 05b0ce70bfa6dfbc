"""Filling in a record: the scores, curves and predictions of a fitted model, and what it was trained on."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix

from boostlib.arrays import Array
from boostlib.datasets import Dataset
from boostlib.datasets.dataset import Features
from boostlib.experiments.fitting import Fit
from boostlib.experiments.metrics import ALL_METRICS, METRICS, answers, measure
from boostlib.experiments.records import Record, pack
from boostlib.experiments.scores import row_losses, widened
from boostlib.model_selection import stretches

TEST_BLOCKS = 50


def add_scores(
    record: Record, part: str, fitted: Fit, X: Features, y: Array, seen: Array | None
) -> tuple[Array, Array]:
    """Add that part's metrics, curves and confusion matrix to the record. Return the output and the answers.

    The model has `seen` these of the data set's classes.
    """
    task, rounds = record["data"]["task"], record["curves"]["round"]
    fitted.output(X[:2])  # so that the time leaves out compiling and packing the trees
    start = time.perf_counter()
    output = fitted.output(X)
    record["cost"]["predict_seconds"] = rounded(time.perf_counter() - start)
    widen = partial(widened, seen=seen, n_classes=len(record["data"]["classes"] or ()))
    output = widen(output)
    predicted = next(labels(fitted, X, [fitted.rounds], seen), answers(output))
    scores = measure(y, output, ALL_METRICS[task], predicted)
    record["metrics"] |= {f"{part}_{name}": value for name, value in scores.items()}
    staged = zip_longest(fitted.staged(X, rounds), labels(fitted, X, rounds, seen)) if rounds else ()
    stages = [measure(y, widen(stage), METRICS[task], own) for stage, own in staged]
    record["curves"] |= {
        f"{part}_{name}": [rounded(stage[name]) for stage in stages] for name in METRICS[task]
    }
    if output.ndim == 2:
        classes = range(output.shape[1])
        record["confusion"][part] = confusion_matrix(y, predicted, labels=classes).tolist()
    return output, predicted


def labels(fitted: Fit, X: Features, rounds: list[int], seen: Array | None) -> Iterator[Array]:
    """The model's classes after those rounds. There are none if they are simply the likeliest ones."""
    if fitted.labels and seen is not None:
        yield from (seen[own] for own in fitted.labels(X, rounds))


def fields_of_test(y: Array, output: Array, predicted: Array, groups: Array) -> Record:
    """The predictions, and the mean loss in blocks of rows, from which two models' losses can be compared."""
    dtype = "<f8" if output.ndim == 1 else "u1"
    losses = pd.Series(row_losses(y, output)).groupby(stretches(groups, TEST_BLOCKS)).mean()
    return {
        "test": {"labels": pack(y, dtype), "predictions": pack(predicted, dtype)},
        "test_losses": [rounded(loss, 6) for loss in losses],
    }


def checkpoints(rounds: list[int], count: int) -> list[int]:
    """Up to `count` rounds, evenly spaced on a logarithmic axis from the first to the last."""
    places = np.unique(np.geomspace(1, len(rounds), count).round().astype(int))
    return [rounds[place - 1] for place in places]


def rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")


def about_data(dataset: Dataset, n_train: int, n_validation: int) -> dict[str, Any]:
    return {
        "name": dataset.name,
        "checksum": dataset.checksum,
        "task": dataset.task,
        "rows": {"train": n_train, "validation": n_validation, "test": len(dataset.X_test)},
        "classes": dataset.classes,
        "features": dataset.features,
        "image_shape": dataset.image_shape and list(dataset.image_shape),
    }
